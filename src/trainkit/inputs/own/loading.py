"""The user's own data, as a Dataset.

It is read through a DataLoader in every epoch. Only a Dataset that is small and never changes is
read once into memory, which gives the same batches sooner.
"""

import hashlib
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.building import Sources, build_sources, divided, is_random
from trainkit.inputs.own.code import ERROR_LOSSES, is_lightning_module, is_whole_step
from trainkit.inputs.own.encoder import TensorEncoder
from trainkit.inputs.own.items import collate_numbers, first_tensor, inputs_and_target
from trainkit.inputs.own.scanning import digest_of, scan
from trainkit.inputs.own.sources import Items
from trainkit.inputs.own.targets import are_classes, classes_stated, guess_target, standardises
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import OwnDataConfig
from trainkit.inputs.split import ArraySplit, Batch, Split
from trainkit.inputs.stream import SCAN_BATCH, StreamSplit
from trainkit.targets.outputs import Outputs
from trainkit.targets.target import Target

MAX_PRELOADED = 2**30  # values, like the next two
_WORTH_PRELOADING, _HELD_OF_A_STREAM = 2**26, 2**24
_SAMPLE_ROWS, _MOST_UNCOUNTED_ROWS = 5_000, 100_000


def load(config: OwnDataConfig) -> Dataset:
    if config.time or config.group or config.val_path or config.test_path:
        raise UserError("A Dataset of your own is split at random: by data.val, test or folds.")
    model, loss = config.used_by.get("model"), config.used_by.get("loss")
    takes_batches = is_lightning_module(model) or is_whole_step(loss)
    with blamed(f"Cannot read {config.factory}"):
        sources, words = build_sources(config, None if takes_batches else collate_numbers)
        first = next(sources["train"].read(2, (0,), shuffle=False), None)
        if first is None:
            raise UserError(f"{config.factory} has no items.")
        encoder = None if takes_batches else _encoder(first, config)
        if words is None:
            whole = sources["train"]
            assert isinstance(whole, Items)
            if encoder and _preloads(whole, encoder, config):
                return _preloaded(whole, encoder, config)
            sources, words = divided(whole, config)
        for side, source in sources.items():
            source.side = side
        if encoder:
            return _streamed(sources, words, encoder, config)
        return _as_given(sources, words, first, config)


def _encoder(batch: Any, config: OwnDataConfig) -> TensorEncoder | None:
    """None if the user's loss alone knows what the outputs mean, so that nothing can be scored."""
    try:
        inputs, target = inputs_and_target(batch, config.target)
        encoder = TensorEncoder.of(inputs, config.target)
    except ValueError as error:
        raise UserError(
            f"{config.factory} must give inputs and a target: {error}. For other items, "
            "write the loss as a function of (model, batch)."
        ) from error
    has_known_loss = config.used_by.get("loss") in (None, *ERROR_LOSSES)
    is_scored = config.preload or has_known_loss or are_classes(target.numpy(), config)
    return encoder if is_scored else None


def _preloads(source: Items, encoder: TensorEncoder, config: OwnDataConfig) -> bool:
    values = len(source.places) * encoder.size
    if config.preload and values > MAX_PRELOADED:
        raise UserError(
            f"{config.factory} is past data.preload's limit of {MAX_PRELOADED:,} values."
        )
    is_worth_it = values <= _WORTH_PRELOADING and not config.num_workers
    return config.preload or (is_worth_it and not is_random(source))


def _preloaded(source: Items, encoder: TensorEncoder, config: OwnDataConfig) -> Dataset:
    x, y = scan(source, encoder.pair, len(source.places), np.inf, shuffle=False)
    assert x is not None
    target, reason = guess_target([y], config)
    y = target.encode(y)  # not yet scaled
    parts = partition_rows(len(y), config, classes=target.strata(y))
    target = target.fitted(y[parts.train], standardises(config))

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
    scans = {"train": scan(sources["train"], encoder.pair, sample_rows, np.inf, shuffle=True)}
    for side in sources.keys() - {"train"}:
        rows = sources[side].rows or _MOST_UNCOUNTED_ROWS
        scans[side] = scan(sources[side], encoder.pair, rows, _HELD_OF_A_STREAM, shuffle=False)
    target, reason = guess_target([y for _, y in scans.values()], config, classes_stated(sources))
    target = target.fitted(scans["train"][1], standardises(config))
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
    shape = () if leading is None else leading.shape[1:]
    x, y = np.zeros((1, *(shape or [1])), np.float32), np.zeros((1, 0))
    with suppress(ValueError, UserError):  # the items need be no pairs, nor of one shape
        encoder = TensorEncoder.of(inputs_and_target(first, config.target)[0], config.target)
        y = scan(sources["train"], encoder.pair, _SAMPLE_ROWS // 5, 0, shuffle=True)[1]
    target = Outputs.of_sample(y, classes_stated(sources))
    splits: dict[str, Split] = {
        side: StreamSplit(source, None, x, y[:1], x.shape[1:]) for side, source in sources.items()
    }
    notes = ["Its batches reach your code as they are."]
    return _dataset(splits, sources, target, TensorEncoder(any_shape=True), words, config, notes)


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
        digest=digest_of(sources),
        split=words,
        notes=[f"{config.factory} is read anew in each epoch, with {workers}.", *notes],
    )


def _encoded(encoder: TensorEncoder, target: Target, batch: Any) -> Batch[np.ndarray]:
    x, y = encoder.pair(batch)
    return Batch(x, target.encode(y))
