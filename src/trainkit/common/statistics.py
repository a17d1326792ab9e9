"""Standardisation, intervals and the paired test, in NumPy alone."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np

Interval = tuple[float, float]
Weights = np.ndarray | None  # of rows, on any scale; None if all count the same

USUAL_LEVEL = 0.025  # the chance that lies above a 95% interval

_Z = NormalDist().inv_cdf(1 - USUAL_LEVEL)
_MOST_PAIRS = 200
_FEWEST_BLOCKS, _FEWEST_STRETCHES = 8, 3
_WEIGHT_STEPS = 100


@dataclass(frozen=True)
class Dependence:
    """How rows share their luck: with their neighbours in time, or with their group."""

    in_time_order: bool = False
    groups: np.ndarray | None = None
    coarser: np.ndarray | None = None  # other groups, which an error's interval also allows for

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Sums over sets of rows that count as independent of each other."""
        if self.groups is not None:
            return np.bincount(np.unique(self.groups, return_inverse=True)[1], values)
        return _block_sums(values) if self.in_time_order else values

    def margin(self, values: np.ndarray, level: float = USUAL_LEVEL) -> float:
        """How far above its true value the rows' mean lies with a chance of `level`."""
        sums = self.sums(values - values.mean())
        if len(sums) < 2:
            return math.inf
        error = float(sums.std(ddof=1)) * math.sqrt(len(sums)) / len(values)
        return t_critical(len(sums) - 1, level) * error


INDEPENDENT = Dependence()


def stretches(origins: np.ndarray, horizon: int) -> np.ndarray | None:
    """Groups of forecasts, each at least a horizon long, since those that overlap err together."""
    times = np.unique(origins, return_inverse=True)[1]
    count = (length := times.max() + 1) // horizon
    return times * count // length if count >= _FEWEST_STRETCHES else None


def weighted(values: np.ndarray, weights: Weights) -> np.ndarray:
    """Values whose plain mean is the weighted mean of these."""
    return values if weights is None else values * (weights / weights.mean())


def linearised(values: np.ndarray, weights: Weights) -> np.ndarray:
    """As `weighted`, but their spread also gives that mean's standard error.

    The total weight varies from sample to sample too, so each row adds only its weighted distance
    from the mean.
    """
    if weights is None:
        return values
    mean = weighted(values, weights).mean()
    return mean + weighted(values - mean, weights)


def effective_rows(weights: np.ndarray) -> float:
    """Kish's count of the rows of equal weight that would tell a mean as well."""
    return float(1 / np.square(weights / weights.sum()).sum())


def standardisation(values: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation, which is taken as 1 when there is none."""
    if values.min() == values.max():  # rounding would leave a spread that is not quite 0
        return float(values[0]), 1.0
    return float(values.mean()), float(values.std()) or 1.0


@lru_cache(maxsize=256)
def t_critical(freedom: float, level: float = USUAL_LEVEL) -> float:
    """The value that Student's t exceeds with a probability of `level`.

    NumPy and torch lack it. This agrees with SciPy to 3e-6, and spares its 140 MB and the 0.1 s
    that importing `scipy.special` would add to every run.
    """
    if freedom > 1000:
        z = NormalDist().inv_cdf(1 - level)
        return z + (z**3 + z) / (4 * freedom)
    # With t = √freedom × tan(angle), the density is a power of the cosine on a finite range.
    edges = np.linspace(0, math.pi / 2, 8001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp((1 - 2 * level) * mass[-1], mass, edges[1:]))


def mean_interval(values: np.ndarray) -> Interval | None:
    """The 95% interval of the mean of independent values, if there are at least two."""
    if len(values) < 2:
        return None
    mean, margin = float(values.mean()), INDEPENDENT.margin(values)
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


def share_interval(share: float, count: float) -> Interval:
    """Wilson's 95% interval, which stays honest at 30 right out of 30."""
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))


def accuracy_interval(
    right: np.ndarray, dependence: Dependence = INDEPENDENT, weights: Weights = None
) -> Interval:
    """Wilson's interval, on as many independent rows as these rows are worth."""
    share = float(np.average(right, weights=weights))
    rows = len(right) if weights is None else effective_rows(weights)
    sets = len(dependence.sums(right))
    if sets == len(right) and weights is None:
        return share_interval(share, rows)
    margin = dependence.margin(linearised(right, weights))
    # Sets that agree exactly, as when all rows are right, say nothing of how alike rows are.
    worth = share * (1 - share) * (_Z / margin) ** 2 if margin else sets
    return share_interval(share, min(rows, max(1, worth)))


def error_interval(
    errors: np.ndarray, dependence: Dependence = INDEPENDENT, others: np.ndarray | None = None
) -> Interval | None:
    """The 95% interval of a mean error. It is taken on a log scale, as errors are skewed.

    Under a heavy tail, a sample usually lacks the rare errors that make up much of the true mean,
    and so looks both better and surer than it is. The errors on `others`, such as the more numerous
    training rows, show that tail, and can only raise the upper end.
    """
    if not 0 < (mean := float(errors.mean())) < math.inf:
        return None
    margin = dependence.margin(errors / mean)
    if dependence.coarser is not None:
        margin = max(margin, Dependence(groups=dependence.coarser).margin(errors / mean))
    if margin == math.inf:
        return None
    margins = [margin]
    if others is not None and np.isfinite(pooled := np.append(errors, others) / mean).all():
        spread = t_critical(len(errors) - 1) * pooled.std() / math.sqrt(len(errors))
        margins.append(float(spread / pooled.mean()))
        # Where one error is a large share of them all, allow for the next row being that one.
        if pooled.max() > max(0.1 * pooled.sum(), 4 * math.log(len(pooled)) * pooled.mean()):
            unlucky = np.append(errors / mean, pooled.max())
            margins.append(math.log(unlucky.mean()) + INDEPENDENT.margin(unlucky / unlucky.mean()))
    return mean / math.exp(margin), mean * math.exp(max(margins))


def could_be_chance(gains: np.ndarray, level: float, dependence: Dependence = INDEPENDENT) -> bool:
    """Whether paired gains would add up this high with a chance above `level`, if none is real."""
    if dependence.groups is None:
        gains = dependence.sums(gains)
    elif not gains.mean() > dependence.margin(gains, level):
        return True  # by a t test, since a handful of groups could never pass the exact one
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
