"""Gathering what it takes to evaluate a model: its reference, its records and its metrics."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from trainkit.common.errors import UserError
from trainkit.common.text import figure, listed, quoted
from trainkit.config.validation import settle
from trainkit.evaluation import new_rows
from trainkit.evaluation.reference import Reference, reference_of
from trainkit.inference.final import scored_exports
from trainkit.inputs.settings import DataConfig
from trainkit.runs.json_files import damaged
from trainkit.runs.record import RunRecord, has_record, read_run_head
from trainkit.runs.replay import origin_of, recorded_dataset
from trainkit.targets.metric import LOSS, Metric, figure_name

if TYPE_CHECKING:
    from trainkit.inference.predictor import Predictor


def evaluate(model: "Predictor", data: Any, reading: DataConfig) -> new_rows.Evaluation:
    target, records = model.target, []
    if not target.is_scored:
        raise UserError(
            "Evaluating needs a score, and only your own code knows what this model's outputs "
            "mean. Score those of `predict` yourself."
        )
    with suppress(UserError):  # an export needs no record
        folders = _recorded_runs(model)
        records = [read_run_head(folder) for folder in folders]
    if records and (path := records[0].config["data"].get("path")):
        # Later rows of many series look back into these.
        reading = reading.model_copy(update={"path": str(Path(records[0].working_folder, path))})
    labelled, [outputs] = model.labelled_outputs(data, reading)
    if failures := int(np.isnan(outputs[:, 0]).sum()):
        raise UserError(f"The network overflows on {failures:,} of these rows. Check their values.")
    own = records[0].config.get("metrics") if records else None
    metrics = list(target.metrics)
    if own and model.trusts_code:
        metrics += _own_metrics(model, records[0])
    reference = _reference(model)
    found = new_rows.evaluate(labelled, outputs, target, metrics, model.encoder, reference)
    if records:
        new_rows.compare_with(found, records, target)
    if found.recorded:
        found.notes.append(_whose(folders, model))
    found.notes += filter(None, [target.figures_note(target.name, target.positive)])
    if target.threshold:
        positive, least = quoted(str(target.positive)), figure(target.threshold)
        found.notes.append(f"{positive} is predicted from a probability of {least} (threshold).")
    if own and not model.trusts_code:
        found.notes.append(
            f"To run the metrics that the record names ({listed(own)}), add --trust-code."
        )
    return found


def _recorded_runs(model: "Predictor") -> list[Path]:
    """The model's own run, if it has a test score. A refit has no other held-out score."""
    own = model.path.parent.resolve()
    folders = [path.parent.resolve() for path in scored_exports(model.run)]
    is_refit = own not in folders and has_record(own)
    return [own] if is_refit and figure_name("test", LOSS) in read_run_head(own).final else folders


def _whose(folders: list[Path], model: "Predictor") -> str:
    whose = f"those of the run {folders[0]}"
    if len(folders) > 1:
        whose = f"the mean over the winner's {len(folders):,} runs, each scored alone"
    when = "" if model.path.parent.resolve() in folders else ", from before the refit"
    return f"The recorded figures are {whose}{when}."


def _reference(model: "Predictor") -> Reference | None:
    """An export that has none may still have its record and its data."""
    if not (stored := model.reference):
        with suppress(UserError):
            dataset = recorded_dataset(model.path.parent, model.trusts_code)
            is_alike = dataset.encoder.feature_names == model.encoder.feature_names
            if is_alike and len(dataset.train) > 1:
                stored = reference_of(dataset)
    try:
        reference = Reference.model_validate(stored) if stored else None
    except ValidationError as error:
        raise damaged(model.path, f"reference: {error.errors()[0]['msg']}") from error
    if reference and not reference.fits(model.input_shape, model.out_features):
        raise damaged(model.path, "reference: it does not fit the network")
    return reference


def _own_metrics(model: "Predictor", record: RunRecord) -> list[Metric]:
    from trainkit.training.metrics import own_metric

    with origin_of(record).entered():
        parts = settle(record.config)[0].metrics
        return [own_metric(name, part, model.target) for name, part in parts.items()]
