"""The linear baseline: ridge or logistic regression, its penalty chosen on training rows."""

import math
from dataclasses import dataclass

import numpy as np

from trainkit.analysis.sampling import flat_chunks, sample
from trainkit.analysis.scores import log_softmax
from trainkit.data.dataset import Dataset

MOST_ROWS = 50_000
MOST_FEATURES = 8192
MOST_DIRECTIONS = 512

_MOST_VALUES = 2**23
_RIDGE_PENALTIES = np.logspace(-8, 6, 29)
_LOGISTIC_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)


def linear_outputs(dataset: Dataset) -> np.ndarray:
    """A linear model's logits, or its forecast of the scaled target, for the validation rows."""
    train, outputs = dataset.train, dataset.out_features
    features = sample(math.prod(dataset.input_shape), MOST_FEATURES)
    most = min(MOST_ROWS, _MOST_VALUES // len(features))
    if dataset.target.is_class:  # fitted by iteration, at a cost that grows with the classes
        most = min(most, max(2000, _MOST_VALUES // 2 // (len(features) * outputs)))
    rows = sample(len(train), most)
    x = np.concatenate([chunk[:, features] for chunk in flat_chunks(train.x, rows)], dtype=float)
    axes = _Axes.of(x)
    z, y = axes.project(x), train.y[rows]
    weights = _logistic(z, y, outputs) if dataset.target.is_class else _ridge(z, y)
    slopes = axes.directions @ weights[1:]
    return weights[0] + np.concatenate(
        [(chunk[:, features] - axes.mean) @ slopes for chunk in flat_chunks(dataset.val.x)]
    )


@dataclass(frozen=True)
class _Axes:
    """The principal axes of the standardised features, along which the fits are well behaved."""

    mean: np.ndarray
    directions: np.ndarray  # [features, axes]

    @classmethod
    def of(cls, x: np.ndarray) -> "_Axes":
        mean, spread = x.mean(0), np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
        standard = (x - mean) / spread
        kept = None
        if x.shape[1] > MOST_DIRECTIONS:
            # Random mixtures of the rows span the main axes, and all of them if the rows are few.
            size = (len(x), min(len(x), MOST_DIRECTIONS))
            kept = np.linalg.qr(standard.T @ np.random.default_rng(0).standard_normal(size)).Q
            standard = standard @ kept
        energy, axes = np.linalg.eigh(standard.T @ standard)
        axes = axes[:, energy > 1e-12 * energy[-1]]
        return cls(mean, (axes if kept is None else kept @ axes) / spread[:, None])

    def project(self, x: np.ndarray) -> np.ndarray:
        """A column of ones for the intercept, then each row's place on each axis."""
        return np.column_stack([np.ones(len(x)), (x - self.mean) @ self.directions])


def _ridge(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns of `z` are orthogonal, so leave-one-out errors have a closed form."""
    squares, pull = z**2, z.T @ y
    energy, penalised = squares.sum(0), np.arange(z.shape[1]) > 0
    shrinkages = 1 / (energy + _RIDGE_PENALTIES[:, None] * penalised)

    def left_out_error(shrinkage: np.ndarray) -> float:
        slack = np.maximum(1 - squares @ shrinkage, 1e-12)
        return float((((y - z @ (shrinkage[:, None] * pull)) / slack[:, None]) ** 2).sum())

    return min(shrinkages, key=left_out_error)[:, None] * pull


def _logistic(z: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """Lower the penalty while a quarter of each class, set aside, gains by it. Then refit."""
    aside = np.zeros(len(y), dtype=bool)
    aside[np.argsort(y, kind="stable")[3::4]] = True
    wanted = np.equal.outer(y, np.arange(classes))
    inner = z[~aside], wanted[~aside]
    best, chosen, weights = math.inf, 1.0, np.zeros((z.shape[1], classes))
    for penalty in _LOGISTIC_PENALTIES if aside.any() else ():
        candidate = _newton(*inner, penalty, weights)
        loss = -log_softmax(z[aside] @ candidate)[wanted[aside]].sum()
        if loss >= best:
            break
        best, chosen, weights = loss, penalty, candidate
    return _newton(z, wanted, chosen, weights)


def _newton(z: np.ndarray, wanted: np.ndarray, penalty: float, weights: np.ndarray) -> np.ndarray:
    """Minimise cross-entropy plus half the penalty times the squared weights, from `weights`."""
    penalties = np.full((z.shape[1], 1), penalty)
    penalties[0] = 1e-3  # only enough to keep the intercept of a class without rows finite

    def evaluate(at: np.ndarray) -> tuple[float, np.ndarray]:
        log_chances = log_softmax(z @ at)
        return (penalties * at**2).sum() / 2 - log_chances[wanted].sum(), np.exp(log_chances)

    cost, chances = evaluate(weights)
    for _ in range(20):
        downhill = z.T @ (wanted - chances) - penalties * weights
        step = _newton_step(z, chances, penalties, downhill)
        if np.vdot(step, downhill) <= 1e-4 * cost:
            break
        while (tried := evaluate(weights + step))[0] > cost:
            step /= 2
        weights, (cost, chances) = weights + step, tried
    return weights


def _newton_step(
    z: np.ndarray, chances: np.ndarray, penalties: np.ndarray, downhill: np.ndarray
) -> np.ndarray:
    """Solve Hessian × step = downhill roughly, by conjugate gradients, without the Hessian."""
    diagonal = (z**2).T @ (chances * (1 - chances)) + penalties
    step, left = np.zeros_like(downhill), downhill
    direction = left / diagonal
    size = first_size = np.vdot(left, direction)
    for _ in range(15):
        if size <= 0.01 * first_size:
            break
        moved = chances * (z @ direction)
        bent = z.T @ (moved - chances * moved.sum(1, keepdims=True)) + penalties * direction
        length = size / np.vdot(direction, bent)
        step, left = step + length * direction, left - length * bent
        size, previous = np.vdot(left, left / diagonal), size
        direction = left / diagonal + size / previous * direction
    return step
