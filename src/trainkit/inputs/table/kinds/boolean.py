"""Columns of yes and no, which become 1 and 0 and are then scaled as numbers are."""

from typing import Literal

import numpy as np
import polars as pl

from trainkit.common.graph import Value
from trainkit.common.text import quoted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Fitted, RawColumn
from trainkit.inputs.table.kinds.number import ScaledColumn, ScaledInput, graph_blank
from trainkit.inputs.table.labels import TRUTHS, whole_number_pattern
from trainkit.inputs.table.training_rows import TrainingRows


class BooleanInput(ScaledInput):
    kind: Literal["boolean"] = "boolean"

    def describe_above(self, feature: int, value: float) -> str:
        return "yes"

    @property
    def graph_words(self) -> str:
        return 'Strings such as yes, false or 1, with "" for a blank'

    def graph_features(self, cells: Value, blanks: list[float | str]) -> tuple[Value, Value]:
        no, yes = (cells.matches(whole_number_pattern(truth)) for truth in (0, 1))
        blank = graph_blank(cells, blanks)
        values = yes.cast().replaced(blank, self.fill)
        problem = f"{quoted(self.column)} is neither yes nor no"
        return self.graph_scaled(values.refusing((no | yes | blank).op("Not"), problem)), blank

    def examples(self, with_blanks: bool) -> pl.Series:
        return pl.Series(["yes", "No", "TRUE", "false", "1", "0", *[""] * with_blanks])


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
