"""A trained model, loaded from its export and ready to predict."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from pydantic import ValidationError
from torch import nn

from trainkit.common.building import blamed
from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.exclusive import exclusive_torch
from trainkit.common.text import counted
from trainkit.inference.final import final_exports
from trainkit.inference.predictions import Predictions
from trainkit.inference.restore import restore_network
from trainkit.inputs.encoder import Encoder, Labelled, NewInputs
from trainkit.inputs.kinds import ENCODERS, encoder_class
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.settings import READING
from trainkit.models.network import outputs_of
from trainkit.runs.export import Export
from trainkit.runs.json_files import damaged, read_json
from trainkit.targets.kinds import stored_target
from trainkit.targets.target import Target

if TYPE_CHECKING:
    from trainkit.evaluation.new_rows import Evaluation

Read = TypeVar("Read")


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    path: Path  # of model.json
    network: nn.Module
    encoder: Encoder
    target: Target
    input_shape: tuple[int, ...]
    out_features: int
    reference: dict[str, Any]  # as in the export
    run: Path  # what was loaded: a run's or a sweep's folder, or `path`
    trusts_code: bool

    def __repr__(self) -> str:
        return f"<Predictor of {self.target.name!r} from {self.encoder.kind}: {self.path}>"

    def predict(
        self, data: Any, rolling: bool = False, interval: float | None = None, **reading: Any
    ) -> Any:
        """Predict for a path, a frame or an array. Pandas in gives pandas out; otherwise Polars.

        For a series, `rolling` forecasts each row from those before it. `interval=0.8` adds
        `lower` and `upper`, which hold the truth in 80% of rows. `reading` takes the data settings
        about a file's form, such as `encoding`. Unfamiliar inputs raise a warning.
        """
        predictions = self.predictions(data, rolling, interval, **reading)
        for caution in predictions.cautions:
            warnings.warn(caution, stacklevel=2)
        return predictions.frame_like(data, self.target)

    def export(
        self, onnx: str | Path, end_to_end: bool = False, overwrite: bool = False
    ) -> list[str]:
        """Write an ONNX file as `trainkit export` does, and return how to feed and read it."""
        from trainkit.inference.commands import export

        return export(self, Path(onnx).expanduser(), end_to_end, overwrite)

    def predictions(
        self, data: Any, rolling: bool = False, interval: float | None = None, **reading: Any
    ) -> Predictions:
        """As `predict`, but with the notes and warnings, and with labels as text."""
        if rolling and not self.encoder.can_roll:
            raise UserError("Rolling forecasts need a model of a series. Leave --rolling out.")
        if interval is not None and not (isinstance(interval, Real) and 0 < interval < 1):
            raise UserError(
                f"An interval is a share between 0 and 1, such as 0.8, not {interval!r}."
            )
        inputs, outputs = self.outputs(data, _reading_config(reading), rolling, interval)
        answers, *bounds = map(self.target.decode, outputs)
        for side, bound in zip(("lower", "upper"), bounds, strict=False):
            answers = answers.hstack([c.alias(c.name.replace("prediction", side)) for c in bound])
        return Predictions(
            inputs.kept, answers, inputs.follows_input, inputs.notes, inputs.cautions
        )

    def outputs(
        self, data: Any, reading: DataConfig, rolling: bool, interval: float | None
    ) -> tuple[NewInputs, list[np.ndarray]]:
        """What was read; and for each row of the answer, the raw outputs and then any bounds."""
        inputs = self.encoder.new_inputs(data, reading, self.input_shape, rolling)
        outputs, failures = self._outputs(inputs.chunks, interval)
        cautions = list(inputs.cautions)
        if failures:
            cautions.append(f"The network overflowed on {counted(failures, 'row')}, left empty.")
        rows = inputs.unscaled([self.encoder.as_output_rows(o, rolling) for o in outputs], interval)
        return replace(inputs, cautions=cautions), [np.maximum(row, inputs.floor) for row in rows]

    def evaluate(self, data: Any, y: Any = None, **reading: Any) -> "Evaluation":
        """Score new data that holds its targets, or inputs and their targets `y`."""
        from trainkit.inference.evaluation import evaluate

        return evaluate(self, data if y is None else (data, y), _reading_config(reading))

    def labelled_outputs(self, data: Any, reading: DataConfig) -> tuple[Labelled, list[np.ndarray]]:
        labelled = self.encoder.labelled(data, reading, self.target)
        if (size := self.target.output_size(labelled.rows.targets)) != self.out_features:
            raise UserError(f"Each row needs {counted(self.out_features, 'target')}, not {size}.")
        return labelled, self._outputs(batch.x for batch in labelled.rows.batches())[0]

    @torch.autocast("cpu", enabled=False)  # the caller may have it on
    def _outputs(
        self, chunks: Iterable[np.ndarray], interval: float | None = None
    ) -> tuple[list[np.ndarray], int]:
        """The raw outputs then any bounds, NaN where there are none, and how many rows failed."""
        parts, failures = [], 0
        for x in chunks:
            with blamed("The network does not work on these rows"):
                part = outputs_of(self.network, x).astype(np.float64)
            is_absent = np.isnan(x.reshape(len(x), math.prod(x.shape[1:]))[:, 0])
            has_failed = ~np.isfinite(part).all(axis=1) & ~is_absent
            part[is_absent | has_failed] = np.nan
            parts.append((part, *(self.target.bounds(x, part, interval) if interval else ())))
            failures += int(has_failed.sum())
        return [np.concatenate(each) for each in zip(*parts, strict=True)], failures


@dataclass(frozen=True, eq=False, repr=False)
class Average(Predictor):
    """The mean of several models' answers. Each fold has its own encoder, so each reads the data.

    `network` is a list of theirs, and the other fields are those of the first.
    """

    members: tuple[Predictor, ...] = ()

    def __repr__(self) -> str:
        return f"<Average of {len(self.members)} predictors of {self.target.name!r}>"

    def outputs(self, *request: Any, **named: Any) -> tuple[NewInputs, list[np.ndarray]]:
        return self._mean(member.outputs(*request, **named) for member in self.members)

    def labelled_outputs(self, data: Any, reading: DataConfig) -> tuple[Labelled, list[np.ndarray]]:
        return self._mean(member.labelled_outputs(data, reading) for member in self.members)

    def _mean(
        self, answers: Iterator[tuple[Read, list[np.ndarray]]]
    ) -> tuple[Read, list[np.ndarray]]:
        """What the first member read, and the mean of each of the members' outputs."""
        read, outputs = next(answers)
        totals = [self.target.expected(each) for each in outputs]
        for member, (_, outputs) in zip(self.members[1:], answers, strict=True):
            for total, each in zip(totals, outputs, strict=True):
                total += member.target.expected(each)
        return read, [self.target.as_outputs(total / len(self.members)) for total in totals]


@exclusive_torch()
def load(run: str | Path, trust_code: bool = False) -> Predictor:
    """Load a model.json, or the final model of a run's or a sweep's folder.

    Only `trust_code` lets it run code that it names.
    """
    run = Path(run).expanduser()
    first, *others = (_load(path, run.absolute(), trust_code) for path in final_exports(run))
    # Nothing says that outputs of the user's own, such as embeddings, can be averaged.
    if not (others and first.target.is_scored):
        return first
    members = (first, *others)
    fields: Any = vars(first) | {"network": nn.ModuleList(each.network for each in members)}
    if thresholds := [each.target.threshold for each in members if each.target.threshold]:
        fields["target"] = first.target.with_threshold(fmean(thresholds))
    return Average(**fields, members=members)


def _load(path: Path, run: Path, trust_code: bool) -> Predictor:
    export = read_json(path, Export)
    kind = export.preprocessing.get("kind")
    if not isinstance(kind, str) or kind not in ENCODERS:
        raise damaged(path, f"preprocessing.kind: not one of {', '.join(ENCODERS)}")
    try:
        encoder = encoder_class(kind).model_validate(export.preprocessing)
        target = stored_target(export.preprocessing.get("target"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ["preprocessing", *first["loc"]]))
        raise damaged(path, f"{place}: {first['msg']}") from error
    shape, outputs = tuple(export.input_shape), export.out_features
    if not (shape and target.fits(shape, outputs) and encoder.fits(shape, outputs, target)):
        raise damaged(path, "the preprocessing does not fit the network's inputs and outputs")
    network = restore_network(path, export, trust_code, encoder.model_arguments())
    return Predictor(
        path, network, encoder, target, shape, outputs, export.reference, run, trust_code
    )


def _reading_config(reading: dict[str, Any]) -> DataConfig:
    for key in reading:
        if key not in READING:
            raise UserError(f'There is no option "{key}". {did_you_mean(key, READING)}')
    given = {key: value for key, value in reading.items() if value is not None}
    try:
        return DataConfig(path="input", target="", **given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
