"""Cells as dates and times, without a guess between day and month."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.inputs.table.date_numbers import SERIAL, format_of_numbers, serial_times
from trainkit.inputs.table.labels import as_text
from trainkit.inputs.table.numbers import NO_NUMBER
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table, sample_of

_NO_DATE = NO_NUMBER | {"nat"}
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_TIME = r"(?:[T ]\s*\d{1,2}:\d\d.*)?"
_END_OF_DAY = r"([T ])24(:00(?::00(?:\.0+)?)?(?:$|[ Z+-]))"
_TIME_FORMATS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
)

# A shape of date, and the formats that it may be in. Where there are two, the cells must decide.
_SHAPES: dict[str, tuple[str, ...]] = {
    **{rf"\d{{4}}[{s}]\d\d?[{s}]\d\d?": (f"%Y{s}%m{s}%d",) for s in "-/."},
    **{rf"\d{{4}}{s}(?:0[1-9]|1[0-2])": (f"%Y{s}%m",) for s in "-/"},
    **{rf"\d\d?{s}\d\d?{s}\d{{4}}": (f"%d{s}%m{s}%Y", f"%m{s}%d{s}%Y") for s in "-/"},
    r"\d\d?\.\d\d?\.\d{4}": ("%d.%m.%Y",),
    r"(?:0?[1-9]|1[0-2])/\d{4}": ("%m/%Y",),
    **{rf"\d\d?{s}{_MONTH}{s}\d{{4}}": (f"%d{s}%B{s}%Y",) for s in "- "},
    **{rf"{_MONTH} \d\d?{s} \d{{4}}": (f"%B %d{s} %Y",) for s in (",", "")},
    **{rf"{_MONTH}{s}\d{{4}}": (f"%B{s}%Y",) for s in "- "},
    **{rf"\d{{4}}{s}{_MONTH}": (f"%Y{s}%B",) for s in "- "},
    r"\d{4}-W\d\d-\d": ("%G-W%V-%u",),
}
# Forms that no format reads, and how each is put in one of the shapes. A period is its first day.
_REWRITES = {
    **{rf"(\d{{4}})[- ]?[Qq]{n + 1}": f"${{1}}-{3 * n + 1}-1" for n in range(4)},
    **{rf"[Qq]{n + 1}[-/ ]?(\d{{4}})": f"${{1}}-{3 * n + 1}-1" for n in range(4)},
    r"(\d{4})[- ]?[Mm](0?[1-9]|1[0-2])": "${1}-${2}-1",
    r"(\d{4})[- ]?W([0-5]\d)": "${1}-W${2}-1",
    rf"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ((?:\d\d? )?{_MONTH} .*\d{{4}}.*)": "${1}",
}
_SHORT_YEAR = rf"\d\d?[-/](?:\d\d?|{_MONTH})[-/]\d\d|\d\d\.\d\d\.\d\d"
_ANY_DATE = f"^(?:{'|'.join([*_SHAPES, *_REWRITES, _SHORT_YEAR])}){_TIME}$"


@dataclass(frozen=True, eq=False)
class Dates:
    times: pl.Series  # Datetime in microseconds, null where blank; in UTC if cells name a zone
    format: str | None = None  # the one that was given, or chosen between day and month first

    @property
    def seconds(self) -> np.ndarray:
        """Since 1970, and NaN where blank."""
        return self.times.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6


def looks_like_dates(cells: pl.Series, date_format: str | None = None) -> bool:
    """Whether nearly all of a column's filled cells have the shape of a date."""
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime)
    sample = {cell: n for cell, n in sample_of(cells).items() if cell.lower() not in _NO_DATE}
    others = [cell for cell in sample if not re.match(_ANY_DATE, cell)]
    if date_format and others:
        texts = pl.Series(others)
        others = texts.filter(_in_format(texts, date_format).is_null()).to_list()
    faults = sum(sample[cell] for cell in others)
    dates = sum(sample.values()) - faults
    return dates > 0 and faults <= max(dates / 9, min(1, dates / 2))


def parse_dates(
    table: Table, name: str, date_format: str | None = None, *, usual_format: str | None = None
) -> Dates:
    """Parse a column, or raise an error that names its first malformed or ambiguous cell.

    `usual_format` settles between day and month first where the cells do not.
    """
    cells = table.column(name)
    if cells.dtype in (pl.Date, pl.Datetime):
        return Dates(cells.dt.epoch("us").cast(pl.Datetime("us")))
    cells = _filled(as_text(table, name))
    ends_day = cells.str.contains(_END_OF_DAY).fill_null(False)
    if ends_day.any():
        cells = cells.str.replace(_END_OF_DAY, "${1}00${2}")
    times = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    chosen = None
    if not date_format or not looks_like_dates(cells, date_format):
        date_format = format_of_numbers(name, cells) or date_format
    if date_format:
        times = _in_format(cells, date_format)
        chosen = date_format if times.count() else None
    plain = _rewritten(cells)
    for shape, formats in _SHAPES.items():
        # A cell that the given format refuses must not slip through in the other order.
        if times.count() == cells.count() or (chosen and len(formats) > 1):
            continue
        shaped = plain.set(~plain.str.contains(f"^{shape}{_TIME}$").fill_null(False), None)
        if not shaped.count():
            continue
        readings = {each: _in_format(shaped, each) for each in formats}
        best = max(formats, key=lambda each: (readings[each].count(), each == usual_format))
        if len(formats) > 1:
            first, second = readings.values()
            differ = first != second
            if first.count() == second.count() and best != usual_format and differ.any():
                advice = " or ".join(f"{option('date_format')}={each}" for each in formats)
                problem = f"may have the day or the month first. Say which, with {advice}"
                raise table.error(differ.arg_max() or 0, name, problem)
            chosen = best
        times = times.fill_null(readings[best])
    if times.count() < cells.count() and usual_format and not chosen:
        times, chosen = times.fill_null(_in_format(cells, usual_format)), usual_format
    if times.count() < cells.count():
        row = (times.is_null() & cells.is_not_null()).arg_max() or 0
        setting = option("date_format")
        problem = f"is not a date in a known format. Correct the cell, or set {setting}."
        if re.match(rf"(?:{_SHORT_YEAR})\b", cells[row]) and not chosen:
            problem = f"has a two-digit year. Give its format, such as {setting}=%d/%m/%y"
        raise table.error(row, name, problem)
    if ends_day.any():
        times = times.zip_with(~ends_day, times.dt.offset_by("1d"))
    return Dates(times, chosen)


def _filled(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(list(_NO_DATE)).fill_null(False), None)


def _rewritten(cells: pl.Series) -> pl.Series:
    if cells.str.contains(f"^(?:{'|'.join(_REWRITES)})$").any():
        for form, shaped in _REWRITES.items():
            cells = cells.str.replace(f"^{form}$", shaped)
    return cells


def _in_format(cells: pl.Series, date_format: str) -> pl.Series:
    """The times of the cells in this format, with or without a time of day after it."""
    if date_format == SERIAL:
        return serial_times(cells)
    has_time = any(code in date_format for code in ("%H", "%I", "%T", "%R", "%s"))
    times = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    if "%Y" in date_format:  # or Polars would take 24 for the year 24
        cells = cells.set(~cells.str.contains(r"\d{4}").fill_null(False), None)
    if not has_time:
        cells = cells.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(" (?:UTC|GMT)$", "")
    if not has_time and not re.search("%-?[dejuFDx]", date_format):  # a month starts on its first
        cells, date_format = "1 " + cells, f"%d {date_format}"
    clocks = [""] if has_time else list(_TIME_FORMATS)
    if len(cells) > 10_000 and cells.head(1).str.contains(":").all():
        clocks.sort(key=lambda clock: not clock)  # spares a slow pass that every cell would fail
    for clock in clocks:
        left = cells.set(times.is_not_null(), None)
        if not left.count():
            break
        try:
            parsed = left.str.to_datetime(date_format + clock, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise UserError(
                f"{option('date_format')}={date_format} is not a date format, such as %d/%m/%y."
            ) from error
        times = times.fill_null(parsed.dt.replace_time_zone(None))
    return times
