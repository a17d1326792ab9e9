"""A series' training, validation and test spans, and their windows."""

import math
from dataclasses import dataclass

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import Dependence, stretches
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.series.blanks import count_in, outages
from trainkit.inputs.series.encoder import SeriesEncoder, runs_of
from trainkit.inputs.series.history import History, continued, read_history
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit
from trainkit.inputs.table.reading import read_table
from trainkit.targets.metric import SPLIT_WORDS

MAX_COPIED_VALUES = 2**28
_FEWEST_WHOLE = {"train": 0.5, "val": 0.1, "test": 0.1}  # share of forecasts without a blank


@dataclass(frozen=True)
class Span:
    """The steps of a history that are targets on one side of the split."""

    history: History
    start: int
    end: int


def split_history(history: History, config: DataConfig) -> tuple[dict[str, Span], str]:
    """The sides that are cut from this history, and how, in words."""
    # Blanks hold nothing to learn or score, so they count for no share.
    steps = history.known
    if not config.calendar:
        steps = np.arange(steps[0], steps[-1] + 1)
    ordering = config.model_copy(update={"time": history.columns.time or "the rows"})
    split = partition_rows(len(steps), ordering, times=np.arange(len(steps)))
    spans = {"train": Span(history, 0, steps[split.train[-1]] + 1)}
    for name, part in (("val", split.val), ("test", split.test)):
        if part is not None and part is not split.train:
            spans[name] = Span(history, steps[part[0]], steps[part[-1]] + 1)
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
        return Span(joined, len(joined) - len(history), len(joined))
    notes.append(f"{key}: Taken as a series of its own, so its first window is not scored.")
    return Span(history, 0, len(history))


def _repeats(history: History, other: History) -> bool:
    """Whether they are one file, or have the same targets at times that they share."""
    if history.digest == other.digest:
        return True
    if not history.timeline or not other.timeline:
        return False
    times, other_times = history.timeline.times[history.known], other.timeline.times[other.known]
    _, here, there = np.intersect1d(times, other_times, return_indices=True)
    here, there = history.known[here], other.known[there]
    return len(here) > 1 and np.mean(history.values[here, 0] == other.values[there, 0]) > 0.9


def windows_of(
    side: str, span: Span, encoder: SeriesEncoder, look_back: bool, notes: list[str]
) -> tuple[ArraySplit, np.ndarray]:
    """A side's windows, and the step that each forecasts first.

    With `look_back`, a held-out window may reach into the rows before its split.
    """
    history, window, horizon = span.history, encoder.window, encoder.horizon
    earliest = max(history.known[0], 0 if look_back else span.start) + window
    start = max(span.start, earliest)
    target = encoder.scaled(history.values[: span.end])[:, :1]
    is_blank = np.isnan(target[:, 0])
    starts = np.arange(start, span.end - horizon + 1)
    # Only true values are learned and scored, as long as that leaves enough forecasts.
    firsts = starts[count_in(is_blank, starts, horizon) == 0]
    if encoder.on_calendar and is_blank[start:].any():
        every = starts[~is_blank[starts]]
        if len(firsts) < _FEWEST_WHOLE[side] * len(every):
            firsts = every
        elif side == "train":
            # Where the series stands after an outage is no one-step change to learn from.
            firsts = np.setdiff1d(firsts, outages(target[:, 0])[1], assume_unique=True)
        if (
            side == "train"
            and len(firsts) * math.prod(encoder.input_shape) > MAX_COPIED_VALUES // 2
        ):
            firsts = starts  # which stay a view
        if count_in(is_blank, firsts, horizon).any():
            target = encoder.filled(history.values[: span.end])[:, :1]
            notes.append(f"Blanks among the {SPLIT_WORDS[side]} targets are filled from the past.")
    if not len(firsts):
        raise UserError(
            f"{history.source}: the {span.end - span.start:,} {SPLIT_WORDS[side]} rows are too "
            f"few for data.window={window} and data.horizon={horizon}. Lower those, change the "
            "split, or add rows."
        )
    is_unbroken = firsts[-1] - firsts[0] + 1 == len(firsts)
    copied = len(firsts) * (horizon + (0 if is_unbroken else math.prod(encoder.input_shape)))
    if copied > MAX_COPIED_VALUES:
        raise UserError(
            f"{history.source} would need {copied:,} values in memory, past the limit of "
            f"{MAX_COPIED_VALUES:,}. Lower data.horizon or data.window, or fill in blank targets."
        )
    if is_unbroken:  # a slice stays a view of the series
        x = encoder.windows(history.values[: span.end])[firsts[0] - window :][: len(firsts)]
    else:
        x = encoder.window_maker(history.values[: span.end])(firsts)
    y = runs_of(target, horizon)[firsts, :, 0]
    coarser = stretches(firsts, horizon) if horizon > 1 else None
    dependence = Dependence(in_time_order=True, coarser=coarser)
    return ArraySplit(x, y, history.rows[firsts], dependence), firsts
