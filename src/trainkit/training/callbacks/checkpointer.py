"""The end of each epoch: stopped trials leave the stack, and a checkpoint is saved when due."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytorch_lightning import Callback, Trainer

from trainkit.common.process import raise_if_stopped
from trainkit.training.callbacks.mid_epoch import mid_epoch_state
from trainkit.training.checkpoint import save_checkpoint
from trainkit.training.learner import Learner
from trainkit.training.module import TrainingModule

SECONDS_BETWEEN_SAVES = 2.0
TRAINING_PER_SAVE = 10  # saving takes at most a tenth of the time, however large the stack


class Saving(NamedTuple):
    folder: Path  # the run's or the sweep's
    checkpoint: Path
    on_save: Callable[[], None]
    on_stop: Callable[[Learner], None]


class Checkpointer(Callback):
    def __init__(self, saving: Saving | None, own: Sequence[Callback]) -> None:
        self.saving, self.own = saving, own
        self.due = time.time() + SECONDS_BETWEEN_SAVES

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: TrainingModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Saving is cheaper at the end of an epoch, so wait a little longer for one.
        overdue = time.time() >= self.due + SECONDS_BETWEEN_SAVES / 2
        if overdue and batch_idx + 1 < len(pl_module.train_feed) and trainer.world_size == 1:
            self._save(pl_module, [], mid_epoch_state(pl_module))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        raise_if_stopped()
        for slot, learner in enumerate(pl_module.learners):
            if trainer.should_stop and learner.is_training:  # by a callback of the user's
                learner.stop("finished", partial(pl_module.stack.snapshot, slot))
        stopped = [learner for learner in pl_module.learners if not learner.is_training]
        pl_module.drop_stopped()
        if not (self.saving and trainer.is_global_zero):
            return
        if not pl_module.learners or time.time() >= self.due:
            self._save(pl_module, stopped, mid_epoch=None)
        for learner in stopped:
            self.saving.on_stop(learner)

    def on_train_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        if pl_module.learners:  # Lightning's EarlyStopping runs after the epoch's other hooks
            self.on_train_epoch_end(trainer, pl_module)

    def _save(
        self, module: TrainingModule, stopped: Sequence[Learner], mid_epoch: dict[str, Any] | None
    ) -> None:
        if not self.saving:
            return
        started = time.time()
        own = [callback.state_dict() for callback in self.own]
        save_checkpoint(self.saving.checkpoint, module, stopped, own, mid_epoch)
        self.saving.on_save()
        took = time.time() - started
        self.due = time.time() + max(SECONDS_BETWEEN_SAVES, TRAINING_PER_SAVE * took)
