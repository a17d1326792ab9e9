"""Trying a trial's parts on a few rows before training: do they fit, stack, and at what cost?"""

import warnings
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from trainkit.config.schema import Config
from trainkit.data.dataset import Dataset
from trainkit.errors import UserError
from trainkit.models import SHIPPED
from trainkit.network import check_size
from trainkit.parts import blamed
from trainkit.training.callbacks import own_callbacks
from trainkit.training.feed import batch_size_for, batch_sizes
from trainkit.training.learner import dtype_of, initial_network
from trainkit.training.objectives import Objective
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


def has_batch_norm(network: nn.Module) -> bool:
    return any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in network.modules())


def probe(config: Config, dataset: Dataset) -> Probe:
    offered = dataset.encoder.model_arguments()
    check_size(config.model.spec(), dataset.input_shape, dataset.out_features, **offered)
    network = initial_network(config, dataset)
    size = batch_size_for(config.data, len(dataset.train))
    _check_batches(config, len(dataset.train), size, has_batch_norm(network))
    x = torch.tensor(dataset.train.x[:_ROWS], dtype=dtype_of(config))
    with blamed(f"The model does not work on inputs of shape {list(x.shape)}"):
        stack = Stack([network])
        outputs, held = _forward(stack, x)
    _check_outputs(outputs.detach(), len(x), dataset)
    _check_loss(config, dataset)
    with blamed("The optimiser or its schedule cannot be built"):
        make_updater(stack, [config], len(batch_sizes(len(dataset.train), size)))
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
    return Probe(stacks, stack.weights.numel(), activations)


def _check_outputs(outputs: Tensor, rows: int, dataset: Dataset) -> None:
    is_class = dataset.target.is_class
    # An ensemble has its members between the rows and the outputs.
    shape = outputs.shape[1::2] if outputs.ndim == 4 else outputs.shape[1:]
    if shape != (rows, dataset.out_features):
        raise UserError(
            f"The model gives outputs of shape {list(outputs.shape[1:])} for {rows} rows, "
            f"but this target needs [{rows}, {dataset.out_features}]"
            + (": a logit for each class." if is_class else ".")
        )
    if is_class and (outputs >= 0).all() and ((outputs.sum(-1) - 1).abs() < 1e-5).all():
        raise UserError("The model gives probabilities, but logits are needed. Remove its softmax.")


def _check_loss(config: Config, dataset: Dataset) -> None:
    """A loss for another kind of target may run all the same, and teach nothing."""
    y = torch.tensor(dataset.train.y[:_LOSS_ROWS])
    y = y if dataset.target.is_class else y.to(dtype_of(config))
    outputs = torch.randn(len(y), dataset.out_features, dtype=dtype_of(config), requires_grad=True)
    kinds = "logits and class numbers" if dataset.target.is_class else "values and targets"
    opening = (
        f"The loss does not work on {kinds} of shapes {list(outputs.shape)} and {list(y.shape)}"
    )
    with blamed(opening), warnings.catch_warnings():
        warnings.filterwarnings("error", "Using a target size")  # torch would broadcast them
        Objective(config.loss, [dataset])(outputs[None], y[None]).sum().backward()
    if outputs.grad is None or not outputs.grad.any():
        raise UserError(f"{opening}: its gradient is zero.")


def _check_batches(config: Config, rows: int, size: int, batch_norm: bool) -> None:
    if size < config.trainer.devices * (2 if batch_norm else 1):
        raise UserError(
            f"A batch of {size} is too small: each device needs a row, and BatchNorm two. "
            "Raise data.batch_size."
        )
    if config.trace and config.trainer.max_epochs * (rows // size) > MAX_TRACED_UPDATES:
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
