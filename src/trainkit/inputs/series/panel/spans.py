"""Splitting a panel at times that all its series share, and the origins on each side."""

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.sampling import sample
from trainkit.common.statistics import Dependence, stretches
from trainkit.inputs.series.panel.reading import Panel
from trainkit.inputs.series.panel.windows import FEWEST_VALUES, Windows, WindowSplit
from trainkit.inputs.settings import DataConfig
from trainkit.targets.metric import SPLIT_WORDS

Span = tuple[np.ndarray, np.ndarray]  # for each series, its first step and its end

_TRAINING_ROWS, _TRAINING_ROWS_A_SERIES = 2**16, 16
_HELD_OUT_ROWS = 2**14  # or as many as there are series
_RECENT_ROWS = 20_000
_SERIES_TO_COMPARE = 30
_MOST_TARGETS = 2**28


def split_panel(
    panel: Panel, files: dict[str, int], config: DataConfig
) -> tuple[dict[str, Span], str]:
    """Each side's span, and in words how they were cut. `files` are the rows in each side's own."""
    times, horizon = panel.timeline.times, config.horizon
    file_ends = np.cumsum(list(files.values()))
    file_of_step = np.where(panel.is_known, np.searchsorted(file_ends, panel.rows, "right"), -1)
    is_own = file_of_step == 0
    moments, counts = np.unique(times[is_own], return_counts=True)
    later = counts[::-1].cumsum()

    def length(share: float, skipped: int) -> int:
        """How many times hold this share of the rows, before the last `skipped` times."""
        rows = round(share * later[-1], 6) + (later[min(skipped, len(later)) - 1] if skipped else 0)
        return int(np.searchsorted(later, rows)) + 1 - skipped if share else 0

    # Each held-out side is long enough for a whole forecast.
    test = 0 if config.test_path or not config.test else max(horizon, length(config.test, 0))
    val = 0 if config.val_path or not config.val else max(horizon, length(config.val, test))
    skipped = test
    if config.folds:
        val = max(horizon, length(config.val, test) // config.folds)
        skipped += val * (config.folds - 1 - (config.fold or 0))
    if val + skipped >= len(moments):
        raise UserError(
            f"{panel.source} has {len(moments):,} times, too few to hold out {val + skipped:,} for "
            f"data.horizon={horizon}. Lower that, data.val, data.test or data.folds."
        )

    def cut(last: int) -> np.ndarray:
        return panel.ends(is_own & (times <= moments[-1 - last]))

    spans = {"train": (panel.bounds[:-1], cut(val + skipped))}
    words = [f"in order of {panel.columns.time or 'the rows'}"] if val or test else []
    for side, size, after in (("val", val, skipped), ("test", test, 0)):
        if size:
            is_earlier = times < moments[-size - after]
            spans[side] = panel.bounds[:-1] + panel.counts(is_earlier), cut(after)
            first = panel.timeline.spell(moments[[-size - after]])[0]
            words += [f"{SPLIT_WORDS[side]} from {first}"] * bool(panel.time_columns)
    for number, side in list(enumerate(files))[1:]:
        start = panel.ends((file_of_step >= 0) & (file_of_step < number))
        own = panel.step_of_row[file_ends[number - 1] : file_ends[number]]
        if (panel.is_known[own] & (own < start[panel.series[own]])).any():
            raise UserError(
                f"data.{side}_path has rows that are no later than others of their series, which "
                "would flatter the score. Name a file of later rows."
            )
        spans[side] = start, panel.ends(file_of_step == number)
        words.append(f"{SPLIT_WORDS[side]} rows given apart")
    if config.folds:
        words.append(f"fold {(config.fold or 0) + 1} of {config.folds}")
    if config.all_rows and "val" in spans:
        spans["train"] = spans["train"][0], np.maximum(spans["train"][1], spans.pop("val")[1])
    words += ["scored on the training rows"] * ("val" not in spans)
    return {side: spans[side] for side in SPLIT_WORDS if side in spans}, ", ".join(words)


def windows_of(side: str, span: Span, windows: Windows, seed: int) -> WindowSplit:
    panel, horizon = windows.panel, windows.encoder.horizon
    (starts, ends), steps = (edge[panel.series] for edge in span), np.arange(len(panel.series))
    known = np.append(0, panel.is_known.cumsum())
    targets = known[np.minimum(steps + horizon, ends)] - known[:-1]
    origins = np.flatnonzero((steps >= starts) & (targets > 0) & windows.can_forecast)
    if not len(origins):
        raise UserError(
            f"{panel.source}: no {SPLIT_WORDS[side]} value has {FEWEST_VALUES} earlier ones that "
            "vary. Add rows, lower data.horizon, or change the split."
        )
    series, ages = panel.series[origins], ends[origins] - origins - horizon
    if side == "train":
        origins = origins[_drawn(series, ages, targets[origins], horizon, seed)]
    else:
        # Each series' last whole forecast, or its first if none is whole; and a share of the rest.
        is_first = np.diff(series, prepend=-1) > 0
        is_scored = (ages >= 0) | is_first
        origins, series, ages = origins[is_scored], series[is_scored], ages[is_scored].clip(min=0)
        if len(origins) > (most := max(_HELD_OUT_ROWS, len(panel))):
            is_last = np.diff(series, append=len(panel)) > 0
            origins = np.union1d(origins[is_last], origins[sample(len(origins), most)])
    if len(origins) * horizon > _MOST_TARGETS:
        raise UserError(f"The forecasts hold over {_MOST_TARGETS:,} values. Lower data.horizon.")
    origins = origins[np.argsort(panel.timeline.times[origins], kind="stable")]
    dependence = _dependence(panel.series[origins], windows.moment[origins], horizon)
    return WindowSplit(windows, origins, windows.targets(origins, span[1]), dependence)


def _dependence(series: np.ndarray, moments: np.ndarray, horizon: int) -> Dependence:
    """Forecasts of one series overlap, and those of one time may err together.

    Stretches of time as long as the horizon allow for both. If too few fit, the series stand in.
    """
    count, coarser = len(np.unique(series)), stretches(moments, horizon)
    if coarser is None and count > 1:
        coarser = series
    if count >= _SERIES_TO_COMPARE:
        return Dependence(groups=series, coarser=coarser)
    return Dependence(in_time_order=True, coarser=coarser)


def _drawn(
    series: np.ndarray, ages: np.ndarray, targets: np.ndarray, horizon: int, seed: int
) -> np.ndarray:
    """The origins of an epoch. Recent ones come more often, and long series do not rule."""
    count = int(series.max()) + 1
    half_life = max(2 * horizon, _RECENT_ROWS / count)
    weights = targets / (1 + ages.clip(min=0) / half_life)
    totals = (weights / np.sqrt(np.bincount(series, weights)[series])).cumsum()
    rows = min(len(series), max(_TRAINING_ROWS, _TRAINING_ROWS_A_SERIES * count))
    places = (np.arange(rows) + np.random.default_rng(seed).random(rows)) / rows
    return np.searchsorted(totals, places * totals[-1]).clip(max=len(series) - 1)
