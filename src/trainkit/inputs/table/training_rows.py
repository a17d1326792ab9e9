"""What a column may know when it is fitted. It holds nothing of the held-out rows' targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trainkit.common.sampling import sample
from trainkit.common.statistics import Dependence
from trainkit.targets import linear
from trainkit.targets.target import Target

MOST_CLASSES = 100


class Outcomes(NamedTuple):
    """The target of some rows, as numbers for a column to learn."""

    rows: np.ndarray
    values: np.ndarray  # [rows, names], about a mean of 0
    unexplained: np.ndarray | None  # the same, less what a linear model of the other columns gives
    names: list[str]  # what a high value means
    opposite: str | None  # and a low one, if there is one name
    weights: np.ndarray
    dependence: Dependence


@dataclass(frozen=True, eq=False)
class TrainingRows:
    rows: np.ndarray  # in the table, ascending; the arrays below have an entry for each
    target: Target
    values: np.ndarray  # of the target
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    features: Callable[[np.ndarray], np.ndarray] | None = None  # of the columns fitted so far

    @cached_property
    def magnitudes(self) -> np.ndarray | None:
        return self.target.magnitudes(self.values)

    def outcomes(self, rows: np.ndarray) -> Outcomes:
        places = np.sort(np.searchsorted(self.rows, rows))
        if self.times is not None:
            places = places[np.argsort(self.times[places], kind="stable")]
        rows, (y, names, opposite) = self.rows[places], self._numbers(self.values[places])
        weights = np.ones(len(rows)) if self.weights is None else self.weights[places]
        y, left = y - np.average(y, axis=0, weights=weights), None
        if self.features:
            most = min(linear.MOST_ROWS, linear.MOST_VALUES // self.features(rows[:1]).size)
            some = sample(len(rows), most)
            x = self.features(rows[some])
            slopes, intercepts = linear.fit_linear(x, y[some], weights[some], linear.ridge)
            blocks = np.array_split(rows, 1 + len(rows) // most)
            left = y - intercepts - np.concatenate([self.features(b) @ slopes for b in blocks])
        groups = None if self.groups is None else self.groups[places]
        dependence = Dependence(self.times is not None, groups)
        return Outcomes(rows, y, left, names, opposite, weights / weights.mean(), dependence)

    def _numbers(self, values: np.ndarray) -> tuple[np.ndarray, list[str], str | None]:
        """Flags of the commonest classes, or a quantity's ranks, which no few rows dominate."""
        name, labels = self.target.name, self.target.labels
        if (classes := self.target.strata(values)) is None:
            ordered = np.sort(values)
            ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
            return ranks[:, None] / len(values), [f"high {name}"], f"low {name}"
        if len(labels) == 2:
            return classes[:, None].astype(float), labels[1:], labels[0]
        kept = np.sort(np.argsort(-np.bincount(classes), kind="stable")[:MOST_CLASSES])
        return (classes[:, None] == kept).astype(float), [labels[c] for c in kept], None
