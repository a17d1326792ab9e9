"""The user's own torch `Dataset`, read once into arrays and then split like any other data."""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Dataset, Encoder, Rows, Target
from trainkit.data.splits import split_rows
from trainkit.errors import UserError
from trainkit.parts import blamed, build

MAX_VALUES = 2**30
MAX_CLASSES = 10_000


def load(config: DataConfig) -> Dataset:
    """Whole-number targets are classes from 0. Inputs are taken as they come, unscaled."""
    if config.time or config.group or config.val_path or config.test_path:
        raise UserError("A Dataset of your own is split at random: by data.val, test or folds.")
    x, y = _read(config)
    whole = y.dtype.kind in "biu" and y.size == len(y)
    is_class = whole if config.objective == "auto" else config.objective == "classification"
    if is_class and not (whole and y.min() >= 0 and y.max() < MAX_CLASSES):
        raise UserError(
            f"The Dataset's targets are not class numbers from 0 to {MAX_CLASSES - 1:,}. "
            "If they are quantities, add data.objective=regression."
        )
    y = y.reshape(-1).astype(np.int64) if is_class else y.reshape(len(y), -1).astype(np.float64)
    digest = hashlib.sha256(x.tobytes() + y.tobytes()).hexdigest()
    split = split_rows(len(y), config, classes=y if is_class else None)

    if is_class:
        labels = [str(number) for number in range(max(2, y.max() + 1))]
        target = Target(name="target", objective="classification", labels=labels)
    else:
        scaled = config.scaling != "none"
        mean, scale = (y[split.train].mean(), y[split.train].std() or 1.0) if scaled else (0, 1)
        target = Target(name="target", objective="regression", mean=mean, scale=scale)
        y = (y - mean) / scale

    def rows(index: np.ndarray) -> Rows:
        return Rows(x[index], y[index], index)

    train = rows(split.train)
    reason = "whole numbers" if whole else "not whole numbers"
    return Dataset(
        train=train,
        val=train if split.val is split.train else rows(split.val),
        test=None if split.test is None else rows(split.test),
        target=target,
        encoder=Encoder(kind="tensors"),
        digest=digest,
        split=split.words,
        notes=[
            f"Read {len(y):,} pairs from your Dataset.",
            f"The task is {target.objective}: its targets are {reason} (data.objective).",
        ],
    )


def _read(config: DataConfig) -> tuple[np.ndarray, np.ndarray]:
    spec = config.model_dump(include={"factory", *(config.model_extra or ())})
    with torch.random.fork_rng(devices=[]), blamed(f"Cannot read {spec['_target_']}"):
        torch.default_generator.manual_seed(0)  # so that random transforms give the same rows
        pairs = build(spec, **({"path": config.path} if config.path else {}))
        try:
            if isinstance(pairs[0], Mapping):
                raise ValueError("its items are dicts")
            if len(pairs) * np.asarray(pairs[0][0]).size > MAX_VALUES:
                raise ValueError(f"it holds more than the limit of {MAX_VALUES:,} values")
            inputs, targets = zip(*(pairs[i] for i in range(len(pairs))), strict=True)
            x = np.stack([np.atleast_1d(np.asarray(each)) for each in inputs]).astype(np.float32)
            y = np.stack([np.asarray(each) for each in targets])
            finite = np.isfinite(x).reshape(len(x), -1).all(1) & np.isfinite(y).reshape(
                len(y), -1
            ).all(1)
        except (TypeError, ValueError, IndexError) as error:
            raise UserError(
                f"{spec['_target_']} must give (input, target) pairs of one shape: {error}."
            ) from error
    if not finite.all():
        raise UserError(f"Item {finite.argmin()} of {spec['_target_']} holds NaN or infinity.")
    return x, y
