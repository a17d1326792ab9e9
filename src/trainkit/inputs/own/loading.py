"""The user's own torch `Dataset`, read once into arrays and then split like any other data."""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch

from trainkit.common.building import blamed, build
from trainkit.common.errors import UserError
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.encoder import TensorEncoder
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Target

MAX_VALUES = 2**30
MAX_CLASSES = 10_000


def load(config: DataConfig) -> Dataset:
    """Whole-number targets are classes from 0. Inputs are taken as they come, unscaled."""
    if config.time or config.group or config.val_path or config.test_path:
        raise UserError("A Dataset of your own is split at random: by data.val, test or folds.")
    x, y = _read(config)
    target, values, reason = _target(y, config)
    digest = hashlib.sha256(x.tobytes() + values.tobytes()).hexdigest()
    split = partition_rows(len(y), config, classes=target.strata(values))
    target = target.fitted(values[split.train], config.scaling == "standard")
    y = target.encode(values)

    def rows(index: np.ndarray) -> ArraySplit:
        return ArraySplit(x[index], y[index], index)

    train = rows(split.train)
    return Dataset(
        train=train,
        val=train if split.val is split.train else rows(split.val),
        test=None if split.test is None else rows(split.test),
        target=target,
        encoder=TensorEncoder(),
        digest=digest,
        split=split.words,
        notes=[
            f"Read {len(y):,} pairs from your Dataset.",
            f"The task is {target.objective}: its targets are {reason} (data.objective).",
        ],
    )


def _target(y: np.ndarray, config: DataConfig) -> tuple[Target, np.ndarray, str]:
    """The target, its values, and the reason for its kind."""
    whole = y.dtype.kind in "biu" and y.size == len(y)
    reason = "whole numbers" if whole else "not whole numbers"
    if config.objective == "regression" or (config.objective == "auto" and not whole):
        numbers = y.reshape(len(y), -1).astype(np.float64)
        return Quantities.of("target", config.positive), numbers, reason
    if not (whole and y.min() >= 0 and y.max() < MAX_CLASSES):
        raise UserError(
            f"The Dataset's targets are not class numbers from 0 to {MAX_CLASSES - 1:,}. "
            "If they are quantities, add data.objective=regression."
        )
    values = y.reshape(-1).astype(np.int64)
    labels = [str(number) for number in range(max(2, values.max() + 1))]
    return Classes.of("target", labels, values, config.positive), values, reason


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
