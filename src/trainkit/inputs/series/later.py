"""A series' later history, as forecasts to score: those of the steps that training never read."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.text import counted
from trainkit.inputs.encoder import Labelled
from trainkit.inputs.series.history import History, continued, read_history
from trainkit.inputs.series.seasons import find_season, naive_forecasts
from trainkit.inputs.series.spans import Span, windows_of
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.table import Table

if TYPE_CHECKING:
    from trainkit.inputs.series.encoder import Ending, SeriesEncoder


def later_steps(table: Table, encoder: "SeriesEncoder", config: DataConfig) -> Labelled:
    history, ending = read_history(table, encoder.columns, config), encoder.ending
    notes = [*table.notes, *history.notes]
    history, start = _with_start(history, ending) if ending else (history, 0)
    if start > history.known[-1]:
        notes.append("No step is later than the history that training read, so all are scored.")
        start = 0
    elif start:
        notes.append("Only the steps after the history that training read are scored.")
    first = max(start, history.known[0] + encoder.window)
    if first + encoder.horizon > history.known[-1] + 1:
        raise UserError(
            f"{table.source} is too short to score: a forecast needs "
            f"{counted(encoder.window, 'step')} of history, and then {encoder.horizon:,} that "
            "training did not read. Add rows."
        )
    rows, firsts = windows_of("test", Span(history, start, len(history)), encoder, True, notes)
    target, filled = (step(history.values)[:, 0] for step in (encoder.scaled, encoder.filled))
    season = ending.season if ending else find_season(target[history.known[0] :], history.seasons)
    return Labelled(rows, notes, naive_forecasts(target, filled, firsts, encoder.horizon, season))


def _with_start(history: History, ending: "Ending") -> tuple[History, int]:
    """The history, after the ending if it goes on from that; and its first new step."""
    values = np.array(ending.values, dtype=float)
    if not (history.timeline and ending.times):
        same = history.values[: ending.steps][-len(values) :]
        return history, ending.steps if np.array_equal(same, values, equal_nan=True) else 0
    timeline = replace(history.timeline, times=np.array(ending.times))
    earlier = replace(history, values=values, rows=np.full(len(values), -1), timeline=timeline)
    if joined := continued(earlier, history):
        return joined, len(earlier)
    return history, int(np.searchsorted(history.timeline.times, ending.times[-1], "right"))
