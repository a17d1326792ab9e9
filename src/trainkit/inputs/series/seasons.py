"""What repeats in a series, and the window and naive forecasts that follow from it."""

import math
from collections.abc import Sequence

import numpy as np

from trainkit.common.text import counted
from trainkit.inputs.series.blanks import forward_filled

USUAL_WINDOW = 20
LONGEST_WINDOW = 64  # a recurrent network's time grows with the window
_CLEAR_CORRELATION = 0.3


def find_season(values: np.ndarray, calendar: Sequence[int]) -> int | None:
    """Of the calendar's cycles and the values' own, the one that best forecasts the values.

    They may have blanks.
    """
    known = np.flatnonzero(~np.isnan(values))
    seasons = [season for season in calendar if 2 * season <= len(values)]
    if cycle := _strongest_cycle(np.interp(np.arange(len(values)), known, values[known])):
        seasons.append(cycle)
    squares = {n: (values[n:] - values[:-n]) ** 2 for n in seasons}
    errors = {n: np.nanmean(each) for n, each in squares.items() if not np.isnan(each).all()}
    # A season's multiples do about as well as it does, so a longer one must be clearly better.
    return min((n for n in errors if errors[n] <= 1.02 * min(errors.values())), default=None)


def _strongest_cycle(values: np.ndarray) -> int | None:
    """The lag at which the autocorrelation climbs highest again after falling."""
    count = len(values)
    if count < 12:
        return None
    steps = np.linspace(-1, 1, count)
    residuals = values - values.mean()
    residuals = residuals - steps * (steps @ residuals) / (steps @ steps)
    if residuals.std() <= 1e-9 * np.abs(values).max():
        return None
    spectrum = np.fft.rfft(residuals, 2 ** (2 * count).bit_length())
    correlations = np.fft.irfft(np.abs(spectrum) ** 2)[: count // 3 + 2]
    correlations /= correlations[0]
    # Three standard errors keep the chance peaks of a short series out.
    clear = max(_CLEAR_CORRELATION, 3 / math.sqrt(count))
    climbed = correlations - np.minimum.accumulate(correlations) > clear
    heights = np.where(climbed, correlations, 0)
    if heights.max() < clear:
        return None
    # A cycle's multiples peak about as high as it does, so take the first such peak.
    peaks = (heights[:-1] >= 0.9 * heights.max()) & (heights[:-1] >= correlations[1:])
    return int(peaks.argmax()) if peaks.any() else None


def choose_window(
    training_steps: int, season: int | None, calendar: Sequence[int] = (), margin: int = 0
) -> tuple[int, str]:
    """The window, and the reason for it. `margin` steps before whole seasons show their trend."""
    window, reason = USUAL_WINDOW, "no short season found"
    if season and season > LONGEST_WINDOW:  # a week of hours is too long, but it is made of days
        season = next((cycle for cycle in calendar if season % cycle == 0), None)
    if season and season <= LONGEST_WINDOW:
        cycles = math.ceil(USUAL_WINDOW / season)
        window, reason = cycles * season, f"whole seasons of {season}"
        if margin and season + margin <= training_steps // 2:  # worth the rows of a short series
            cycles = min(cycles, max(1, (training_steps // 4 - margin) // season))
            reason = f"{counted(cycles, 'season')} of {season}, plus {margin}"
            return cycles * season + margin, reason
    if window > training_steps // 4:
        return max(1, training_steps // 4), "a quarter of the training rows"
    return window, reason


def naive_error(values: np.ndarray, season: int | None) -> float | None:
    """The scale of MASE: the mean change over a season, or a step. None if there is no change."""
    changes = np.abs(values[season:] - values[:-season] if season else np.diff(values))
    return float(np.nanmean(changes)) if np.nansum(changes) else None


def naive_forecasts(
    target: np.ndarray, filled: np.ndarray, firsts: np.ndarray, horizon: int, season: int | None
) -> dict[str, np.ndarray]:
    """[forecasts, horizon] for forecasts whose first steps are `firsts`."""
    last = np.repeat(forward_filled(target)[firsts - 1, None], horizon, axis=1)
    if season is None:
        return {"last value": last}
    # Past one season ahead, the same phase of the last known season serves again.
    places = firsts[:, None] - season + np.arange(horizon) % season
    seasonal = np.where(places >= 0, filled[np.maximum(places, 0)], np.nan)
    return {
        "last value": last,
        f"seasonal ({season})": np.where(np.isnan(seasonal), last, seasonal),
    }
