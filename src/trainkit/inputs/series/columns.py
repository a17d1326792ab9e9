"""Which of a table's columns make a series, and reading the one that holds its times."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import listed, quoted
from trainkit.inputs.series.calendars import Calendar
from trainkit.inputs.series.grids import as_dates
from trainkit.inputs.series.spellings import check_oldest_first, fiscal_years, loose_dates
from trainkit.inputs.series.time_parts import with_finer_parts
from trainkit.inputs.series.times import Times
from trainkit.inputs.series.zones import find_zone
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.date_numbers import format_of_numbers
from trainkit.inputs.table.dates import looks_like_dates, parse_dates
from trainkit.inputs.table.labels import as_text, is_plain
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table, fold

# Numbers under the first names are times. Under the others they may be only a part of one.
_TIME_NAMES = ("t", "time", "timestamp", "date", "datetime", "step", "ts")
PART_NAMES = ("year", "yr", "month", "week", "day", "hour", "period")


@dataclass(frozen=True)
class Columns:
    values: list[str]  # the target, then the other inputs
    time: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    blanks: Sequence[float | str] = ()
    codes: dict[str, list[float]] | None = None  # for missing values; None if none are sought
    target_range: tuple[float, float] | None = None  # in training; no code lies inside it
    on_calendar: bool = False  # data.calendar
    calendar: Calendar | None = None  # the training rows'
    zone: str | None = None
    series: Sequence[str] = ()  # those that tell many series apart
    known: Sequence[str] = ()  # those whose future is known


def choose_columns(table: Table, config: DataConfig) -> tuple[Columns, list[str]]:
    """The columns in use, and the others."""
    assert config.target is not None
    inputs = [table.find(name, "data.inputs") for name in config.inputs]
    values = list(dict.fromkeys([table.find(config.target), *inputs]))
    dropped = [table.find(name, "data.drop") for name in config.drop]
    series = list(dict.fromkeys(table.find(name, "data.series") for name in config.series or ()))
    known = list(dict.fromkeys(table.find(name, "data.known") for name in config.known))
    for setting, names in (("series", series), ("known", known)):
        if both := next((name for name in names if name in (*values, *dropped)), None):
            raise UserError(
                f"data.{setting} names {quoted(both)}, which is also the target, or in "
                "data.inputs or data.drop. Remove it from one of them."
            )
    others = [name for name in table.names if name not in {*values, *dropped, *series}]
    if config.time:
        time: str | None = table.find(config.time, "data.time")
    else:
        time = guess_time(table, [name for name in others if name not in known], config)
    codes: dict[str, list[float]] | None = {} if config.outliers == "auto" else None
    columns = Columns(
        values,
        time,
        blanks=config.blanks,
        codes=codes,
        on_calendar=config.calendar,
        series=series,
        known=known,
    )
    return columns, [name for name in others if name not in (time, *known)]


def not_used(names: list[str]) -> str:
    advice = "data.known=[…] if their future is known; data.inputs=[…] adds their history"
    return f"Not used: {listed(names)} ({advice})."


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
        others = [name for name in table.names if name not in values]
        time = guess_time(
            table, others, config.model_copy(update={"calendar": columns.on_calendar})
        )
        if time is None and columns.on_calendar:
            check_oldest_first(table, others)
    return values, time


def parse_times(
    table: Table, name: str, config: DataConfig, columns: Columns
) -> tuple[Times, list[str]]:
    """Each row's time, and the other columns that complete it."""
    cells, usual_format = table.column(name), columns.date_format
    is_open = columns.on_calendar and not config.date_format
    if is_open and (years := fiscal_years(cells)):
        return years, []
    date_format = config.date_format or format_of_numbers(name, cells, is_time=True)
    if looks_like_dates(cells, date_format or usual_format) or date_format:
        dates = parse_dates(table, name, date_format, usual_format=usual_format)
        times, date_format = dates.times.to_numpy(), dates.format
    elif is_open and (loose := loose_dates(table, name)) is not None:
        times = as_dates(loose)
    else:
        advice = f"Correct the cell, or give the format, such as {option('date_format')}=%d/%m/%y."
        times = parse_numbers(table, name, config.decimal, advice=advice).values
    if (is_blank := np.isnan(times)).any():
        problem = "gives the row no time. Fill it in, or remove the row."
        raise table.error(int(is_blank.argmax()), name, problem)
    times, parts = with_finer_parts(table, name, times, columns.on_calendar)
    utc, dated = times.astype(np.float64), times.dtype.kind == "M"
    has_zone = columns.on_calendar and dated and not parts
    zone, local = find_zone(cells, utc, columns.zone) if has_zone else (None, utc)
    return Times(utc, local, dated, date_format, zone), parts


def guess_time(table: Table, names: list[str], config: DataConfig) -> str | None:
    def is_loosely_dated(name: str) -> bool:
        is_dated = fiscal_years(table.column(name)) or loose_dates(table, name) is not None
        return config.calendar and bool(is_dated)

    def is_distinct(name: str) -> bool:
        return 2 * table.column(name).n_unique() > len(table)

    found = itertools.chain(
        (name for name in names if _holds_dates(table, name, config)),
        (name for name in names if is_loosely_dated(name) and is_distinct(name)),
        (name for name in names if _counts_time(table, name, config.calendar)),
        filter(is_loosely_dated, names),  # these repeat, so the file will be refused
    )
    return next(found, None)


def _holds_dates(table: Table, name: str, config: DataConfig) -> bool:
    """Whether these are dates that vary, unlike a column that holds the date of export."""
    cells = table.column(name)
    is_dated = looks_like_dates(cells, config.date_format) or format_of_numbers(name, cells)
    return bool(is_dated) and cells.n_unique() > 1


def _counts_time(table: Table, name: str, on_calendar: bool) -> bool:
    """Whether numbers under a name such as "time" order the rows, and are not a measurement."""
    word = re.sub(r" ?[(\[].*[)\]]$", "", fold(name))  # without its unit
    if word not in (*_TIME_NAMES, *PART_NAMES) or not is_plain(table.column(name)):
        return False
    cells = as_text(table, name).str.strip_chars().str.replace(",", ".", literal=True)
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    spans = np.diff(np.unique(numbers))
    if word in PART_NAMES and len(spans) + 1 < 0.9 * len(cells):
        is_filled = len(numbers) == len(cells)
        times = with_finer_parts(table, name, numbers, on_calendar)[0] if is_filled else numbers
        return len(np.unique(times)) >= 0.9 * len(cells)
    if len(numbers) < 0.9 * len(cells) or not len(spans):
        return False
    is_ordered = (np.diff(numbers) >= 0).all() or (np.diff(numbers) <= 0).all()
    is_even = np.isclose(spans, np.median(spans), rtol=0.01, atol=0).mean() >= 0.8
    return bool(is_ordered or is_even)
