"""Ridge regression on terms, with a score for each training row that its target had no part in.

With far more terms than rows, the regression fits its own rows almost exactly, and a network that
saw those scores would trust them too much. So a row's score comes from the other folds' weights.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from trainkit.common.statistics import Dependence
from trainkit.inputs.table.ngrams import Sparse, matrix_of, terms_of
from trainkit.inputs.table.training_rows import shuffled_groups

MOST_TERMS, MOST_WEIGHTS = 2**17, 2**20
_FOLDS = 10
_PENALTIES = (8.0, 4.0, 2.0, 1.0, 0.5, 0.2)
_LEAST_LEAN = 0.15
_TOLERANCE, _MOST_STEPS = 0.01, 50


class TermWeights(NamedTuple):
    terms: pl.Series
    counts: np.ndarray  # of the rows that have each
    weights: np.ndarray  # [terms, outputs]
    scores: np.ndarray  # [rows, outputs], out of fold


def fit_terms(
    cells: pl.Series, y: np.ndarray, row_weights: np.ndarray, dependence: Dependence
) -> TermWeights:
    """`y` is [rows, outputs], about a mean of 0."""
    terms = terms_of(cells)
    counts = terms["term"].value_counts().sort("count", "term", descending=[True, False])
    most = min(MOST_TERMS, MOST_WEIGHTS // y.shape[1])
    too_rare = counts["count"][most] if len(counts) > most else 0
    counts = counts.filter(pl.col("count") > too_rare)
    if not len(counts):
        return TermWeights(counts["term"], np.zeros(0), np.zeros((0, y.shape[1])), 0 * y)
    x = matrix_of(terms, counts["term"], len(cells))
    del terms
    by_term, fold = x.transposed(len(counts)), _folds(dependence, len(y))
    y, row_weights = y.astype(np.float32), row_weights.astype(np.float32)

    def ridge(rows: np.ndarray) -> _Ridge:
        return _Ridge(x, by_term, y, row_weights * rows, too_rare)

    # Lower the penalty while the held-out folds gain by it.
    ridges = {number: ridge(fold != number) for number in np.unique(fold)}
    best, chosen, scores = -np.inf, _PENALTIES[0], np.zeros_like(y)
    for penalty in _PENALTIES:
        tried = np.zeros_like(y)
        for number, others in ridges.items():
            tried[fold == number] = (x @ others.solve(penalty))[fold == number]
        weighted = tried * row_weights[:, None]
        if (fit := _dot(weighted, y).sum() / np.sqrt(_dot(weighted, tried).sum() + 1e-30)) <= best:
            break
        best, chosen, scores = fit, penalty, tried
    weights = ridge(fold >= 0).solve(chosen)
    return TermWeights(counts["term"], counts["count"].to_numpy(), weights, scores)


class _Ridge:
    """Solved for a coefficient a row, by conjugate gradients. Rows of weight 0 have no part."""

    def __init__(
        self, x: Sparse, by_term: Sparse, y: np.ndarray, row_weights: np.ndarray, too_rare: int
    ) -> None:
        self.x, self.by_term, self.roots = x, by_term, np.sqrt(row_weights)[:, None]
        self.y, self.duals = y, np.zeros_like(y)
        is_used = (row_weights > 0)[:, None]
        present = replace(by_term, values=np.ones_like(by_term.values))
        counts = present @ is_used
        # Rare terms get more room, as in TF-IDF, and so do those that lean one way, as in NBSVM.
        idf = 1 + np.log((1 + is_used.sum()) / (1 + counts))
        spread = np.sqrt(_dot(y, y * is_used) / (1e-9 + is_used.sum())) + 1e-9
        lean = np.abs(present @ (y * self.roots**2)) / (counts + 10) / spread
        room = (counts > too_rare) * idf**2 * (lean + _LEAST_LEAN)
        total = _dot(room, replace(by_term, values=by_term.values**2) @ is_used)
        self.room = (room * is_used.sum() / (total + 1e-9)).astype(np.float32)  # rows of length 1

    def solve(self, penalty: float) -> np.ndarray:
        """The terms' weights. It starts from its last answer."""

        def product(duals: np.ndarray) -> np.ndarray:
            return self.roots * (self.x @ self._weights(duals)) + penalty * duals

        y = self.y * self.roots
        direction = residual = y - product(self.duals)
        size, enough = _dot(residual, residual), _TOLERANCE**2 * _dot(y, y)
        for _ in range(_MOST_STEPS):
            if (size <= enough).all():
                break
            moved = product(direction)
            length = size / (_dot(direction, moved) + 1e-30)
            self.duals, residual = self.duals + length * direction, residual - length * moved
            size, previous = _dot(residual, residual), size
            direction = residual + size / (previous + 1e-30) * direction
        return self._weights(self.duals)

    def _weights(self, duals: np.ndarray) -> np.ndarray:
        return self.room * (self.by_term @ (self.roots * duals))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(0)


def _folds(dependence: Dependence, rows: int) -> np.ndarray:
    """Folds that part the rows as the split does, so that scores are no better than new rows'."""
    if dependence.in_time_order:
        return np.arange(rows) * _FOLDS // rows
    return shuffled_groups(dependence.groups, rows) % _FOLDS
