import math
from collections.abc import Sequence

from torch import nn

from trainkit.models.layers import ACTIVATIONS, Chain, initialise, normalisation


class MLP(Chain):
    """Fully connected layers. With no hidden ones, it is a linear model."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        hidden: Sequence[int] = (16, 16),
        activation: str = "tanh",
        norm: str = "none",
        dropout: float = 0.0,
        init: str = "pytorch",
    ) -> None:
        layers: list[nn.Module] = [nn.Flatten()] if len(input_shape) > 1 else []
        width = math.prod(input_shape)
        for units in hidden:
            layers += [nn.Linear(width, units), *normalisation(norm, units)]
            layers += [ACTIVATIONS[activation](), nn.Dropout(dropout)]
            width = units
        super().__init__([*layers, nn.Linear(width, out_features)])
        initialise(self, init)
