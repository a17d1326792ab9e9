"""Trying a trial's parts on a few rows before training: do they fit, stack, and at what cost?"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.config.schema import Config
from trainkit.config.trial import Trial
from trainkit.inputs.dataset import Dataset
from trainkit.models import SHIPPED
from trainkit.models.network import check_size
from trainkit.targets.metric import Metric, Monitor
from trainkit.training.callbacks.own import own_callbacks
from trainkit.training.feed import BatchPlan, as_dtype, dtype_of
from trainkit.training.learner import Learner, initial_network
from trainkit.training.objective import Objective
from trainkit.training.stack import Stack
from trainkit.training.updates import make_updater, updates_stack

MAX_TRACED_UPDATES = 100_000
MAX_STEP_BYTES = 16 * 2**30
_ROWS, _LOSS_ROWS = 4, 64


@dataclass(frozen=True)
class Probe:
    stacks: bool
    parameters: int
    activations: int  # values that one trial's step holds for the backward pass
    held_outputs: int  # values that its metrics hold until the end of an epoch
    monitor: Monitor
    metrics: list[Metric]  # the user's own, and the monitored one


def probe(trial: Trial, dataset: Dataset) -> Probe:
    config, offered = trial.config, dataset.encoder.model_arguments()
    check_size(config.model.spec(), dataset.input_shape, dataset.out_features, **offered)
    with blamed("The loss cannot be built"):
        Objective(config.loss, [dataset])
    learner = Learner(trial, dataset)
    size = learner.batches.size
    _check_batches(config, learner.batches)
    x = torch.tensor(dataset.train.take(slice(_ROWS)).x, dtype=dtype_of(config))
    with blamed(f"The model does not work on inputs of shape {list(x.shape)}"):
        stack = Stack([learner.network])
        outputs, held = _forward(stack, x)
    _check_outputs(outputs.detach(), len(x), dataset)
    _check_loss(learner)
    with blamed("The optimiser or its schedule cannot be built"):
        make_updater(stack, [config], len(learner.batches.sizes))
    with blamed("A callback cannot be built"):
        own_callbacks(config)
    activations = held * size // len(x)
    if 4 * activations > MAX_STEP_BYTES:
        raise UserError(
            f"One step would hold about {4 * activations >> 30} GB, past the limit of "
            f"{MAX_STEP_BYTES >> 30}. Lower data.batch_size, or make the model smaller."
        )
    stacks = updates_stack(config) and config.trainer.devices == 1
    stacks = stacks and (config.model.factory in SHIPPED or _stacks_faithfully(config, dataset, x))
    tracked = [learner.metrics[name] for name in (*config.metrics, learner.monitor.metric)]
    held_outputs = 4 * len(dataset.val) * dataset.out_features * bool(learner.whole_split_metrics)
    return Probe(stacks, stack.weights.numel(), activations, held_outputs, learner.monitor, tracked)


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
    y = as_dtype(torch.tensor(dataset.train.take(slice(_LOSS_ROWS)).y), dtype)
    outputs = torch.randn(len(y), dataset.out_features, dtype=dtype, requires_grad=True)
    opening = (
        f"The loss does not work on {dataset.target.loss_argument_words} of shapes "
        f"{list(outputs.shape)} and {list(y.shape)}"
    )
    with blamed(opening), warnings.catch_warnings():
        warnings.filterwarnings("error", "Using a target size")  # torch would broadcast them
        learner.objective(outputs[None], y[None]).sum().backward()
    if outputs.grad is None or not outputs.grad.any():
        raise UserError(f"{opening}: its gradient is zero.")


def _check_batches(config: Config, batches: BatchPlan) -> None:
    if batches.size < batches.fewest:
        raise UserError(
            f"A batch of {batches.size} is too small: each device needs a row, and BatchNorm two. "
            "Raise data.batch_size."
        )
    if config.trace and config.trainer.max_epochs * len(batches.sizes) > MAX_TRACED_UPDATES:
        raise UserError(
            f"trace=true is limited to {MAX_TRACED_UPDATES:,} updates. Lower trainer.max_epochs."
        )


def _forward(stack: Stack, x: Tensor) -> tuple[Tensor, int]:
    """The outputs, and how many values the pass saved, apart from the weights."""
    saved: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.numel()
        return tensor

    stack.streams.reseed([(0,)])
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        outputs = stack(x[None])
    saved.pop(stack.weights.untyped_storage().data_ptr(), None)
    return outputs, sum(saved.values())


def _stacks_faithfully(config: Config, dataset: Dataset, x: Tensor) -> bool:
    """Whether vmap can train the user's module, and two stacked copies answer as they do alone."""
    networks = [initial_network(config.model_copy(update={"seed": s}), dataset) for s in (0, 1)]
    stack, both = Stack(networks), torch.stack([x, x])
    stack.streams.reseed([(0,), (1,)])
    try:
        with warnings.catch_warnings(action="ignore"):
            alone = torch.stack([network.eval()(x) for network in networks])
            agree = torch.allclose(stack.eval()(both), alone, rtol=1e-3, atol=1e-5)
            stack.train()(both).sum().backward()
    except Exception:  # whatever the obstacle, the trial can still train alone
        return False
    return agree
