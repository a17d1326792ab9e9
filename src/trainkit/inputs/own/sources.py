"""The user's Dataset, IterableDataset or LightningDataModule, as a source for each split."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset

from trainkit.common.errors import UserError
from trainkit.common.sampling import batch_sizes
from trainkit.inputs.stream import Source


@dataclass
class Items(Source):
    """Some of a map-style Dataset's items."""

    dataset: Any
    places: np.ndarray
    workers: int
    collate: Callable[[list[Any]], Any] | None

    def __post_init__(self) -> None:
        self.rows = len(self.places)

    def loader(self, size: int, shuffle: bool, fewest: int) -> Iterable[Any]:
        order = torch.tensor(self.places)
        order = order[torch.randperm(len(order))] if shuffle else order
        batches = [part.tolist() for part in order.split(batch_sizes(len(order), size, fewest))]
        options = {"num_workers": self.workers, "collate_fn": self.collate}
        return DataLoader(self.dataset, batch_sampler=batches, **options)  # type: ignore[arg-type]

    def batch_count(self, size: int, fewest: int) -> int:
        return len(batch_sizes(len(self.places), size, fewest))


@dataclass
class Iterated(Source):
    """An IterableDataset, which shuffles itself or not at all."""

    dataset: Any
    workers: int
    collate: Callable[[list[Any]], Any] | None

    def __post_init__(self) -> None:
        self.rows = len(self.dataset) if isinstance(self.dataset, Sized) else None

    def loader(self, size: int, shuffle: bool, fewest: int) -> Iterable[Any]:
        options = {"num_workers": self.workers, "collate_fn": self.collate}
        return DataLoader(self.dataset, size, drop_last=fewest > 1, **options)  # type: ignore[arg-type]

    def batch_count(self, size: int, fewest: int) -> None:
        """Unknown, since each worker ends on a short batch of its own."""


@dataclass
class Share(IterableDataset):
    """The items whose place in the stream draws a number from `low` to `high`."""

    whole: Iterable[Any]
    low: float
    high: float
    seed: int

    def __iter__(self) -> Iterator[Any]:
        draw = np.random.default_rng(self.seed).random
        draws = itertools.chain.from_iterable(draw(1024) for _ in itertools.count())
        return (i for i, u in zip(self.whole, draws, strict=False) if self.low <= u < self.high)


@dataclass
class Hook(Source):
    """One of a LightningDataModule's loaders, which batches and shuffles as it was written."""

    module: Any
    name: str  # such as "train_dataloader"

    def __post_init__(self) -> None:
        loader = self.loader(0, False, 1)
        self.batch_size = getattr(loader, "batch_size", None)
        self.count = _length(loader)
        self.rows = _length(getattr(loader, "dataset", None))

    def loader(self, size: int, shuffle: bool, fewest: int) -> Iterable[Any]:
        loader = getattr(self.module, self.name)()
        if isinstance(loader, list | tuple | dict) and len(loader) == 1:
            [loader] = loader.values() if isinstance(loader, dict) else loader
        if isinstance(loader, list | tuple | dict):
            raise UserError(f"{self.name} gives several loaders. Return one.")
        return loader

    def batch_count(self, size: int, fewest: int) -> int | None:
        return self.count


def _length(thing: Any) -> int | None:
    try:
        return len(thing)
    except TypeError:
        return None
