"""How much of the target goes with a grouping of the rows."""

import math
import re

import numpy as np
import polars as pl

from trainkit.inputs.table.target import TargetColumn

_MOST_CLASSES = 10
_SURE = 4.0  # standard deviations; chance gets this far once in 30,000 tries


def words_of(name: str) -> list[str]:
    """The names customerID and Customer_id both give ["customer", "id"]."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def outcomes(column: TargetColumn) -> np.ndarray:
    """[rows, n] in which no few rows dominate: a quantity's ranks, or flags of common classes."""
    classes = column.target.strata(column.values)
    if classes is None:
        return pl.Series(column.values).rank().to_numpy()[:, None] / len(column.values)
    commonest = np.argsort(-np.bincount(classes))[:_MOST_CLASSES]
    return (classes[:, None] == commonest[: 1 if len(commonest) == 2 else None]).astype(np.float32)


def group_means(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[groups, n], for groups that are numbered from 0 without gaps."""
    return np.stack([np.bincount(groups, each) for each in y.T], 1) / np.bincount(groups)[:, None]


def share_between(y: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance that lies between groups, or 0 if chance could explain it."""
    between_freedom, within_freedom = int(groups.max()), len(y) - int(groups.max()) - 1
    total = float(y.var(0).sum()) * len(y)
    if min(between_freedom, within_freedom) < 1 or total < 1e-12:
        return 0.0
    within = float(((y - group_means(y, groups)[groups]) ** 2).sum()) / within_freedom
    between = (total - within * within_freedom) / between_freedom
    # Paulson's normal approximation of the F test.
    root = np.cbrt(between / max(within, 1e-300))
    a, b = 2 / (9 * between_freedom), 2 / (9 * within_freedom)
    is_sure = (1 - b) * root - (1 - a) > _SURE * math.sqrt(a + b * root**2)
    return 1 - within / (total / (len(y) - 1)) if is_sure else 0.0
