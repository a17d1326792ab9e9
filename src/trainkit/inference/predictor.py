"""A trained model, loaded from its export and ready to predict."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from torch import nn

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Encoder, Target
from trainkit.data.images import ImageEncoder
from trainkit.data.series import SeriesEncoder
from trainkit.data.tables.encoder import TableEncoder
from trainkit.data.tables.reading import read_table
from trainkit.data.tables.table import counted
from trainkit.data.transfer.encoder import TransferEncoder
from trainkit.errors import UserError, did_you_mean
from trainkit.inference import forecasts
from trainkit.inference.inputs import Inputs, image_inputs, table_inputs, tensor_inputs
from trainkit.inference.predictions import Predictions, answer_columns
from trainkit.inference.restore import damaged, find_export, restore_network
from trainkit.network import outputs_of
from trainkit.records.export import Export
from trainkit.records.json_files import read_json

ENCODERS: dict[str, type[Encoder]] = {
    "table": TableEncoder,
    "images": ImageEncoder,
    "transfer": TransferEncoder,
    "series": SeriesEncoder,
    "tensors": Encoder,
}
READING_OPTIONS = ("encoding", "separator", "decimal", "header", "sheet", "date_format")


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    path: Path  # of model.json
    network: nn.Module
    encoder: Encoder
    target: Target
    input_shape: tuple[int, ...]
    out_features: int

    def __repr__(self) -> str:
        return f"<Predictor of {self.target.name!r} from {self.encoder.kind}: {self.path}>"

    def predict(self, data: Any, rolling: bool = False, **reading: Any) -> Any:
        """Predict for a path, a frame or an array. Pandas in gives pandas out; otherwise Polars.

        For a series, `rolling` forecasts each row from those before it. `reading` takes the data
        settings about a file's form, such as `encoding`. Unfamiliar inputs raise a warning.
        """
        predictions = self.predictions(data, rolling, **reading)
        for caution in predictions.cautions:
            warnings.warn(caution, stacklevel=2)
        return predictions.frame_like(data, self.target)

    def predictions(self, data: Any, rolling: bool = False, **reading: Any) -> Predictions:
        """What `predict` finds, with its remarks, and with labels as text."""
        inputs = self._inputs(data, rolling, _reading_config(reading))
        outputs, failures = self._outputs(inputs.chunks)
        if isinstance(self.encoder, SeriesEncoder):
            outputs = outputs[:, :1] if rolling else outputs.T  # a row for each step ahead
        cautions = list(inputs.cautions)
        if failures:
            cautions.append(f"The network overflowed on {counted(failures, 'row')}, left empty.")
        answers = answer_columns(outputs, self.target)
        return Predictions(inputs.kept, answers, inputs.follows_input, inputs.notes, cautions)

    def _inputs(self, data: Any, rolling: bool, config: DataConfig) -> Inputs:
        is_folder = isinstance(data, str | Path) and Path(data).is_dir()
        if is_folder and not isinstance(self.encoder, ImageEncoder):
            raise UserError(
                f"{data} is a folder, and this model does not read images. Name a file."
            )
        if isinstance(self.encoder, SeriesEncoder):
            table = read_table(data, config, expected=self.encoder.feature_names)
            windows = forecasts.every_row if rolling else forecasts.next_steps
            return windows(table, self.encoder, config)
        if rolling:
            raise UserError("Rolling forecasts need a model of a series. Leave --rolling out.")
        if isinstance(self.encoder, TableEncoder):
            return table_inputs(data, self.encoder, config)
        if isinstance(self.encoder, ImageEncoder):
            return image_inputs(data, self.encoder)
        return tensor_inputs(data, self.input_shape)

    def _outputs(self, chunks: Iterable[np.ndarray]) -> tuple[np.ndarray, int]:
        """The raw outputs, NaN where there are none, and how many rows the network failed on."""
        parts, failures = [], 0
        for x in chunks:
            part = outputs_of(self.network, x).astype(np.float64)
            is_absent = np.isnan(x.reshape(len(x), math.prod(self.input_shape))[:, 0])
            has_failed = ~np.isfinite(part).all(axis=1) & ~is_absent
            part[is_absent | has_failed] = np.nan
            parts.append(part)
            failures += int(has_failed.sum())
        return np.concatenate(parts), failures


def load(run: str | Path, trust_code: bool = False) -> Predictor:
    """Load a run's folder or a model.json. Only `trust_code` lets it run code that it names."""
    path = find_export(Path(run).expanduser())
    export = read_json(path, Export)
    kind = export.preprocessing.get("kind")
    if not isinstance(kind, str) or kind not in ENCODERS:
        raise damaged(path, f"preprocessing.kind: not one of {', '.join(ENCODERS)}")
    try:
        encoder = ENCODERS[kind].model_validate(export.preprocessing)
        target = Target.model_validate(export.preprocessing.get("target"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ["preprocessing", *first["loc"]]))
        raise damaged(path, f"{place}: {first['msg']}") from error
    if not _fit_together(export, encoder, target):
        raise damaged(path, "the preprocessing does not fit the network's inputs and outputs")
    network = restore_network(path, export, trust_code, encoder.model_arguments())
    return Predictor(path, network, encoder, target, tuple(export.input_shape), export.out_features)


def _fit_together(export: Export, encoder: Encoder, target: Target) -> bool:
    shape, outputs = tuple(export.input_shape), export.out_features
    if target.is_class and not len(target.labels) == len(set(target.labels)) == outputs:
        return False
    if target.scale <= 0:
        return False
    if isinstance(encoder, SeriesEncoder):
        return (shape, outputs) == (encoder.input_shape, encoder.horizon) and not target.is_class
    if isinstance(encoder, TableEncoder):
        return shape == (len(encoder.feature_names),)
    return not isinstance(encoder, ImageEncoder) or shape == encoder.input_shape


def _reading_config(reading: dict[str, Any]) -> DataConfig:
    for key in reading:
        if key not in READING_OPTIONS:
            raise UserError(f'predict has no option "{key}". {did_you_mean(key, READING_OPTIONS)}')
    given = {key: value for key, value in reading.items() if value is not None}
    try:
        return DataConfig(path="input", target="", **given)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
