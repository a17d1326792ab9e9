"""The end of each epoch: stopped trials leave the stack, and a checkpoint is saved when due."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytorch_lightning import Callback, Trainer

from trainkit.common.process import raise_if_stopped
from trainkit.training.callbacks.mid_epoch import mid_epoch_state
from trainkit.training.callbacks.own import logged_figures, state_of
from trainkit.training.checkpoint import save_checkpoint
from trainkit.training.learner import Learner
from trainkit.training.module import TrainingModule
from trainkit.training.scoring import with_outputs

SECONDS_BETWEEN_SAVES = 2.0
TRAINING_PER_SAVE = 40  # saving takes at most a fortieth of the time, however large the stack


class Saving(NamedTuple):
    folder: Path  # the run's or the sweep's
    checkpoint: Path
    on_save: Callable[[], None]
    on_stop: Callable[[Learner], None]

    @classmethod
    def thrown_away(cls, scratch: str) -> "Saving":
        return cls(Path(scratch), Path(scratch, "checkpoint"), _nothing, _nothing)


def _nothing(*_: Any) -> None:
    """Not a lambda, which could not be sent to DDP's processes."""


def next_due(started: float | None = None) -> float:
    """When to save again, after a save that began at `started`."""
    took = time.time() - started if started else 0.0
    return time.time() + max(SECONDS_BETWEEN_SAVES, TRAINING_PER_SAVE * took)


class Checkpointer(Callback):
    def __init__(self, saving: Saving | None, own: Sequence[Callback]) -> None:
        self.saving, self.own = saving, own
        self.due = time.time() + SECONDS_BETWEEN_SAVES

    def on_train_batch_end(self, trainer: Trainer, pl_module: TrainingModule, *_: Any) -> None:
        # A resumed epoch counts its batches from 0, so it must begin where the validations do.
        if pl_module.config.trainer.val_check_interval is None:
            self._save_mid_epoch(trainer, pl_module)

    def on_validation_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        if not trainer.sanity_checking:
            self._note_logged(trainer, pl_module)
            self._save_mid_epoch(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        raise_if_stopped()
        self._note_logged(trainer, pl_module)
        self._stop_if_asked(trainer, pl_module)
        stopped = [learner for learner in pl_module.learners if not learner.is_training]
        pl_module.end_epoch()
        if not (self.saving and trainer.is_global_zero):
            return
        # Between validations, the figures gathered so far are not saved.
        if not pl_module.learners or (time.time() >= self.due and not pl_module.norms):
            self._save(trainer, pl_module, stopped, mid_epoch=None)
        for learner in with_outputs(stopped, pl_module.device):
            self.saving.on_stop(learner)

    def on_train_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        if pl_module.learners:  # Lightning's EarlyStopping runs after the epoch's other hooks
            trainer.should_stop = True
            self.on_train_epoch_end(trainer, pl_module)

    def _stop_if_asked(self, trainer: Trainer, module: TrainingModule) -> None:
        for slot, learner in enumerate(module.learners):
            if trainer.should_stop and learner.is_training:  # by a callback, or by max_time
                learner.stop("finished", partial(module.snapshot, slot))

    def _note_logged(self, trainer: Trainer, module: TrainingModule) -> None:
        if self.own and (history := module.learners[0].progress.history) and not module.norms:
            logged = logged_figures(trainer)
            history[-1] |= {name: logged[name] for name in logged.keys() - module.own_columns}

    def _save_mid_epoch(self, trainer: Trainer, module: TrainingModule) -> None:
        # Saving is cheaper at the end of an epoch, so wait a little longer for one.
        if time.time() < self.due + SECONDS_BETWEEN_SAVES / 2 or trainer.is_last_batch:
            return
        is_at_rest = not (module.waiting or trainer.should_stop)
        if (
            is_at_rest
            and trainer.world_size == 1
            and all(each.is_training for each in module.learners)
        ):
            self._save(trainer, module, [], mid_epoch_state(module))

    def _save(
        self,
        trainer: Trainer,
        module: TrainingModule,
        stopped: Sequence[Learner],
        mid_epoch: dict[str, Any] | None,
    ) -> None:
        if self.saving:
            started = time.time()
            own = state_of(self.own, trainer, module)
            save_checkpoint(self.saving.checkpoint, module, stopped, own, mid_epoch)
            self.saving.on_save()
            self.due = next_due(started)
