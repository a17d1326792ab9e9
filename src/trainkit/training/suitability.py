"""Refusing the settings that would do nothing to a trial, given whose code trains it."""

import tempfile
from dataclasses import replace

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.config.components import LossConfig
from trainkit.inputs.own.building import has_loader
from trainkit.inputs.own.code import parameters_of
from trainkit.targets.metric import Monitor
from trainkit.training.as_written import fit_as_written
from trainkit.training.callbacks.checkpointer import Saving
from trainkit.training.checkpoint import Restored
from trainkit.training.learner import Learner
from trainkit.training.replay import can_replay


def refuse_unused(learner: Learner) -> None:
    config, trainer, unused = learner.config, learner.config.trainer, {}
    if config.data.weight is not None:
        _refuse({"data.weight": not learner.is_scored}, "your own code computes the loss")
        _refuse({"metrics": config.metrics}, "a metric of your own would ignore data.weight")
    if trainer.cuda_graph and not can_replay(learner):
        raise UserError(
            "trainer.cuda_graph is for trainkit's own models and losses on one device, without "
            "callbacks, a trace, a profiler, accumulation or mixed precision."
        )
    if not learner.is_scored:
        whose = "a LightningModule logs" if learner.is_lightning else "your step returns"
        unused = {"metrics": config.metrics, "trace": config.trace}
        _refuse(unused, f"only what {whose} is recorded")
    if learner.is_lightning:
        _refuse({"loss": config.loss != LossConfig()}, "a LightningModule has its own")
        typed = {
            word.lstrip("+").partition("=")[0].partition(".")[0] for word in learner.trial.overrides
        }
        spec = config.model.spec()
        for group, argument in (("optim", "optimizer"), ("schedule", "scheduler")):
            is_offered = argument in parameters_of(config.model.factory) and argument not in spec
            _refuse(
                {group: group in typed and not is_offered},
                f"the module makes its own {argument}",
            )
        if has_loader(learner.network, "train") and config.data.source != "dataset":
            raise UserError(
                f"{config.model.factory} has loaders of its own, which would not be used. "
                "Move them to a LightningDataModule, and name that with data._target_."
            )
    else:
        unused = {
            "trainer.sync_batchnorm": trainer.sync_batchnorm,
            "trainer.limit_test_batches": trainer.limit_test_batches is not None,
        }
        _refuse(unused, "it is for a LightningModule")
        _refuse(
            {"trainer.limit_val_batches=0": trainer.limit("val") == 0}, "set data.val=0 instead"
        )
    if learner.dataset.val is learner.dataset.train:
        unused = {
            "trainer.val_check_interval": trainer.val_check_interval is not None,
            "trainer.check_val_every_n_epoch": trainer.check_val_every_n_epoch != 1,
        }
        _refuse(unused, "there are no validation rows")


def _refuse(settings: dict[str, object], reason: str) -> None:
    for name, is_set in settings.items():
        if is_set:
            raise UserError(f"{name} cannot act here: {reason}.")


def try_module(learner: Learner) -> Monitor:
    """Train a LightningModule on two batches, which shows its errors and what it logs."""
    quick = {"fast_dev_run": 2, "profiler": None}
    trainer = learner.config.trainer.in_one_process().model_copy(update=quick)
    learner.config = learner.config.model_copy(update={"trainer": trainer, "callbacks": {}})
    learner.batches = replace(learner.batches, count=min(2, learner.batches.count or 2))
    with (
        tempfile.TemporaryDirectory() as scratch,
        blamed(f"{learner.config.model.factory} does not train"),
    ):
        fit_as_written(Restored([learner]), [], Saving.thrown_away(scratch))
    return learner.monitor
