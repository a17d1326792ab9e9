"""Keeping work on large data cheap: take a bounded sample, and do the work once."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

Subject = TypeVar("Subject")
Result = TypeVar("Result")

_VALUES_PER_BATCH, _ROWS_PER_BATCH = 2**18, 8192


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` of the numbers below `count`, in order, and the same ones every time."""
    if count <= most:
        return np.arange(count)
    # Not evenly spaced, which could fall in step with a season or a sorted file.
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def rows_per_batch(input_shape: Sequence[int]) -> int:
    """For passes that only read the data: enough to be quick, and few enough to bound memory."""
    return max(1, min(_ROWS_PER_BATCH, _VALUES_PER_BATCH // math.prod(input_shape)))


def batch_sizes(rows: int, size: int, fewest: int = 1) -> list[int]:
    """A last batch of under `fewest` rows joins the one before."""
    full, rest = divmod(rows, size)
    if full and rest < fewest:
        return [size] * (full - 1) + [size + rest]
    return [size] * full + [rest]


def computed_once(compute: Callable[[Subject], Result]) -> Callable[[Subject], Result]:
    """Cache a result for as long as its argument lives, so that a sweep's trials share it."""
    results: WeakKeyDictionary[Subject, Result] = WeakKeyDictionary()

    @functools.wraps(compute)
    def cached(subject: Subject) -> Result:
        if subject not in results:
            results[subject] = compute(subject)
        return results[subject]

    return cached
