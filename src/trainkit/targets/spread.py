"""Prediction intervals, by split conformal prediction with a width for each row.

A small additive model learns from the training rows where errors are large. The held-out rows then
say how many such widths hold each share of them. They had no part in the widths, so new rows like
them are covered as often, however good or bad the small model is.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, NonNegativeInt

from trainkit.common.errors import UserError
from trainkit.common.fields import Stored
from trainkit.common.sampling import sample
from trainkit.common.statistics import Weights, effective_rows

if TYPE_CHECKING:
    from trainkit.inputs.split import Split

_LEVELS = (0.25, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.999)
_MOST_ROWS, _MOST_VALUES, _MOST_HELD_OUT = 2000, 2**21, 20_000
_MOST_FEATURES = 12
# For a curve: the shares of the training rows below its knots, and the penalty on its heights.
# Past its ends it is flat, so that no width is wild.
_OF_OUTPUT = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]), 6.0
_OF_FEATURE = np.array([0.02, 0.5, 0.98]), 40.0
# In the fit, an error is at least this share of the mean, and at most this many times its width.
_LEAST_ERROR, _MOST_RATIO = 0.05, 3.0
_STEPS = 6


class Curve(Stored):
    """One term in the logarithm of a row's width."""

    feature: NonNegativeInt | None
    """Its place among the inputs, or None for the network's output."""
    knots: list[float] = Field(min_length=1)
    heights: list[float]


class Spread(Stored):
    curves: list[Curve]
    levels: list[float] = Field(default_factory=list)
    """Rising shares of the held-out rows. There are none if no rows were held out."""
    margins: list[list[float]] = Field(default_factory=list)
    """[outputs, levels]: how far from the prediction that share lay, at a width of 1. They are in
    the target's units, so that a refit can take them over."""
    nonnegative: bool = False
    """Whether no training row's target is below 0, so that no interval need be."""

    @classmethod
    def fitted(cls, train: Split, outputs: np.ndarray, nonnegative: bool) -> Self:
        """The widths alone. Their geometric mean over the training rows is 1."""
        rows = sample(len(train), min(_MOST_ROWS, _MOST_VALUES // train.input_shape[0] + 1))
        x, outputs = np.concatenate(list(_inputs(train, rows))), outputs[rows]
        errors = np.abs(train.targets[rows] - outputs).mean(1, dtype=float)
        errors = errors / errors.mean() if errors.any() else errors + 1
        # Square roots, so that no one error decides which features are used.
        roots = np.sqrt(errors) - np.sqrt(errors).mean()
        links = np.abs(roots @ x) / np.where(x.std(0) > 0, x.std(0), np.inf)
        chosen = [None, *np.argsort(-links, kind="stable")[:_MOST_FEATURES].tolist()]
        knots, tents, penalties = [], [], []
        for feature in chosen:
            column = _column(feature, x, outputs)
            shares, penalty = _OF_OUTPUT if feature is None else _OF_FEATURE
            knots.append(places := _knots(column, shares))
            peaks = np.eye(len(places))
            tents.append(np.array([np.interp(column, places, peak) for peak in peaks]))
            penalties += [penalty] * len(places)
        heights = iter(_gamma_regression(np.concatenate(tents).T, errors, penalties))
        curves = []
        for feature, places, basis in zip(chosen, knots, tents, strict=True):
            own = np.fromiter(heights, float, len(places))
            own -= own @ basis.mean(1)
            curves.append(Curve(feature=feature, knots=places, heights=own.tolist()))
        return cls(curves=curves, nonnegative=nonnegative)

    def calibrated(self, val: Split, outputs: np.ndarray, scale: float) -> Self:
        rows = sample(len(val), _MOST_HELD_OUT)
        misses, start = np.abs(val.targets[rows] - outputs[rows], dtype=float) * scale, 0
        for x in _inputs(val, rows):
            part = slice(start, start := start + len(x))
            misses[part] /= self._widths(x, outputs[rows[part]])
        return self.with_margins(misses, None if val.weights is None else val.weights[rows])

    def with_margins(self, misses: np.ndarray, weights: Weights = None) -> Self:
        """From the held-out rows' misses at a width of 1, [rows, outputs]."""
        weights = np.ones(len(misses)) if weights is None else weights
        # A new row is as likely to fall at any place among n others: the kth holds k / (n + 1).
        highest = round(1 - 1 / (effective_rows(weights) + 1), 9)
        levels, margins = [*(level for level in _LEVELS if level < highest), highest], []
        for column in misses.T:
            order = np.argsort(column)
            held = np.cumsum(weights[order]) * (highest / weights.sum())
            margins.append(np.interp(levels, held, column[order]).tolist())
        return self.model_copy(update={"levels": levels, "margins": margins})

    def calibrated_like(self, others: list[Self]) -> Self:
        """With the mean margins of other runs, as far up as all of theirs go."""
        levels = min((each.levels for each in others), key=lambda each: each[-1:], default=[])
        margins = np.mean([each._margins(levels) for each in others], 0).tolist() if levels else []
        return self.model_copy(update={"levels": levels, "margins": margins})

    def reach(self, x: np.ndarray, outputs: np.ndarray, level: float) -> np.ndarray:
        """From each prediction to either end of its interval, in the target's units."""
        if level > (highest := self.levels[-1]):
            raise UserError(
                f"An interval of {level:g} takes about {level / (1 - level):,.0f} held-out rows, "
                f"and this model's allow at most {int(highest * 1e5) / 1e5:g}. Ask for less, or "
                "train with more rows or a higher data.val."
            )
        return self._widths(x, outputs) * self._margins([level]).T

    def fits(self, features: int, outputs: int) -> bool:
        shapes = [len(self.levels)] * outputs if self.levels else []
        return list(map(len, self.margins)) == shapes and all(
            (curve.feature or 0) < features and len(curve.knots) == len(curve.heights)
            for curve in self.curves
        )

    def _margins(self, levels: list[float]) -> np.ndarray:
        return np.array([np.interp(levels, [0, *self.levels], [0, *m]) for m in self.margins])

    def _widths(self, x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        logs = np.zeros(len(outputs))
        for curve in self.curves:
            logs += np.interp(_column(curve.feature, x, outputs), curve.knots, curve.heights)
        return np.exp(logs)[:, None]


def _inputs(split: Split, rows: np.ndarray) -> Iterable[np.ndarray]:
    """In batches. A pixel or a step of the past says little alone, so those give no features."""
    if len(split.input_shape) > 1:
        return [np.empty((len(rows), 0))]
    return (batch.x for batch in split.batches(rows))


def _column(feature: int | None, x: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return outputs.mean(1) if feature is None else x[:, feature]


def _knots(column: np.ndarray, shares: np.ndarray) -> list[float]:
    ordered = np.sort(column)
    knots = set(ordered[(shares * (len(column) - 1)).astype(int)].tolist())
    return sorted(knots if len(knots) > 1 else set(ordered[[0, -1]].tolist()))  # a rare category


def _gamma_regression(z: np.ndarray, errors: np.ndarray, penalties: list[float]) -> np.ndarray:
    """Ridge coefficients for the logarithm of the mean error, by Fisher scoring."""
    z = z - z.mean(0)
    inverse = np.linalg.inv(z.T @ z + np.diag(penalties))
    coefficients = np.zeros(z.shape[1])
    for _ in range(_STEPS):
        ratios = (errors + _LEAST_ERROR) / np.exp(z @ coefficients)
        ratios = np.minimum(ratios / ratios.mean(), _MOST_RATIO)
        coefficients += inverse @ (z.T @ ratios / ratios.mean() - penalties * coefficients)
    return coefficients
