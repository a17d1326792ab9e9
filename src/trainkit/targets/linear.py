"""Fitting a linear model along the data's principal axes, by ridge or as a discriminant."""

from collections.abc import Callable

import numpy as np

from trainkit.common.statistics import Weights

MOST_ROWS = 50_000
MOST_VALUES = 2**23
MOST_DIRECTIONS = 512

_RIDGE_PENALTIES = np.logspace(-8, 6, 29)

# From columns (the first all ones), targets, and weights [rows, 1] under which the columns are
# orthogonal: the coefficients, [columns, outputs].
Solver = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def fit_linear(
    x: np.ndarray, y: np.ndarray, weights: Weights, solve: Solver
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes [features, outputs] and intercepts [outputs]."""
    weights = np.ones((len(x), 1)) if weights is None else weights[:, None] / weights.mean()
    mean = (x * weights).mean(0)
    centred = (x - mean) * (np.ptp(x, axis=0) > 0)
    axes = _principal_axes(centred * np.sqrt(weights))
    solved = solve(np.column_stack([np.ones(len(x)), centred @ axes]), y, weights)
    slopes = axes @ solved[1:]
    return slopes, solved[0] - mean @ slopes


def _principal_axes(x: np.ndarray) -> np.ndarray:
    """[features, axes], along which the fits are well behaved."""
    if x.shape[1] > MOST_DIRECTIONS:
        # Random mixtures of the rows span the main axes, and all of them if the rows are few.
        size = (len(x), min(len(x), MOST_DIRECTIONS))
        kept = np.linalg.qr(x.T @ np.random.default_rng(0).standard_normal(size)).Q
        return kept @ _principal_axes(x @ kept)
    energy, axes = np.linalg.eigh(x.T @ x)
    return axes[:, energy > 1e-12 * energy[-1]]


def ridge(z: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The penalty is chosen by leave-one-out error, which orthogonal columns make cheap."""
    z, y = z * np.sqrt(weights), y * np.sqrt(weights)
    squares, products = z**2, z.T @ y
    energy, penalised = squares.sum(0), np.arange(z.shape[1]) > 0
    shrinkages = 1 / (energy + _RIDGE_PENALTIES[:, None] * penalised)

    def left_out_error(shrinkage: np.ndarray) -> float:
        slack = np.maximum(1 - squares @ shrinkage, 1e-12)
        return float((((y - z @ (shrinkage[:, None] * products)) / slack[:, None]) ** 2).sum())

    return min(shrinkages, key=left_out_error)[:, None] * products


def discriminant(z: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    """Linear discriminant analysis: each class is a Gaussian, and all have one covariance."""
    sums = np.zeros((classes, z.shape[1]))
    np.add.at(sums, y, z * weights)
    # A class without rows gets half a row at the mean, to keep its logit finite.
    counts, x = np.maximum(sums[:, :1], 0.5), z[:, 1:]
    means = sums[:, 1:] / counts
    within = (x - means[y]) * np.sqrt(weights)
    # Unit variance counts as one row for each feature, so that few rows cannot make it singular.
    scatter = within.T @ within + x.shape[1] * np.eye(x.shape[1])
    slopes = np.linalg.solve(scatter / (max(len(x) - classes, 0) + x.shape[1]), means.T)
    return np.vstack([np.log(counts[:, 0]) - (means.T * slopes).sum(0) / 2, slopes])
