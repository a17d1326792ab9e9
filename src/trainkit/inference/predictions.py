"""Predictions laid out as a table: the input's columns, then the answers."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from trainkit.data.dataset import Target


@dataclass(frozen=True, eq=False)
class Predictions:
    kept: pl.DataFrame
    answers: pl.DataFrame
    follows_input: bool  # whether `kept` is the input, row for row
    notes: list[str]  # what was read
    cautions: list[str]  # reasons to doubt some of the answers

    @property
    def frame(self) -> pl.DataFrame:
        renamed = self._out_of_the_way(self.kept.columns)
        kept = [column.alias(renamed.get(column.name, column.name)) for column in self.kept]
        return pl.DataFrame([*kept, *self.answers])

    def frame_like(self, data: Any, target: Target) -> Any:
        """A frame from the library that `data` is from, with labels of their natural type."""
        answers = self.answers
        if target.is_class:
            answers = answers.with_columns(self._typed_labels(target))
        pandas = sys.modules.get("pandas")
        if pandas is None or not isinstance(data, pandas.DataFrame):
            return replace(self, answers=answers).frame
        # Column by column, because Polars' own conversion needs pyarrow.
        if not self.follows_input:
            return pandas.DataFrame({column.name: column.to_numpy() for column in self.frame})
        added = pandas.DataFrame({c.name: c.to_numpy() for c in answers}, index=data.index)
        kept = data.rename(columns=self._out_of_the_way(list(data.columns)))
        return pandas.concat([kept, added], axis=1)

    def _out_of_the_way(self, names: list[Any]) -> dict[str, str]:
        """New names for the input's columns that share one with an answer."""
        renamed, taken = {}, {*names, *self.answers.columns}
        for name in set(names).intersection(self.answers.columns):
            renamed[name] = name
            while renamed[name] in taken:
                renamed[name] = f"input_{renamed[name]}"
        return renamed

    def _typed_labels(self, target: Target) -> pl.Series:
        """Whole numbers and booleans as such, so that they compare equal to a frame's targets."""
        predicted, labels = self.answers["prediction"], pl.Series(target.labels)
        if self.kept.schema.get(target.name) in (pl.String, pl.Categorical, pl.Enum):
            return predicted
        if sorted(target.labels) == ["false", "true"]:
            return predicted == "true"
        is_whole = labels.cast(pl.Int64, strict=False).cast(pl.String).equals(labels)
        return predicted.cast(pl.Int64) if is_whole else predicted


def answer_columns(outputs: np.ndarray, target: Target) -> pl.DataFrame:
    """From a network's raw outputs, [rows, out_features]. A row of NaN is left empty."""
    if not target.is_class:
        count = outputs.shape[1]
        names = [f"prediction_{n}" for n in range(count)] if count > 1 else ["prediction"]
        return _numbers(names, target.in_units(outputs))
    shares = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    best = pl.Series(outputs.argmax(axis=1)).set(pl.Series(np.isnan(outputs[:, 0])), None)
    probabilities = _numbers([f"probability_{label}" for label in target.labels], shares)
    return probabilities.insert_column(0, pl.Series("prediction", target.labels).gather(best))


def _numbers(names: list[str], values: np.ndarray) -> pl.DataFrame:
    columns = zip(names, values.T, strict=True)
    return pl.DataFrame([pl.Series(name, column, nan_to_null=True) for name, column in columns])
