"""A GRU as ONNX's own operator. Traced as it is, it would be unrolled over its window."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trainkit.models.gru import GRU, GRULayer, as_steps

_ACTIVATIONS = {nn.Tanh: "Tanh", nn.ReLU: "Relu"}  # the operator has no others of ours


class _Recurrent(nn.Module):
    """Stands in for a `GRULayer`, with steps as one tensor [steps, rows, features]."""

    def __init__(self, layer: GRULayer) -> None:
        super().__init__()
        self.units, self.activation = layer.units, _ACTIVATIONS[type(layer.activation)]
        self.input = _reordered([layer.input.weight])
        self.state = _reordered([layer.state.weight])
        self.bias = _reordered([layer.input.bias, layer.state.bias])

    def forward(self, steps: Tensor) -> Tensor:
        states = torch.onnx.ops.symbolic(
            "GRU",
            (steps, self.input, self.state, self.bias),
            {
                "hidden_size": self.units,
                "linear_before_reset": 1,
                "activations": ["Sigmoid", self.activation],
            },
            dtype=steps.dtype,
            shape=(steps.shape[0], 1, steps.shape[1], self.units),  # 1 is for the direction
        )
        return states.squeeze(1)


class _Network(nn.Module):
    def __init__(self, network: GRU, layers: list[GRULayer]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*map(_Recurrent, layers))
        self.head = nn.Sequential(network.regularise, network.output)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.layers(as_steps(x).transpose(0, 1))[-1])


def for_tracing(network: nn.Module) -> nn.Module:
    """The network, or a stand-in that can be exported but not run."""
    layers = [layer for layer in network.modules() if isinstance(layer, GRULayer)]
    if type(network) is GRU and all(type(layer.activation) in _ACTIVATIONS for layer in layers):
        return _Network(network, layers).eval()
    return network


def _reordered(tensors: Sequence[Tensor]) -> nn.Parameter:
    """End to end, with the gates in ONNX's order: keep, reset, new."""
    gates = [tensor.chunk(3)[gate] for tensor in tensors for gate in (1, 0, 2)]
    return nn.Parameter(torch.cat(gates).detach()[None])
