"""The batches of each epoch, from rows in memory or from a stream."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from trainkit.common.sampling import batch_sizes
from trainkit.config.schema import Config
from trainkit.inputs.split import Batch, Split
from trainkit.inputs.stream import StreamSplit
from trainkit.training.batches import BatchPlan


def epoch_seed(seed: int, epoch: int) -> int:
    """Randomness follows from the seed and the epoch alone, so a resumed run needs no state."""
    return (seed * 2_654_435_761 + epoch + 1) % 2**32


def shuffled(rows: int, seed: int, epoch: int) -> Tensor:
    return torch.randperm(rows, generator=torch.Generator().manual_seed(epoch_seed(seed, epoch)))


class Feed:
    """Gives a `Batch` with the trials first or, unless `stacked`, a batch as its source made it."""

    def __init__(self, plan: BatchPlan, dtype: torch.dtype, stacked: bool) -> None:
        self.plan, self.dtype, self.stacked = plan, dtype, stacked
        self.seeds: Sequence[int] = []  # none for held-out rows, which are the same every time
        self.epoch = 0
        self.skipped = 0  # batches of this epoch that were trained before a resume
        self.share = slice(None)  # under DDP, this process's rows of each batch
        self.device = torch.device("cpu")

    def __len__(self) -> int:
        if self.plan.count is None:
            raise TypeError("this stream has no length")  # which is what Lightning looks for
        return self.plan.count - self.skipped

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def begin(self, epoch: int, seeds: Sequence[int]) -> None:
        self.epoch, self.seeds, self.skipped = epoch, seeds, 0

    def to(self, device: torch.device) -> None:
        self.device = device

    def keep(self, trials: list[int]) -> None:
        raise NotImplementedError

    def share_of(self, number: int) -> float:
        """The part of a batch's rows that this process trains on."""
        return 1 / (self.share.step or 1)


class ArrayFeed(Feed):
    """Gathers by index from one copy of the data. Trials on different folds read different rows."""

    def __init__(self, splits: Sequence[Split], *options: Any) -> None:
        super().__init__(*options)
        distinct = list(dict.fromkeys(splits))
        self.packed = distinct if splits[0].is_packed else []
        whole = (
            Batch(np.arange(len(split)), split.targets) if self.packed else split.take(slice(None))
            for split in distinct
        )
        # x (if packed, row numbers), y and any weights, with the distinct splits end to end.
        fields = zip(*whole, strict=True)
        self.tensors = [_joined(arrays) for arrays in fields if arrays[0] is not None]
        self.tensors[1:] = [as_dtype(tensor, self.dtype) for tensor in self.tensors[1:]]
        self.rows = len(splits[0])
        self.sizes = batch_sizes(self.rows, self.plan.size, self.plan.fewest)
        self.starts = torch.tensor([[distinct.index(split) * self.rows] for split in splits])

    def __iter__(self) -> Iterator[Any]:
        if self.seeds and len(self.sizes) > 1:
            # Batches that are never reshuffled still come from all over a sorted file.
            epoch = self.epoch * self.plan.shuffles
            orders = {seed: shuffled(self.rows, seed, epoch) for seed in set(self.seeds)}
            order = torch.stack([orders[seed] for seed in self.seeds]).add_(self.starts)
        else:
            order = torch.arange(self.rows) + self.starts
        batches = order.to(self.tensors[0].device).split_with_sizes(self.sizes, 1)
        for number, index in enumerate(batches[self.skipped : self.plan.count], self.skipped):
            mine = index[:, self.share] if self.stacked else index[0, self.share]
            flat = mine.flatten()
            x, *rest = (t.index_select(0, flat).unflatten(0, mine.shape) for t in self.tensors)
            if self.packed:
                x = self._drawn(x, number) if self.stacked else self._drawn(x[None], number)[0]
                rest = [tensor.to(self.device) for tensor in rest]
            yield Batch(x.to(self.dtype), *rest) if self.stacked else (x.to(self.dtype), *rest)

    def _drawn(self, rows: Tensor, number: int) -> Tensor:
        """Each trial's inputs, made once for those that share a split and a seed."""
        moment = (self.epoch * self.plan.shuffles, number, self.share.start or 0)
        made: dict[tuple, Tensor] = {}
        inputs = []
        for trial, mine in enumerate(rows.numpy()):
            split = self.packed[int(self.starts[trial]) // self.rows]
            key = (self.seeds[trial], *moment) if self.seeds else ()
            if (split, key) not in made:
                made[split, key] = split.draw(mine, key, self.device)
            inputs.append(made[split, key])
        return torch.stack(inputs) if len(inputs) > 1 else inputs[0][None]

    def to(self, device: torch.device) -> None:
        self.device = device
        if not self.packed:  # whose row numbers the host needs
            self.tensors = [tensor.to(device) for tensor in self.tensors]

    def keep(self, trials: list[int]) -> None:
        self.starts = self.starts[trials]

    def share_of(self, number: int) -> float:
        return len(range(self.sizes[number])[self.share]) / self.sizes[number]


class StreamFeed(Feed):
    """Loads each batch once for all trials, which therefore have one seed and one split."""

    def __init__(self, splits: Sequence[StreamSplit], *options: Any) -> None:
        super().__init__(*options)
        self.split, self.trials = splits[0], len(splits)

    def __iter__(self) -> Iterator[Any]:
        plan, source = self.plan, self.split.source
        if self.seeds:
            key = (self.seeds[0], self.epoch * plan.shuffles)
            batches = source.read(plan.size, key, shuffle=True, fewest=plan.fewest)
        elif self.stacked and plan.count is None:  # an endless stream is scored on its first rows
            batches = self.split.batches()
        else:
            batches = source.read(plan.size, (0,), shuffle=False)
        for batch in itertools.islice(batches, self.skipped, plan.count):
            yield self._for_stack(batch) if self.stacked else self._as_given(batch)

    def _for_stack(self, batch: Any) -> Batch[Tensor]:
        assert self.split.encode is not None
        x, y, _ = batch if isinstance(batch, Batch) else self.split.encode(batch)
        pair = (
            as_dtype(torch.from_numpy(a[self.share]), self.dtype).to(self.device) for a in (x, y)
        )
        return Batch(*(tensor.expand(self.trials, *tensor.shape) for tensor in pair))

    def _as_given(self, batch: Any) -> Any:
        def placed(tensor: Tensor) -> Tensor:
            mine = tensor[self.share] if tensor.ndim else tensor
            return (as_dtype(mine, self.dtype) if self.dtype == torch.float64 else mine).to(
                self.device
            )

        return apply_to_collection(batch, Tensor, placed)

    def keep(self, trials: list[int]) -> None:
        self.trials = len(trials)


def make_feed(splits: Sequence[Any], plan: BatchPlan, config: Config, stacked: bool) -> Feed:
    kind = ArrayFeed if splits[0].source is None else StreamFeed
    return kind(splits, plan, dtype_of(config), stacked)


def dtype_of(config: Config) -> torch.dtype:
    return torch.float64 if config.trainer.precision == "64-true" else torch.float32


def as_dtype(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Whole numbers stay as they are."""
    return tensor.to(dtype) if tensor.is_floating_point() else tensor


def _joined(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))
