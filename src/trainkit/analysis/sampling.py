"""Keeping the analysis cheap: once for each data set, and on a bounded share of it."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from trainkit.data.dataset import Dataset

Result = TypeVar("Result")

_VALUES_PER_CHUNK = 2**20


def once_per_dataset(compute: Callable[[Dataset], Result]) -> Callable[[Dataset], Result]:
    """Share a result among a sweep's trials, for as long as their data set lives."""
    results: WeakKeyDictionary[Dataset, Result] = WeakKeyDictionary()

    @functools.wraps(compute)
    def cached(dataset: Dataset) -> Result:
        if dataset not in results:
            results[dataset] = compute(dataset)
        return results[dataset]

    return cached


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` of the numbers below `count`, in order, and the same ones every time."""
    if count <= most:
        return np.arange(count)
    # Not evenly spaced, which could fall in step with a season or a sorted file.
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def flat_chunks(x: np.ndarray, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """Yield `x`, or those rows of it, as [rows, features], never copying a window view whole."""
    width = math.prod(x.shape[1:])
    step = max(1, _VALUES_PER_CHUNK // width)
    for start in range(0, len(x if rows is None else rows), step):
        chunk = x[start : start + step] if rows is None else x[rows[start : start + step]]
        yield chunk.reshape(len(chunk), width)
