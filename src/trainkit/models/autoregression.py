"""A linear forecast, solved in closed form and averaged over priors by their evidence.

Least squares on a long window overfits, and the right way to shrink it differs between series:
toward the last value for a random walk, the window's mean for noise about a level, earlier seasons
for a cycle. So each prior gets a Bayesian regression, weighted by its evidence in training.
"""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

_MOST_LAGS = 512  # of the target, and half as many for all other channels together
_DECAYS = (0.0, 0.5, 1.0, 2.0)  # a weight's prior size is its lag to minus this power
_PENALTIES = np.logspace(-4, 4.5, 18)
# In log evidence. Reverting to a fixed level fails badly after a shift or along a trend.
_FIXED_LEVEL_HANDICAP = 2.0
_TEMPERATURE = 2.0  # every prior is misspecified, so the posterior is tempered
_NONSEASONAL_SCALE = 0.1  # of the other directions in a seasonal prior
_VALUES_PER_CHUNK = 2**22


class Prior(NamedTuple):
    centre: Tensor  # [weights]
    directions: Tensor  # [weights, directions], in which the weights may leave the centre
    handicap: float


@dataclass(frozen=True)
class Moments:
    """Sums of products over the rows, which are all that a regression needs of them."""

    inputs: Tensor = field(compare=False)  # [weights, weights]; the last input is always 1
    both: Tensor = field(compare=False)  # [weights, horizon]
    targets: Tensor = field(compare=False)  # [horizon]
    digest: bytes


def fit_autoregression(
    x: np.ndarray, y: np.ndarray, seasons: Sequence[int] = ()
) -> tuple[Tensor, Tensor]:
    """From windows [rows, steps, channels]: weights [horizon, steps, channels], and biases."""
    _, steps, channels = x.shape
    own, others = min(steps, _MOST_LAGS), max(1, _MOST_LAGS // 2 // max(1, channels - 1))
    lags = [own, *[min(steps, others)] * (channels - 1)]
    moments = _moments(x, y, lags)
    solution = _solved(moments, tuple(lags), tuple(seasons), torch.get_num_threads())

    weights = solution.new_zeros(y.shape[1], steps, channels)
    for channel, part in enumerate(solution[:-1].split(lags)):
        weights[:, -len(part) :, channel] = part.T
    return weights, solution[-1]


@lru_cache(maxsize=16)
def _solved(
    moments: Moments, lags: tuple[int, ...], seasons: tuple[int, ...], threads: int
) -> Tensor:
    """[weights, horizon], once for all of a sweep's trials. `threads` can change the last bits."""
    average, total = torch.zeros_like(moments.both), torch.full_like(moments.targets, -torch.inf)
    for prior in _priors(lags, seasons, moments.inputs):
        evidence, weights = _regress(prior, moments)
        total = total.logaddexp(evidence)
        average = average.lerp(weights, (evidence - total).exp())
    return average


def _moments(x: np.ndarray, y: np.ndarray, lags: list[int]) -> Moments:
    size, horizon = sum(lags) + 1, y.shape[1]
    sums = [torch.zeros(shape).double() for shape in ((size, size), (size, horizon), (horizon,))]
    count = 1 + _VALUES_PER_CHUNK // size
    for start in range(0, len(x), count):
        windows, targets = x[start : start + count], torch.tensor(y[start : start + count]).double()
        columns = [windows[:, -lag:, channel] for channel, lag in enumerate(lags)]
        inputs = torch.from_numpy(np.hstack([*columns, np.ones((len(windows), 1))]))
        parts = (inputs.T @ inputs, inputs.T @ targets, targets.square().sum(0))
        sums = [total + part for total, part in zip(sums, parts, strict=True)]
    digest = hashlib.sha256(b"".join(total.numpy().tobytes() for total in sums)).digest()
    return Moments(sums[0], sums[1], sums[2], digest)


def _priors(lags: Sequence[int], seasons: Sequence[int], products: Tensor) -> Iterator[Prior]:
    """Unless the level is fixed, each channel's weights keep their sum, and so follow a shift."""
    unit = torch.eye(len(products), dtype=torch.float64)
    # A column of these picks one step of one channel, the latest first.
    *channels, bias = (steps.flip(1) for steps in unit.split([*lags, 1], 1))
    target, *others = channels

    def normalised(directions: Tensor, decay: float = 0.0) -> Tensor:
        decayed = directions * torch.arange(1.0, directions.shape[1] + 1) ** -decay
        return decayed / _largest_rms(decayed, products)

    def centres(decay: float) -> Iterator[tuple[Tensor, Tensor]]:
        """Each prior mean, and the differences in which the weights may depart from it."""
        last, mean = target[:, :1], target.mean(1, keepdim=True)
        yield last, normalised(_changes(target), decay)
        yield last, normalised(target[:, 1:] - last, decay)
        yield mean, normalised(target - mean, decay)
        for season in (season for season in seasons if season + 2 <= lags[0]):
            means = _seasonal_means(target, season)
            anomalies = normalised(target[:, :-season] - means[:, 1:], decay)
            changes = _NONSEASONAL_SCALE * normalised(_changes(target))
            yield means[:, :1], torch.cat([anomalies, changes], 1)

    for decay, used, fixed in itertools.product(_DECAYS, sorted({0, len(others)}), (False, True)):
        inputs = [normalised(_changes(steps), decay) for steps in others[:used]]
        levels = [normalised(steps[:, :1]) / 2 for steps in channels[: used + 1] if fixed]
        for centre, own in centres(decay):
            # While the level is free, the bias stands for a drift.
            directions = torch.cat([own, *inputs, *levels, bias / 2], 1)
            yield Prior(centre[:, 0], directions, fixed * _FIXED_LEVEL_HANDICAP)


def _changes(steps: Tensor) -> Tensor:
    return steps[:, :-1] - steps[:, 1:]


def _seasonal_means(steps: Tensor, season: int) -> Tensor:
    """For the next step and then each before it, the mean of its phase in earlier seasons."""
    count = steps.shape[1]
    cycles = (count - 2) // season
    return torch.stack(
        [steps[:, n::season][:, :cycles].mean(1) for n in range(season - 1, count)], 1
    )


def _largest_rms(directions: Tensor, products: Tensor) -> float:
    """The root mean square of the inputs along the largest of these, or 1 if they never vary."""
    squares = (directions * (products @ directions)).sum(0) / products[-1, -1]
    largest = max(squares.tolist(), default=0.0)
    return largest**0.5 if largest > 1e-12 else 1.0


def _regress(prior: Prior, moments: Moments) -> tuple[Tensor, Tensor]:
    """For each step ahead, the tempered log evidence and the weights, over all penalties."""
    centre, directions, rows = prior.centre, prior.directions, moments.inputs[-1, -1].item()
    at_centre = moments.inputs @ centre
    error = moments.targets - 2 * centre @ moments.both + centre @ at_centre
    spectrum, axes = torch.linalg.eigh(directions.T @ moments.inputs @ directions)
    projections = axes.T @ (directions.T @ (moments.both - at_centre[:, None]))

    penalties = torch.from_numpy(_PENALTIES)[:, None]
    shrinkage = 1 / (spectrum.clamp(min=0) + penalties)  # [penalties, axes]
    residual = (error - shrinkage @ projections.square()).clamp(
        min=1e-12 * rows
    )  # [penalties, horizon]
    complexity = -(penalties * shrinkage).log().sum(1, keepdim=True)
    # Forecasts far ahead overlap, so their rows hold less evidence than their number suggests.
    effective_rows = rows / torch.arange(1, len(error) + 1, dtype=residual.dtype).sqrt()
    evidence = (-(effective_rows * residual.log() + complexity) / 2 - prior.handicap) / _TEMPERATURE
    moves = (shrinkage.T @ evidence.softmax(0)) * projections
    return evidence.logsumexp(0), centre[:, None] + directions @ (axes @ moves)
