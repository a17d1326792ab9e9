"""Batches for a stack, gathered by index from one copy of the data."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from trainkit.config.schema import Config
from trainkit.inputs.split import Batch, Split

_BATCHES_AT_MOST = 128


class BatchPlan(NamedTuple):
    size: int  # as `data.batch_size` works out
    fewest: int  # rows that a batch needs: one for each device, or two with BatchNorm
    sizes: list[int]  # of each batch in an epoch


def plan_batches(config: Config, rows: int, network: nn.Module) -> BatchPlan:
    size = rows if (asked := config.data.batch_size) == "full" else asked
    if size == "auto":
        # Doubling from 32 keeps an epoch to a bounded number of steps, which is what takes time.
        size = min(4096, max(32, 2 ** ((rows - 1) // _BATCHES_AT_MOST).bit_length()))
    size = min(rows, size)
    has_batch_norm = any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in network.modules())
    fewest = config.trainer.devices * (2 if has_batch_norm else 1)
    return BatchPlan(size, fewest, batch_sizes(rows, size, fewest))


def batch_sizes(rows: int, size: int, fewest: int = 1) -> list[int]:
    """A last batch of under `fewest` rows joins the one before."""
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
    """A split for each trial. Trials on different folds read different rows."""

    def __init__(self, splits: Sequence[Split], sizes: list[int], dtype: torch.dtype) -> None:
        distinct = list(dict.fromkeys(splits))
        fields = zip(*(split.take(slice(None)) for split in distinct), strict=True)
        # x, y and any weights, with the distinct splits end to end.
        self.tensors = [_joined(arrays) for arrays in fields if arrays[0] is not None]
        self.tensors[1:] = [as_dtype(tensor, dtype) for tensor in self.tensors[1:]]
        self.rows, self.sizes, self.dtype = len(splits[0]), sizes, dtype
        self.starts = torch.tensor([[distinct.index(split) * self.rows] for split in splits])
        self.seeds: Sequence[int] = []
        self.epoch = 0
        self.skipped = 0  # batches of this epoch that were trained before a resume
        self.share = slice(None)  # under DDP, this process's rows of each batch

    def __len__(self) -> int:
        return len(self.sizes) - self.skipped

    def __iter__(self) -> Iterator[Batch[Tensor]]:
        if self.seeds and len(self.sizes) > 1:
            orders = {seed: shuffled(self.rows, seed, self.epoch) for seed in set(self.seeds)}
            order = torch.stack([orders[seed] for seed in self.seeds]).add_(self.starts)
        else:
            order = torch.arange(self.rows) + self.starts
        batches = order.to(self.tensors[0].device).split_with_sizes(self.sizes, 1)
        for index in batches[self.skipped :]:
            mine = index[:, self.share]
            flat = mine.flatten()
            x, *rest = (t.index_select(0, flat).unflatten(0, mine.shape) for t in self.tensors)
            yield Batch(x.to(self.dtype), *rest)

    def begin(self, epoch: int, seeds: Sequence[int]) -> None:
        self.epoch, self.seeds, self.skipped = epoch, seeds, 0

    def to(self, device: torch.device) -> None:
        self.tensors = [tensor.to(device) for tensor in self.tensors]

    def keep(self, trials: list[int]) -> None:
        self.starts = self.starts[trials]


def dtype_of(config: Config) -> torch.dtype:
    return torch.float64 if config.trainer.precision == "64-true" else torch.float32


def as_dtype(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Whole numbers stay as they are."""
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _joined(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))
