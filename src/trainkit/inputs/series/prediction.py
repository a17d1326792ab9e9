"""A series' windows for forecasting: the last one, or one for every row."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import counted, figure, quoted
from trainkit.inputs.encoder import NewInputs
from trainkit.inputs.series.history import History, read_history
from trainkit.inputs.series.times import Timeline
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.table import Table

if TYPE_CHECKING:
    from trainkit.inputs.series.encoder import SeriesEncoder

_VALUES_PER_CHUNK = 2**22


def next_steps(table: Table, encoder: "SeriesEncoder", config: DataConfig) -> NewInputs:
    """The window that ends at the last known value, with a kept row for each step ahead."""
    history = read_history(table, encoder.columns, config)
    end = history.known[-1] + 1
    if (count := end - history.known[0]) < encoder.window:
        raise UserError(
            f"{table.source} has {counted(count, 'step')} of history, and this model needs "
            f"{encoder.window:,}. Add earlier rows."
        )
    kept = pl.DataFrame({"step": np.arange(1, encoder.horizon + 1)})
    if history.timeline and encoder.time:
        times = _times_after(history.timeline, end, encoder.horizon)
        kept = kept.insert_column(
            0, times.alias("time" if encoder.time == "step" else encoder.time)
        )
    notes = [*table.notes, *history.notes]
    if end < len(history):
        notes.append("The last rows are blank, so the forecast starts at the first of them.")
    window = encoder.windows(history.values[:end])[-1:]
    cautions = _cautions(history, encoder, slice(end - encoder.window, end))
    return NewInputs(kept, [window], notes, cautions, follows_input=False)


def every_row(table: Table, encoder: "SeriesEncoder", config: DataConfig) -> NewInputs:
    """For each row, the window of the times before its own."""
    history = read_history(table, encoder.columns, config)
    windows = encoder.windows(history.values)
    starts = history.step_of_row - encoder.window
    is_ready = starts >= history.known[0]

    def chunks() -> Iterator[np.ndarray]:
        count = 1 + _VALUES_PER_CHUNK // (encoder.window * len(encoder.means))
        for first in range(0, len(starts), count):
            ready = is_ready[first : first + count]
            x = np.full((len(ready), *encoder.input_shape), np.nan, np.float32)
            x[ready] = windows[starts[first : first + count][ready]]
            yield x

    short = f"Too little history to forecast {counted(int((~is_ready).sum()), 'row')}, left empty."
    notes = [*table.notes, *history.notes, short]
    return NewInputs(table.cells, chunks(), notes, _cautions(history, encoder, slice(None)))


def _times_after(timeline: Timeline, end: int, count: int) -> pl.Series:
    """The times of the rows from `end` on, then those that would follow, in the plainest type."""
    times = np.concatenate([timeline.times, timeline.following(count)])
    if times.dtype.kind == "M":
        plain = times.astype("M8[D]")
    else:
        plain = times.clip(-(2**53), 2**53).astype(np.int64)
    return pl.Series(plain if (plain == times).all() else times)[end : end + count]


def _cautions(history: History, encoder: "SeriesEncoder", used: slice) -> list[str]:
    cautions = []
    target, margin = history.values[used, 0], (encoder.highest - encoder.lowest) / 2
    if far := np.count_nonzero(
        (target < encoder.lowest - margin) | (target > encoder.highest + margin)
    ):
        cautions.append(
            f"{quoted(encoder.feature_names[0])} has {counted(int(far), 'value')} far outside its "
            f"training range, {figure(encoder.lowest)} to {figure(encoder.highest)}."
        )
    if encoder.time and not history.timeline:
        cautions.append(f"Without {quoted(encoder.time)}, the last row is taken for the latest.")
    if history.timeline and len(history) > 2 and encoder.pace not in (None, history.timeline.pace):
        cautions.append(f"Rows come {history.timeline.pace}, and in training {encoder.pace}.")
    return cautions
