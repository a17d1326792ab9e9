"""A linear forecast, solved in closed form and averaged over priors by their evidence.

Least squares on a long window overfits, and the right way to shrink it differs between series:
toward the last value for a random walk, toward the window's mean for noise about a level. So each
prior gets a Bayesian regression, and counts as much as it explains the training rows.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_MOST_LAGS = 512  # of the target, and half as many for all other channels together
_FADES = (0.0, 0.5, 1.0, 2.0)  # a weight's prior size is its lag to minus this power
_PENALTIES = np.logspace(-4, 4.5, 18)
# In log evidence. A fixed level is the one belief that fails badly after a shift or along a trend.
_DOUBT_OF_A_FIXED_LEVEL = 2.0
_TEMPERATURE = 2.0  # no prior is the truth, so the average is kept broader than Bayes would
_VALUES_PER_CHUNK = 2**22


class Prior(NamedTuple):
    centre: Tensor  # [weights]
    directions: Tensor  # [weights, directions], in which the weights may leave the centre
    doubt: float


def fit_autoregression(x: np.ndarray, y: np.ndarray) -> tuple[Tensor, Tensor]:
    """From windows [rows, steps, channels]: weights [horizon, steps, channels], and biases."""
    rows, steps, channels = x.shape
    own, others = min(steps, _MOST_LAGS), max(1, _MOST_LAGS // 2 // max(1, channels - 1))
    lags = [own, *[min(steps, others)] * (channels - 1)]
    moments = _moments(x, y, lags)
    fits = [_regress(prior, moments, rows) for prior in _priors(lags, moments.inputs)]
    evidence, solutions = (torch.stack(each) for each in zip(*fits, strict=True))
    solution = (evidence.softmax(0)[:, None] * solutions).sum(0)  # [weights, horizon]

    weights = solution.new_zeros(y.shape[1], steps, channels)
    for channel, part in enumerate(solution[:-1].split(lags)):
        weights[:, -len(part) :, channel] = part.T
    return weights, solution[-1]


class Moments(NamedTuple):
    """Sums of products over the rows, which are all that a regression needs of them."""

    inputs: Tensor  # [weights, weights]
    both: Tensor  # [weights, horizon]
    targets: Tensor  # [horizon]


def _moments(x: np.ndarray, y: np.ndarray, lags: list[int]) -> Moments:
    size, horizon = sum(lags) + 1, y.shape[1]
    shapes = ((size, size), (size, horizon), (horizon,))
    total = Moments(*(torch.zeros(shape, dtype=torch.float64) for shape in shapes))
    count = 1 + _VALUES_PER_CHUNK // size
    for start in range(0, len(x), count):
        windows, targets = x[start : start + count], torch.tensor(y[start : start + count]).double()
        columns = [windows[:, -lag:, channel] for channel, lag in enumerate(lags)]
        inputs = torch.from_numpy(np.hstack([*columns, np.ones((len(windows), 1))]))
        total.inputs.add_(inputs.T @ inputs)
        total.both.add_(inputs.T @ targets)
        total.targets.add_(targets.square().sum(0))
    return total


def _priors(lags: list[int], products: Tensor) -> Iterator[Prior]:
    """Unless the level is fixed, each channel's weights keep their sum, and so follow a shift."""
    ends = list(itertools.accumulate(lags))
    unit = torch.eye(len(products), dtype=torch.float64)
    for origin, fade in itertools.product(("step before", "last", "mean"), _FADES):
        centre = unit[: lags[0]].mean(0) if origin == "mean" else unit[lags[0] - 1]
        contrasts = [
            _contrasts(unit[:, end - lag : end], origin, fade)
            for lag, end in zip(lags, ends, strict=True)
        ]
        contrasts = [each / _size(each, products) for each in contrasts]
        for used, fixed in itertools.product(sorted({1, len(lags)}), (False, True)):
            # The last weight is the bias, which stands for a drift when the level is free.
            levels = unit[:, [*(end - 1 for end in ends[:used] if fixed), -1]]
            levels = torch.cat([one / _size(one, products) for one in levels.split(1, 1)], 1)
            directions = torch.cat([*contrasts[:used], levels / 2], 1)
            yield Prior(centre, directions, fixed * _DOUBT_OF_A_FIXED_LEVEL)


def _contrasts(steps: Tensor, origin: str, fade: float) -> Tensor:
    """Each step of one channel less its origin, the older ones made smaller."""
    if origin == "mean":
        differences = steps - steps.mean(1, keepdim=True)
    else:
        differences = steps[:, :-1] - (steps[:, -1:] if origin == "last" else steps[:, 1:])
    return differences * torch.arange(differences.shape[1], 0, -1, dtype=steps.dtype) ** -fade


def _size(directions: Tensor, products: Tensor) -> float:
    """The root mean square of the inputs along the largest of these, or 1 if they never vary."""
    squares = (directions * (products @ directions)).sum(0) / products[-1, -1]
    largest = max(squares.tolist(), default=0.0)
    return largest**0.5 if largest > 1e-12 else 1.0


def _regress(prior: Prior, moments: Moments, rows: int) -> tuple[Tensor, Tensor]:
    """For each step ahead, the tempered log evidence and the weights, over all penalties."""
    centre, directions = prior.centre, prior.directions
    at_centre = moments.inputs @ centre
    error = moments.targets - 2 * centre @ moments.both + centre @ at_centre
    spectrum, axes = torch.linalg.eigh(directions.T @ moments.inputs @ directions)
    pulls = axes.T @ (directions.T @ (moments.both - at_centre[:, None]))

    penalties = torch.from_numpy(_PENALTIES)[:, None]
    shrinkage = 1 / (spectrum.clamp(min=0) + penalties)  # [penalties, axes]
    left = (error - shrinkage @ pulls.square()).clamp(min=1e-12 * rows)  # [penalties, horizon]
    complexity = -(penalties * shrinkage).log().sum(1, keepdim=True)
    # Forecasts far ahead overlap, so their rows hold less evidence than their number suggests.
    worth = rows / torch.arange(1, len(error) + 1, dtype=left.dtype).sqrt()
    evidence = (-(worth * left.log() + complexity) / 2 - prior.doubt) / _TEMPERATURE
    moves = (shrinkage.T @ evidence.softmax(0)) * pulls
    return evidence.logsumexp(0), centre[:, None] + directions @ (axes @ moves)
