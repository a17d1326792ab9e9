from collections.abc import Sequence

import torch
from torch import Tensor, nn

from trainkit.models.layers import ACTIVATIONS, initialise, normalisation


def as_steps(x: Tensor) -> Tensor:
    """Series as they are, and images as [rows, height, channels × width]."""
    return x.transpose(1, 2).flatten(2) if x.ndim == 4 else x


class GRULayer(nn.Module):
    """The arithmetic of `nn.GRU`, written from linear layers because `vmap` can stack those."""

    def __init__(self, in_features: int, units: int, activation: str) -> None:
        super().__init__()
        self.units = units
        self.input = nn.Linear(in_features, 3 * units)
        self.state = nn.Linear(units, 3 * units)
        self.activation = ACTIVATIONS[activation]()
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -(units**-0.5), units**-0.5)

    def forward(self, steps: Sequence[Tensor]) -> list[Tensor]:
        """Each step is [features, rows]: with rows last, every gate is a contiguous block."""
        sizes = [2 * self.units, self.units]
        input_bias, state_bias = self.input.bias[:, None], self.state.bias[:, None]
        state = steps[0].new_zeros(self.units, steps[0].shape[1])
        states = []
        for step in steps:
            input_gates, input_new = (self.input.weight @ step + input_bias).split(sizes)
            state_gates, state_new = (self.state.weight @ state + state_bias).split(sizes)
            reset, keep = torch.sigmoid(input_gates + state_gates).chunk(2)
            new = self.activation(input_new + reset * state_new)
            state = new + keep * (state - new)
            states.append(state)
        return states


class GRU(nn.Module):
    """Recurrent layers, then a linear layer on the last state. An image is read row by row."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        hidden: Sequence[int] = (8,),
        activation: str = "tanh",
        norm: str = "none",
        dropout: float = 0.0,
        init: str = "pytorch",
    ) -> None:
        super().__init__()
        if len(input_shape) < 2 or not hidden:
            raise ValueError("a GRU needs a series or images, and a hidden layer; use model=mlp")
        width = input_shape[-1] * (input_shape[0] if len(input_shape) == 3 else 1)
        self.layers = nn.Sequential()
        for units in hidden:
            self.layers.append(GRULayer(width, units, activation))
            width = units
        self.regularise = nn.Sequential(*normalisation(norm, width), nn.Dropout(dropout))
        self.output = nn.Linear(width, out_features)
        initialise(self, init)

    def forward(self, x: Tensor) -> Tensor:
        states = self.layers(as_steps(x).permute(1, 2, 0).contiguous().unbind())
        return self.output(self.regularise(states[-1].T))
