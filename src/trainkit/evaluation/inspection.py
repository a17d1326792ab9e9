"""Looking inside a trained network, for the diagnosis."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from trainkit.training.feed import as_dtype
from trainkit.training.learner import Learner

_ROWS, _VALUES = 512, 2**18
_ACTIVATIONS = (nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.LeakyReLU)


def inspect_layers(learner: Learner) -> dict[str, Any]:
    """Each weight matrix's gradient, and the share of each layer's units that never vary."""
    network, train = learner.network.eval(), learner.dataset.train
    stride = -(-len(train) // max(2, min(_ROWS, _VALUES // math.prod(train.input_shape))))
    matrices = {n: p for n, p in network.named_parameters() if p.requires_grad and p.ndim > 1}
    if not matrices:
        return {}
    dtype = next(iter(matrices.values())).dtype
    rows = train.take(slice(None, None, stride))
    x, y = torch.tensor(rows.x, dtype=dtype), as_dtype(torch.tensor(rows.y), dtype)

    dead: dict[str, float] = {}

    def note(name: str, layer: nn.Module, inputs: Any, output: Tensor) -> None:
        # Its shape is [rows, units], or [rows, filters, height, width].
        if len(output) == len(x) and output.ndim in (2, 4):
            by_unit = output.detach().transpose(0, 1).flatten(1)
            dead[name] = (by_unit.amax(1) - by_unit.amin(1) < 1e-7).double().mean().item()

    hooks = [
        layer.register_forward_hook(partial(note, name))
        for name, layer in network.named_modules()
        if isinstance(layer, _ACTIVATIONS)
    ]
    outputs = network(x)
    for hook in hooks:
        hook.remove()
    loss = learner.objective(outputs[None], y[None]).sum()
    gradients = torch.autograd.grad(loss, list(matrices.values()), materialize_grads=True)
    layers = [
        {"name": name, "grad_rms": _rms(gradient), "weight_rms": _rms(weight)}
        for (name, weight), gradient in zip(matrices.items(), gradients, strict=True)
    ]
    return {"layers": layers, "dead_units": dead}


def _rms(tensor: Tensor) -> float:
    return tensor.detach().double().square().mean().sqrt().item()
