"""Training a user's LightningModule as it is written, and taking its history from what it logs."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning
import torch
from torchmetrics import Metric

from trainkit.common.process import raise_if_stopped
from trainkit.inputs.own.building import has_loader
from trainkit.inputs.own.sources import Hook
from trainkit.inputs.split import Split
from trainkit.inputs.stream import seed_generators
from trainkit.targets.metric import LOSS
from trainkit.training.batches import held_out_batches
from trainkit.training.callbacks.checkpointer import Saving, next_due
from trainkit.training.callbacks.own import own_callbacks
from trainkit.training.checkpoint import Restored, restore, trial_states, write_checkpoint
from trainkit.training.feed import Feed, make_feed
from trainkit.training.learner import Learner, ReportingLearner
from trainkit.training.stack import Weights, load_snapshot, snapshot_of
from trainkit.training.trainer import lightning_of, make_trainer


class Follower:
    """A callback that follows one module. To trainkit's watchers it stands for a stack of one."""

    def __init__(
        self, learner: ReportingLearner, feed: Feed, watchers: Sequence[Any], saving: Saving
    ) -> None:
        self.learner, self.learners = learner, [learner]
        self.feed, self.watchers, self.saving = feed, watchers, saving
        self.due = next_due()
        self.validated: Weights = {}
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
        self.rate = (
            trainer.optimizers[0].param_groups[0].get("lr", 0.0) if trainer.optimizers else 0.0
        )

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
            if not (
                trainer.is_last_batch or trainer.should_stop
            ):  # or training figures are to come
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
        self.epochs_and_steps = trainer.current_epoch, trainer.global_step
        if trainer.world_size > 1:  # which is how the command's own process learns of it
            self._save(trainer)

    def add_row(self, trainer: Any, epoch: int, step: int, is_last: bool = False) -> None:
        logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if self.losses and not any(LOSS in name and "val" not in name for name in logged):
            logged[LOSS] = torch.stack(self.losses).mean().item()
        self.losses, self.is_row_due = [], False
        if self.learner.is_training:
            figures = {
                name: value for name, value in logged.items() if name not in ("epoch", "step")
            }
            row = {"epoch": epoch, "step": step, "lr": float(self.rate)} | figures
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


def fit_as_written(restored: Restored, watchers: Sequence[Any], saving: Saving) -> None:
    [learner] = restored.learners
    assert isinstance(learner, ReportingLearner)
    config, dataset, module = learner.config, learner.dataset, learner.network
    train = make_feed([dataset.train], learner.batches, config, stacked=False)
    train.begin(restored.epochs, [config.seed])
    val = _held_out(learner, dataset.val, "val") if _validates(learner) else None
    follower = _follower_class(module)(learner, train, watchers, saving)
    folder = saving.folder / learner.trial.name

    trainer = make_trainer(learner, [*own_callbacks(config), follower], folder)
    trainer.datamodule = getattr(dataset.train.source, "module", None)  # for its hooks
    with tempfile.TemporaryDirectory() as scratch, _noting_directions(learner):
        if restored.lightning:
            Path(scratch, "state").write_bytes(restored.lightning)
        resumed = (
            {"ckpt_path": Path(scratch, "state"), "weights_only": False}
            if restored.lightning
            else {}
        )
        trainer.fit(module, train, val, **resumed)
    if config.trainer.is_distributed:
        progress, restored = learner.progress, restore(saving.checkpoint, [learner])
        progress.history[:] = learner.progress.history  # the list that the record shows
        learner.progress.history = progress.history
    _finish(
        learner,
        follower,
        trainer,
        val,
        (train.epoch or restored.epochs, trainer.global_step or restored.steps),
    )
    saving.on_stop(learner)


def _finish(
    learner: ReportingLearner,
    follower: Follower,
    trainer: Any,
    val: Feed | None,
    end: tuple[Any, Any],
) -> None:
    """Validate the last weights, unless they have been: a limit may have ended an epoch early."""
    history, now = learner.progress.history, snapshot_of(learner.network)
    is_current = bool(history) and history[-1]["step"] == end[1]
    is_validated = val is None or (
        follower.validated and all(map(torch.equal, now.values(), follower.validated.values()))
    )
    if learner.is_training and is_current and (is_validated or learner.patience is not None):
        learner.stop("finished", lambda: now)
    elif learner.is_training:
        last = history.pop() if is_current else {}
        follower.validated, follower.rate = now, last.get("lr", getattr(follower, "rate", 0.0))
        alone = _alone(learner)
        alone.validate(learner.network, val, verbose=False)
        for name, value in (last or trainer.callback_metrics).items():
            alone.callback_metrics.setdefault(name, value if value is not None else float("nan"))
        follower.add_row(alone, *end, is_last=True)


def tested(learner: Learner) -> dict[str, float]:
    """What the kept weights' `test_step` logs, if there is one and data for it."""
    test, data_module = learner.dataset.test, getattr(learner.dataset.train.source, "module", None)
    if not _overrides(learner.network, "test_step"):
        return {}
    if data_module and has_loader(data_module, "test"):
        data_module.setup("test")
        source = Hook(data_module, "test_dataloader")
        test = replace(learner.dataset.train, source=source)  # type: ignore[type-var]
    if test is None or learner.config.trainer.limit("test") == 0:
        return {}
    load_snapshot(learner.network, learner.kept)
    [figures] = _alone(learner).test(
        learner.network, _held_out(learner, test, "test"), verbose=False
    )
    return dict(figures)


def _alone(learner: Learner) -> Any:
    """A Trainer on one device and without callbacks, to validate or test with."""
    trainer = make_trainer(learner, [], folder=None, alone=True)
    trainer.datamodule = getattr(learner.dataset.train.source, "module", None)
    return trainer


def _held_out(learner: Learner, split: Split, side: str) -> Feed:
    plan = held_out_batches(learner.config, split, learner.batches, side)
    return make_feed([split], plan, learner.config, stacked=False)


def _validates(learner: Learner) -> bool:
    has_rows = (
        learner.dataset.val is not learner.dataset.train
        and learner.config.trainer.limit("val") != 0
    )
    return has_rows and _overrides(learner.network, "validation_step")


def _overrides(module: Any, method: str) -> bool:
    return not getattr(module, method).__qualname__.startswith("LightningModule.")


def _follower_class(module: Any) -> type[Follower]:
    """Lightning refuses to mix the classes of its two packages."""
    if lightning_of(module) is pytorch_lightning:
        return PytorchLightningFollower
    from trainkit.training.unified import LightningFollower

    return LightningFollower


@contextmanager
def _noting_directions(learner: ReportingLearner) -> Iterator[None]:
    """A torchmetrics object knows whether higher is better, but Lightning passes on only values."""
    module: Any = learner.network
    module.log = partial(_log, module, learner.directions)
    try:
        yield
    finally:
        del module.log


def _log(
    module: Any, directions: dict[str, Any], name: str, value: Any, *more: Any, **options: Any
) -> None:
    if isinstance(value, Metric):
        directions[name] = directions[f"{name}_epoch"] = value.higher_is_better
    type(module).log(module, name, value, *more, **options)
