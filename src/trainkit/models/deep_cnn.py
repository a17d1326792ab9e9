from collections.abc import Sequence

from torch import nn

from trainkit.models.layers import ACTIVATIONS, Chain, initialise, normalisation


class DeepCNN(Chain):
    """For each of `hidden`, two padded 3×3 convolutions and 2×2 pooling. Then a linear layer."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        hidden: Sequence[int] = (32, 64),
        activation: str = "relu",
        norm: str = "batch",
        dropout: float = 0.0,
        init: str = "pytorch",
    ) -> None:
        if len(input_shape) != 3:
            raise ValueError("a CNN needs images; for other data, use model=mlp")
        channels, height, width = input_shape
        layers: list[nn.Module] = []
        for filters in hidden:
            for inputs in (channels, filters):
                layers += [nn.Conv2d(inputs, filters, 3, padding=1)]
                layers += [*normalisation(norm, filters, images=True), ACTIVATIONS[activation]()]
            layers += [nn.MaxPool2d(2, ceil_mode=True), nn.Dropout(dropout)]
            channels, height, width = filters, -(-height // 2), -(-width // 2)
        layers += [nn.Flatten(), nn.Linear(channels * height * width, out_features)]
        super().__init__(layers)
        initialise(self, init)
