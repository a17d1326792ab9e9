"""Intervals and the paired test, in NumPy alone."""

import math
from functools import lru_cache

import numpy as np

Interval = tuple[float, float]

_Z = 1.959963984540054  # the normal distribution's 97.5th percentile
_MOST_PAIRS = 200
_FEWEST_BLOCKS = 8
_WEIGHT_STEPS = 100


@lru_cache(maxsize=256)
def t_critical(freedom: float) -> float:
    """How many standard errors make half a 95% interval, by Student's t."""
    if freedom > 1000:
        return _Z + (_Z**3 + _Z) / (4 * freedom)
    # With t = √freedom × tan(angle), the density is a power of the cosine on a finite range.
    edges = np.linspace(0, math.pi / 2, 8001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def mean_interval(values: np.ndarray) -> Interval | None:
    """The 95% interval of the mean of independent values, if there are at least two."""
    if len(values) < 2:
        return None
    margin = t_critical(len(values) - 1) * float(values.std(ddof=1)) / math.sqrt(len(values))
    mean = float(values.mean())
    return mean - margin, mean + margin


def difference_interval(first: np.ndarray, second: np.ndarray) -> Interval:
    """Welch's 95% interval of the difference between the means of two unpaired samples."""
    a, b = (float(sample.var(ddof=1)) / len(sample) for sample in (first, second))
    difference = float(first.mean() - second.mean())
    if a + b == 0:
        return difference, difference
    share = a / (a + b)
    freedom = 1 / (share**2 / (len(first) - 1) + (1 - share) ** 2 / (len(second) - 1))
    margin = t_critical(freedom) * math.sqrt(a + b)
    return difference - margin, difference + margin


def share_interval(share: float, count: int) -> Interval:
    """Wilson's 95% interval, which stays honest at 30 right out of 30."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))


def error_interval(errors: np.ndarray, in_time_order: bool = False) -> Interval | None:
    """The 95% interval of a mean error. It is taken on a log scale, as errors are skewed."""
    mean = float(errors.mean())
    if not 0 < mean < math.inf:
        return None
    relative = errors / mean
    if in_time_order:
        relative = _block_sums(relative - 1)
        relative *= len(relative) / len(errors)
    if (spread := mean_interval(relative)) is None:
        return None
    factor = math.exp((spread[1] - spread[0]) / 2)
    return mean / factor, mean * factor


def could_be_chance(gains: np.ndarray, level: float, in_time_order: bool = False) -> bool:
    """Whether paired gains would add up this high with a chance above `level`, if none is real."""
    if in_time_order:
        gains = _block_sums(gains)
    total = float(gains.sum())
    if not total > 0:
        return True
    # Hoeffding's bound on that chance settles the clear cases without the exact count.
    if total**2 > -2 * math.log(level) * float(gains @ gains):
        return False
    return sign_flip_chance(gains) > level


def sign_flip_chance(gains: np.ndarray) -> float:
    """The chance of a sum this high if each gain were as likely a loss of the same size.

    On right-or-wrong labels this is McNemar's exact test. Unlike a t test it assumes no bell
    curve, which squared errors on a dozen rows are far from.
    """
    gains = gains[gains != 0]
    if len(gains) > _MOST_PAIRS:
        gains = np.bincount(np.arange(len(gains)) % _MOST_PAIRS, gains)
    if not gains.any():
        return 1.0
    weights = np.ceil(np.abs(gains) / np.abs(gains).max() * _WEIGHT_STEPS).astype(int)
    # chances[n] is the chance that the losses among the gains seen so far weigh n in all.
    chances = np.zeros(weights[gains < 0].sum() + 1)
    chances[0] = 1.0
    for weight in weights[weights > 0]:
        chances /= 2
        chances[weight:] += chances[:-weight]
    return float(chances.sum())


def _block_sums(values: np.ndarray) -> np.ndarray:
    """Sums over stretches of a series long enough to count as independent of each other."""
    centred = values - values.mean()
    power = float(centred @ centred)
    memory = min(max(float(centred[1:] @ centred[:-1]) / power, 0.0), 0.999) if power else 0.0
    # Twice Carlstein's length for a first-order autoregression, at which intervals were too narrow.
    length = 2 * (2 * memory / (1 - memory**2)) ** (2 / 3) * len(values) ** (1 / 3)
    blocks = min(len(values), max(_FEWEST_BLOCKS, int(len(values) / max(length, 1))))
    return np.add.reduceat(values, np.arange(blocks) * len(values) // blocks)
