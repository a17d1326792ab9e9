"""What is known of each trial before it trains."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from trainkit.common.text import listed
from trainkit.config.trial import Trial
from trainkit.evaluation.illustrations import line_evidence
from trainkit.inputs.dataset import Dataset
from trainkit.launch.job import Job
from trainkit.runs.provenance import describe_environment
from trainkit.runs.record import DataSummary, RunRecord, StackSummary, has_record, read_run_head
from trainkit.training.learner import Learner
from trainkit.training.networks import first_weights
from trainkit.training.trainer import device_name


def opening_records(
    job: Job, datasets: Sequence[Dataset], unsettled: Sequence[Trial]
) -> dict[str, RunRecord]:
    """After a resume, a settled trial may stay in its stack for a few epochs, so that the stack's
    arithmetic is what it was. It gets no record here, and so its files stay as they are.
    """
    first, names = job.trials[0], {trial.name for trial in unsettled}
    device = device_name(first.config.trainer)
    environment = describe_environment(first.recorded, device, job.threads)
    started = datetime.now().astimezone().isoformat(timespec="seconds")
    summaries = {dataset: _summarise(dataset) for dataset in set(datasets)}
    return {
        trial.name: RunRecord(
            format="trainkit-run-v1",
            status="running",
            **job.origin.model_dump(),
            overrides=trial.overrides,
            choices=trial.choices,
            settings=trial.settings,
            config=trial.recorded,
            data=summaries[dataset].model_copy(),
            shapes={
                f"{side}_{name}": [split.total_rows or 0, *shape]
                for side, split in dataset.splits.items()
                for name, shape in (("x", split.input_shape), ("y", split.targets.shape[1:]))
            },
            parameter_count=dataset.encoder.frozen_count,
            frozen_count=dataset.encoder.frozen_count,
            stack=StackSummary(name=job.name, size=len(job.trials), position=position),
            environment=environment,
            started=started,
            log_id=_log_id(job.folder / trial.name) if trial.config.logger else None,
        )
        for position, (trial, dataset) in enumerate(zip(job.trials, datasets, strict=True))
        if trial.name in names
    }


def describe_learner(record: RunRecord, learner: Learner) -> None:
    """Add what is known once the network is built."""
    record.monitor, record.evidence = learner.monitor, line_evidence(learner)
    record.data.batch_size = learner.batches.size
    record.data.batches_per_epoch = learner.batches.count or 0
    if not learner.is_scored:
        record.data.objective, record.data.labels, record.data.positive = "own", [], None
    if source := learner.config.init_from:
        taken, own = first_weights(source, learner.network), learner.network.state_dict()
        note = f"Took {len(taken):,} of {len(own):,} tensors from init_from"
        if len(taken) < len(own):
            note += f"; not {listed(name for name in own if name not in taken)}"
        record.data.notes = [*record.data.notes, f"{note}."]
    for parameter in learner.network.parameters():
        record.parameter_count += parameter.numel()
        record.frozen_count += 0 if parameter.requires_grad else parameter.numel()


def _log_id(folder: Path) -> str:
    earlier = read_run_head(folder).log_id if has_record(folder) else None
    return earlier or uuid.uuid4().hex


def _summarise(dataset: Dataset) -> DataSummary:
    return DataSummary(
        kind=dataset.encoder.kind,
        digest=dataset.digest,
        split=dataset.split,
        split_digest=dataset.val.digest,
        target=dataset.target.name,
        objective=dataset.target.objective,
        labels=dataset.target.labels,
        positive=dataset.target.positive,
        notes=dataset.notes,
        scored_on_training_rows=dataset.val is dataset.train,
    )
