"""A table's rows as a series: in time order, with one step for each time."""

from dataclasses import dataclass, field, replace

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.text import counted, listed, quoted, shortened
from trainkit.inputs.series.columns import Columns, locate, parse_times
from trainkit.inputs.series.time_parts import with_finer_parts
from trainkit.inputs.series.times import Timeline, spell
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.table import Table

_MOST_CLASHES = 0.05  # of times; more suggests several series in one file


@dataclass(frozen=True, eq=False)
class History:
    source: str  # for errors
    columns: Columns
    values: np.ndarray  # float64 [steps, channels], the target first; NaN where blank
    rows: np.ndarray  # each step's first row in the source
    step_of_row: np.ndarray
    digest: str
    timeline: Timeline | None = None
    notes: list[str] = field(default_factory=list)
    time_parts: list[str] = field(default_factory=list)  # columns that complete the time

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known(self) -> np.ndarray:
        """The steps whose target is not blank."""
        return np.flatnonzero(~np.isnan(self.values[:, 0]))


def read_history(table: Table, columns: Columns, config: DataConfig) -> History:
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
    notes = _blank_notes(table, names, np.isnan(values), config)
    columns = replace(columns, decimal=next((n.decimal for n in parsed if n.decimal), None))
    rows = np.arange(len(table))
    if time is None:
        unknown = "no dates in a known form; data.time, data.date_format"
        lacking = f"no column {quoted(columns.time)}" if columns.time else unknown
        notes.insert(0, f"Rows are taken as they stand, oldest first ({lacking}).")
        if len(table.names) == 1 and (empty := int(np.ptp(table.lines)) + 1 - len(table)):
            notes.append(f"Skipped {counted(empty, 'empty line')}. Write NA for a missing value.")
        return History(table.source, columns, values, rows, rows, table.digest, None, notes)

    times, date_format = parse_times(table, time, config, columns.date_format)
    times, parts = with_finer_parts(table, time, times)
    distinct, first_rows, step_of_row = np.unique(times, return_index=True, return_inverse=True)
    timeline = Timeline.of(distinct)
    first, last = spell(distinct[[0, -1]])
    order = [f"Time is {listed([time, *parts])}: {first} to {last}, {timeline.pace} (data.time)."]
    if len(early := np.flatnonzero(np.diff(step_of_row) < 0)):
        order.append(f"Sorted by time; {table.position(early[0] + 1)} is the first out of order.")
    if len(distinct) < len(times):
        values, note = _merge_repeats(table, time, values, first_rows, step_of_row)
        order.append(note)
    if len(gaps := timeline.gaps):
        after = listed(spell(distinct[gaps]), 2)
        order.append(f"{counted(len(gaps), 'gap')}, each taken as one step: after {after}.")
    return History(
        source=table.source,
        columns=replace(columns, date_format=date_format),
        values=values if len(distinct) < len(times) else values[first_rows],
        rows=first_rows,
        step_of_row=step_of_row,
        digest=table.digest,
        timeline=timeline,
        notes=order + notes,
        time_parts=parts,
    )


def continued(earlier: History, later: History) -> History | None:
    """Both as one history, if the times of `later` go on without a gap from those of `earlier`."""
    if not earlier.timeline or not later.timeline:
        return None
    before, after = earlier.timeline.times, later.timeline.times
    if before.dtype.kind != after.dtype.kind or after[0] <= before[-1]:
        return None
    timeline = Timeline.of(np.concatenate([before, after]))
    if len(earlier) - 1 in timeline.gaps:
        return None
    return replace(
        later,
        values=np.concatenate([earlier.values, later.values]),
        rows=np.concatenate([earlier.rows, later.rows]),
        step_of_row=later.step_of_row + len(earlier),
        timeline=timeline,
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
    return [f"Blanks take the last value before them, and are never scored: {blanks}."]


def _merge_repeats(
    table: Table, time: str, values: np.ndarray, first_rows: np.ndarray, step_of_row: np.ndarray
) -> tuple[np.ndarray, str]:
    """The mean of the rows that share a time, and a note that says so."""
    shape = (len(first_rows), values.shape[1])
    low, high = np.full(shape, np.nan), np.full(shape, np.nan)
    np.fmin.at(low, step_of_row, values)
    np.fmax.at(high, step_of_row, values)
    clashes = np.asarray((low < high).any(axis=1))
    is_repeat = first_rows[step_of_row] != np.arange(len(values))
    if clashes.mean() > _MOST_CLASHES:
        row = int((is_repeat & clashes[step_of_row]).argmax())
        raise table.error(
            row,
            time,
            f"repeats {table.position(first_rows[step_of_row[row]])} with other values, as "
            f"{clashes.sum():,} of {len(clashes):,} times do. Keep one series in the file, or take "
            f"the rows as they stand with data.drop=[{shortened(time)}].",
        )
    sums, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(sums, step_of_row, np.nan_to_num(values))
    np.add.at(counts, step_of_row, ~np.isnan(values))
    note = (
        f"Averaged {counted(int(is_repeat.sum()), 'row')} with an earlier row of the same time; "
        f"the first is {table.position(int(is_repeat.argmax()))}."
    )
    return np.divide(sums, counts, out=low, where=low < high), note
