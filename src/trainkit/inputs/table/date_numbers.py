"""Dates written as one number: 20240131, or a spreadsheet's 45322 for the same day."""

import re

import polars as pl

from trainkit.inputs.table.table import spread

SERIAL = "serial"  # as a date format

_DATE_NAME = re.compile(r"(?i:(^|[\W_])date(time)?)($|[\W_A-Z])|[a-z]Date$")
_MONTH = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])"
_PACKED = {"%Y%m%d": rf"{_MONTH}(?:0[1-9]|[12]\d|3[01])$", "%Y%m": f"{_MONTH}$"}
_SERIALS = 20_000, 60_000  # 1954 to 2064; smaller numbers are more likely counts of days
_SERIAL_OF_1970 = 25_569


def format_of_numbers(name: str, cells: pl.Series, is_time: bool = False) -> str | None:
    """Numbers are dates only under a name that says so, or in a column known to be the time."""
    is_named = bool(_DATE_NAME.search(name))
    if not (is_named or is_time) or not (cells.dtype == pl.String or cells.dtype.is_numeric()):
        return None
    text = spread(cells).cast(pl.String).str.strip_chars()
    if not (text := text.filter(text.str.contains(r"\d"))).len():
        return None
    if is_named and _numbers(text).is_between(*_SERIALS).fill_null(False).all():
        return SERIAL
    return next((each for each, shape in _PACKED.items() if text.str.contains(shape).all()), None)


def serial_times(text: pl.Series) -> pl.Series:
    seconds = ((_numbers(text) - _SERIAL_OF_1970) * 86_400).round()
    # Past some thousands of years, the cell is no date.
    seconds = seconds.set((seconds.abs() > 1e11).fill_null(False), None)
    return (seconds.cast(pl.Int64, strict=False) * 10**6).cast(pl.Datetime("us"))


def _numbers(text: pl.Series) -> pl.Series:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
