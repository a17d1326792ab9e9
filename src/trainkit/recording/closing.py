"""Scoring and exporting the weights that a trial keeps."""

from pathlib import Path

import numpy as np

from trainkit.analysis.assessment import assess
from trainkit.models import SHIPPED
from trainkit.models.line import Line
from trainkit.network import outputs_of
from trainkit.recording.illustrations import misread_pictures
from trainkit.records.export import Export, Parameter, write_export
from trainkit.records.run import RunRecord
from trainkit.training.inspection import inspect_layers
from trainkit.training.learner import Learner
from trainkit.training.stack import load_snapshot


def score_weights(record: RunRecord, learner: Learner, inspect: bool) -> None:
    network, dataset = learner.network, learner.dataset
    load_snapshot(network, learner.kept)
    outputs = {side: outputs_of(network, rows.x) for side, rows in dataset.splits.items()}
    if not np.isfinite(outputs["train"]).all():
        record.status, record.error = (
            "diverged",
            "The last update left outputs that are not finite.",
        )
        return
    record.kept_epoch = learner.progress.kept_epoch
    record.chosen_on_validation = learner.config.early_stopping.patience is not None
    if isinstance(network, Line):
        record.line = _line_in_units(network, learner)
    if inspect:
        record.evidence |= inspect_layers(learner)
    assess(record, dataset, outputs)
    if inspect:
        record.evidence |= misread_pictures(dataset, record.evidence)


def _line_in_units(line: Line, learner: Learner) -> dict[str, float]:
    scales = getattr(learner.dataset.encoder, "scales", {})
    x_mean, x_scale = next(iter(scales.values()), (0.0, 1.0))
    target = learner.dataset.target
    slope = getattr(line, line.slope).item() * target.scale / x_scale
    bias = (0.0 if line.b is None else line.b.item()) * target.scale + target.mean - slope * x_mean
    return {line.slope: slope} | ({} if line.b is None and bias == 0 else {"b": bias})


def export_weights(folder: Path, record: RunRecord, learner: Learner) -> None:
    network, dataset, model = learner.network, learner.dataset, learner.config.model
    export = Export(
        format="trainkit-model-v1",
        # A module of the user's may take a secret from the environment; ours take only numbers.
        architecture=model.spec() if model.factory in SHIPPED else record.config["model"],
        input_shape=list(dataset.input_shape),
        out_features=dataset.out_features,
        dtype="float64" if learner.config.trainer.precision == "64-true" else "float32",
        preprocessing=dataset.preprocessing,
        parameters=[Parameter(name=n, shape=list(p.shape)) for n, p in network.named_parameters()],
    )
    weights = {name: tensor.contiguous().numpy() for name, tensor in network.state_dict().items()}
    write_export(folder, export, weights)
