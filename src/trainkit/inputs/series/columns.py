"""Which of a table's columns make a series, and reading the one that holds its times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trainkit.inputs.series.time_parts import with_finer_parts
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.date_numbers import format_of_numbers
from trainkit.inputs.table.dates import looks_like_dates, parse_dates
from trainkit.inputs.table.labels import as_text, is_plain
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table, fold

# Numbers under the first names are times. Under the others they may be only a part of one.
_TIME_NAMES = ("t", "time", "timestamp", "date", "datetime", "step", "ts")
_PART_NAMES = ("year", "month", "week", "day", "hour", "period")


@dataclass(frozen=True)
class Columns:
    values: list[str]  # the target, then the other inputs
    time: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    blanks: Sequence[float] = ()


def choose_columns(table: Table, config: DataConfig) -> tuple[Columns, list[str]]:
    """The columns in use, and the others."""
    assert config.target is not None
    inputs = [table.find(name, "data.inputs") for name in config.inputs]
    values = list(dict.fromkeys([table.find(config.target), *inputs]))
    dropped = [table.find(name, "data.drop") for name in config.drop]
    others = [name for name in table.names if name not in {*values, *dropped}]
    time = (
        table.find(config.time, "data.time") if config.time else _guess_time(table, others, config)
    )
    return Columns(values, time, blanks=config.blanks), [name for name in others if name != time]


def locate(table: Table, columns: Columns, config: DataConfig) -> tuple[list[str], str | None]:
    """This table's names for the values and the time of `columns`, which may be another file's."""
    values = columns.values
    if table.header is None and not all(map(table.match, values)):
        undated = [name for name in table.names if not _holds_dates(table, name, config)]
        values = undated if len(undated) == len(values) else values
    values = [table.find(name, "the series' values") for name in values]
    if columns.time is None:
        return values, None
    time = table.match(columns.time)
    if time is None or (time in values and columns.time not in columns.values):
        time = _guess_time(table, [name for name in table.names if name not in values], config)
    return values, time


def parse_times(
    table: Table, name: str, config: DataConfig, usual_format: str | None
) -> tuple[np.ndarray, str | None]:
    """Each row's time, as datetime64[us] or as a number, and the format of the dates."""
    date_format = config.date_format or format_of_numbers(name, table.column(name), is_time=True)
    if looks_like_dates(table.column(name), date_format or usual_format) or date_format:
        dates = parse_dates(table, name, date_format, usual_format=usual_format)
        times, date_format = dates.times.to_numpy(), dates.format
    else:
        advice = f"Correct the cell, or give the format, such as {option('date_format')}=%d/%m/%y."
        times = parse_numbers(table, name, config.decimal, advice=advice).values
    if (is_blank := np.isnan(times)).any():
        problem = "gives the row no time. Fill it in, or remove the row."
        raise table.error(int(is_blank.argmax()), name, problem)
    return times, date_format


def _guess_time(table: Table, names: list[str], config: DataConfig) -> str | None:
    dated = (name for name in names if _holds_dates(table, name, config))
    return next(dated, None) or next((name for name in names if _counts_time(table, name)), None)


def _holds_dates(table: Table, name: str, config: DataConfig) -> bool:
    """Whether these are dates that vary, unlike a column that holds the date of export."""
    cells = table.column(name)
    is_dated = looks_like_dates(cells, config.date_format) or format_of_numbers(name, cells)
    return bool(is_dated) and cells.n_unique() > 1


def _counts_time(table: Table, name: str) -> bool:
    """Whether numbers under a name such as "time" order the rows, and are not a measurement."""
    word = re.sub(r" ?[(\[].*[)\]]$", "", fold(name))  # without its unit
    if word not in (*_TIME_NAMES, *_PART_NAMES) or not is_plain(table.column(name)):
        return False
    cells = as_text(table, name).str.strip_chars().str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    spans = np.diff(np.unique(numbers))
    if word in _PART_NAMES and len(spans) + 1 < 0.9 * len(cells):
        is_filled = len(numbers) == len(cells)
        times = with_finer_parts(table, name, numbers)[0] if is_filled else numbers
        return len(np.unique(times)) >= 0.9 * len(cells)
    if len(numbers) < 0.9 * len(cells) or not len(spans):
        return False
    is_ordered = (np.diff(numbers) >= 0).all() or (np.diff(numbers) <= 0).all()
    is_even = np.isclose(spans, np.median(spans), rtol=0.01, atol=0).mean() >= 0.8
    return bool(is_ordered or is_even)
