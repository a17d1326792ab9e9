"""Ridge regression on terms, with a score for each training row that its target had no part in.

With far more terms than rows, the regression fits its own rows almost exactly, and a network that
saw those scores would trust them too much. So a row's score comes from the other folds' weights.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from trainkit.common.statistics import Dependence
from trainkit.inputs.table.ngrams import Sparse, matrix_of, terms_of

MOST_TERMS, MOST_WEIGHTS = 2**17, 2**19
_FOLDS = 10
_PENALTIES = (8.0, 2.8, 1.0, 0.35, 0.12)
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
        self.y, self.duals = y * self.roots, np.zeros_like(y)
        is_used = (row_weights > 0)[by_term.columns]
        counts = np.add.reduceat(is_used, by_term.starts, dtype=np.int32)
        # Rare terms get more room, as in TF-IDF, and then the usual row a length of 1.
        idf = 1 + np.log((1 + np.count_nonzero(row_weights)) / (1 + counts))
        room = np.where(counts > too_rare, idf**2, 0)
        total = room @ np.add.reduceat(is_used * by_term.values**2, by_term.starts)
        self.room = (room * np.count_nonzero(row_weights) / (total or 1)).astype(np.float32)

    def solve(self, penalty: float) -> np.ndarray:
        """The terms' weights. It starts from its last answer."""

        def product(duals: np.ndarray) -> np.ndarray:
            return self.roots * (self.x @ self._weights(duals)) + penalty * duals

        direction = residual = self.y - product(self.duals)
        size = _dot(residual, residual)
        for _ in range(_MOST_STEPS):
            if (size <= _TOLERANCE**2 * _dot(self.y, self.y)).all():
                break
            moved = product(direction)
            length = size / (_dot(direction, moved) + 1e-30)
            self.duals, residual = self.duals + length * direction, residual - length * moved
            size, previous = _dot(residual, residual), size
            direction = residual + size / (previous + 1e-30) * direction
        return self._weights(self.duals)

    def _weights(self, duals: np.ndarray) -> np.ndarray:
        return self.room[:, None] * (self.by_term @ (self.roots * duals))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(0)


def _folds(dependence: Dependence, rows: int) -> np.ndarray:
    """Folds that part the rows as the split does, so that scores are no better than new rows'."""
    if dependence.in_time_order:
        return np.arange(rows) * _FOLDS // rows
    groups = np.arange(rows) if dependence.groups is None else dependence.groups
    # By first row, so that the groups' names do not matter.
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    places = np.random.default_rng(0).permutation(len(first))
    return places[first.argsort().argsort()[group]] % _FOLDS
