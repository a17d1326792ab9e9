"""Batches for a stack, gathered by index from one copy of the data."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Rows

_BATCHES_AT_MOST = 128


class Batch(NamedTuple):
    x: Tensor  # [trials, rows, …]
    y: Tensor  # [trials, rows] of classes, or [trials, rows, outputs]


def batch_size_for(config: DataConfig, rows: int) -> int:
    if config.batch_size == "auto":
        # Doubling from 32 keeps an epoch to a bounded number of steps, which is what takes time.
        return min(rows, 4096, max(32, 2 ** ((rows - 1) // _BATCHES_AT_MOST).bit_length()))
    return rows if config.batch_size == "full" else min(rows, config.batch_size)


def batch_sizes(rows: int, size: int, fewest: int = 1) -> list[int]:
    """A last batch of under `fewest` rows, too few for BatchNorm or DDP, joins the one before."""
    full, rest = divmod(rows, size)
    if full and rest < fewest:
        return [size] * (full - 1) + [size + rest]
    return [size] * full + [rest]


def epoch_seed(seed: int, epoch: int) -> int:
    """Randomness follows from the seed and the epoch alone, so a resumed run needs no state."""
    return (seed * 2_654_435_761 + epoch + 1) % 2**32


def shuffled(rows: int, seed: int, epoch: int) -> Tensor:
    return torch.randperm(rows, generator=torch.Generator().manual_seed(epoch_seed(seed, epoch)))


class Feed:
    """One side of the split for each trial. Trials on different folds read different rows."""

    def __init__(self, sides: Sequence[Rows], sizes: list[int], dtype: torch.dtype) -> None:
        distinct = list(dict.fromkeys(sides))
        self.x = _joined([rows.x for rows in distinct])
        y = _joined([rows.y for rows in distinct])
        self.y = y.to(dtype) if y.is_floating_point() else y
        self.rows, self.sizes, self.dtype = len(sides[0]), sizes, dtype
        self.starts = torch.tensor([[distinct.index(rows) * self.rows] for rows in sides])
        self.seeds: Sequence[int] = []
        self.epoch = 0
        self.skipped = 0  # batches of this epoch that were trained before a resume
        self.share = slice(None)  # under DDP, this process's rows of each batch

    def __len__(self) -> int:
        return len(self.sizes) - self.skipped

    def __iter__(self) -> Iterator[Batch]:
        if self.seeds and len(self.sizes) > 1:
            orders = {seed: shuffled(self.rows, seed, self.epoch) for seed in set(self.seeds)}
            order = torch.stack([orders[seed] for seed in self.seeds]).add_(self.starts)
        else:
            order = torch.arange(self.rows) + self.starts
        for index in order.to(self.x.device).split_with_sizes(self.sizes, 1)[self.skipped :]:
            mine = index[:, self.share]
            flat = mine.flatten()
            x, y = (t.index_select(0, flat).unflatten(0, mine.shape) for t in (self.x, self.y))
            yield Batch(x.to(self.dtype), y)

    def begin(self, epoch: int, seeds: Sequence[int]) -> None:
        self.epoch, self.seeds, self.skipped = epoch, seeds, 0

    def to(self, device: torch.device) -> None:
        self.x, self.y = self.x.to(device), self.y.to(device)

    def keep(self, trials: list[int]) -> None:
        self.starts = self.starts[trials]


def _joined(arrays: list[np.ndarray]) -> Tensor:
    return torch.from_numpy(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))
