"""Columns of numbers, which become one standardised feature that no wild value can spoil."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field, PositiveFloat

from trainkit.common.graph import Value, spelled
from trainkit.common.statistics import standardisation
from trainkit.common.text import shortened
from trainkit.inputs.encoder import Scaling
from trainkit.inputs.outliers import (
    USUAL_CODES,
    WILD_GAP,
    codes_outside,
    missing_codes,
    without_codes,
)
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import BLANKS_WORTH_MARKING, Column, Fitted, Input, RawColumn
from trainkit.inputs.table.notations import NOTATIONS
from trainkit.inputs.table.numbers import NO_NUMBER, parse_numbers, shared_unit
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.tails import (
    SLIP_GAP,
    LogScale,
    graph_without_wild,
    is_wild,
    tame,
    without_wild,
)
from trainkit.inputs.table.training_rows import TrainingRows

DECIMAL_COMMA = "With a decimal comma (data.decimal)"

_FEW_AMOUNTS = 10  # as few as these, such as "36 months" and "60 months", serve as categories
_LARGEST_FEATURE = 1e30  # finite in float32, with room for a sum

_FLOAT32_REACH = 1e4  # times a range's width from 0, where float32 still has 1,000 values in it

_CODES = "a number among its column's codes is a blank, and a blank takes the value of fill"
_CLIP = (
    f"a number over {WILD_GAP} × (high - low) outside low to high becomes the nearer of the two, "
    f"and one over {SLIP_GAP} × (high - low) outside takes the value of fill"
)
_LOG = 'a feature named "(log)" becomes asinh((value - log.origin) / log.unit)'


class ScaledInput(Input):
    """What numbers, booleans and dates share."""

    kind: str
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
    cycles: list[Literal["year", "week", "day"]] = Field(default_factory=list)
    """Only dates have any."""

    unfamiliar_words: ClassVar[str] = "far outside its training range"

    @property
    def value_names(self) -> list[str]:
        return [self.column]

    @property
    def scaling(self) -> Scaling | None:
        return self.mean, self.scale

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        return parse_numbers(
            table,
            name,
            config.decimal,
            usual_decimal=self.convention,
            booleans={self.low, self.high} <= {0, 1},
            blanks=config.blanks,
            unit=self.unit,
        ).values

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            scaled = (self.filled(values) - self.mean) / self.scale
        out[:, 0] = scaled.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE, out=scaled)

    def filled(self, values: np.ndarray) -> np.ndarray:
        return np.where(blank, self.fill, values) if (blank := np.isnan(values)).any() else values

    def blank(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values)

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        """Values outside the training range by more than half its width."""
        margin = (self.high - self.low) / 2
        return (values < self.low - margin) | (values > self.high + margin)

    @property
    def graph_obstacle(self) -> str:
        return ""

    def graph_scaled(self, filled: Value) -> Value:
        return ((filled - self.mean) / self.scale).clip(-_LARGEST_FEATURE, _LARGEST_FEATURE)


def graph_blank(text: Value, blanks: list[float | str]) -> Value:
    """Whether text stands for a missing number or date."""
    return text.matches(spelled([*NO_NUMBER, "nat", *(b for b in blanks if isinstance(b, str))]))


class NumberInput(ScaledInput):
    kind: Literal["number"] = "number"
    codes: list[float] | None = None
    """Those that stood for a blank in training. Unless it is None, new ones are looked for too."""
    clips: bool = False
    """Whether a wild value is replaced by `low` or `high` or, if absurdly far out, `fill`."""
    log: LogScale | None = None
    """Of a long tail. It comes before the mean and the scale."""

    @property
    def value_names(self) -> list[str]:
        return [f"{self.column} (log)" if self.log else self.column]

    @property
    def first_steps(self) -> list[str]:
        return [_CODES] * bool(self.codes) + [_CLIP] * self.clips + [_LOG] * bool(self.log)

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        values = super().read(table, name, config)
        if self.codes is None:
            return values
        return without_codes(values, self.codes + codes_outside(values, self.low, self.high))

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        if self.clips:
            values = without_wild(values, self.low, self.high, self.fill)
        super().write(self.log(self.filled(values)) if self.log else values, out)

    def describe_above(self, feature: int, value: float) -> str:
        value, unit = value * self.scale + self.mean, self.scale
        if self.log:
            value, unit = np.sinh(value) * self.log.unit + self.log.origin, self.log.unit
        return f"above {round(value, 2 - int(np.floor(np.log10(unit)))) + 0.0:,.10g}"

    graph_type: ClassVar[type] = np.float32

    @property
    def graph_obstacle(self) -> str:
        size, width = max(-self.low, self.high), (self.high - self.low) or np.inf
        is_held = size < min(_LARGEST_FEATURE, _FLOAT32_REACH * width)
        return "" if is_held else "needs more digits than float32 has"

    @property
    def graph_words(self) -> str:
        unit = f" ({self.unit})" if self.unit else ""
        return f"float32{unit}, with NaN for a blank and 0.12 for 12%"

    def graph_features(self, cells: Value, blanks: list[float | str]) -> tuple[Value, Value]:
        codes = pl.Series(map(str, blanks), dtype=pl.String).cast(pl.Float64, strict=False)
        missing = [*codes.drop_nulls().drop_nans(), *self._all_codes]
        blank = cells.op("IsNaN") | cells.is_among(missing) if missing else cells.op("IsNaN")
        values = cells.cast().replaced(blank, self.fill)
        if self.clips:
            values = graph_without_wild(values, self.low, self.high, self.fill)
        return self.graph_scaled(self.log.graph(values) if self.log else values), blank

    @property
    def _all_codes(self) -> list[float]:
        if self.codes is None:
            return []
        return self.codes + codes_outside(USUAL_CODES, self.low, self.high)

    def examples(self, with_blanks: bool) -> pl.Series:
        places = np.array([*np.linspace(0, 1, 40), -np.pi, *np.exp([0.5, 3, 6])])
        values = (self.low + places * (self.high - self.low)).astype(np.float32).tolist()
        return pl.Series(values + [np.nan, *(self.codes or []), -9999.0, 999.0] * with_blanks)


@dataclass(frozen=True, eq=False)
class ScaledColumn(Column):
    values: np.ndarray  # NaN where blank
    convention: str | None = None  # the decimal mark, or the date format

    @property
    def blank(self) -> np.ndarray:
        return np.isnan(self.values)

    def comparable(self) -> np.ndarray:
        return self.values

    def fitted_fields(self, values: np.ndarray, standardise: bool) -> dict[str, Any] | None:
        """Of a `ScaledInput`, from training values that it may change. None if all are one."""
        blank = np.isnan(values)
        ordered = np.sort(values[~blank] if blank.any() else values)
        marks_blanks = 1 - len(ordered) / len(values) >= BLANKS_WORTH_MARKING
        if not len(ordered) or (ordered[0] == ordered[-1] and not marks_blanks):
            return None
        values[blank] = fill = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
        mean, scale = standardisation(values) if standardise else (0.0, 1.0)
        return {
            "column": self.name,
            "marks_blanks": marks_blanks,
            "mean": mean,
            "scale": scale,
            "fill": fill,
            "low": ordered[0],
            "high": ordered[-1],
            "convention": self.convention,
        }


@dataclass(frozen=True, eq=False)
class NumberColumn(ScaledColumn):
    unit: str | None = None  # that follows each number
    codes: list[float] = field(default_factory=list)  # that were made blanks

    def fit(self, training: TrainingRows, config: DataConfig) -> Fitted | None:
        values, standardise = self.values[training.rows], config.scaling == "standard"
        has_word = self.unit and self.unit not in NOTATIONS  # the reader reports notations
        entry = f"{self.name} (in {self.unit})" if has_word else self.name
        notes = [("Numbers (or data.categories)", entry)]
        if self.convention == ",":
            notes.append((DECIMAL_COMMA, self.name))
        values, log = tame(values, training.magnitudes) if tames(config) else (values, None)
        if not (fields := self.fitted_fields(values, standardise)):
            return None
        if log:
            fields["mean"], fields["scale"] = standardisation(log(values))
            notes.append(("Long tails, on a log scale (or data.outliers=keep)", self.name))
        codes = self.codes if config.outliers == "auto" else None
        fitted = NumberInput(**fields, unit=self.unit, codes=codes, clips=tames(config), log=log)
        if fitted.clips and len(wild := self.values[is_wild(self.values, fitted.low, fitted.high)]):
            more = f" and {len(wild) - 1:,} more" * (len(wild) > 1)
            heading = "Wild values, replaced by ordinary ones (or data.outliers=keep)"
            notes.append((heading, f"{self.name} ({wild[0]:g}{more})"))
        return Fitted(fitted, self.values, notes)


def tames(config: DataConfig) -> bool:
    """Whether features' wild values and long tails are dealt with. A line must stay a line."""
    return config.outliers == "auto" and config.scaling == "standard" and config.source == "table"


def guess(raw: RawColumn) -> NumberColumn | None:
    if raw.is_numeric:
        return parse(raw)
    # A frame's own categories stay categories.
    are_many = raw.cells.dtype == pl.String and len(raw.sample) > _FEW_AMOUNTS
    return parse(raw) if are_many and shared_unit(raw.sample) else None


def as_told(raw: RawColumn) -> NumberColumn:
    return parse(raw, booleans=True)


def parse(raw: RawColumn, booleans: bool = False) -> NumberColumn:
    shown = shortened(raw.name)
    advice = (
        f"Correct the cell, leave the column out with data.drop=[{shown}], or take it as text "
        f"with data.categories=[{shown}]."
    )
    unit = shared_unit(raw.sample) if raw.cells.dtype == pl.String else None
    numbers = parse_numbers(
        raw.table,
        raw.name,
        raw.config.decimal,
        booleans=booleans,
        blanks=raw.config.blanks,
        unit=unit,
        advice=advice,
    )
    codes = missing_codes(numbers.values) if raw.config.outliers == "auto" else []
    values = without_codes(numbers.values, codes)
    return NumberColumn(raw.name, values, numbers.decimal, numbers.unit, codes)
