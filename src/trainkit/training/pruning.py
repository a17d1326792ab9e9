"""Stopping the trials of a search that trail the rest."""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pytorch_lightning import Callback, Trainer

_FEWEST_TO_COMPARE = 5


def rungs(max_epochs: int) -> list[int]:
    """The epochs at which trials are compared: a sixteenth of the way, an eighth, and so on."""
    return sorted({max(5, math.ceil(max_epochs / share)) for share in (16, 8, 4, 2)})


def best_by(history: Sequence[Mapping[str, Any]], epoch: int) -> float:
    return min(row["val_loss"] for row in history[:epoch])


class Pruner(Callback):
    """At each rung, stops trials whose best loss is above the median of all that got that far."""

    def __init__(self, earlier: Mapping[int, Sequence[float]]) -> None:
        self.earlier = earlier  # by rung, the best losses of the search's earlier stacks

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        epoch = trainer.current_epoch + 1
        if epoch not in rungs(trainer.max_epochs or 0):
            return
        losses = {
            slot: best_by(learner.progress.history, epoch)
            for slot, learner in enumerate(pl_module.learners)
            if learner.is_training
        }
        field = [*self.earlier.get(epoch, ()), *losses.values()]
        if len(field) >= _FEWEST_TO_COMPARE:
            median = statistics.median(field)
            for slot, loss in losses.items():
                if loss > median:
                    pl_module.learners[slot].stop("pruned", partial(pl_module.stack.snapshot, slot))
