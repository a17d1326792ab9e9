from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call

from trainkit.models.mlp import MLP


class TunedBlocks(nn.Module):
    """Pretrained blocks, whose weights are `pretrained + pace * change`. Only `change` trains.

    One learning rate then serves the blocks and the head, and weight decay pulls the blocks back
    to the pretrained weights, not to zero.
    """

    def __init__(self, blocks: nn.Module, pace: float) -> None:
        super().__init__()
        self.pace = pace
        # In a tuple, so that trials share them, exports leave them out, and they stay in
        # evaluation mode: a few small batches would spoil their running statistics.
        self._blocks = (blocks,)
        self.change = nn.ParameterDict(
            {_flat(name): torch.zeros(weight.shape) for name, weight in blocks.named_parameters()}
        )

    def forward(self, x: Tensor) -> Tensor:
        [blocks] = self._blocks
        tensors = {name: b.to(x) for name, b in blocks.named_buffers() if b.is_floating_point()}
        for name, weight in blocks.named_parameters():
            tensors[name] = weight.to(x) + self.pace * self.change[_flat(name)]
        return functional_call(blocks, tensors, x)


def _flat(name: str) -> str:
    return name.replace(".", "_")


class Head(nn.Module):
    """Classifies a backbone's features, through its last blocks if those train too."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        last_blocks: nn.Module | None = None,
        hidden: Sequence[int] = (),
        dropout: float = 0.0,
        backbone_pace: float = 0.01,
    ) -> None:
        super().__init__()
        self.blocks: nn.Module = nn.Identity()
        if last_blocks is not None:
            with torch.device("cpu"):  # where the blocks are, even while only shapes are wanted
                input_shape = last_blocks(torch.zeros(1, *input_shape)).shape[1:]
            self.blocks = TunedBlocks(last_blocks, backbone_pace)
        if len(input_shape) != 1:
            raise ValueError("a head needs features; set data.backbone, or use model=cnn")
        # Backbones differ in the size of their features, and one learning rate must suit all.
        self.norm = nn.LayerNorm(input_shape[0], elementwise_affine=False)
        self.dropout = nn.Dropout(dropout)
        self.layers = MLP(input_shape, out_features, hidden, activation="gelu", dropout=dropout)
        # With few images, much of a random start would survive training, and its gradients would
        # disturb the blocks.
        for parameter in self.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(self.dropout(self.norm(self.blocks(x))))
