"""Predictions laid out as a table: the input's columns, then the answers."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trainkit.targets.target import Target


@dataclass(frozen=True, eq=False)
class Predictions:
    kept: pl.DataFrame
    answers: pl.DataFrame
    follows_input: bool  # whether `kept` is the input, row for row
    notes: list[str]  # what was read
    cautions: list[str]  # reasons to doubt some of the answers

    @property
    def frame(self) -> pl.DataFrame:
        renamed = self._renamed_inputs(self.kept.columns)
        kept = [column.alias(renamed.get(column.name, column.name)) for column in self.kept]
        return pl.DataFrame([*kept, *self.answers])

    def frame_like(self, data: Any, target: Target) -> Any:
        """A frame from the library that `data` is from, with labels of their natural type."""
        answers = self.answers
        given = self.kept.schema.get(target.name)
        answers = answers.with_columns(target.typed(answers.to_series(0), given))
        pandas = sys.modules.get("pandas")
        if pandas is None or not isinstance(data, pandas.DataFrame):
            return replace(self, answers=answers).frame
        # Column by column, because Polars' own conversion needs pyarrow.
        if not self.follows_input:
            return pandas.DataFrame({column.name: column.to_numpy() for column in self.frame})
        added = pandas.DataFrame({c.name: c.to_numpy() for c in answers}, index=data.index)
        kept = data.rename(columns=self._renamed_inputs(list(data.columns)))
        return pandas.concat([kept, added], axis=1)

    def _renamed_inputs(self, names: list[Any]) -> dict[str, str]:
        """New names for the input's columns that share one with an answer."""
        renamed, taken = {}, {*names, *self.answers.columns}
        for name in set(names).intersection(self.answers.columns):
            renamed[name] = name
            while renamed[name] in taken:
                renamed[name] = f"input_{renamed[name]}"
        return renamed
