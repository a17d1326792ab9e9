"""A series' training, validation and test spans, and their windows."""

from dataclasses import dataclass

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import Dependence
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.series.encoder import SeriesEncoder, runs_of
from trainkit.inputs.series.history import History, continued, read_history
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit
from trainkit.inputs.table.reading import read_table
from trainkit.targets.metric import SPLIT_WORDS

MAX_COPIED_VALUES = 2**28


@dataclass(frozen=True)
class Span:
    """The steps of a history that are targets on one side of the split."""

    history: History
    start: int
    end: int


def split_history(history: History, config: DataConfig) -> tuple[dict[str, Span], str]:
    """The sides that are cut from this history, and how, in words."""
    # Blank rows at either end hold nothing to learn or score, so they count for no share.
    first, last = history.known[[0, -1]].tolist()
    ordering = config.model_copy(update={"time": history.columns.time or "the rows"})
    split = partition_rows(last + 1 - first, ordering, times=np.arange(last + 1 - first))
    spans = {"train": Span(history, 0, first + len(split.train))}
    for name, steps in (("val", split.val), ("test", split.test)):
        if steps is not None and steps is not split.train:
            spans[name] = Span(history, first + steps[0], first + steps[-1] + 1)
    return spans, split.words


def span_from_file(
    location: str, key: str, earlier: dict[str, Span], config: DataConfig, notes: list[str]
) -> Span:
    """A split from its own file. Its windows reach earlier rows only if its times follow on."""
    before = max((span.history for span in earlier.values()), key=len)
    table = read_table(location, config, before.columns.values)
    history = read_history(table, before.columns, config)
    notes += [f"{key}: {note}" for note in (*table.notes, *history.notes)]
    if any(_repeats(history, span.history) for span in earlier.values()):
        raise UserError(
            f"{location} repeats rows that are in use already, which would flatter the score. "
            f"Name later rows with {key}=…"
        )
    # Validation, which steers choices, must not look back into test rows.
    if "test" not in earlier and (joined := continued(before, history)):
        return Span(joined, len(before), len(joined))
    notes.append(f"{key}: Taken as a series of its own, so its first window is not scored.")
    return Span(history, 0, len(history))


def _repeats(history: History, other: History) -> bool:
    """Whether they are one file, or have the same targets at times that they share."""
    if history.digest == other.digest:
        return True
    if not history.timeline or not other.timeline:
        return False
    times, other_times = (
        line.times.astype(np.float64) for line in (history.timeline, other.timeline)
    )
    _, here, there = np.intersect1d(times, other_times, assume_unique=True, return_indices=True)
    return len(here) > 1 and np.mean(history.values[here, 0] == other.values[there, 0]) > 0.9


def windows_of(
    side: str, span: Span, encoder: SeriesEncoder, look_back: bool
) -> tuple[ArraySplit, np.ndarray]:
    """A side's windows, and the step that each forecasts first.

    With `look_back`, a held-out window may reach into the rows before its split.
    """
    history, window, horizon = span.history, encoder.window, encoder.horizon
    earliest = max(history.known[0], 0 if look_back else span.start) + window
    start = max(span.start, earliest)
    target = encoder.scaled(history.values[: span.end])[:, :1]
    # Only true values are learned and scored, never the fill for a blank.
    is_whole = ~runs_of(np.isnan(target[start:]), horizon).any(axis=(1, 2))
    firsts = start + np.flatnonzero(is_whole)
    if not len(firsts):
        raise UserError(
            f"{history.source}: the {span.end - span.start:,} {SPLIT_WORDS[side]} rows are too "
            f"few for data.window={window} and data.horizon={horizon}. Lower those, change the "
            "split, or add rows."
        )
    windows = encoder.windows(history.values[: span.end])
    is_unbroken = firsts[-1] - firsts[0] + 1 == len(firsts)
    copied = len(firsts) * (horizon + (0 if is_unbroken else windows[0].size))
    if copied > MAX_COPIED_VALUES:
        raise UserError(
            f"{history.source} would need {copied:,} values in memory, past the limit of "
            f"{MAX_COPIED_VALUES:,}. Lower data.horizon or data.window, or fill in blank targets."
        )
    # A slice stays a view of the series; only a list of steps makes a copy.
    x = windows[firsts[0] - window :][: len(firsts)] if is_unbroken else windows[firsts - window]
    y = runs_of(target, horizon)[firsts, :, 0]
    return ArraySplit(x, y, history.rows[firsts], Dependence(in_time_order=True)), firsts
