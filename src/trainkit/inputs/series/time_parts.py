"""Times that are spread over columns, such as a year and a month, or a date and an hour."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from trainkit.inputs.table.labels import as_text, is_plain
from trainkit.inputs.table.table import Table, fold

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# The last is how a workbook holds a time of day.
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "1899-12-31 %H:%M:%S%.f")
_WEEK_NAMES = ("week", "wk", "weekofyear", "week_of_year", "week_no", "week_number", "iso_week")


_TIME_WORD = re.compile(
    r"(?:^|[^a-z])(?:t|ts|yr|fy|qtr|wk|step|datum|fecha|jahr|monat|año|mes|mois|année)(?:$|[^a-z])"
    r"|date|time|year|month|week|quarter|period|day|hour|epoch|unix"
)


def is_time_name(name: str) -> bool:
    return bool(_TIME_WORD.search(fold(name)))


def month_numbers(cells: pl.Series) -> pl.Series:
    """Text in lower case, with the short name of a month replaced by its number."""
    return cells.replace({name: str(number) for number, name in enumerate(MONTHS, 1)})


def _counted(cells: pl.Series, first: int, last: int) -> pl.Series:
    numbers = cells.cast(pl.Int64, strict=False)
    return (numbers - first).set(~numbers.is_between(first, last).fill_null(False), None)


def _months(cells: pl.Series) -> pl.Series:
    short = cells.str.to_lowercase().str.replace(r"^m(\d)", "${1}").str.head(3)
    return _counted(month_numbers(short), 1, 12)


def _quarters(cells: pl.Series) -> pl.Series:
    return 3 * _counted(cells.str.replace(r"^(?i)q(?:tr)? ?", ""), 1, 4)


def _mondays(years: np.ndarray, cells: pl.Series) -> np.ndarray | None:
    """The start of each ISO week, the first of which holds 4 January."""
    weeks = _counted(cells.str.replace(r"^(?i)w(?:k|eek)? ?", ""), 0, 53)
    if weeks.null_count():
        return None
    fourths = (years - 1970).astype(np.int64).astype("M8[Y]").astype("M8[D]") + 3
    firsts = np.busday_offset(fourths, 0, roll="backward", weekmask="Mon")
    return np.asarray(firsts + 7 * (weeks.to_numpy() - 1))


def _clock_seconds(cells: pl.Series) -> pl.Series:
    is_midnight = cells.str.contains(r"^24:00(?::00)?$")
    cells = cells.set(is_midnight.fill_null(False), "00:00")
    readings = (pl.lit(cells).str.to_time(clock, strict=False) for clock in _CLOCKS)
    return (
        pl.select(pl.coalesce(readings).cast(pl.Int64) // 10**9).to_series()
        + is_midnight.cast(int) * 86_400
    )


# In order: the unit that a part divides, the unit that it counts, its names, and how it is read.
_PARTS: list[tuple[str, str, tuple[str, ...], Callable[[pl.Series], pl.Series]]] = [
    ("Y", "M", ("month",), _months),
    ("Y", "M", ("quarter", "qtr", "period"), _quarters),
    ("Y", "M", ("period",), _months),
    ("M", "D", ("day",), lambda cells: _counted(cells, 1, 31)),
    ("D", "s", ("time", "hour"), _clock_seconds),
    ("D", "h", ("hour", "hr"), lambda cells: _counted(cells, 0, 24)),
    ("h", "m", ("minute",), lambda cells: _counted(cells, 0, 59)),
]


def with_finer_parts(
    table: Table, name: str, times: np.ndarray, on_calendar: bool
) -> tuple[np.ndarray, list[str]]:
    """Years or dates that repeat, told apart by other columns; and the names of those."""
    skipped = () if on_calendar else ("yr", "qtr", "period")  # which older records did not read
    if fold(name) in skipped and times.dtype.kind != "M":
        return times, []
    if times.dtype.kind == "M" and (times.astype("M8[D]") == times).all():
        joined = times.astype("M8[D]")
    elif fold(name) in ("year", "yr") and np.isin(times, np.arange(1, 10_000)).all():
        joined = (times - 1970).astype(np.int64).astype("M8[Y]")
    else:
        return times, []
    used = []
    for whole, unit, names, read in _PARTS:
        part = next(
            filter(None, (table.match(each) for each in names if each not in skipped)), None
        )
        if part is None or joined.dtype != f"M8[{whole}]" or not is_plain(table.column(part)):
            continue
        offsets = read(as_text(table, part).str.strip_chars())
        if not offsets.null_count() and len(np.unique(joined)) < len(joined):
            joined = joined + offsets.to_numpy().astype(f"m8[{unit}]")
            used.append(part)
    week = on_calendar and next(filter(None, map(table.match, _WEEK_NAMES)), None)
    if week and times.dtype.kind != "M" and is_plain(table.column(week)):
        mondays = _mondays(times, as_text(table, week).str.strip_chars())
        # Weeks cut across months, so they replace those where they tell more rows apart.
        if mondays is not None and len(np.unique(mondays)) > len(np.unique(joined)):
            joined, used = mondays, [week]
    return (joined.astype("M8[us]") if used else times), used
