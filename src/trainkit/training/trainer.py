"""A Lightning Trainer set up for a stack."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from trainkit.common.errors import UserError
from trainkit.config.schema import TrainerConfig
from trainkit.training.callbacks.checkpointer import Checkpointer, Saving
from trainkit.training.callbacks.mid_epoch import MidEpochResume
from trainkit.training.callbacks.own import own_callbacks, trainer_options
from trainkit.training.checkpoint import Restored
from trainkit.training.module import TrainingModule

_BARE: dict[str, Any] = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
}


def make_trainer(
    config: TrainerConfig, callbacks: Sequence[Callback] = (), **options: Any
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
            # Without this, a Slurm allocation's variables are taken for a distributed job's.
            plugins=[LightningEnvironment()],
            enable_model_summary=False,
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            **_BARE | options,
        )
    except MisconfigurationException as error:
        raise UserError(
            f"trainer.accelerator={config.accelerator} with trainer.devices={config.devices} is "
            f"not available here: {error}"
        ) from error


def fit(
    restored: Restored, callbacks: Sequence[Callback] = (), saving: Saving | None = None
) -> None:
    """Train the learners that have not stopped, from the epoch that they have reached."""
    learners = [learner for learner in restored.learners if learner.is_training]
    if not learners:
        return
    config = learners[0].config
    own = own_callbacks(config)
    for callback, state in zip(own, restored.callbacks, strict=False):
        callback.load_state_dict(state)
    mid_epoch = [MidEpochResume(restored.mid_epoch)] if restored.mid_epoch else []
    options = trainer_options(own, saving.folder / learners[0].trial.name) if saving else {}
    callbacks = [*mid_epoch, *own, *callbacks, Checkpointer(saving, own)]
    trainer = make_trainer(config.trainer, callbacks, **options)
    epochs: Any = trainer.fit_loop.epoch_progress.current
    epochs.ready = epochs.started = len(learners[0].progress.history)
    epochs.processed = epochs.completed = epochs.ready
    trainer.fit(TrainingModule(learners, restored.updater, restored.weight_sums))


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
