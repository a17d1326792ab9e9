"""Fitting a linear model along the data's principal axes, and ridge regression."""

from collections.abc import Callable

import numpy as np

MOST_ROWS = 50_000
MOST_VALUES = 2**23
MOST_DIRECTIONS = 512

_RIDGE_PENALTIES = np.logspace(-8, 6, 29)

# From orthogonal columns, the first of them all ones, and the targets: [columns, outputs].
Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]


def fit_linear(x: np.ndarray, y: np.ndarray, solve: Solver) -> tuple[np.ndarray, np.ndarray]:
    """Slopes [features, outputs] and intercepts [outputs]."""
    mean = x.mean(0, dtype=float)
    centred = (x - mean) * (np.ptp(x, axis=0) > 0)
    axes = _principal_axes(centred)
    weights = solve(np.column_stack([np.ones(len(x)), centred @ axes]), y)
    slopes = axes @ weights[1:]
    return slopes, weights[0] - mean @ slopes


def _principal_axes(x: np.ndarray) -> np.ndarray:
    """[features, axes], along which the fits are well behaved."""
    if x.shape[1] > MOST_DIRECTIONS:
        # Random mixtures of the rows span the main axes, and all of them if the rows are few.
        size = (len(x), min(len(x), MOST_DIRECTIONS))
        kept = np.linalg.qr(x.T @ np.random.default_rng(0).standard_normal(size)).Q
        return kept @ _principal_axes(x @ kept)
    energy, axes = np.linalg.eigh(x.T @ x)
    return axes[:, energy > 1e-12 * energy[-1]]


def ridge(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The penalty is chosen by leave-one-out error, which orthogonal columns make cheap."""
    squares, products = z**2, z.T @ y
    energy, penalised = squares.sum(0), np.arange(z.shape[1]) > 0
    shrinkages = 1 / (energy + _RIDGE_PENALTIES[:, None] * penalised)

    def left_out_error(shrinkage: np.ndarray) -> float:
        slack = np.maximum(1 - squares @ shrinkage, 1e-12)
        return float((((y - z @ (shrinkage[:, None] * products)) / slack[:, None]) ** 2).sum())

    return min(shrinkages, key=left_out_error)[:, None] * products
