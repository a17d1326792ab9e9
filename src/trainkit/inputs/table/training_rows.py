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
_RELUS = 128


def shuffled_groups(groups: np.ndarray | None, rows: int) -> np.ndarray:
    """Each row's group, numbered from 0 at random. Without groups, each row is one."""
    keys = np.arange(rows) if groups is None else groups
    # By first row, so that the groups' names do not matter.
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return np.random.default_rng(0).permutation(len(first))[first.argsort().argsort()[group]]


class Outcomes(NamedTuple):
    """The target of some rows, as numbers for a column to learn."""

    rows: np.ndarray
    values: np.ndarray  # [rows, names], about a mean of 0
    unexplained: np.ndarray | None  # the same, less what the other columns explain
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

    def by_priority(self) -> np.ndarray:
        """The rows in an order that, cut anywhere, parts them as the split would."""
        if self.times is not None:
            return self.rows[np.argsort(-self.times, kind="stable")]
        return self.rows[np.argsort(shuffled_groups(self.groups, len(self.rows)), kind="stable")]

    def outcomes(self, rows: np.ndarray) -> Outcomes:
        places = np.sort(np.searchsorted(self.rows, rows))
        if self.times is not None:
            places = places[np.argsort(self.times[places], kind="stable")]
        rows, (y, names, opposite) = self.rows[places], self._numbers(self.values[places])
        weights = np.ones(len(rows)) if self.weights is None else self.weights[places]
        y, left = y - np.average(y, axis=0, weights=weights), None
        if self.features:
            left = _unexplained(self.features, rows, y, weights)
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


def _unexplained(
    features: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """What a ridge regression leaves. Random ReLUs let it bend, as the network could."""
    width = features(rows[:1]).size
    some = sample(len(rows), linear.MOST_VALUES // 2 // (width + _RELUS))
    known, random = features(rows[some]), np.random.default_rng(0)
    mean, scale = known.mean(0), np.maximum(known.std(0), 1)  # flags stay small
    mixtures = random.normal(size=(width, _RELUS)) / np.sqrt((known / scale).var(0).sum() + 1e-9)
    offsets = random.normal(size=_RELUS)

    def with_relus(x: np.ndarray) -> np.ndarray:
        x = (x - mean) / scale
        return np.hstack([x, np.maximum(x @ mixtures + offsets, 0) / 4])

    slopes, intercepts = linear.fit_linear(with_relus(known), y[some], weights[some], linear.ridge)
    blocks = np.array_split(rows, 1 + len(rows) // len(some))
    return (
        y - intercepts - np.concatenate([with_relus(features(block)) @ slopes for block in blocks])
    )
