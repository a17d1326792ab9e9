"""What is known of each trial before it trains."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Dataset
from trainkit.job import Job
from trainkit.records.provenance import describe_environment
from trainkit.records.run import DataSummary, RunRecord, StackSummary
from trainkit.training.feed import batch_size_for
from trainkit.training.trainer import device_name


def opening_records(job: Job, datasets: Sequence[Dataset]) -> dict[str, RunRecord]:
    first = job.trials[0]
    environment = describe_environment(
        first.recorded, device_name(first.config.trainer), job.threads
    )
    started = datetime.now().astimezone().isoformat(timespec="seconds")
    summaries = {dataset: _summarise(dataset, first.config.data) for dataset in set(datasets)}
    return {
        trial.name: RunRecord(
            format="trainkit-run-v1",
            status="running",
            **job.origin.model_dump(),
            overrides=trial.overrides,
            choices=trial.choices,
            settings=trial.settings,
            config=trial.recorded,
            data=summaries[dataset],
            shapes={
                f"{side}_{name}": list(array.shape)
                for side, rows in dataset.splits.items()
                for name, array in (("x", rows.x), ("y", rows.y))
            },
            parameter_count=dataset.encoder.frozen_count,  # the network's own are added later
            frozen_count=dataset.encoder.frozen_count,
            stack=StackSummary(name=job.name, size=len(job.trials), position=position),
            environment=environment,
            started=started,
        )
        for position, (trial, dataset) in enumerate(zip(job.trials, datasets, strict=True))
    }


def _summarise(dataset: Dataset, config: DataConfig) -> DataSummary:
    size = batch_size_for(config, len(dataset.train))
    return DataSummary(
        kind=dataset.encoder.kind,
        digest=dataset.digest,
        split=dataset.split,
        split_digest=hashlib.sha256(dataset.val.index.tobytes()).hexdigest()[:16],
        target=dataset.target.name,
        objective=dataset.target.objective,
        labels=dataset.target.labels,
        notes=dataset.notes,
        batch_size=size,
        batches_per_epoch=-(-len(dataset.train) // size),
        scored_on_training_rows=dataset.val is dataset.train,
    )
