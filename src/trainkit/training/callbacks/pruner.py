"""Stopping the trials of a search that are behind the rest."""

import math
import statistics
from collections.abc import Mapping, Sequence
from functools import partial

from pytorch_lightning import Callback, Trainer

from trainkit.targets.metric import Monitor
from trainkit.training.callbacks.watching import Trials

_FEWEST_TO_COMPARE = 5


def rungs(max_epochs: int) -> list[int]:
    """The epochs at which trials are compared: a sixteenth of the way, an eighth, and so on."""
    return sorted({max(5, math.ceil(max_epochs / share)) for share in (16, 8, 4, 2)})


class Pruner(Callback):
    """At each rung, stops the trials whose best is worse than the median of all that got there."""

    def __init__(self, monitor: Monitor, earlier: Mapping[int, Sequence[float]]) -> None:
        self.monitor = monitor
        self.earlier = earlier  # by rung, the lowest costs in the search's earlier stacks

    def on_validation_end(self, trainer: Trainer, pl_module: Trials) -> None:
        epoch = trainer.current_epoch + 1
        if epoch not in rungs(trainer.max_epochs or 0) or not trainer.is_last_batch:
            return
        costs = {
            slot: min(map(self.monitor.cost, learner.progress.history))
            for slot, learner in enumerate(pl_module.learners)
            if learner.is_training
        }
        compared = [*self.earlier.get(epoch, ()), *costs.values()]
        if len(compared) >= _FEWEST_TO_COMPARE:
            median = statistics.median(compared)
            for slot, cost in costs.items():
                if cost > median:
                    pl_module.learners[slot].stop("pruned", partial(pl_module.snapshot, slot))
