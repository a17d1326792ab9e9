"""The user's own data, as a Dataset.

It is read through a DataLoader in every epoch. Only a Dataset that is small and never changes is
read once into memory, which gives the same batches sooner.
"""

import hashlib
from collections.abc import Callable, Sized
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset, Subset

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.building import Sources, build_sources, content_of, divided, is_random
from trainkit.inputs.own.code import ERROR_LOSSES, is_lightning_module, is_whole_step
from trainkit.inputs.own.encoder import TensorEncoder
from trainkit.inputs.own.items import collate_numbers, first_tensor, inputs_and_target
from trainkit.inputs.own.sources import Items, Iterated
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import OwnDataConfig
from trainkit.inputs.split import ArraySplit, Batch, Split
from trainkit.inputs.stream import SCAN_BATCH, Source, StreamSplit
from trainkit.targets.classes import Classes
from trainkit.targets.outputs import Outputs
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Target

MAX_CLASSES = 10_000
MAX_PRELOADED = 2**30  # values, like the next two
_WORTH_PRELOADING, _HELD_OF_A_STREAM = 2**26, 2**24
_SAMPLE_ROWS, _MOST_UNCOUNTED_ROWS = 5_000, 100_000

Pair = tuple[np.ndarray, np.ndarray]


def load(config: OwnDataConfig) -> Dataset:
    if config.time or config.group or config.val_path or config.test_path:
        raise UserError("A Dataset of your own is split at random: by data.val, test or folds.")
    model, loss = config.used_by.get("model"), config.used_by.get("loss")
    as_given = is_lightning_module(model) or is_whole_step(loss)
    with blamed(f"Cannot read {config.factory}"):
        sources, words = build_sources(config, None if as_given else collate_numbers)
        whole = sources["train"]
        first = next(whole.read(2, (0,), shuffle=False), None)
        if first is None:
            raise UserError(f"{config.factory} has no items.")
        if not as_given:
            try:
                encoder = TensorEncoder.of(
                    inputs_and_target(first, config.target)[0], config.target
                )
                y = inputs_and_target(first, config.target)[1].numpy()
            except ValueError as error:
                raise UserError(
                    f"{config.factory} must give inputs and a target: {error}. For other items, "
                    "write the loss as a function of (model, batch)."
                ) from error
            # Scores and baselines need to know what the outputs mean.
            as_given = not (
                config.preload or loss in (None, *ERROR_LOSSES) or _are_classes(y, config)
            )
        if (
            not as_given
            and isinstance(whole, Items)
            and not words
            and _preloads(whole, encoder, config)
        ):
            return _preloaded(whole, encoder, config)
        if not words:
            assert isinstance(whole, Items)
            sources, words = divided(whole, config)
        if as_given:
            return _as_given(sources, words, first, config)
        return _streamed(sources, words, encoder, config)


def _preloads(source: Items, encoder: TensorEncoder, config: OwnDataConfig) -> bool:
    values = len(source.places) * encoder.size
    if config.preload and values > MAX_PRELOADED:
        raise UserError(
            f"{config.factory} is past data.preload's limit of {MAX_PRELOADED:,} values."
        )
    is_worth_it = values <= _WORTH_PRELOADING and not config.num_workers
    return config.preload or (is_worth_it and not is_random(source))


def _preloaded(source: Items, encoder: TensorEncoder, config: OwnDataConfig) -> Dataset:
    x, y = _scan(source, encoder.pair, len(source.places), np.inf, shuffle=False)
    assert x is not None
    target, reason = _target([y], config)
    y = target.encode(y)  # not yet scaled
    parts = partition_rows(len(y), config, classes=target.strata(y))
    target = target.fitted(y[parts.train], _standardises(config))

    def split_of(rows: np.ndarray) -> Split:
        return ArraySplit(x[rows], target.encode(y[rows]), rows)

    train = split_of(parts.train)
    return Dataset(
        train=train,
        val=train if parts.val is parts.train else split_of(parts.val),
        test=None if parts.test is None else split_of(parts.test),
        target=target,
        encoder=encoder,
        digest=hashlib.sha256(x.tobytes() + y.tobytes()).hexdigest(),
        split=parts.words,
        notes=[f"Read {len(y):,} items of your Dataset into memory.", reason],
    )


def _streamed(
    sources: Sources, words: str, encoder: TensorEncoder, config: OwnDataConfig
) -> Dataset:
    sample_rows = max(SCAN_BATCH, min(_SAMPLE_ROWS, _HELD_OF_A_STREAM // encoder.size))
    scans = {"train": _scan(sources["train"], encoder.pair, sample_rows, np.inf, shuffle=True)}
    for side in sources.keys() - {"train"}:
        rows = sources[side].rows or _MOST_UNCOUNTED_ROWS
        scans[side] = _scan(sources[side], encoder.pair, rows, _HELD_OF_A_STREAM, shuffle=False)
    target, reason = _target([y for _, y in scans.values()], config, _classes_stated(sources))
    target = target.fitted(scans["train"][1], _standardises(config))
    encode = partial(_encoded, encoder, target)

    splits: dict[str, Split] = {}
    for side, (x, y) in scans.items():
        if side != "train" and x is not None:
            splits[side] = ArraySplit(x, target.encode(y), np.arange(len(y)))
        else:
            splits[side] = StreamSplit(sources[side], encode, x, target.encode(y), encoder.shape)
    sample = f"Baselines and final training figures use {len(splits['train']):,} training rows."
    return _dataset(splits, sources, target, encoder, words, config, [sample, reason])


def _as_given(sources: Sources, words: str, first: Any, config: OwnDataConfig) -> Dataset:
    """For a step that takes batches as they come. Their shapes are only offered to the model."""
    leading = first_tensor(first)
    x = (
        np.zeros((1, 1), np.float32)
        if leading is None
        else leading.float().numpy().reshape(len(leading), *leading.shape[1:] or [1])
    )
    y = np.zeros((len(x), 0))
    with suppress(ValueError, UserError):  # the items need be no pairs, nor of one shape
        encoder = TensorEncoder.of(inputs_and_target(first, config.target)[0], config.target)
        y = _scan(sources["train"], encoder.pair, _SAMPLE_ROWS // 5, 0, shuffle=True)[1]
    target = Outputs.of_sample(y, _classes_stated(sources))
    splits: dict[str, Split] = {
        side: StreamSplit(source, None, x[:1], y[:1], x.shape[1:])
        for side, source in sources.items()
    }
    notes = ["Its batches reach your code as they are."]
    return _dataset(splits, sources, target, TensorEncoder(), words, config, notes)


def _dataset(
    splits: dict[str, Split],
    sources: Sources,
    target: Target,
    encoder: TensorEncoder,
    words: str,
    config: OwnDataConfig,
    notes: list[str],
) -> Dataset:
    workers = f"{config.num_workers or 0} workers (data.num_workers)"
    return Dataset(
        train=splits["train"],
        val=splits.get("val", splits["train"]),
        test=splits.get("test"),
        target=target,
        encoder=encoder,
        digest=_digest(sources),
        split=words,
        notes=[f"{config.factory} is read anew in each epoch, with {workers}.", *notes],
    )


def _digest(sources: Sources) -> str:
    """Of the size and the first rows, whatever the split, as reading all could take hours."""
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


def _scan(
    source: Source, pair: Callable[[Any], Pair], rows: int, most_values: float, shuffle: bool
) -> tuple[np.ndarray | None, np.ndarray]:
    """The targets of about the first `rows`, and their inputs unless those are too many."""
    xs, ys, count = [], [], 0
    for x, y in map(pair, source.read(SCAN_BATCH, (0,), shuffle)):
        finite = np.isfinite(x).reshape(len(x), -1).all(1) & np.isfinite(y).reshape(len(y), -1).all(
            1
        )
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


def _encoded(encoder: TensorEncoder, target: Target, batch: Any) -> Batch[np.ndarray]:
    x, y = encoder.pair(batch)
    return Batch(x, target.encode(y))


def _are_classes(y: np.ndarray, config: OwnDataConfig) -> bool:
    whole = y.dtype.kind in "biu" and y.size == len(y)
    return whole if config.objective == "auto" else config.objective == "classification"


def _standardises(config: OwnDataConfig) -> bool:
    """A loss of the user's gets the targets as they were given."""
    return config.scaling == "standard" and (config.preload or not config.used_by.get("loss"))


def _classes_stated(sources: Sources) -> int:
    """A sample may lack the last classes, so ask the data too, as torchvision's can answer."""
    owner = getattr(sources["train"], "module", None) or getattr(sources["train"], "dataset", None)
    stated = getattr(owner, "num_classes", None) or len(getattr(owner, "classes", ()))
    return stated if isinstance(stated, int) else 0


def _target(seen: list[np.ndarray], config: OwnDataConfig, stated: int = 0) -> tuple[Target, str]:
    """Whole numbers are classes from 0. The second is a note on that guess."""
    y = np.concatenate(seen)
    whole = y.dtype.kind in "biu" and y.size == len(y)
    target: Target
    if not _are_classes(y, config):
        target = Quantities.of("target", config.positive)
    elif whole and y.min() >= 0 and y.max() < MAX_CLASSES:
        labels = [str(number) for number in range(max(2, stated, int(y.max()) + 1))]
        target = Classes.of("target", labels, y, config.positive)
    else:
        raise UserError(
            f"The Dataset's targets are not class numbers from 0 to {MAX_CLASSES - 1:,}. "
            "If they are quantities, add data.objective=regression."
        )
    reason = "whole numbers" if whole else "not whole numbers"
    return target, f"The task is {target.objective}: its targets are {reason} (data.objective)."
