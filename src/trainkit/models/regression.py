"""Ridge and logistic regression, each with its penalty chosen on the rows that it is given."""

import math

import numpy as np

MOST_ROWS = 50_000
MOST_DIRECTIONS = 512

_MOST_VALUES = 2**23
_RIDGE_PENALTIES = np.logspace(-8, 6, 29)
_LOGISTIC_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)


def affordable_rows(features: int, y: np.ndarray, outputs: int) -> int:
    """How many rows can be fitted in about a second."""
    most = min(MOST_ROWS, max(256, _MOST_VALUES // features))
    if y.ndim == 1:  # classes are fitted by iteration, at a cost that grows with their number
        most = min(most, max(2000, _MOST_VALUES // 2 // (features * outputs)))
    return most


def fit_linear(x: np.ndarray, y: np.ndarray, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Slopes [features, outputs] and intercepts, for classes [rows] or numbers [rows, outputs]."""
    mean = x.mean(0, dtype=float)
    centred = (x - mean) * (np.ptp(x, axis=0) > 0)
    axes = _principal_axes(centred)
    z = np.column_stack([np.ones(len(x)), centred @ axes])
    weights = _logistic(z, y, outputs) if y.ndim == 1 else _ridge(z, y)
    slopes = axes @ weights[1:]
    return slopes, weights[0] - mean @ slopes


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def _principal_axes(x: np.ndarray) -> np.ndarray:
    """[features, axes], along which the fits are well behaved."""
    if x.shape[1] > MOST_DIRECTIONS:
        # Random mixtures of the rows span the main axes, and all of them if the rows are few.
        size = (len(x), min(len(x), MOST_DIRECTIONS))
        kept = np.linalg.qr(x.T @ np.random.default_rng(0).standard_normal(size)).Q
        return kept @ _principal_axes(x @ kept)
    energy, axes = np.linalg.eigh(x.T @ x)
    return axes[:, energy > 1e-12 * energy[-1]]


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
