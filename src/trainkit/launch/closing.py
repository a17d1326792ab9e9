"""The end of a trial: score and export the weights that it kept, and close its record."""

import time
from pathlib import Path

import numpy as np

from trainkit.common.terminal import paragraph
from trainkit.evaluation.assessment import assess
from trainkit.evaluation.divergence import divergence
from trainkit.evaluation.findings.diagnosis import diagnose
from trainkit.evaluation.illustrations import line_in_units, misread_pictures
from trainkit.evaluation.inspection import inspect_layers
from trainkit.inputs.encoder import stored_preprocessing
from trainkit.launch.job import Job
from trainkit.models import SHIPPED
from trainkit.models.network import outputs_of
from trainkit.runs.export import Export, Parameter, write_export
from trainkit.runs.record import RunRecord
from trainkit.runs.writer import RecordWriter
from trainkit.training.learner import Learner
from trainkit.training.stack import load_snapshot


def close_trial(job: Job, writer: RecordWriter, started: float, learner: Learner) -> None:
    if not (opened := writer.records.get(name := learner.trial.name)):
        return
    progress = learner.progress
    record = opened.model_copy(update={"status": progress.status, "error": progress.error})
    record.timings = {"training": time.time() - started}
    if record.status != "diverged":
        _score(record, learner, job.in_detail)
    if record.status == "diverged":
        record.findings = diagnose(record, learner.dataset)
    else:
        _export(job.folder / name, record, learner)
    if job.in_detail:
        writer.add_details(name, record, learner.network, learner.dataset.val.take(slice(2)).x)
    close_record(job, writer, name, record)


def close_record(job: Job, writer: RecordWriter, name: str, record: RunRecord) -> None:
    writer.close(name, record)
    if record.error and job.in_sweep:
        paragraph(f"{name} {record.status}: {record.error}")


def _score(record: RunRecord, learner: Learner, in_detail: bool) -> None:
    network, dataset = learner.network, learner.dataset
    load_snapshot(network, learner.kept)
    outputs = {
        name: np.concatenate([outputs_of(network, batch.x) for batch in split.batches()])
        for name, split in dataset.splits.items()
    }
    if cause := divergence(learner, outputs["train"]):
        record.status, record.error = "diverged", cause
        return
    record.kept_epoch = learner.progress.kept_epoch
    stops_early = learner.config.early_stopping.patience is not None
    record.chosen_on_validation = stops_early and learner.monitor.split == "val"
    record.line = line_in_units(learner)
    if in_detail:
        record.evidence |= inspect_layers(learner)
    assess(record, dataset, outputs, learner.target, list(learner.metrics.values()))
    if in_detail:
        record.evidence |= misread_pictures(dataset, record.evidence)


def _export(folder: Path, record: RunRecord, learner: Learner) -> None:
    network, dataset, model = learner.network, learner.dataset, learner.config.model
    export = Export(
        format="trainkit-model-v1",
        # A module of the user's may take a secret from the environment; ours take only numbers.
        architecture=model.spec() if model.factory in SHIPPED else record.config["model"],
        input_shape=list(dataset.input_shape),
        out_features=dataset.out_features,
        dtype="float64" if learner.config.trainer.precision == "64-true" else "float32",
        preprocessing=stored_preprocessing(dataset.encoder, learner.target),
        parameters=[Parameter(name=n, shape=list(p.shape)) for n, p in network.named_parameters()],
    )
    weights = {name: tensor.contiguous().numpy() for name, tensor in network.state_dict().items()}
    write_export(folder, export, weights)
