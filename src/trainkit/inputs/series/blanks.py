"""Filling a series' blanks from what is known at a forecast's origin."""

import numpy as np

from trainkit.common.fields import Count, Stored

_SEASONS_AVERAGED = 4
_SHORTEST_OUTAGE = 10  # steps
_STEPS_TO_CHOOSE_ON = 20_000


class SeasonalFill(Stored):
    """The mean of the same phase in recent seasons, plus a share of the last departure from it."""

    season: Count
    carry: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        means = _seasonal_means(values, self.season)
        guess = means + self.carry * np.nan_to_num(forward_filled(values - means))
        guess = np.where(np.isnan(guess), forward_filled(values), guess)
        # A count of 0 must not be followed by a fill below it.
        guess = guess.clip(np.fmin.accumulate(values))
        return np.where(np.isnan(values), guess, values)


def choose_fill(values: np.ndarray, seasons: list[int]) -> SeasonalFill | None:
    """The fill that would best have guessed the known values, or None for the last value."""
    values = values[-_STEPS_TO_CHOOSE_ON:]
    best, least = None, 0.9  # of the last value's error, so that a season must be clearly better
    for season in (season for season in seasons if 3 * season <= len(values)):
        departures = values - _seasonal_means(values, season)
        now, before = departures[1:], departures[:-1]
        if (is_known := ~np.isnan(now + before)).sum() < season:
            continue
        now, before, changes = now[is_known], before[is_known], np.diff(values)[is_known]
        carry = float(np.clip(now @ before / (before @ before or 1), 0, 1))
        error = np.square(now - carry * before).sum()
        if error < least * (changes @ changes):
            best, least = SeasonalFill(season=season, carry=carry), error / (changes @ changes)
    return best


def filled(values: np.ndarray, fill: SeasonalFill | None) -> np.ndarray:
    """One channel. Only the blanks before its first value remain."""
    if not np.isnan(values).any():
        return values
    return fill.apply(values) if fill and fill.season < len(values) else forward_filled(values)


def outages(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known steps before and after each long run of blanks."""
    known = np.flatnonzero(~np.isnan(values))
    is_long = np.diff(known) > _SHORTEST_OUTAGE
    return known[:-1][is_long], known[1:][is_long]


def bridges(values: np.ndarray, fill: SeasonalFill | None) -> tuple[np.ndarray, np.ndarray]:
    """What to add to each fill so that an outage leads up to the value after it, and not to a
    sudden jump; and that value's step, before which this is not known.
    """
    shifts, known_at = np.zeros(len(values)), np.zeros(len(values), np.intp)
    befores, afters = outages(values)
    unseen = values.copy()
    unseen[afters] = np.nan
    surprises = values[afters] - filled(unseen, fill)[afters] if len(afters) else afters
    for before, after, surprise in zip(befores, afters, surprises, strict=True):
        shifts[before:after] = np.linspace(0, surprise, after - before, endpoint=False)
        known_at[before:after] = after
    return shifts, known_at


def count_in(marks: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """How many of the `length` steps from each of `starts` are marked."""
    totals = np.append(0, marks.cumsum())
    return totals[starts + length] - totals[starts]


def forward_filled(values: np.ndarray) -> np.ndarray:
    """Each blank takes the last value before it, along the first axis."""
    steps = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    places = np.maximum.accumulate(np.where(np.isnan(values), 0, steps))
    return np.take_along_axis(values, places, axis=0)


def _seasonal_means(values: np.ndarray, season: int) -> np.ndarray:
    """For each step, the mean of its phase in the seasons before it; NaN if there is none."""
    padded = np.append(values, np.full(-len(values) % season, np.nan))
    cycles = forward_filled(padded.reshape(-1, season))
    sums, counts = np.zeros(cycles.shape), np.zeros(cycles.shape)
    for lag in range(1, _SEASONS_AVERAGED + 1):
        sums[lag:] += np.nan_to_num(cycles[:-lag])
        counts[lag:] += ~np.isnan(cycles[:-lag])
    return (sums / np.where(counts, counts, np.nan)).ravel()[: len(values)]
