"""Columns of yes and no, which become 1 and 0 and are then scaled as numbers are."""

from typing import Literal

import numpy as np
import polars as pl

from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Fitted, RawColumn
from trainkit.inputs.table.kinds.number import ScaledColumn, ScaledInput
from trainkit.inputs.table.labels import TRUTHS
from trainkit.inputs.table.training_rows import TrainingRows


class BooleanInput(ScaledInput):
    kind: Literal["boolean"] = "boolean"

    def describe_above(self, feature: int, value: float) -> str:
        return "yes"


class BooleanColumn(ScaledColumn):
    def fit(self, training: TrainingRows, config: DataConfig) -> Fitted | None:
        values = self.values[training.rows]
        if not (fields := self.fitted_fields(values, config.scaling == "standard")):
            return None
        return Fitted(BooleanInput(**fields), self.values, [("Yes or no", self.name)])


def guess(raw: RawColumn) -> BooleanColumn | None:
    if raw.cells.dtype == pl.Boolean:
        return BooleanColumn(raw.name, raw.cells.cast(pl.Float64).to_numpy())
    truth = [TRUTHS.get(spelling.lower()) for spelling in raw.labels.spellings]
    if not truth or None in truth:
        return None
    return BooleanColumn(raw.name, np.array([*truth, np.nan])[raw.labels.codes])
