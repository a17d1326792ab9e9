"""Looking at the first items of the user's data, since reading all of them could take hours."""

import hashlib
from collections.abc import Callable, Sized
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset, Subset

from trainkit.common.errors import UserError
from trainkit.inputs.own.building import Sources, content_of
from trainkit.inputs.own.sources import Items, Iterated
from trainkit.inputs.stream import SCAN_BATCH, Source

Pair = tuple[np.ndarray, np.ndarray]


def digest_of(sources: Sources) -> str:
    """Of the size and the first rows, whatever the split."""
    source = sources["train"]
    if isinstance(source, Items):
        source = Items(source.dataset, np.arange(len(source.dataset)), 0, source.collate)
    elif isinstance(source, Iterated):
        source = Iterated(getattr(source.dataset, "whole", source.dataset), 0, source.collate)
    else:  # a DataModule's batches depend on its settings, but its Dataset does not
        data = getattr(source.loader(0, False, 1), "dataset", None)
        while isinstance(data, Subset):
            data = data.dataset
        if isinstance(data, Sized) and not isinstance(data, IterableDataset):
            source = Items(data, np.arange(len(data)), 0, list)
    first = content_of(next(source.read(SCAN_BATCH, (0,), shuffle=False)))
    return hashlib.sha256(repr((source.rows, first)).encode()).hexdigest()


def scan(
    source: Source, pair: Callable[[Any], Pair], rows: int, most_values: float, shuffle: bool
) -> tuple[np.ndarray | None, np.ndarray]:
    """The targets of about the first `rows`, and their inputs unless those are too many."""
    xs, ys, count = [], [], 0
    for x, y in map(pair, source.read(SCAN_BATCH, (0,), shuffle)):
        finite = _finite_rows(x) & _finite_rows(y)
        if not finite.all():
            place = "An item" if shuffle else f"Item {count + finite.argmin()}"
            raise UserError(f"{place} of your data holds NaN or infinity.")
        ys.append(y)
        count += len(y)
        xs.append(x)
        if count * x[0].size > most_values:
            xs.clear()
        if count >= rows:
            break
    if not ys:
        raise UserError("A split of your data has no items. Add some, or lower data.val.")
    return np.concatenate(xs) if xs else None, np.concatenate(ys)


def _finite_rows(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).reshape(len(values), -1).all(1)
