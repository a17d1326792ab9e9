"""Columns of dates, which become days since 1970 and places in the year, the week and the day."""

from typing import Literal

import numpy as np
import polars as pl

from trainkit.common.graph import Value
from trainkit.common.text import quoted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Fitted, RawColumn
from trainkit.inputs.table.date_numbers import format_of_numbers
from trainkit.inputs.table.dates import looks_like_dates, parse_dates
from trainkit.inputs.table.kinds.number import ScaledColumn, ScaledInput, graph_blank
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.training_rows import TrainingRows

_SECONDS_PER_DAY = 86_400
_CYCLE_DAYS = {"year": 365.2425, "week": 7.0, "day": 1.0}
_ISO = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"


class DateInput(ScaledInput):
    kind: Literal["date"] = "date"

    @property
    def value_names(self) -> list[str]:
        waves = [f"{self.column} ({c}, {wave})" for c in self.cycles for wave in ("sin", "cos")]
        return [self.column, *waves]

    def read(self, table: Table, name: str, config: DataConfig) -> np.ndarray:
        dates = parse_dates(table, name, config.date_format, usual_format=self.convention)
        return dates.seconds / _SECONDS_PER_DAY

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        super().write(values, out)
        for number, cycle in enumerate(self.cycles):
            angle = self.filled(values) / _CYCLE_DAYS[cycle] % 1 * 2 * np.pi
            out[:, 2 * number + 1], out[:, 2 * number + 2] = np.sin(angle), np.cos(angle)

    def describe_above(self, feature: int, value: float) -> str:
        if feature:
            return f"in one part of the {self.cycles[(feature - 1) // 2]}"
        return f"after {np.datetime64(int(value * self.scale + self.mean), 'D')}"

    @property
    def graph_words(self) -> str:
        return 'Strings such as 2024-01-31 or 2024-01-31 23:59:00 (in UTC), with "" for a blank'

    def graph_features(self, cells: Value, blanks: list[float | str]) -> tuple[Value, Value]:
        blank, is_iso = graph_blank(cells, blanks), cells.op("RegexFullMatch", pattern=_ISO)
        days = _graph_days(is_iso.op("Where", cells, "1970-01-01")).replaced(blank, self.fill)
        problem = f"{quoted(self.column)} is not a date such as 2024-01-31 or 2024-01-31 23:59:00"
        days = days.refusing((is_iso | blank).op("Not"), problem)
        features = [self.graph_scaled(days)]
        for cycle in self.cycles:
            turns = days / _CYCLE_DAYS[cycle]
            angle = ((turns - turns.op("Floor")) * (2 * np.pi)).cast(np.float32)
            features += [angle.op(wave).cast() for wave in ("Sin", "Cos")]
        return cells.graph.side_by_side(features), blank

    def examples(self, with_blanks: bool) -> pl.Series:
        seconds = (np.linspace(self.low, self.high, 40) * _SECONDS_PER_DAY).astype("datetime64[s]")
        return pl.Series([*map(str, seconds), *[""] * with_blanks])


def _graph_days(iso: Value) -> Value:
    """Days since 1970."""

    def cut(text: Value, mark: str, parts: int) -> list[Value]:
        padded = text.op("Reshape", [-1]).op("StringConcat", f"{mark}0" * parts)
        pieces, _ = iso.graph.several("StringSplit", 2, padded, delimiter=mark)
        return [pieces.column(number) for number in range(parts)]

    def floor(values: Value) -> Value:
        return values.op("Floor")

    before, after_t = cut(iso, "T", 2)
    date, after_space = cut(before, " ", 2)
    year, month, day = (part.cast() for part in cut(date, "-", 3))
    # Years from March, so that a leap day comes last.
    year = year - (early := (month < 3.0).cast())
    days = year * 365.0 + floor(year / 4.0) - floor(year / 100.0) + floor(year / 400.0)
    days = days + floor((month + early * 12.0 - 3.0) * 30.6 + 0.5) + day - 719_469.0
    for time in (after_t, after_space):  # of which one is 0
        hours, minutes, seconds = (part.cast() for part in cut(time, ":", 3))
        days = days + (hours * 3600.0 + minutes * 60.0 + seconds) / float(_SECONDS_PER_DAY)
    return days


class DateColumn(ScaledColumn):
    def fit(self, training: TrainingRows, config: DataConfig) -> Fitted | None:
        # Days since 1970 are no use unscaled.
        if not (fields := self.fitted_fields(self.values[training.rows], standardise=True)):
            return None
        if config.source != "fit":  # a line has one input
            fields["cycles"] = _cycles(self.values[training.rows])
        notes = [("Dates", self.name)]
        if self.convention:
            notes.append((f"Dates read as {self.convention} (data.date_format)", self.name))
        return Fitted(DateInput(**fields), self.values, notes)


def guess(raw: RawColumn) -> DateColumn | None:
    date_format = raw.config.date_format
    if raw.cells.dtype in (pl.Categorical, pl.Enum):
        return None
    if format_of_numbers(raw.name, raw.cells):
        return parse(raw)
    # Only a format of digits alone, such as %Y%m%d, can match other numbers.
    may_be_dates = date_format or not raw.is_numeric
    return parse(raw) if may_be_dates and looks_like_dates(raw.cells, date_format) else None


def parse(raw: RawColumn) -> DateColumn:
    dates = parse_dates(raw.table, raw.name, raw.config.date_format)
    return DateColumn(raw.name, dates.seconds / _SECONDS_PER_DAY, dates.format)


def _cycles(days: np.ndarray) -> list[str]:
    """The cycles that the dates go all the way round, in steps fine enough to show them."""
    days = np.unique(days[~np.isnan(days)])
    step, span = np.diff(days).min(initial=np.inf), days[-1] - days[0]
    return [cycle for cycle, length in _CYCLE_DAYS.items() if 2 * step < length <= span + step]
