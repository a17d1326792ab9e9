"""A series' windows for forecasting: the last one, or one for every row."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import counted, figure, listed, quoted
from trainkit.inputs.encoder import NewInputs
from trainkit.inputs.series.columns import PART_NAMES
from trainkit.inputs.series.history import History, read_history
from trainkit.inputs.series.times import Timeline
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.labels import is_plain, parse_labels
from trainkit.inputs.table.table import Table, fold

if TYPE_CHECKING:
    from trainkit.inputs.series.encoder import HistoryEncoder, SeriesEncoder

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
        times = history.timeline.labels(end, encoder.horizon)
        kept = kept.insert_column(
            0, times.alias("time" if encoder.time == "step" else encoder.time)
        )
    notes = [*table.notes, *history.notes]
    if end < len(history):
        notes.append("The last rows are blank, so the forecast starts at the first of them.")
    window = encoder.window_maker(history.values[:end])(np.array([end]))
    cautions = _cautions(history, encoder, slice(end - encoder.window, end))
    if (
        2 * (blanks := np.isnan(history.values[end - encoder.window : end, 0]).sum())
        > encoder.window
    ):
        cautions.append(f"{blanks:,} of the last {encoder.window:,} steps are blank or absent.")
    used = [encoder.feature_names[0], encoder.time, *history.time_parts]
    cautions += unused_future(table, history.step_of_row >= end, used)
    floor = _floors(history, encoder, np.array([end]))
    return NewInputs(kept, [window], notes, cautions, follows_input=False, floor=floor)


def every_row(table: Table, encoder: "SeriesEncoder", config: DataConfig) -> NewInputs:
    """For each row, the window of the times before its own."""
    history = read_history(table, encoder.columns, config)
    windows_before, steps = encoder.window_maker(history.values), history.step_of_row
    is_ready = steps >= history.known[0] + encoder.window

    def chunks() -> Iterator[np.ndarray]:
        count = 1 + _VALUES_PER_CHUNK // (encoder.window * len(encoder.means))
        for first in range(0, len(steps), count):
            ready = is_ready[first : first + count]
            x = np.full((len(ready), *encoder.input_shape), np.nan, np.float32)
            x[ready] = windows_before(steps[first : first + count][ready])
            yield x

    short = f"Too little history to forecast {counted(int((~is_ready).sum()), 'row')}, left empty."
    notes = [*table.notes, *history.notes, short]
    cautions = _cautions(history, encoder, slice(None))
    floor = _floors(history, encoder, steps)
    return NewInputs(table.cells, chunks(), notes, cautions, floor=floor)


def _floors(history: History, encoder: "SeriesEncoder", steps: np.ndarray) -> np.ndarray:
    """The least output for each of these steps: that of 0, unless an earlier value is negative."""
    negatives = np.append(0, np.cumsum(history.values[:, 0] < 0))[steps, None]
    zero = -encoder.means[0] / encoder.scales[0]
    # Unscaling rounds, and must not give a forecast just below 0.
    while zero * encoder.scales[0] + encoder.means[0] < 0:
        zero = np.nextafter(zero, np.inf)
    return np.where((negatives == 0) & encoder.nonnegative, zero, -np.inf)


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
    return cautions + time_cautions(encoder, history.timeline)


def time_cautions(encoder: "HistoryEncoder", timeline: Timeline | None) -> list[str]:
    if encoder.time and not timeline:
        return [f"Without {quoted(encoder.time)}, the last row is taken for the latest."]
    if timeline and len(timeline.times) > 2 and encoder.pace not in (None, timeline.calendar.pace):
        return [f"Rows come {timeline.calendar.pace}, and in training {encoder.pace}."]
    return []


def unused_future(table: Table, is_future: np.ndarray, used: Iterable[str | None]) -> list[str]:
    """A caution if the rows after the last value of the target hold values that go unread."""
    future, read = table.where(is_future), [table.match(name) for name in used if name]
    names = [name for name in table.names if name not in read and fold(name) not in PART_NAMES]
    names = [name for name in names if is_plain(table.column(name))]
    if filled := [name for name in names if (parse_labels(future, name).codes >= 0).any()]:
        return [
            f"The rows to forecast hold values of {listed(filled)}, which this model does not use. "
            "If they are known ahead, train with data.known=[…]."
        ]
    return []
