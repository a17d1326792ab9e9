from collections.abc import Sequence

from torch import nn

from trainkit.models.layers import ACTIVATIONS, Chain, initialise, normalisation


class CNN(Chain):
    """A padded 3×3 convolution and 2×2 max pooling for each of `hidden`, then a linear layer."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        hidden: Sequence[int] = (4, 8),
        activation: str = "relu",
        norm: str = "none",
        dropout: float = 0.0,
        init: str = "pytorch",
    ) -> None:
        if len(input_shape) != 3:
            raise ValueError("a CNN needs images; for other data, use model=mlp")
        channels, height, width = input_shape
        layers: list[nn.Module] = []
        for filters in hidden:
            layers += [nn.Conv2d(channels, filters, 3, padding=1)]
            layers += [*normalisation(norm, filters, images=True), ACTIVATIONS[activation]()]
            if min(height, width) >= 2:
                # Before a ReLU, pooling gives the same, and leaves it a quarter of the work.
                layers.insert(len(layers) - (activation == "relu"), nn.MaxPool2d(2))
                height, width = height // 2, width // 2
            layers.append(nn.Dropout(dropout))
            channels = filters
        layers += [nn.Flatten(), nn.Linear(channels * height * width, out_features)]
        super().__init__(layers)
        initialise(self, init)
