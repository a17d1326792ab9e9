"""Which series each row belongs to, and guessing the columns that say so."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trainkit.inputs.series.columns import PART_NAMES, Columns, guess_time, parse_times
from trainkit.inputs.series.history import MOST_CLASHES
from trainkit.inputs.series.time_parts import is_time_name
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import is_numeric
from trainkit.inputs.table.labels import is_plain, parse_labels, tally
from trainkit.inputs.table.labels import look_up as look_up_labels
from trainkit.inputs.table.table import Table, fold

_ROWS_TO_GUESS_ON = 200_000
_MOST_CANDIDATES, _MOST_KEYS = 10, 3
# Of the times in a series' span. A measurement tells rows apart too, but its values come and go.
_FEWEST_PRESENT = 0.5


def series_of_rows(table: Table, names: Sequence[str]) -> np.ndarray:
    """A number for each row. Series are numbered from 0, in the order of their first rows."""
    codes = []
    for name in names:
        labels = parse_labels(table, name)
        if (is_blank := labels.codes < 0).any():
            problem = "puts its row in no series. Fill it in, or remove the row."
            raise table.error(int(is_blank.argmax()), name, problem)
        codes.append(look_up_labels(labels, list(tally(labels, slice(None), True)), True))
    return _numbered(codes, len(table))


def with_series(table: Table, columns: Columns, others: list[str], config: DataConfig) -> Columns:
    """With the columns that tell rows of one time apart, if times repeat and some columns do."""
    if config.series is not None and (columns.time or not columns.series):
        return columns
    # In one series these would be only a part of the time, but many share their years or weeks.
    parts = [
        name
        for word, name in itertools.product(PART_NAMES, others)
        if fold(name) == word and is_numeric(table.column(name))
    ]
    # A time that is dropped still shows that the rows are of several series.
    dropped = guess_time(table, [table.find(name) for name in config.drop], config)
    for time in [columns.time] if columns.time else filter(None, [*parts, dropped]):
        cells = table.column(time)
        if cells.null_count() or cells.n_unique() > (1 - MOST_CLASHES / 2) * len(cells):
            continue
        times, used = parse_times(table, time, config, columns)
        names = [name for name in others if name not in (time, *used)]
        candidates = columns.series or [n for n in names if not (n in parts or _is_time(table, n))]
        if keys := _telling_apart(table, candidates, times.utc):
            kept_time = None if time == dropped else time
            return replace(columns, series=columns.series or keys, time=kept_time)
    return columns


def _is_time(table: Table, name: str) -> bool:
    """Such as "time_slot", which makes the rows of one date steps of one series."""
    return is_time_name(name) and fold(name) not in ("ts", "ts_id", "timeseries", "time_series")


def _telling_apart(table: Table, names: Sequence[str], times: np.ndarray) -> list[str]:
    """The fewest of these columns whose values have one row for each time."""
    steps = np.unique(times, return_inverse=True)[1]
    if np.mean(np.bincount(steps) > 1) <= MOST_CLASHES:
        return []
    stride = min(1 + len(steps) // _ROWS_TO_GUESS_ON, 1 + int(steps.max()) // 20)
    is_sampled = steps % stride == 0
    table, steps = table.where(is_sampled), steps[is_sampled] // stride
    codes = {
        name: parse_labels(table, name).codes + 1 for name in names if is_plain(table.column(name))
    }
    is_number = {name: is_numeric(table.column(name)) for name in codes}
    varied = [name for name in codes if np.ptp(codes[name]) and not _has_fractions(table, name)]
    ranked = sorted(varied, key=lambda name: (is_number[name], codes[name].max()))
    found = []
    for count in range(1, _MOST_KEYS + 1):
        for keys in itertools.combinations(ranked[:_MOST_CANDIDATES], count):
            series = _numbered([codes[name] for name in keys], len(steps))
            rows = pl.DataFrame({"series": series, "step": steps})
            if (
                rows.n_unique() < (1 - MOST_CLASHES / 2) * len(rows)
                or series.max() >= len(rows) / 2
            ):
                continue
            step = pl.col("step")
            spans = rows.group_by("series").agg(step.max() - step.min() + 1)["step"].to_numpy()
            if len(rows) >= _FEWEST_PRESENT * spans.sum() or not any(map(is_number.get, keys)):
                found.append((series.max(), keys))
        if found:
            return [name for name in names if name in min(found, key=lambda pair: pair[0])[1]]
    return []


def _has_fractions(table: Table, name: str) -> bool:
    return bool((table.column(name).cast(pl.String).cast(pl.Float64, strict=False) % 1 > 0).any())


def _numbered(codes: list[np.ndarray], rows: int) -> np.ndarray:
    """Rows that agree in all of the codes get one number, in the order of their first rows."""
    numbers = np.zeros(rows, np.int64)
    for column in codes:
        pairs = numbers * (int(column.max()) + 1) + column
        _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
        numbers = first.argsort().argsort()[inverse]
    return numbers
