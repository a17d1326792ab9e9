"""A Lightning Trainer for a stack, and the callback that sees each epoch out."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from trainkit.config.schema import TrainerConfig
from trainkit.errors import UserError
from trainkit.process import raise_if_stopped
from trainkit.training.checkpoint import Restored, save_checkpoint
from trainkit.training.learner import Learner
from trainkit.training.module import TrainingModule
from trainkit.training.probe import own_callbacks

SECONDS_BETWEEN_SAVES = 2.0
TRAINING_PER_SAVE = 10  # saving takes at most a tenth of the time, however large the stack


class EpochEnd(Callback):
    """Takes stopped trials out of the stack, saves what a resume needs, then reports."""

    def __init__(
        self,
        checkpoint: Path,
        own: Sequence[Callback],
        on_save: Callable[[Sequence[Learner]], None],
        on_stop: Callable[[Learner], None],
    ) -> None:
        self.checkpoint, self.own = checkpoint, own
        self.on_save, self.on_stop = on_save, on_stop
        self.due = time.time() + SECONDS_BETWEEN_SAVES

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        raise_if_stopped()
        if trainer.should_stop:
            self._stop_for_own_callback(pl_module)
        stopped = [learner for learner in pl_module.learners if not learner.is_training]
        pl_module.drop_stopped()
        if not trainer.is_global_zero:
            return
        if not pl_module.learners or time.time() >= self.due:
            started = time.time()
            save_checkpoint(self.checkpoint, pl_module, stopped, [c.state_dict() for c in self.own])
            self.on_save(pl_module.learners)
            took = time.time() - started
            self.due = time.time() + max(SECONDS_BETWEEN_SAVES, TRAINING_PER_SAVE * took)
        for learner in stopped:
            self.on_stop(learner)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        if pl_module.learners:  # Lightning calls its monitoring callbacks after ours
            self.on_train_epoch_end(trainer, pl_module)

    @staticmethod
    def _stop_for_own_callback(module: TrainingModule) -> None:
        for slot, learner in enumerate(module.learners):
            if learner.is_training:
                learner.stop("finished", partial(module.stack.snapshot, slot))


def make_trainer(
    config: TrainerConfig, callbacks: Sequence[Callback] = (), folder: Path | None = None
) -> Trainer:
    try:
        return Trainer(
            max_epochs=config.max_epochs,
            accelerator=config.accelerator,
            devices=config.devices,
            # Lightning's other launcher would run the whole command again in each process.
            strategy="ddp_spawn" if config.devices > 1 else "auto",
            precision=config.precision,
            callbacks=list(callbacks),
            default_root_dir=folder,
            # Without this, a Slurm allocation's variables are taken for a distributed job's.
            plugins=[LightningEnvironment()],
            logger=False,
            enable_checkpointing=any(type(c).__name__ == "ModelCheckpoint" for c in callbacks),
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
        )
    except MisconfigurationException as error:
        raise UserError(
            f"trainer.accelerator={config.accelerator} with trainer.devices={config.devices} is "
            f"not available here: {error}"
        ) from error


def fit(
    restored: Restored,
    checkpoint: Path,
    callbacks: Sequence[Callback],
    on_save: Callable[[Sequence[Learner]], None],
    on_stop: Callable[[Learner], None],
) -> None:
    """Train the learners that have not stopped, from the epoch that they have reached."""
    learners = [learner for learner in restored.learners if learner.is_training]
    if not learners:
        return
    config = learners[0].config
    own = own_callbacks(config)
    for callback, state in zip(own, restored.callbacks, strict=False):
        callback.load_state_dict(state)
    epoch_end = EpochEnd(checkpoint, own, on_save, on_stop)
    trainer = make_trainer(config.trainer, [*own, *callbacks, epoch_end], checkpoint.parent)
    epochs = trainer.fit_loop.epoch_progress.current
    epochs.ready = epochs.started = len(learners[0].progress.history)
    epochs.processed = epochs.completed = epochs.ready
    trainer.fit(TrainingModule(learners, restored.updater))


@contextmanager
def borrowed_torch(threads: int) -> Iterator[None]:
    """Set threads and quieten Lightning, and leave the caller's generator and settings as found."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels, own_threads = [logger.level for logger in loggers], torch.get_num_threads()
    torch.set_num_threads(threads)
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        torch.set_num_threads(own_threads)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@cache
def device_name(config: TrainerConfig) -> str:
    """The device that the config leads to. Refuses one that this machine lacks."""
    name = "cpu"
    if config.accelerator != "cpu":
        device = make_trainer(config).strategy.root_device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    if name == "cpu":
        name = f"cpu ({torch.backends.cpu.get_cpu_capability()})"
    return name if config.devices == 1 else f"{config.devices} × {name}"
