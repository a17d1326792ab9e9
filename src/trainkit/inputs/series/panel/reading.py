"""Tables' rows as series that lie end to end, each with a step for every time of one calendar."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import counted, listed
from trainkit.inputs.series.calendars import Calendar, learn_calendar, plain_calendar
from trainkit.inputs.series.columns import Columns
from trainkit.inputs.series.grids import EvenGrid, typical
from trainkit.inputs.series.history import merge_repeats, read_rows
from trainkit.inputs.series.panel.keys import series_of_rows
from trainkit.inputs.series.times import Timeline, Times
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.labels import as_text
from trainkit.inputs.table.table import Table

MAX_STEPS_IN_ALL = 50_000_000
_MOST_STRAYS = 0.1  # of the rows


@dataclass(frozen=True, eq=False)
class Panel:
    """A step is a place in these arrays. Each series ends in blank steps for its forecast."""

    source: str  # for errors
    columns: Columns
    keys: pl.DataFrame  # the series columns, with a row for each series
    bounds: np.ndarray  # [series + 1]: each one's first step, and the end of the last
    values: np.ndarray  # float64 [steps, channels], the target first; NaN where blank
    rows: np.ndarray  # each step's row, counted through all the tables, or -1 if it is absent
    step_of_row: np.ndarray
    timeline: Timeline  # without a time column, it counts back from each series' last value
    time_columns: list[str]  # the time, and any columns that complete it
    digest: str
    notes: list[str]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def series(self) -> np.ndarray:
        """Of each step."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.bounds))

    @cached_property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.values[:, 0])

    def counts(self, marks: np.ndarray) -> np.ndarray:
        """How many steps of each series are marked."""
        return np.add.reduceat(marks, self.bounds[:-1], dtype=np.int64)

    def ends(self, marks: np.ndarray) -> np.ndarray:
        """The step after each series' last marked one; its first, if none is marked."""
        after = np.maximum.reduceat(np.arange(1, len(marks) + 1) * marks, self.bounds[:-1])
        return np.maximum(after, self.bounds[:-1])

    def name(self, series: int) -> str:
        if not self.keys.width:
            return self.columns.values[0]
        return " / ".join(map(str, self.keys.row(int(series))))

    def named(self, marks: np.ndarray) -> str:
        """Such as "4 series (a, b, c, …)"."""
        names = listed(map(self.name, np.flatnonzero(marks)[:3])) + ", …" * int(marks.sum() > 3)
        return f"{marks.sum():,} series ({names})"


def read_panel(
    tables: Sequence[Table], columns: Columns, config: DataConfig, horizon: int
) -> Panel:
    first, time, times = read_rows(tables[0], columns, config)
    columns = first.columns
    if times:
        columns = replace(columns, date_format=times.format, zone=getattr(times.zone, "key", None))
    later = [read_rows(table, columns, config) for table in tables[1:]]
    if any(bool(each) != bool(times) for _, _, each in later):
        raise UserError(f"{listed(t.source for t in tables)} need the same column of times.")
    values = np.concatenate([first.values, *(history.values for history, _, _ in later)])
    table, keys = _joined(tables, columns, time)
    series = series_of_rows(table, keys)
    notes = [*tables[0].notes, *first.notes]
    if times:
        every = [times, *(each for _, _, each in later if each)]
        utc, local = (np.concatenate([getattr(t, on) for t in every]) for on in ("utc", "local"))
        times = replace(times, utc=utc, local=local)
        calendar, steps = _calendar(times, series, columns)
        clock = times.utc if calendar.utc or not columns.on_calendar else times.local
    else:
        calendar = Calendar(grid=EvenGrid(unit="number", step=1, origin=0))
        steps = _ranks(series, np.arange(len(series)))
        latest = np.zeros(series.max() + 1, np.int64)
        np.maximum.at(latest, series, steps * ~np.isnan(values[:, 0]))
        clock = (steps - latest[series]).astype(np.float64)

    bounds, places = _laid_out(series, steps, horizon, table.source)
    rows = np.full(bounds[-1], -1)
    current = np.flatnonzero(is_current := _is_current(tables, places, values))[::-1]
    rows[places[current]] = current
    if time and np.count_nonzero(rows >= 0) < len(current):
        notes += _settle_repeats(table, time, values, rows, places, clock, calendar, is_current)
    timeline = Timeline(calendar, _step_times(rows, clock, calendar))
    if times:
        timeline = replace(timeline, zone=times.zone, fiscal=times.fiscal)
    digests = "".join(each.digest for each in tables)
    firsts = np.unique(series, return_index=True)[1]
    panel = Panel(
        source=table.source,
        columns=replace(columns, calendar=calendar if times else None),
        keys=pl.DataFrame([table.column(name).gather(firsts).alias(name) for name in keys]),
        bounds=bounds,
        values=np.where(rows[:, None] >= 0, values[rows], np.nan),
        rows=rows,
        step_of_row=places,
        timeline=timeline,
        time_columns=[time, *first.time_parts] if time else [],
        digest=hashlib.sha256(digests.encode()).hexdigest(),
        notes=notes,
    )
    if time:
        span = " to ".join(timeline.spell(np.array([clock.min(), clock.max()])))
        words = f"{listed(panel.time_columns)}: {span}, {calendar.pace}"
        notes.insert(len(tables[0].notes), f"Time is {words} (data.time, data.calendar).")
    if (absent := panel.counts(rows < 0) - horizon).any():
        lacking = f"{counted(int(absent.sum()), 'absent step')} in {panel.named(absent > 0)}"
        if config.missing == "error":
            raise UserError(f"{table.source} has {lacking}. Set data.missing=impute.")
        notes.append(f"Took {lacking} as blank, not as 0 (data.calendar=false closes gaps up).")
    return panel


def _joined(tables: Sequence[Table], columns: Columns, time: str | None) -> tuple[Table, list[str]]:
    """The cells that place each row, from all the tables; and the series columns among them."""
    first = tables[0]
    has_keys = any(map(first.lookup, columns.series))  # a file of one series needs none
    keys = [first.find(name, "data.series") for name in columns.series] if has_keys else []
    if len(tables) == 1:
        return first, keys
    names = [*keys, *filter(None, [time])]
    cells = {n: pl.concat([as_text(t, t.find(n, "data.series")) for t in tables]) for n in names}
    source = " and ".join(table.source for table in tables)
    lines = np.concatenate([table.lines for table in tables])
    return replace(first, cells=pl.DataFrame(cells), lines=lines, source=source), keys


def _calendar(times: Times, series: np.ndarray, columns: Columns) -> tuple[Calendar, np.ndarray]:
    """The calendar that the series share, and the number of each row's step."""
    utc, rows, moment = np.unique(times.utc, return_index=True, return_inverse=True)
    if not columns.on_calendar:
        return plain_calendar(utc, times.dated), _ranks(series, moment)
    local = times.local[rows]

    def learned(chosen: np.ndarray | slice) -> Calendar:
        return learn_calendar(local[chosen], utc[chosen], times.dated, columns.calendar)

    def steps_on(calendar: Calendar) -> np.ndarray:
        return calendar.steps(utc if calendar.utc else local).astype(np.int64)

    # Series out of phase, as weeks that end on different days are, make the steps look finer.
    calendar = learned(slice(None))
    longest = np.unique(moment[series == np.bincount(series).argmax()])
    own, is_finer = learned(longest), typical(np.diff(steps_on(calendar)[longest])) > 1
    if calendar.spacing != "fixed" or (is_finer and own.spacing == "fixed"):
        calendar = own
    if calendar.spacing != "fixed":
        return calendar, _ranks(series, moment)
    return calendar, steps_on(calendar)[moment]


def _ranks(series: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Numbers that rise by one from each time of a series to its next."""
    return np.unique(series * (moments.max() + 1) + moments, return_inverse=True)[1]


def _laid_out(
    series: np.ndarray, steps: np.ndarray, horizon: int, source: str
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of the series, and each row's step."""
    first, last = (np.full(series.max() + 1, extreme) for extreme in (steps.max(), steps.min()))
    np.minimum.at(first, series, steps)
    np.maximum.at(last, series, steps)
    lengths = last - first + 1 + horizon
    if (total := lengths.sum(dtype=float)) > MAX_STEPS_IN_ALL:
        raise UserError(
            f"With absent steps and forecasts, the series of {source} have {total:,.0f} steps, "
            f"past the limit of {MAX_STEPS_IN_ALL:,}. Use fewer rows, or close the gaps with "
            "data.calendar=false."
        )
    bounds = np.append(0, lengths.cumsum())
    return bounds, (bounds[:-1] - first)[series] + steps


def _is_current(tables: Sequence[Table], places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A row without a target is only a plan, and gives way to a later table's row for its step."""
    table_of_row = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    np.maximum.at(last_table := np.zeros(places.max() + 1, int), places, table_of_row)
    return ~np.isnan(values[:, 0]) | (table_of_row == last_table[places])


def _settle_repeats(
    table: Table,
    time: str,
    values: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    clock: np.ndarray,
    calendar: Calendar,
    is_current: np.ndarray,
) -> list[str]:
    """In place: a step takes the row nearest to its time, or the mean of several."""
    notes, is_kept = [], is_current
    if (clock != clock[rows[places]]).any():
        moments, moment = np.unique(clock, return_inverse=True)
        offsets = np.abs(moments - calendar.times(calendar.steps(moments)))[moment]
        offsets[~is_current] = np.inf
        np.minimum.at(least := np.full(len(rows), np.inf), places, offsets)
        is_kept = offsets == least[places]
    if len(strays := np.flatnonzero(is_current & ~is_kept)) > _MOST_STRAYS * len(places):
        problem = f"lies between steps that come {calendar.pace}, as {len(strays):,} rows do."
        raise table.error(strays[0], time, f"{problem} Keep series of one pace in a file.")
    if len(strays):
        first = f"the first is {table.position(strays[0])}"
        notes.append(f"Left out {counted(len(strays), 'row')} between the steps; {first}.")
    kept = np.flatnonzero(is_kept)
    steps, firsts, step_of_row = np.unique(places[kept], return_index=True, return_inverse=True)
    rows[steps] = kept[firsts]
    if len(steps) < len(kept):
        merged = merge_repeats(table.where(is_kept), time, values[kept], firsts, step_of_row)
        values[rows[steps]] = merged[0]
        notes.append(merged[1])
    return notes


def _step_times(rows: np.ndarray, clock: np.ndarray, calendar: Calendar) -> np.ndarray:
    """An absent step's time goes on from the row before it, which keeps its series' phase."""
    before = np.maximum.accumulate(np.arange(len(rows)) * (rows >= 0))
    times, absent = clock[rows[before]], np.flatnonzero(rows < 0)
    ahead = absent - before[absent]
    if calendar.spacing == "fixed":
        moments, moment = np.unique(times[absent], return_inverse=True)
        steps = calendar.steps(moments)[moment]
        times[absent] += calendar.times(steps + ahead) - calendar.times(steps)
    else:
        times[absent] += ahead * calendar.grid.step
    return times
