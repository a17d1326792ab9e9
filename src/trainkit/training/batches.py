"""How many batches and updates a trial trains on. It is worked out here, and nowhere else."""

import math
from dataclasses import dataclass

from torch import nn

from trainkit.common.errors import UserError
from trainkit.common.sampling import batch_sizes
from trainkit.config.schema import Config
from trainkit.inputs.split import Split

_BATCHES_AT_MOST = 128
_USUAL_SIZE = 32


@dataclass(frozen=True)
class BatchPlan:
    size: int  # as `data.batch_size` works out
    fewest: int  # rows that a batch needs: one for each device, or two with BatchNorm
    count: int | None  # in an epoch; unknown for a stream without a length
    shuffles: bool = True


def training_batches(config: Config, split: Split, network: nn.Module) -> BatchPlan:
    has_batch_norm = any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in network.modules())
    fewest = config.trainer.processes * (2 if has_batch_norm else 1)
    size, trainer = _size(config, split), config.trainer
    count = _count(split, size, fewest, trainer.limit("train"))
    return BatchPlan(size, fewest, count, shuffles=not trainer.overfit_batches)


def held_out_batches(config: Config, split: Split, training: BatchPlan, side: str) -> BatchPlan:
    limit = config.trainer.limit(side)
    # Rows in memory need no gradient here, so larger batches fit, unless their number matters.
    size = training.size * (8 if limit is None and split.source is None else 1)
    return BatchPlan(size, 1, _count(split, size, 1, limit), shuffles=False)


def updates_an_epoch(config: Config, plan: BatchPlan) -> int | None:
    return plan.count and math.ceil(plan.count / config.trainer.accumulate_grad_batches)


def schedule_length(config: Config, plan: BatchPlan) -> int | None:
    """How many times the schedule moves: once for each epoch, or for each update."""
    epochs, steps = config.trainer.epochs, config.trainer.steps
    if (updates := updates_an_epoch(config, plan)) is None:
        return steps if config.schedule.interval == "step" else epochs
    total = min(epochs * updates, steps or epochs * updates)
    return total if config.schedule.interval == "step" else math.ceil(total / updates)


def _size(config: Config, split: Split) -> int:
    size, rows = config.data.batch_size, split.total_rows
    if split.source is not None and split.source.batch_size:
        return split.source.batch_size
    if size == "full" and rows is None:
        raise UserError("data.batch_size=full needs data with a length. Give a number.")
    if size == "auto" and split.source is not None:
        size = _USUAL_SIZE  # how much memory a batch of the user's takes is unknown
    elif size == "auto":
        # Doubling from 32 keeps an epoch to a bounded number of steps, which is what takes time.
        doubled = 2 ** ((len(split) - 1) // _BATCHES_AT_MOST).bit_length()
        size = min(4096, max(_USUAL_SIZE, doubled))
    size = rows or 0 if size == "full" else size
    return min(size, rows or size)


def _count(split: Split, size: int, fewest: int, limit: int | float | None) -> int | None:
    source = split.source
    count = (
        source.batch_count(size, fewest) if source else len(batch_sizes(len(split), size, fewest))
    )
    if isinstance(limit, float):
        if count is None or not int(limit * count):
            have = "an unknown number" if count is None else f"{count:,}"
            raise UserError(f"A share of {limit:g} of {have} batches is no batch. Give a count.")
        return int(limit * count)
    return count if limit is None else min(limit, count or limit)
