"""Dividing rows between training, validation and test."""

import heapq
import math
from dataclasses import dataclass

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs.settings import DataConfig


@dataclass(frozen=True, eq=False)
class Partition:
    """Row numbers, ascending."""

    train: np.ndarray
    val: np.ndarray  # the same object as `train` when data.val is 0 or data.val_path is set
    test: np.ndarray | None  # None when data.test is 0 or data.test_path is set
    words: str


def partition_rows(
    count: int,
    config: DataConfig,
    *,
    classes: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    class_name: str = "class",
) -> Partition:
    """Split `count` rows at random, or in the order of `times`.

    `classes` (numbers from 0) are kept in proportion, and each keeps a row out of the validation
    and test shares. Rows with equal `groups`, or equal `times`, stay on one side. A side that
    comes from a separate file is left for the caller to fill.
    """
    test_size = 0 if config.test_path else _size(config.test, count)
    val_size = 0 if config.val_path or config.folds else _size(config.val, count)
    if times is not None:
        in_train, in_val, in_test = _in_time_order(times, val_size, test_size, config)
        words = f"in order of {config.time}"
    else:
        in_train, in_val, in_test = _at_random(count, classes, groups, val_size, test_size, config)
        words = "at random" if classes is None else f"stratified by {class_name}"
        if groups is not None:
            words += f", grouped by {config.group}" if config.group else ", copies kept together"

    train, val, test = (np.flatnonzero(side) for side in (in_train, in_val, in_test))
    validates = bool(val_size or config.folds)
    if not len(train) or (validates and not len(val)) or (test_size and not len(test)):
        raise UserError(
            f"{count:,} rows are too few, or too much alike, to split {words}. Add rows, lower "
            "data.val, data.test or data.folds, or score the training rows with data.val=0."
        )
    parts = [words] if validates or test_size else []
    if config.folds:
        parts.append(f"fold {(config.fold or 0) + 1} of {config.folds}")
    if config.val_path:
        parts.append("validation rows given apart")
    elif not validates:
        parts.append("scored on the training rows")
    if config.test_path:
        parts.append("test rows given apart")
    words = ", ".join(parts)
    return Partition(train, val if validates else train, test if test_size else None, words)


def _size(share: float, count: int) -> int:
    return math.ceil(round(share * count, 6))  # unrounded, 0.07 × 100 would give 8


def _in_time_order(
    times: np.ndarray, val_size: int, test_size: int, config: DataConfig
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The latest rows are held out. A fold validates on one block and trains on those before."""
    ordered = np.append(np.sort(times), np.inf)
    test_start = max(len(times) - test_size, 0)
    val_start, val_end = max(test_start - val_size, 0), test_start
    if config.folds:
        block = (config.fold or 0) + 1
        val_start, val_end = (test_start * n // (config.folds + 1) for n in (block, block + 1))
    in_train = times < ordered[val_start]
    return in_train, ~in_train & (times < ordered[val_end]), times >= ordered[test_start]


def _at_random(
    count: int,
    classes: np.ndarray | None,
    groups: np.ndarray | None,
    val_size: int,
    test_size: int,
    config: DataConfig,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # A group's first row, its leader, stands for it, so the groups' names do not affect the split.
    leader = np.arange(count)
    if groups is not None:
        _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
        leader = first[inverse]
    sizes = np.bincount(leader, minlength=count)
    sizes = sizes.astype(np.int8 if groups is None else np.int32)  # small arrays gather faster
    shuffled = np.random.default_rng(config.seed).permutation(count)
    strata = _by_class(shuffled[sizes[shuffled] > 0], classes)

    in_test = _draw(strata, sizes, test_size)
    if test_size:
        strata = [stratum[~in_test[stratum]] for stratum in strata]
    if config.folds and strata:
        in_val = _deal(np.concatenate(strata), sizes, config.folds) == (config.fold or 0)
    else:
        in_val = _draw(strata, sizes, val_size)
    return ~(in_val | in_test)[leader], in_val[leader], in_test[leader]


def _by_class(leaders: np.ndarray, classes: np.ndarray | None) -> list[np.ndarray]:
    """The leaders of each class. Classes go by their first row, so renaming changes nothing."""
    if classes is None:
        return [leaders]
    own = classes.astype(np.min_scalar_type(classes.max(initial=0)))[leaders]  # sorts by radix
    strata = np.split(leaders[np.argsort(own, kind="stable")], np.cumsum(np.bincount(own)))
    return sorted((stratum for stratum in strata if len(stratum)), key=np.min)


def _draw(strata: list[np.ndarray], sizes: np.ndarray, wanted: int) -> np.ndarray:
    """Choose groups that hold about `wanted` rows, from each stratum in proportion."""
    drawn = np.zeros(len(sizes), dtype=bool)
    if not wanted:
        return drawn
    totals = np.array([sizes[stratum].sum() for stratum in strata])
    quotas, remainders = np.divmod(totals * wanted, totals.sum())
    quotas[np.argsort(-remainders, kind="stable")[: wanted - quotas.sum()]] += 1
    spare = [stratum[:-1] for stratum in strata]  # the last of each stays for training
    for leaders, room in zip(spare, quotas, strict=True):
        while len(leaders := leaders[sizes[leaders] <= room]):
            fitting = np.searchsorted(np.cumsum(sizes[leaders]), room, side="right")
            drawn[leaders[:fitting]] = True
            room -= sizes[leaders[:fitting]].sum()
            leaders = leaders[fitting:]
    # Large groups fit no quota: add them, a stratum at a time, while that comes nearer.
    room = wanted - sizes[drawn].sum()
    for leaders in spare:
        if room > 0 and len(left := leaders[~drawn[leaders]]):
            smallest = left[np.argmin(sizes[left])]
            if sizes[smallest] < 2 * room or room == wanted:
                drawn[smallest] = True
                room -= sizes[smallest]
    return drawn


def _deal(leaders: np.ndarray, sizes: np.ndarray, folds: int) -> np.ndarray:
    """Each leader's fold. Leaders come class by class, so dealing in turn stratifies."""
    fold_of = np.full(len(sizes), -1)
    several, single = leaders[sizes[leaders] > 1], leaders[sizes[leaders] == 1]
    loads = [(0, fold) for fold in range(folds)]
    for leader in several[np.argsort(-sizes[several], kind="stable")].tolist():
        load, fold_of[leader] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[leader]), loads[0][1]))
    # Single rows take the lowest free places, which evens the folds out.
    top = max(loads)[0] + len(single) // folds + 1
    filled = np.array([load for load, _ in sorted(loads, key=lambda pair: pair[1])])
    free = np.nonzero(np.arange(filled.min(), top)[:, None] >= filled)[1]
    fold_of[single] = free[: len(single)]
    return fold_of
