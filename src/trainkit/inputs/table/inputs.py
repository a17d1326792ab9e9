"""How one column becomes features, with everything that was fitted for it.

Each kind can `read` its column of a new table into values, and `write` values as features.
"""

from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from trainkit.common.fields import Stored
from trainkit.inputs.encoder import Scaling
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import SECONDS_PER_DAY
from trainkit.inputs.table.dates import parse_dates
from trainkit.inputs.table.labels import Labels, look_up, read_known
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.table import Table

Cycle = Literal["year", "week", "day"]
CYCLE_DAYS: dict[Cycle, float] = {"year": 365.2425, "week": 7.0, "day": 1.0}
_LARGEST_FEATURE = 1e30  # finite in float32, with room for a sum


class Input(Stored):
    column: str
    marks_blanks: bool = False
    """Whether a last feature is 1 where the cell was blank."""

    @property
    def scaling(self) -> Scaling | None:
        """Of the feature that has the column's own name."""
        return None

    def _with_mark(self, names: list[str]) -> list[str]:
        return [*names, f"{self.column} is blank"] if self.marks_blanks else names


class NumberInput(Input):
    """Numbers; booleans as 0 and 1; dates as days since 1970, and as places in their cycles."""

    kind: Literal["number", "boolean", "date"]
    mean: float
    scale: PositiveFloat
    """The feature is (value - mean) / scale."""
    fill: float
    """The training median, which stands in for a blank."""
    low: float
    high: float
    convention: str | None = None
    """The training file's decimal mark or date format, for cells that leave it open."""
    unit: str | None = None
    """What followed the training file's numbers, such as "kg". A cell with another is refused."""
    cycles: list[Cycle] = Field(default_factory=list)

    @property
    def feature_names(self) -> list[str]:
        waves = [f"{self.column} ({c}, {wave})" for c in self.cycles for wave in ("sin", "cos")]
        return self._with_mark([self.column, *waves])

    @property
    def scaling(self) -> Scaling | None:
        return self.mean, self.scale

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        if self.kind == "date":
            dates = parse_dates(table, name, config.date_format, usual_format=self.convention)
            return dates.seconds / SECONDS_PER_DAY
        is_flag = {self.low, self.high} <= {0, 1}
        return parse_numbers(
            table,
            name,
            config.decimal,
            usual_decimal=self.convention,
            booleans=is_flag,
            blanks=config.blanks,
            unit=self.unit,
        ).values

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        blank = self.blank(values)
        if blank.any():
            values = np.where(blank, self.fill, values)
        with np.errstate(over="ignore"):
            scaled = (values - self.mean) / self.scale
        out[:, 0] = scaled.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE, out=scaled)
        for number, cycle in enumerate(self.cycles):
            angle = values / CYCLE_DAYS[cycle] % 1 * 2 * np.pi
            out[:, 2 * number + 1], out[:, 2 * number + 2] = np.sin(angle), np.cos(angle)
        if self.marks_blanks:
            out[:, -1] = blank

    def blank(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values)

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        """Values outside the training range by more than half its width."""
        margin = (self.high - self.low) / 2
        return (values < self.low - margin) | (values > self.high + margin)


class CategoryInput(Input):
    """A feature of 0 or 1 for each category. An unseen category is 0 in all of them."""

    kind: Literal["category"]
    categories: list[str] = Field(min_length=1)
    fill: str
    """The commonest in training, which stands in for a blank."""
    match_case: bool = False

    @model_validator(mode="after")
    def _fills_with_a_category(self) -> Self:
        if self.fill not in self.categories:
            raise ValueError("fill is not one of the categories")
        return self

    @property
    def feature_names(self) -> list[str]:
        return self._with_mark([f"{self.column}={category}" for category in self.categories])

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        return read_known(table, name, self.categories, self.match_case)

    def places(self, labels: Labels) -> np.ndarray:
        return look_up(labels, self.categories, self.match_case)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        """`out` must hold zeros."""
        blank = self.blank(values)
        if blank.any():
            values = np.where(blank, self.categories.index(self.fill), values)
        rows = np.flatnonzero(values < len(self.categories))
        out[rows, values[rows]] = 1
        if self.marks_blanks:
            out[:, -1] = blank

    def blank(self, values: np.ndarray) -> np.ndarray:
        return values < 0

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        return values == len(self.categories)
