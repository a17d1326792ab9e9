"""A table's rows as a series: in time order, with one step for each time of its calendar."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.text import counted, listed, quoted
from trainkit.inputs.outliers import codes_note, is_spelled_as_code, missing_codes, without_codes
from trainkit.inputs.series.calendars import learn_calendar, plain_calendar
from trainkit.inputs.series.columns import Columns, locate, parse_times
from trainkit.inputs.series.times import Timeline, Times, lay_out
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.notations import NOTATIONS
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.target_codes import Context, target_codes

MOST_CLASHES = 0.05  # of times; more suggests several series in one file


@dataclass(frozen=True, eq=False)
class History:
    source: str  # for errors
    columns: Columns
    values: np.ndarray  # float64 [steps, channels], the target first; NaN where blank
    rows: np.ndarray  # each step's first row in the source, or -1 if it is absent
    step_of_row: np.ndarray
    digest: str
    timeline: Timeline | None = None
    notes: list[str] = field(default_factory=list)
    time_parts: list[str] = field(default_factory=list)  # columns that complete the time

    def __len__(self) -> int:
        return len(self.values)

    @property
    def seasons(self) -> list[int]:
        return self.timeline.calendar.seasons if self.timeline else []

    @property
    def known(self) -> np.ndarray:
        """The steps whose target is not blank."""
        return np.flatnonzero(~np.isnan(self.values[:, 0]))

    def names(self, steps: np.ndarray) -> list[Any]:
        """The steps' times, or else their rows from 1."""
        if self.timeline:
            return self.timeline.spell(self.timeline.times[steps])
        return (self.rows[steps] + 1).tolist()


def read_history(table: Table, columns: Columns, config: DataConfig) -> History:
    history, time, times = read_rows(table, columns, config)
    if time is not None and times:
        return _in_time_order(history, table, time, times, config)
    if len(table.names) == 1 and (empty := int(np.ptp(table.lines)) + 1 - len(table)):
        note = f"Skipped {counted(empty, 'empty line')}. Write NA for a missing value."
        history.notes.append(note)
    return history


def read_rows(
    table: Table, columns: Columns, config: DataConfig
) -> tuple[History, str | None, Times | None]:
    """With a step for each row, as they stand; and the name and the values of any time."""
    names, time = locate(table, columns, config)
    parsed = [
        parse_numbers(
            table,
            name,
            config.decimal,
            usual_decimal=columns.decimal,
            booleans=n > 0,
            blanks=columns.blanks,
        )
        for n, name in enumerate(names)
    ]
    values = np.column_stack([numbers.values for numbers in parsed])
    notes = [
        f"Read {quoted(name)} as {NOTATIONS[numbers.unit].meaning}."
        for name, numbers in zip(names, parsed, strict=True)
        if numbers.unit in NOTATIONS
    ]
    rows = np.arange(len(table))
    times, parts = (None, []) if time is None else parse_times(table, time, config, columns)
    columns, code_notes = _blank_codes(table.source, values, times.utc if times else rows, columns)
    notes += code_notes
    notes += _blank_notes(table, names, np.isnan(values), config)
    columns = replace(columns, decimal=next((n.decimal for n in parsed if n.decimal), None))
    if not times:
        unknown = "no dates in a known form; data.time, data.date_format"
        lacking = f"no column {quoted(columns.time)}" if columns.time else unknown
        notes.insert(0, f"Rows are taken as they stand, oldest first ({lacking}).")
    history = History(table.source, columns, values, rows, rows, table.digest, None, notes, parts)
    return history, time, times


def continued(earlier: History, later: History) -> History | None:
    """Both as one history, if the times of `later` go on without a gap from those of `earlier`."""
    before, after = earlier.timeline, later.timeline
    if not before or not after or before.calendar.utc != after.calendar.utc:
        return None
    end = len(earlier)
    if earlier.columns.on_calendar:  # its last rows, if blank, give way to those of `later`
        end = max(int(np.searchsorted(before.times, after.times[0])), int(earlier.known[-1]) + 1)
    last = before.times[end - 1]
    if not last < after.times[0] <= before.calendar.after(last, 2).mean():
        return None
    return replace(
        later,
        values=np.concatenate([earlier.values[:end], later.values]),
        rows=np.concatenate([earlier.rows[:end], later.rows]),
        step_of_row=later.step_of_row + end,
        timeline=replace(before, times=np.concatenate([before.times[:end], after.times])),
    )


def _blank_codes(
    source: str, values: np.ndarray, times: np.ndarray, columns: Columns
) -> tuple[Columns, list[str]]:
    """Make the codes for "missing" blanks, in place. The columns that it returns name them."""
    if columns.codes is None:
        return columns, []

    def context_of(rows: np.ndarray) -> Context:
        return Context(list(values[rows, 1:].T), times[rows])

    codes: dict[str, list[float]] = {name: [] for name in columns.values}
    notes: list[str] = []
    # The target comes last, so that the inputs' codes are blanks by then.
    for name, channel in reversed(list(zip(columns.values, values.T, strict=True))):
        usual = [code for code in columns.codes.get(name, []) if code in channel]
        rest = without_codes(channel, usual)
        if name != columns.values[0]:
            found = missing_codes(rest)
        elif seen := columns.target_range:
            new = (code for code in missing_codes(rest) if not seen[0] <= code <= seen[1])
            found = list(filter(is_spelled_as_code, new))
        else:
            found, notes = target_codes(f"{source}, column {quoted(name)}", rest, context_of)
        codes[name] = sorted({*usual, *found})
        channel[:] = without_codes(channel, codes[name])
    own = (
        np.fmin.reduce(values[:, 0], initial=np.inf),
        np.fmax.reduce(values[:, 0], initial=-np.inf),
    )
    columns = replace(columns, codes=codes, target_range=columns.target_range or own)
    return columns, notes + codes_note(codes)


def _in_time_order(
    history: History, table: Table, time: str, times: Times, config: DataConfig
) -> History:
    """From a step for each row to a step for each time of the calendar."""
    columns, notes = history.columns, []
    utc, rows, time_of_row = np.unique(times.utc, return_index=True, return_inverse=True)
    if len(early := np.flatnonzero(np.diff(time_of_row) < 0)):
        notes.append(f"Sorted by time; {table.position(early[0] + 1)} is the first out of order.")
    values = history.values[rows]
    if len(utc) < len(table):
        values, note = merge_repeats(table, time, history.values, rows, time_of_row)
        notes.append(note)

    if columns.on_calendar:
        calendar = learn_calendar(times.local[rows], utc, times.dated, columns.calendar)
        places, is_kept, steps = lay_out(calendar, utc if calendar.utc else times.local[rows])
    else:
        calendar = plain_calendar(utc, times.dated)
        places, is_kept, steps = np.arange(len(utc)), np.ones(len(utc), bool), utc
    timeline = Timeline(calendar, steps, times.zone, times.fiscal)
    step_values, step_rows = np.full((len(steps), values.shape[1]), np.nan), np.full(len(steps), -1)
    step_values[places[is_kept]], step_rows[places[is_kept]] = values[is_kept], rows[is_kept]

    first, last = timeline.spell(steps[[0, -1]])
    span = f"{listed([time, *history.time_parts])}: {first} to {last}, {calendar.pace}"
    notes.insert(0, f"Time is {span} (data.time, data.calendar).")
    if len(strays := rows[~is_kept]):
        notes.append(
            f"Left out {counted(len(strays), 'row')} between the calendar's steps; the first is "
            f"{table.position(strays[0])} (data.calendar=false makes each row a step)."
        )
    if len(absent := steps[step_rows < 0]):
        named = listed(timeline.spell(absent[:2])) + ", …" * (len(absent) > 2)
        if config.missing == "error":
            raise UserError(f"{table.source} has no row for {named}. Set data.missing=impute.")
        count = counted(len(absent), "absent step")
        notes.append(f"Took {count} as blank: {named} (data.calendar=false closes gaps up).")
    zone = getattr(times.zone, "key", None)
    return replace(
        history,
        columns=replace(columns, date_format=times.format, calendar=calendar, zone=zone),
        values=step_values,
        rows=step_rows,
        step_of_row=places[time_of_row],
        timeline=timeline,
        notes=notes + history.notes,
    )


def _blank_notes(
    table: Table, names: list[str], is_blank: np.ndarray, config: DataConfig
) -> list[str]:
    if is_blank[:, 0].all():
        raise UserError(f"{table.source}, column {quoted(names[0])}: every cell is blank.")
    if not is_blank.any():
        return []
    if config.missing == "error":
        row, channel = np.argwhere(is_blank)[0]
        raise table.error(row, names[channel], "is missing. Fill it, or set data.missing=impute.")
    counts = zip(names, is_blank.sum(axis=0), strict=True)
    blanks = listed(f"{name} {count:,}" for name, count in counts if count)
    return [f"Blanks are filled from the past, and are never scored: {blanks}."]


def merge_repeats(
    table: Table, time: str, values: np.ndarray, first_rows: np.ndarray, step_of_row: np.ndarray
) -> tuple[np.ndarray, str]:
    """The mean of the rows that share a time, and a note that says so."""
    shape = (len(first_rows), values.shape[1])
    low, high = np.full(shape, np.nan), np.full(shape, np.nan)
    np.fmin.at(low, step_of_row, values)
    np.fmax.at(high, step_of_row, values)
    clashes = np.asarray((low < high).any(axis=1))
    is_repeat = first_rows[step_of_row] != np.arange(len(values))
    if clashes.mean() > MOST_CLASHES:
        row = int((is_repeat & clashes[step_of_row]).argmax())
        raise table.error(
            row,
            time,
            f"repeats {table.position(first_rows[step_of_row[row]])} with other values, as "
            f"{clashes.sum():,} of {len(clashes):,} times do. If the file holds several series, "
            "train with data.series=[…] naming the columns that tell them apart. If another "
            "column tells the times apart, name it with data.time.",
        )
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, step_of_row, np.nan_to_num(values))
    np.add.at(counts, step_of_row, ~np.isnan(values))
    note = (
        f"Averaged {counted(int(is_repeat.sum()), 'row')} with an earlier row of the same time; "
        f"the first is {table.position(int(is_repeat.argmax()))}."
    )
    return np.divide(sums, counts, out=low, where=low < high), note
