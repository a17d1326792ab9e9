"""Rows that are read anew in each epoch, because they are random or too many to hold."""

import itertools
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainkit.common.generators import generators_in, generators_kept, seed_generators
from trainkit.inputs.split import Batch, Split, digest_of_rows

SCAN_BATCH = 64


class Source(ABC):
    """Gives batches as the user's code makes them."""

    rows: int | None = None  # if known
    batch_size: int | None = None  # if the source decides it
    side = "train"  # so that data which is made up at random differs between the splits

    @abstractmethod
    def loader(self, size: int, shuffle: bool, fewest: int) -> Iterable[Any]:
        """One pass. It may draw from the global generators or its own, which `read` seeds."""

    @abstractmethod
    def batch_count(self, size: int, fewest: int) -> int | None: ...

    def read(
        self, size: int, key: tuple[int, ...], shuffle: bool, fewest: int = 1
    ) -> Iterator[Any]:
        """A pass whose randomness follows from `key`, whatever is drawn between its batches."""
        key, end = (*key, zlib.crc32(self.side.encode())), object()
        with generators_kept():
            seed_generators(*key)
            loader = self.loader(size, shuffle, fewest)
            seed_generators(*key, own=(own := generators_in(loader)))
            batches = iter(loader)
        for number in itertools.count(1):
            with generators_kept():
                seed_generators(*key, number, own=own)
                batch = next(batches, end)
            if batch is end:
                return
            yield batch


@dataclass(frozen=True, eq=False)
class StreamSplit(Split):
    """Training reads all of `source`. For analysis it is the first rows of one fixed pass."""

    source: Source = field()
    encode: Callable[[Any], Batch[np.ndarray]] | None  # None if only the user's step reads them
    x: np.ndarray | None  # None if even those are too many to hold
    y: np.ndarray
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Batch[np.ndarray]:
        if self.x is not None:
            return Batch(self.x[rows], self.y[rows])
        wanted = np.arange(len(self))[rows]
        distinct, places = np.unique(wanted, return_inverse=True)
        x = np.concatenate([batch.x for batch in self.batches(distinct)])
        return Batch(x[places], self.y[wanted])

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Batch[np.ndarray]]:
        if self.x is not None:
            yield from super().batches(rows)
            return
        assert self.encode is not None
        wanted, start = np.arange(len(self)) if rows is None else rows, 0
        for x, y, _ in map(self.encode, self.source.read(SCAN_BATCH, (0,), shuffle=False)):
            first, end = np.searchsorted(wanted, [start, start + len(y)])
            if end > first:
                yield Batch(x[wanted[first:end] - start], y[wanted[first:end] - start])
            if end == len(wanted):
                return
            start += len(y)

    def names(self, rows: np.ndarray) -> list[Any]:
        return (rows + 1).tolist()

    @property
    def digest(self) -> str:
        return digest_of_rows(self.y)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def targets(self) -> np.ndarray:
        return self.y

    @property
    def total_rows(self) -> int | None:
        return self.source.rows

    @property
    def values_held(self) -> int:
        return 0 if self.x is None else self.x.size
