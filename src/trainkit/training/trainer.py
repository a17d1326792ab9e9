"""Lightning's Trainer, set up from the config."""

import importlib
import logging
import multiprocessing
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning
import torch

from trainkit.common.errors import UserError
from trainkit.common.generators import generators_kept
from trainkit.config.schema import TrainerConfig
from trainkit.training.callbacks.own import is_a
from trainkit.training.learner import Learner

# Settings that Lightning takes as they are. The feeds apply the limits on batches.
_PASSED_ON = {
    "accelerator", "precision", "deterministic", "benchmark", "detect_anomaly", "max_time",
    "log_every_n_steps", "num_sanity_val_steps", "check_val_every_n_epoch",
}  # fmt: skip
# A stack's own step and stopping do these.
_FOR_A_LIGHTNING_MODULE = {
    "max_steps", "min_steps", "min_epochs", "accumulate_grad_batches", "sync_batchnorm",
}  # fmt: skip
_SMALL_GPU_BYTES = 12 * 2**30
_PROFILERS = {
    "simple": "SimpleProfiler",
    "advanced": "AdvancedProfiler",
    "pytorch": "PyTorchProfiler",
}


def lightning_of(network: Any) -> Any:
    """The package whose Trainer takes it: `pytorch_lightning`, or `lightning.pytorch`."""
    homes = (kind.__module__ for kind in type(network).__mro__)
    is_unified = any(home.startswith("lightning.pytorch") for home in homes)
    return importlib.import_module("lightning.pytorch" if is_unified else "pytorch_lightning")


def make_trainer(
    learner: Learner, callbacks: Sequence[Any], folder: Path | None, alone: bool = False
) -> Any:
    """For a learner and its stack. `alone` is in this process, whatever `trainer.devices` is."""
    config, lightning = learner.config.trainer, lightning_of(learner.network)
    options = config.model_dump(include=_PASSED_ON) | {"max_epochs": config.epochs, "logger": False}
    options["val_check_interval"] = _validation_interval(learner)
    if config.is_distributed and not alone:
        # Lightning's other launcher would run the whole command again in each process.
        unused = "_find_unused_parameters_true" * config.strategy.endswith("true")
        options |= config.model_dump(include={"devices", "num_nodes"})
        options["strategy"] = f"ddp_spawn{unused}"
        others = {child.pid for child in multiprocessing.active_children()}
        ending = partial(_end_processes, os.getpid(), others)
        callbacks = [lightning.callbacks.LambdaCallback(on_exception=ending), *callbacks]
    if learner.is_lightning:
        options |= config.model_dump(include=_FOR_A_LIGHTNING_MODULE)
        if config.gradient_clip_val:
            options |= config.model_dump(include={"gradient_clip_val", "gradient_clip_algorithm"})
    else:  # stopped any sooner, a run would have no figures to close with
        options |= {"min_steps": 1, "min_epochs": 0}
    if folder and (learner.is_lightning or learner.config.callbacks):
        options["default_root_dir"] = folder
        options["logger"] = lightning.loggers.TensorBoardLogger(
            folder, name="callbacks", version="", default_hp_metric=False
        )
    if folder and config.profiler:
        options["profiler"] = getattr(lightning.profilers, _PROFILERS[config.profiler])(
            folder, "profile"
        )
    return _trainer(lightning, config, callbacks, options)


def _end_processes(parent: int, others: set[int | None], *_: Any) -> None:
    """Lightning leaves DDP's processes training when the one that spawned them is stopped."""
    if os.getpid() == parent:
        spawned = [child for child in multiprocessing.active_children() if child.pid not in others]
        for child in spawned:
            child.kill()  # on SIGTERM, each would wait for the others
        for child in spawned:
            child.join()


def _validation_interval(learner: Learner) -> int | None:
    config, count = learner.config.trainer, learner.batches.count
    interval = None if config.fast_dev_run else config.val_check_interval
    if isinstance(interval, float):
        if count is None and interval < 1:
            raise UserError("Without a length, trainer.val_check_interval is a count.")
        interval = None if interval == 1 else max(1, int((count or 0) * interval))
    if interval and count and interval > count and config.check_val_every_n_epoch:
        raise UserError(
            f"trainer.val_check_interval={interval} is more than an epoch's {count:,} batches. "
            "To count across epochs, add trainer.check_val_every_n_epoch=null."
        )
    if interval and interval < config.accumulate_grad_batches:
        raise UserError(
            "trainer.val_check_interval must be trainer.accumulate_grad_batches or more."
        )
    return interval


def _trainer(
    lightning: Any, config: TrainerConfig, callbacks: Sequence[Any], options: dict[str, Any]
) -> Any:
    if not options.get("val_check_interval"):
        options["check_val_every_n_epoch"] = options.get("check_val_every_n_epoch") or 1
    environments = importlib.import_module(f"{lightning.__name__}.plugins.environments")
    try:
        return lightning.Trainer(
            callbacks=list(callbacks),
            # Without this, a Slurm allocation's variables are taken for a distributed job's.
            plugins=[environments.LightningEnvironment()],
            enable_checkpointing=any(is_a(each, "Checkpoint") for each in callbacks),
            enable_progress_bar=any(is_a(each, "ProgressBar") for each in callbacks),
            enable_model_summary=False,
            use_distributed_sampler=False,
            **{"devices": 1} | options,
        )
    except lightning.utilities.exceptions.MisconfigurationException as error:
        raise UserError(
            f"trainer.accelerator={config.accelerator} with trainer.devices={config.devices} is "
            f"not available here, or the other trainer settings do not suit it: {error}"
        ) from error


@contextmanager
def borrowed_torch(threads: int) -> Iterator[None]:
    """Set threads and quieten Lightning, and leave the caller's generator and settings as found."""
    loggers = [
        logging.getLogger(name)
        for name in (
            "pytorch_lightning",
            "lightning_fabric",
            "lightning.pytorch",
            "lightning.fabric",
        )
    ]
    levels, own_threads = [logger.level for logger in loggers], torch.get_num_threads()
    deterministic = torch.are_deterministic_algorithms_enabled()
    torch.set_num_threads(threads)
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with generators_kept(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning")
            yield
    finally:
        torch.set_num_threads(own_threads)
        if torch.are_deterministic_algorithms_enabled() != deterministic:
            torch.use_deterministic_algorithms(deterministic)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def is_on_cpu(config: TrainerConfig) -> bool:
    return config.accelerator == "cpu" or not torch.accelerator.is_available()


def repeatable_cudnn(learner: Learner) -> AbstractContextManager[Any]:
    """By default cuDNN adds in no fixed order, and convolves float32 at a lower precision."""
    config = learner.config.trainer
    if config.accelerator == "cpu":
        return nullcontext()
    is_exact = not config.benchmark and config.deterministic is not False
    return torch.backends.cudnn.flags(
        enabled=True,
        benchmark=bool(config.benchmark),
        deterministic=is_exact,
        allow_tf32=learner.is_lightning,  # which is what it gets under Lightning
    )


def free_values(config: TrainerConfig, is_remote: bool) -> int | None:
    """How many float32 values fit on the CUDA device that it will train on, if on one."""
    if is_remote and config.accelerator in ("gpu", "cuda"):
        return _SMALL_GPU_BYTES // 4
    has_cuda = config.accelerator in ("gpu", "cuda", "auto") and torch.cuda.is_available()
    return torch.cuda.mem_get_info()[0] // 4 if has_cuda and not is_remote else None


def device_name(config: TrainerConfig) -> str:
    """The device that the config leads to. Refuses one that this machine lacks."""
    name = "cpu"
    if config.accelerator != "cpu":
        wanted = {"accelerator": config.accelerator, "devices": config.devices, "logger": False}
        device = _trainer(pytorch_lightning, config, [], wanted).strategy.root_device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    if name == "cpu":
        name = f"cpu ({torch.backends.cpu.get_cpu_capability()})"
    return name if config.devices == 1 else f"{config.devices} × {name}"
