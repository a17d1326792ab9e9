"""Training a user's LightningModule as it is written."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning
from torchmetrics import Metric

from trainkit.inputs.own.building import has_loader
from trainkit.inputs.own.sources import Hook
from trainkit.inputs.split import Split
from trainkit.training.batches import held_out_batches
from trainkit.training.callbacks.checkpointer import Saving
from trainkit.training.callbacks.follower import Follower, PytorchLightningFollower
from trainkit.training.callbacks.own import own_callbacks
from trainkit.training.checkpoint import Restored, restore
from trainkit.training.feed import Feed, make_feed
from trainkit.training.learner import Learner, ReportingLearner
from trainkit.training.stack import Weights, load_snapshot, snapshot_of
from trainkit.training.trainer import lightning_of, make_trainer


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
        resumed = {}
        if restored.lightning:
            (state := Path(scratch, "state")).write_bytes(restored.lightning)
            resumed = {"ckpt_path": state, "weights_only": False}
        trainer.fit(module, train, val, **resumed)
    if config.trainer.is_distributed:
        shown, restored = learner.progress, restore(saving.checkpoint, [learner])
        # Into the lists that the record's writer follows.
        shown.history[:], shown.times[:] = learner.progress.history, learner.progress.times
        learner.progress.history, learner.progress.times = shown.history, shown.times
    if learner.is_training:
        epoch, step = train.epoch or restored.epochs, trainer.global_step or restored.steps or 0
        _finish(follower, trainer, val, epoch, step)
    saving.on_stop(learner)


def _finish(follower: Follower, trainer: Any, val: Feed | None, epoch: int, step: int) -> None:
    """Validate the last weights, unless they have been: a limit may have ended an epoch early."""
    learner = follower.learner
    history, weights = learner.progress.history, snapshot_of(learner.network)
    has_last_row = bool(history) and history[-1]["step"] == step
    keeps_best = learner.patience is not None
    if has_last_row and (keeps_best or val is None or _are_equal(weights, follower.validated)):
        learner.stop("finished", lambda: weights)
        return
    logged = history.pop() if has_last_row else trainer.callback_metrics
    follower.validated, follower.rate = weights, logged.get("lr", follower.rate)
    alone = _alone(learner, weights)
    alone.validate(learner.network, val, verbose=False)
    for name, value in logged.items():
        alone.callback_metrics.setdefault(name, math.nan if value is None else value)
    follower.add_row(alone, epoch, step, is_last=True)


def _are_equal(first: Weights, second: Weights) -> bool:
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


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
    feed = _held_out(learner, test, "test")
    [figures] = _alone(learner, learner.kept).test(learner.network, feed, verbose=False)
    return dict(figures)


def _alone(learner: Learner, weights: Weights) -> Any:
    """A Trainer on one device and without the user's callbacks, to validate or test weights."""

    def load(_: Any, module: Any) -> None:  # after its setup, which may build layers anew
        load_snapshot(module, weights)

    hooks = lightning_of(learner.network).callbacks.LambdaCallback
    loader = hooks(on_validation_start=load, on_test_start=load)
    trainer = make_trainer(learner, [loader], folder=None, alone=True)
    trainer.datamodule = getattr(learner.dataset.train.source, "module", None)
    return trainer


def _held_out(learner: Learner, split: Split, side: str) -> Feed:
    plan = held_out_batches(learner.config, split, learner.batches, side)
    return make_feed([split], plan, learner.config, stacked=False)


def _validates(learner: Learner) -> bool:
    dataset = learner.dataset
    has_rows = dataset.val is not dataset.train and learner.config.trainer.limit("val") != 0
    return has_rows and _overrides(learner.network, "validation_step")


def _overrides(module: Any, method: str) -> bool:
    return not getattr(module, method).__qualname__.startswith("LightningModule.")


def _follower_class(module: Any) -> type[Follower]:
    """Lightning refuses to mix the classes of its two packages."""
    if lightning_of(module) is pytorch_lightning:
        return PytorchLightningFollower
    from trainkit.training.callbacks.unified import LightningFollower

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
