"""Fitting a user's module to the loop, by hooks, so that its weights keep their names."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from trainkit.common.errors import UserError

LOOKUPS = (nn.Embedding, nn.EmbeddingBag)


def adapted(
    network: Any,
    input_shape: Sequence[int],
    gives_rows: bool = True,
    separate_inputs: Callable[[Tensor], dict[str, Tensor]] | None = None,
) -> nn.Module:
    """`gives_rows` is false where only the user's own step looks at what it returns."""
    if not isinstance(network, nn.Module):
        raise UserError(f"The model must be an nn.Module, and is a {type(network).__name__}.")
    if gives_rows:
        network.register_forward_hook(_with_a_column)
    if separate_inputs:
        network.register_forward_pre_hook(
            partial(_with_its_inputs, separate_inputs), with_kwargs=True
        )
    for layer in network.modules():
        if isinstance(layer, LOOKUPS):
            layer.register_forward_pre_hook(_as_indices)
    if any(map(nn.parameter.is_lazy, network.parameters())):
        with torch.no_grad():
            network.eval()(torch.zeros(2, *input_shape))
        network.train()
    may_grow = hasattr(network, "configure_model")  # a LightningModule, in its setup
    if not (may_grow or any(parameter.requires_grad for parameter in network.parameters())):
        raise UserError("The model has no parameter to train.")
    return network


def _with_a_column(network: nn.Module, inputs: Any, outputs: Any) -> Tensor:
    if not isinstance(outputs, Tensor):
        raise UserError(f"The model must return one tensor, not a {type(outputs).__name__}.")
    return outputs.reshape(-1, 1) if outputs.ndim < 2 else outputs


def _with_its_inputs(
    separate: Callable[[Tensor], dict[str, Tensor]], network: nn.Module, rows: Any, _: Any
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """As `forward` takes them: together in its one argument, by name, or in order."""
    inputs, names = separate(rows[0]), inspect.signature(network.forward).parameters
    in_order = tuple(inputs.values())
    if (
        len(names) == 1
        and next(iter(names.values())).kind is inspect.Parameter.POSITIONAL_OR_KEYWORD
    ):
        return (in_order if "0" in inputs else inputs,), {}
    return (in_order, {}) if "0" in inputs or not inputs.keys() & names.keys() else ((), inputs)


def _as_indices(layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Inputs are held as floats, which are exact for whole numbers up to 2²⁴."""
    return (inputs[0].long(), *inputs[1:]) if inputs else inputs
