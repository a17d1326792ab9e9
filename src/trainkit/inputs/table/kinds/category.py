"""Columns of labels, which become a feature of 0 or 1 for each category."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from trainkit.common.graph import Value, spelled
from trainkit.common.text import quoted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import BLANKS_WORTH_MARKING, Column, Fitted, Input, RawColumn
from trainkit.inputs.table.labels import (
    Labels,
    blank_labels,
    known_patterns,
    look_up,
    read_known,
    tally,
)
from trainkit.inputs.table.numbers import is_number
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.training_rows import TrainingRows

_MOST_CATEGORIES, _FEWEST_CATEGORIES = 256, 16
_CATEGORY_VALUES = 100_000_000  # rows × features that categories may take by default: 400 MB


class CategoryInput(Input):
    """An unseen category is 0 in all of the features."""

    kind: Literal["category"] = "category"
    categories: list[str] = Field(min_length=1)
    fill: str
    """The commonest in training, which stands in for a blank."""
    match_case: bool = False

    unfamiliar_words: ClassVar[str] = "a category unseen in training"

    @model_validator(mode="after")
    def _fills_with_a_category(self) -> Self:
        if self.fill not in self.categories:
            raise ValueError("fill is not one of the categories")
        return self

    @property
    def value_names(self) -> list[str]:
        return [f"{self.column}={category}" for category in self.categories]

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        return read_known(table, name, self.categories, self.match_case)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        if (blank := self.blank(values)).any():
            values = np.where(blank, self.categories.index(self.fill), values)
        rows = np.flatnonzero(values < len(self.categories))
        out[rows, values[rows]] = 1

    def describe_above(self, feature: int, value: float) -> str:
        return quoted(self.categories[feature])

    def blank(self, values: np.ndarray) -> np.ndarray:
        return values < 0

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        return values == len(self.categories)

    @property
    def graph_obstacle(self) -> str:
        return ""

    @property
    def graph_words(self) -> str:
        return 'Strings, with "" for a blank'

    def graph_features(self, cells: Value, blanks: list[float | str]) -> tuple[Value, Value]:
        graph, known = cells.graph, self.categories
        blank = cells.matches(spelled(blank_labels(set(known), frozenset(known)), any_case=False))
        if words := [mark for mark in blanks if isinstance(mark, str)]:
            blank = blank | cells.matches(spelled(words))
        # Patterns are slow, so each different cell is tried once.
        distinct, _, places = graph.several("Unique", 3, cells.replaced(blank, self.fill))
        distinct = distinct.op("Unsqueeze", [1])
        flags = [distinct.matches(pattern) for pattern in known_patterns(known, self.match_case)]
        return graph.side_by_side(flags).cast().op("Gather", places), blank

    def examples(self, with_blanks: bool) -> pl.Series:
        retyped = [f" {self.fill} ", self.fill.upper(), "never seen in training"]
        return pl.Series([*self.categories, *retyped, *[""] * with_blanks])


@dataclass(frozen=True, eq=False)
class CategoryColumn(Column):
    labels: Labels
    match_case: bool
    reason: str = ""  # why it is not taken as the numbers that it might seem

    @property
    def blank(self) -> np.ndarray:
        return self.labels.codes < 0

    def comparable(self) -> np.ndarray:
        known = list(tally(self.labels, slice(None), self.match_case))
        if len(known) == len(self.labels.spellings):
            return self.labels.codes
        return look_up(self.labels, known, self.match_case)

    def category_count(self, rows: np.ndarray) -> int:
        return len(tally(self.labels, rows, self.match_case))

    def fit(self, training: TrainingRows, config: DataConfig) -> Fitted | None:
        counts = tally(self.labels, training.rows, self.match_case)
        marks_blanks = 1 - sum(counts.values()) / len(training.rows) >= BLANKS_WORTH_MARKING
        if len(counts) + marks_blanks < 2:
            return None
        commonest = sorted(counts, key=counts.__getitem__, reverse=True)[: config.max_categories]
        kept = set(commonest)
        fitted = CategoryInput(
            column=self.name,
            categories=[category for category in counts if category in kept],
            fill=commonest[0],
            marks_blanks=marks_blanks,
            match_case=self.match_case,
        )
        notes = [("Categories", f"{self.name} ({len(kept)})")]
        if len(kept) < len(counts):
            heading = "Kept the commonest categories (data.max_categories)"
            notes.append((heading, f"{self.name} ({len(kept)} of {len(counts):,})"))
        if self.reason:
            notes.append((f"Taken as categories ({self.reason}; or data.numbers)", self.name))
        if len(tally(self.labels, slice(None), self.match_case)) < len(set(self.labels.spellings)):
            notes.append(("Letter case ignored (data.match_case)", self.name))
        return Fitted(fitted, look_up(self.labels, fitted.categories, self.match_case), notes)


def guess(raw: RawColumn) -> CategoryColumn:
    return parse(raw, "numbers mixed with text" if any(map(is_number, raw.sample)) else "")


def parse(raw: RawColumn, reason: str = "") -> CategoryColumn:
    return CategoryColumn(raw.name, raw.labels, raw.config.match_case, reason)


def default_limit(columns: list[Column], rows: np.ndarray) -> int:
    """The most categories that each column may keep, for all of them to fit in memory."""
    counts = [column.category_count(rows) for column in columns]
    for most in range(_MOST_CATEGORIES, _FEWEST_CATEGORIES, -1):
        if np.minimum(counts, most).sum() * len(rows) <= _CATEGORY_VALUES:
            return most
    return _FEWEST_CATEGORIES
