"""For two classes: choosing the probability at which a row is flagged, and what that gives."""

from typing import Any

import numpy as np

from trainkit.common.statistics import Dependence
from trainkit.config.schema import THRESHOLD_RULES
from trainkit.inputs.split import Split
from trainkit.runs.record import RunRecord
from trainkit.targets.classes import Classes
from trainkit.targets.target import Target

_PARTS = 5
_MOST_POINTS, _MOST_BINS, _ROWS_IN_A_BIN = 100, 10, 20
_SUREST = 30.0  # in log odds, short of where a probability rounds to 1


class RankedRows:
    """Held-out rows, by the log odds that the model gives the positive class."""

    def __init__(self, target: Classes, outputs: np.ndarray, rows: Split) -> None:
        self.target, self.outputs = target, outputs.astype(np.float64)
        self.scores = target.log_odds(self.outputs).clip(-_SUREST, _SUREST)
        self.actual = rows.targets == target.positive_class
        self.weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self.dependence = rows.dependence

    def chosen(self, rule: str) -> tuple[Classes, Classes]:
        """The target to predict with, and the one to score these rows with.

        The second has a threshold for each row, chosen without that row's part of the rows.
        """
        parts = _parts(self.actual, self.dependence)
        apart = np.array([self._best(rule, parts != part) for part in range(_PARTS)])
        scored = self.target.model_copy(update={"threshold": apart[parts]})
        return self.target.with_threshold(self._best(rule, parts >= 0)), scored

    def _best(self, rule: str, rows: np.ndarray) -> float:
        """By the counts that recalibrated probabilities lead one to expect.

        The rows' own counts peak wherever a few happen to lie, which does worse on new rows.
        """
        if len(np.unique(self.actual[rows])) < 2:
            return 0.5
        order = np.flatnonzero(rows)[np.argsort(-self.scores[rows], kind="stable")]
        scores, weights = self.scores[order], self.weights[order]
        chances = _recalibrated(scores, self.actual[order], weights)
        hits, alarms = np.cumsum(weights * chances), np.cumsum(weights * (1 - chances))
        gains = _figures(hits, alarms, hits[-1], alarms[-1])[rule]
        below = np.append(scores[1:], scores[-1] - 1)
        place = np.where(scores > below, gains, -np.inf).argmax()  # equal scores cannot be parted
        return float(_sigmoid((scores[place] + below[place]) / 2))

    def outcome(self, stored: Classes, scored: Classes) -> dict[str, float]:
        flagged = scored.predicted(self.outputs) == scored.positive_class
        own, others = self.weights * self.actual, self.weights * ~self.actual
        figures = _figures(own @ flagged, others @ flagged, own.sum(), others.sum())
        counts = {"threshold": stored.cutoff, "flagged": int(flagged.sum())}
        return counts | {name: float(value) for name, value in figures.items()}

    def curves(self) -> dict[str, Any]:
        """What the report draws."""
        order = np.argsort(-self.scores, kind="stable")
        chances, weights = _sigmoid(self.scores[order]), self.weights[order]
        own = weights * self.actual[order]
        hits, alarms = np.cumsum(own), np.cumsum(weights - own)
        # Even steps of recall and of rank, each moved to the last of the rows that tie.
        steps = np.linspace(0, 1, _MOST_POINTS // 2 + 1)[1:]
        places = np.append(np.searchsorted(hits, steps * hits[-1]), steps * (len(order) - 1))
        places = np.unique(np.searchsorted(-chances, -chances[places.astype(int)], "right") - 1)
        found = _figures(hits[places], alarms[places], hits[-1], alarms[-1])
        count = int(np.clip(len(order) // _ROWS_IN_A_BIN, 2, _MOST_BINS))
        bins = np.searchsorted(-chances, -chances) * count // len(order)  # ties share a bin
        bins = np.unique(bins, return_inverse=True)[1]
        sizes = np.bincount(bins, weights)
        curves = {
            "thresholds": chances[places],
            "precision": found["precision"],
            "recall": found["recall"],
            "predicted": np.bincount(bins, weights * chances) / sizes,
            "observed": np.bincount(bins, own) / sizes,
            "rows": np.bincount(bins),
        }
        return {name: values.round(5).tolist() for name, values in curves.items()}


def settle_threshold(
    record: RunRecord, target: Target, outputs: np.ndarray, rows: Split, in_detail: bool
) -> tuple[Target, Target]:
    """Put the threshold on record, with its curves and, in detail, what the rules would give.

    Returns the target to predict with, and the one to score these validation rows with.
    """
    if not (isinstance(target, Classes) and target.positive is not None):
        return target, target
    ranking, rule = RankedRows(target, outputs, rows), record.config.get("threshold")
    choices = {"in use": ranking.chosen(rule) if rule in THRESHOLD_RULES else (target, target)}
    record.threshold = choices["in use"][0].threshold
    if ranking.actual.any() and not ranking.actual.all():
        if in_detail and record.has_validation:
            others = [other for other in THRESHOLD_RULES if other != rule]
            choices |= {f"threshold={other}": ranking.chosen(other) for other in others}
        outcomes = {name: ranking.outcome(*pair) for name, pair in choices.items()}
        record.evidence |= {"thresholds": outcomes, "ranking": ranking.curves()}
    return choices["in use"]


def _figures(hits: Any, alarms: Any, positives: float, negatives: float) -> dict[str, Any]:
    return {
        "precision": hits / np.where(hits > 0, hits + alarms, 1),
        "recall": hits / positives,
        "f1": 2 * hits / (hits + alarms + positives),
        "balanced_accuracy": (hits / positives + 1 - alarms / negatives) / 2,
    }


def _parts(actual: np.ndarray, dependence: Dependence) -> np.ndarray:
    """Each row's part: of whole groups, a stretch of time, or an even share of each class."""
    if dependence.groups is not None:
        return np.unique(dependence.groups, return_inverse=True)[1] % _PARTS
    if dependence.in_time_order:
        return np.arange(len(actual)) * _PARTS // len(actual)
    return actual.argsort(kind="stable").argsort() % _PARTS


def _recalibrated(scores: np.ndarray, actual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Platt's scaling, whose softened labels keep the fit finite where the classes are apart."""
    labels = np.where(actual, 1 - 1 / (actual.sum() + 2), 1 / ((~actual).sum() + 2))
    x = np.column_stack([(scores - scores.mean()) / (scores.std() or 1), np.ones(len(scores))])
    fit = np.zeros(2)
    for _ in range(25):  # of Newton's method
        chances = _sigmoid(x @ fit)
        curvature = x.T * (weights * chances * (1 - chances)) @ x + 1e-6 * np.eye(2)
        fit += (step := np.linalg.solve(curvature, x.T @ (weights * (labels - chances))))
        if np.abs(step).max() < 1e-4:
            break
    return _sigmoid(x @ fit)


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))
