"""What every kind of column offers. The kinds themselves are in kinds/, one to a file.

A kind guesses from a `RawColumn` whether the cells are its own, and parses them into a `Column`.
Fitting that on the training rows gives an `Input`, which is stored with the model.
"""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from trainkit.common.fields import Stored
from trainkit.common.graph import Value
from trainkit.inputs.encoder import Scaling
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.labels import Labels, as_text, parse_labels
from trainkit.inputs.table.numbers import NO_NUMBER, is_number
from trainkit.inputs.table.table import Table, sample_of, spread
from trainkit.inputs.table.training_rows import TrainingRows

BLANKS_WORTH_MARKING = 0.05  # a blank this common may mean something

Note = tuple[str, str]  # a heading that columns share, and this column's entry under it


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column's cells, with what several kinds ask about them worked out once."""

    table: Table
    name: str
    config: DataConfig
    rows_read: int  # including those that were left out for having no target

    @cached_property
    def cells(self) -> pl.Series:
        return self.table.column(self.name)

    @cached_property
    def is_numeric(self) -> bool:
        return is_numeric(self.cells)

    @cached_property
    def sample(self) -> Counter[str]:
        return sample_of(as_text(self.table, self.name))

    @cached_property
    def labels(self) -> Labels:
        return parse_labels(self.table, self.name)


class Input(Stored):
    """How one column becomes features, with everything that was fitted for it."""

    column: str
    marks_blanks: bool = False
    """Whether a last feature is 1 where the cell was blank."""

    unfamiliar_words: ClassVar[str]
    """What the cells are that `unfamiliar` finds, to follow "the column is"."""

    @property
    @abstractmethod
    def value_names(self) -> list[str]:
        """The features that `write` fills."""

    @property
    def feature_names(self) -> list[str]:
        return self.value_names + [f"{self.column} is blank"] * self.marks_blanks

    @property
    def scaling(self) -> Scaling | None:
        """Of the feature that has the column's own name."""
        return None

    @property
    def first_steps(self) -> list[str]:
        """In words, whatever is done to its values before they are scaled."""
        return []

    @property
    def telling_words(self) -> dict[str, list[str]]:
        """The words that count most, under what they are a sign of."""
        return {}

    @abstractmethod
    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        """The values of this column in a new table, one for each row."""

    @abstractmethod
    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """Write values as features, into [rows, features] of zeros."""

    def describe_above(self, feature: int, value: float) -> str | None:
        """In the column's own terms, what it means for one of its features to be above a value."""
        return None

    @abstractmethod
    def blank(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        """A mask of the values that are unlike any in training."""

    # Its part of an end-to-end ONNX graph

    graph_type: ClassVar[type] = object  # of the graph's input: np.float32, or object for strings

    @property
    def graph_obstacle(self) -> str:
        """Why a graph cannot hold the column, to follow its name. If empty, it has all below."""
        return "is of a kind that has no ONNX form"

    @property
    def graph_words(self) -> str:
        """The form in which the graph takes the cells."""
        raise NotImplementedError

    def graph_features(self, cells: Value, blanks: list[float | str]) -> tuple[Value, Value]:
        """What `read` and `write` do, in float64, and then `blank`. `blanks` is data.blanks."""
        raise NotImplementedError

    def examples(self, with_blanks: bool) -> pl.Series:
        """Ordinary and awkward cells, on which the graph is checked."""
        raise NotImplementedError


class Fitted(NamedTuple):
    input: Input
    values: np.ndarray  # of all rows, as `input.read` would give them
    notes: list[Note]  # the first names the kind
    # If the training rows' `values` had to be found without their targets: what `read` would give.
    as_new: np.ndarray | None = None
    is_idle: bool = False  # whether to leave it out, unless there is nothing else


@dataclass(frozen=True, eq=False)
class Column(ABC):
    name: str

    learns_target: ClassVar[bool] = False
    """If so, it is fitted after the others, to learn what they leave."""
    why_unused: ClassVar[str] = "constant in the training rows"

    @property
    @abstractmethod
    def blank(self) -> np.ndarray: ...

    @abstractmethod
    def comparable(self) -> np.ndarray:
        """A number for each row, equal where the cells mean the same."""

    def identities(self) -> np.ndarray | None:
        """A number above 0 where a cell alone tells that its rows are about the same thing."""
        return None

    def category_count(self, rows: np.ndarray) -> int:
        """How many features it would take if data.max_categories set no limit."""
        return 0

    @abstractmethod
    def fit(self, training: TrainingRows, config: DataConfig) -> Fitted | None:
        """None if the column is constant in the training rows."""


@dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str
    setting: str = ""  # that would keep it


def is_numeric(cells: pl.Series) -> bool:
    """Whether a column is numbers, perhaps with some faults, and not text that holds a few."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    sample = spread(cells)
    if len(sample) and not sample.cast(pl.Float64, strict=False).null_count():
        return True
    filled = {cell: n for cell, n in sample_of(sample).items() if cell.lower() not in NO_NUMBER}
    if not filled:  # a sparse column can hide from the sample
        distinct = sample_of(cells.unique(maintain_order=True))
        filled = {cell: n for cell, n in distinct.items() if cell.lower() not in NO_NUMBER}
    words = [count for cell, count in filled.items() if not is_number(cell)]
    numbers = sum(filled.values()) - sum(words)
    if sum(words) <= max(numbers / 9, min(2, numbers / 2)):
        return numbers > 0
    # One or two words among many different numbers, such as "unknown" or "<0.1".
    return len(words) <= 2 and len(filled) > 12
