"""Working on several columns at once. Polars and NumPy release the interpreter's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_WORTH_THREADS = 50_000
_MOST_THREADS = 4  # each holds a column's worth of scratch arrays


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """The results in order. Of several errors, the first item's is raised."""
    if rows < _ROWS_WORTH_THREADS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS)) as pool:
        return list(pool.map(work, items))
