"""Trying a trial's parts on a few rows before training: do they fit, stack, and at what cost?"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.config.trial import Trial
from trainkit.inputs.dataset import Dataset
from trainkit.models import SHIPPED
from trainkit.models.network import check_size
from trainkit.targets.metric import Metric, Monitor, figure_name
from trainkit.training.batches import schedule_length
from trainkit.training.callbacks.own import own_callbacks
from trainkit.training.feed import as_dtype, dtype_of, make_feed
from trainkit.training.learner import Learner, ReportingLearner, make_learner
from trainkit.training.networks import initial_network
from trainkit.training.stack import Stack
from trainkit.training.suitability import refuse_unused, try_module
from trainkit.training.trainer import make_trainer
from trainkit.training.updates import make_updater, obstacle_to_stacking
from trainkit.training.whole_step import WholeStep

MAX_TRACED_UPDATES = 100_000
MAX_STEP_BYTES = 16 * 2**30
_ROWS, _LOSS_ROWS = 4, 64


@dataclass(frozen=True)
class Probe:
    obstacle: str | None  # why it cannot train in a stack
    monitor: Monitor
    shares_batches: bool  # whether a stack's trials need one seed and one split
    updates: int  # at a guess, if it stops early
    parameters: int = 0
    activations: int = 0  # values that one trial's step holds for the backward pass
    takes_turns: bool = False  # as convolutions of larger images do
    held_outputs: int = 0  # values that its metrics hold until the end of an epoch
    metrics: Sequence[Metric] = ()  # the user's own, and the monitored one


def probe(trial: Trial, dataset: Dataset) -> Probe:
    config, offered = trial.config, dataset.encoder.model_arguments()
    check_size(config.model.spec(), dataset.input_shape, dataset.out_features, **offered)
    with blamed("The model or its loss cannot be built"):
        learner = make_learner(trial, dataset, is_probe=True)
    _check_settings(learner)
    with blamed("A callback cannot be built"):
        make_trainer(learner, own_callbacks(config), folder=None, alone=True)
    updates = _likely_updates(learner)
    if learner.is_lightning:
        return Probe("it is a LightningModule", try_module(learner), True, updates)

    stack = Stack([learner.network])
    with blamed("The optimiser or its schedule cannot be built"):
        make_updater(stack, [config], schedule_length(config, learner.batches))
    if isinstance(learner, ReportingLearner):
        batch, activations = _try_step(learner, stack)
        run = partial(_losses, learner.whole_step, batch)
    else:
        x, activations = _try_network(learner, stack)
        run = partial(_outputs, x)
    if 4 * activations > MAX_STEP_BYTES:
        raise UserError(
            f"One step would hold about {4 * activations >> 30} GB, past the limit of "
            f"{MAX_STEP_BYTES >> 30}. Lower data.batch_size, or make the model smaller."
        )
    is_ours = learner.is_scored and config.model.factory in SHIPPED
    obstacle = "it uses DDP" if config.trainer.is_distributed else obstacle_to_stacking(config)
    tracked = dict.fromkeys([*config.metrics, learner.monitor.metric] if learner.metrics else [])
    val_outputs = len(dataset.val) * dataset.out_features
    return Probe(
        obstacle=obstacle or (None if is_ours else _obstacle_in_vmap(learner, run)),
        monitor=learner.monitor,
        shares_batches=not learner.is_scored or dataset.train.source is not None,
        updates=updates,
        parameters=stack.weights.numel(),
        activations=activations,
        takes_turns=stack.layout is not None,
        held_outputs=4 * val_outputs if learner.whole_split_metrics else 0,
        metrics=[learner.metrics[name] for name in tracked],
    )


def _likely_updates(learner: Learner) -> int:
    trainer, patience = learner.config.trainer, learner.config.early_stopping.patience
    epochs = min(trainer.epochs, 3 * patience) if patience else trainer.epochs
    return trainer.steps or epochs * (learner.batches.count or 1)


def _try_network(learner: Learner, stack: Stack) -> tuple[Tensor, int]:
    """A few inputs, and the values that a whole batch would hold."""
    x = torch.tensor(learner.dataset.train.take(slice(_ROWS)).x, dtype=dtype_of(learner.config))
    with blamed(f"The model does not work on inputs of shape {list(x.shape)}"):
        outputs, held = _counting_values(stack, partial(_outputs, x))
    _check_outputs(outputs.detach(), len(x), learner.dataset)
    _check_loss(learner)
    return x, held * learner.batches.size // len(x)


def _try_step(learner: ReportingLearner, stack: Stack) -> tuple[Any, int]:
    """The first batch, and the values that the user's step holds for it."""
    feed = make_feed([learner.dataset.train], learner.batches, learner.config, stacked=False)
    feed.begin(0, [learner.config.seed])
    with blamed(f"{learner.config.loss.factory} does not work on the first batch"):  # type: ignore[union-attr]
        batch = next(iter(feed))
        result, held = _counting_values(stack, lambda s: learner.whole_step.evaluate(s, batch))
        result.losses.sum().backward()
    sides = ("train", "val") if learner.has_validation else ("train",)
    learner.choose_monitor(
        {figure_name(side, name): 0 for name in result.scalars for side in sides}
    )
    return batch, held


def _outputs(x: Tensor, stack: Stack) -> Tensor:
    return stack(x.expand(len(stack), *x.shape))


def _losses(step: WholeStep, batch: Any, stack: Stack) -> Tensor:
    return step.evaluate(stack, batch).losses


def check_metrics(probed: Probe, dataset: Dataset) -> None:
    """Try the user's metrics and the monitored one on these validation rows."""
    y = dataset.val.targets
    outputs = np.random.default_rng(0).standard_normal((len(y), dataset.out_features))
    for metric in probed.metrics:
        with blamed(f"The metric {metric.name} does not work on this target"):
            [value] = dataset.target.measure([metric], outputs, y).values()
        if math.isnan(value) and metric.name == probed.monitor.metric:
            raise UserError(
                f"monitor={probed.monitor.name} is undefined on these validation rows, because "
                "their targets vary too little. Raise data.val, or monitor another figure."
            )


def _check_outputs(outputs: Tensor, rows: int, dataset: Dataset) -> None:
    # An ensemble has its members between the rows and the outputs.
    shape = outputs.shape[1::2] if outputs.ndim == 4 else outputs.shape[1:]
    if shape != (rows, dataset.out_features):
        raise UserError(
            f"The model gives outputs of shape {list(outputs.shape[1:])} for {rows} rows, but this "
            f"target needs [{rows}, {dataset.out_features}]: {dataset.target.describe_outputs()}."
        )
    dataset.target.check_outputs(outputs)


def _check_loss(learner: Learner) -> None:
    """A loss for another kind of target may run all the same, and teach nothing."""
    dataset, dtype = learner.dataset, dtype_of(learner.config)
    rows = dataset.train.take(slice(_LOSS_ROWS))[1:]
    y, *weights = (as_dtype(torch.tensor(each), dtype) for each in rows if each is not None)
    outputs = torch.randn(len(y), dataset.out_features, dtype=dtype, requires_grad=True)
    opening = (
        f"The loss does not work on {dataset.target.loss_argument_words} of shapes "
        f"{list(outputs.shape)} and {list(y.shape)}"
    )
    with blamed(opening), warnings.catch_warnings():
        warnings.filterwarnings("error", "Using a target size")  # torch would broadcast them
        learner.objective(*(each[None] for each in (outputs, y, *weights))).sum().backward()
    if outputs.grad is None or not outputs.grad.any():
        raise UserError(f"{opening}: its gradient is zero.")


def _check_settings(learner: Learner) -> None:
    config, batches = learner.config, learner.batches
    if batches.size < batches.fewest:
        raise UserError(
            f"A batch of {batches.size} is too small: each device needs a row, and BatchNorm two. "
            "Raise data.batch_size."
        )
    updates = config.trainer.steps or config.trainer.epochs * (batches.count or MAX_TRACED_UPDATES)
    if config.trace and updates > MAX_TRACED_UPDATES:
        raise UserError(
            f"trace=true is limited to {MAX_TRACED_UPDATES:,} updates. Lower trainer.max_epochs."
        )
    refuse_unused(learner)


def _counting_values(stack: Stack, run: Callable[[Stack], Any]) -> tuple[Any, int]:
    """What `run` gives, and how many values it saved for the backward pass, beside the weights."""
    saved: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.numel()
        return tensor

    stack.streams.reseed([(0,)])
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        result = run(stack)
    saved.pop(stack.weights.untyped_storage().data_ptr(), None)
    return result, sum(saved.values())


def _obstacle_in_vmap(learner: Learner, run: Callable[[Stack], Tensor]) -> str | None:
    """Whether vmap can train the user's code, and two stacked copies answer as they do alone."""
    configs = [learner.config.model_copy(update={"seed": s, "init_from": None}) for s in (0, 1)]
    networks = [initial_network(config, learner.dataset, learner.is_scored) for config in configs]

    def results(trials: list[int]) -> Tensor:
        stack = Stack([networks[trial] for trial in trials])
        stack.streams.reseed([(trial,) for trial in trials])
        torch.default_generator.manual_seed(0)
        (trained := run(stack.train())).sum().backward()
        with torch.no_grad():
            return torch.cat(
                [trained.reshape(len(stack), -1), run(stack.eval()).reshape(len(stack), -1)], 1
            )

    try:
        with warnings.catch_warnings(action="ignore"):
            alone, together = torch.cat([results([0]), results([1])]), results([0, 1])
    except Exception as error:  # whatever it is, the trial can still train alone
        return "vmap cannot run it: " + str(error).partition("\n")[0].partition(". ")[0][:200]
    agree = torch.allclose(together, alone, rtol=1e-3, atol=1e-4)
    return None if agree else "it answers differently under vmap"
