"""The choices that every network offers: normalisation, activation, dropout, initialisation."""

from collections.abc import Callable, Iterable

from torch import Tensor, nn

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}
NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch": nn.BatchNorm1d,
    "layer": nn.LayerNorm,
    "rms": nn.RMSNorm,
}


class OverChannels(nn.Module):
    """Applies a normalisation of the last dimension to the channels of an image."""

    def __init__(self, norm: nn.Module) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, images: Tensor) -> Tensor:
        return self.norm(images.movedim(1, -1)).movedim(-1, 1)


def normalisation(norm: str, width: int, images: bool = False) -> list[nn.Module]:
    if norm == "none":
        return []
    if not images:
        return [NORMS[norm](width)]
    return [nn.BatchNorm2d(width) if norm == "batch" else OverChannels(NORMS[norm](width))]


class Chain(nn.Sequential):
    """A Sequential whose numbering skips dropout, so weights keep their names without it."""

    def __init__(self, layers: Iterable[nn.Module]) -> None:
        super().__init__()
        number = 0
        for layer in layers:
            if isinstance(layer, nn.Dropout):
                self.add_module(f"dropout{number}", layer)
            else:
                self.add_module(str(number), layer)
                number += 1


def initialise(network: nn.Module, init: str) -> None:
    if init == "pytorch":
        return
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            if init == "kaiming":
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            else:
                nn.init.xavier_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
