"""The end of a trial: score and export the weights that it kept, and close its record."""

import time
from pathlib import Path

import numpy as np
import torch

from trainkit.common.terminal import paragraph
from trainkit.evaluation.assessment import assess
from trainkit.evaluation.divergence import divergence
from trainkit.evaluation.findings.curves import diverged
from trainkit.evaluation.findings.diagnosis import diagnose
from trainkit.evaluation.illustrations import line_in_units, misread_pictures
from trainkit.evaluation.inspection import inspect_layers
from trainkit.evaluation.reference import reference_of
from trainkit.inputs.encoder import stored_preprocessing
from trainkit.launch.job import Job
from trainkit.models import SHIPPED
from trainkit.models.network import outputs_of
from trainkit.runs.export import Export, Parameter, write_export
from trainkit.runs.record import TRACEBACK_FILE, RunRecord
from trainkit.runs.writer import RecordWriter
from trainkit.targets.metric import (
    BOOKKEEPING,
)
from trainkit.targets.outputs import Outputs
from trainkit.targets.target import Target
from trainkit.training.as_written import tested
from trainkit.training.learner import Learner
from trainkit.training.stack import load_snapshot
from trainkit.training.testing import tested_by_step


def close_trial(job: Job, writer: RecordWriter, started: float, learner: Learner) -> None:
    if not (opened := writer.records.get(name := learner.trial.name)):
        return
    progress = learner.progress
    record = opened.model_copy(update={"status": progress.status, "error": progress.error})
    record.timings = {"training": time.time() - started}
    record.monitor = learner.monitor
    if record.status != "diverged":
        load_snapshot(learner.network, learner.kept)
        kept = progress.history[progress.kept_row - 1]
        record.kept_epoch, record.kept_step = kept["epoch"], kept["step"]
        stops_early = learner.patience is not None
        record.chosen_on_validation = stops_early and learner.monitor.split == "val"
        if learner.is_scored:
            _score(record, learner, job.in_detail)
        else:
            record.final = _reported(learner)
    if record.status == "diverged":
        record.kept_epoch, record.kept_step, record.chosen_on_validation = None, None, False
        if learner.is_scored:
            record.findings = diagnose(record, learner.dataset)
        else:
            record.findings = [diverged(record)]
    else:
        _export(job.folder / name, record, learner)
    if job.in_detail:
        writer.add_confusion(name, record)
    close_record(job, writer, name, record)


def close_record(job: Job, writer: RecordWriter, name: str, record: RunRecord) -> None:
    writer.close(name, record)
    if record.error and job.in_sweep:
        paragraph(f"{name} {record.status}: {record.error}")
        if record.status == "failed":
            paragraph(f"See {job.folder / name / TRACEBACK_FILE}")


def _score(record: RunRecord, learner: Learner, in_detail: bool) -> None:
    network, dataset = learner.network, learner.dataset
    outputs = learner.outputs or {
        name: np.concatenate([outputs_of(network, batch.x) for batch in split.batches()])
        for name, split in dataset.splits.items()
    }
    if cause := divergence(learner, outputs["train"]):
        record.status, record.error = "diverged", cause
        return
    record.line = line_in_units(learner)
    if in_detail:
        record.evidence |= inspect_layers(learner)
    metrics = list(learner.metrics.values())
    learner.target = assess(record, dataset, outputs, learner.target, metrics, in_detail)
    learner.target = learner.target.with_spread(dataset, outputs)
    if in_detail:
        record.evidence |= misread_pictures(dataset, record.evidence)


def _reported(learner: Learner) -> dict[str, float | None]:
    """What the user's own code reported of the kept weights."""
    row = learner.progress.history[learner.progress.kept_row - 1]
    figures = {name: value for name, value in row.items() if name not in BOOKKEEPING}
    if learner.is_lightning:
        return figures | tested(learner)
    return figures | tested_by_step(learner)


def _exported_target(learner: Learner) -> Target:
    """The data's own, if the network's outputs fit it. Otherwise they are given as they are."""
    if not learner.is_scored and learner.target.is_scored:
        try:
            shape = learner.network.eval()(torch.tensor(learner.dataset.val.take(slice(2)).x)).shape
        except Exception:  # only the user's step knows how to call it, or to read its answer
            shape = None
        if shape != (2, learner.dataset.out_features):
            return Outputs(name="target", size=learner.dataset.out_features)
    return learner.target


def _export(folder: Path, record: RunRecord, learner: Learner) -> None:
    network, dataset, model = learner.network, learner.dataset, learner.config.model
    export = Export(
        format="trainkit-model-v1",
        # A module of the user's may take a secret from the environment; ours take only numbers.
        architecture=model.spec() if model.factory in SHIPPED else record.config["model"],
        input_shape=list(dataset.input_shape),
        out_features=dataset.out_features,
        dtype="float64" if learner.config.trainer.precision == "64-true" else "float32",
        preprocessing=stored_preprocessing(dataset.encoder, _exported_target(learner)),
        reference=reference_of(dataset) if learner.is_scored else {},
        parameters=[Parameter(name=n, shape=list(p.shape)) for n, p in network.named_parameters()],
    )
    tensors = network.state_dict()
    weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}
    write_export(folder, export, weights)
