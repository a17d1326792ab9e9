"""Taking a history from what a user's LightningModule logs."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytorch_lightning
import torch

from trainkit.common.generators import seed_generators
from trainkit.common.process import raise_if_stopped
from trainkit.targets.metric import LOSS
from trainkit.training.callbacks.checkpointer import Saving, next_due
from trainkit.training.checkpoint import trial_states, write_checkpoint
from trainkit.training.feed import Feed
from trainkit.training.learner import ReportingLearner
from trainkit.training.stack import Weights, snapshot_of


class Follower:
    """A callback that follows one module. To trainkit's watchers it stands for a stack of one."""

    def __init__(
        self, learner: ReportingLearner, feed: Feed, watchers: Sequence[Any], saving: Saving
    ) -> None:
        self.learner, self.learners = learner, [learner]
        self.feed, self.watchers, self.saving = feed, watchers, saving
        self.due = next_due()
        self.validated: Weights = {}
        self.rate = 0.0
        self.is_row_due = False
        self.losses: list[torch.Tensor] = []

    def snapshot(self, slot: int = 0) -> Weights:
        return self.validated or snapshot_of(self.learner.network)

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self.feed.share = slice(trainer.global_rank, None, trainer.world_size)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        # Lightning moves a plateau schedule after an epoch's last hook, which a checkpoint misses.
        last = (self.learner.progress.history or [{}])[-1]
        for each in trainer.lr_scheduler_configs if pl_module.automatic_optimization else ():
            is_due = each.interval == "epoch" and self.feed.epoch % each.frequency == 0
            if each.reduce_on_plateau and is_due and last.get(each.monitor) is not None:
                each.scheduler.step(last[each.monitor])
        for watcher in self.watchers:
            watcher.on_train_start(trainer, self)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        seed_generators(self.learner.config.seed, trainer.current_epoch, trainer.global_rank)
        if trainer.optimizers:
            self.rate = float(trainer.optimizers[0].param_groups[0].get("lr", 0.0))

    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: Any, *_: Any) -> None:
        self.validated = {}
        if isinstance(outputs, dict) and LOSS in outputs:
            # Lightning has divided it by the number of batches that it accumulates.
            self.losses.append(outputs[LOSS].detach() * trainer.accumulate_grad_batches)

    def on_validation_batch_end(self, trainer: Any, pl_module: Any, *_: Any) -> None:
        if not (self.validated or trainer.sanity_checking):
            self.validated = snapshot_of(pl_module)  # a callback may have swapped in an average

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self.is_row_due = True
            # At an epoch's end, the row waits for the training figures.
            if not (trainer.is_last_batch or trainer.should_stop):
                self.add_row(trainer, trainer.current_epoch + 1, trainer.global_step)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        raise_if_stopped()
        if self.is_row_due or not trainer.enable_validation:
            self.add_row(trainer, trainer.current_epoch + 1, trainer.global_step)
        self.feed.begin(trainer.current_epoch + 1, [self.learner.config.seed])
        if trainer.strategy.broadcast(time.time() >= self.due) and not self.losses:
            self._save(trainer)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        for watcher in self.watchers:
            watcher.on_train_end(trainer, self)
        if trainer.world_size > 1:  # which is how the command's own process learns of it
            self._save(trainer)

    def add_row(self, trainer: Any, epoch: int, step: int, is_last: bool = False) -> None:
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if self.losses and not any(LOSS in name and "val" not in name for name in logged):
            logged[LOSS] = torch.stack(self.losses).mean().item()
        self.losses, self.is_row_due = [], False
        if self.learner.is_training:
            place = {"epoch": epoch, "step": step}
            row = place | {"lr": self.rate} | logged | place
            self.learner.add_row(row, self.snapshot, is_last)
            for watcher in self.watchers if not is_last else ():
                watcher.on_validation_end(trainer, self)
        if trainer.strategy.broadcast(not self.learner.is_training):
            trainer.should_stop = True

    def _save(self, trainer: Any) -> None:
        started = time.time()
        with tempfile.TemporaryDirectory() as scratch:
            trainer.save_checkpoint(file := Path(trainer.strategy.broadcast(scratch), "state"))
            if trainer.is_global_zero:
                write_checkpoint(
                    self.saving.checkpoint,
                    trials=trial_states(self.learners),
                    epochs=self.feed.epoch,
                    steps=trainer.global_step,
                    lightning=file.read_bytes(),
                )
                self.saving.on_save()
        self.due = next_due(started)


class PytorchLightningFollower(Follower, pytorch_lightning.callbacks.Checkpoint):
    """A `Checkpoint`, because Lightning calls those last, when all of an epoch has been logged."""
