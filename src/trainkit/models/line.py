from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Line(nn.Module):
    """`slope * x + b`, from a stated start, so that every update can be checked by hand."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        slope: str = "a",
        start: float = 0.0,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if tuple(input_shape) != (1,) or out_features != 1:
            raise ValueError("a line needs one number in and one out; use model=linear")
        self.slope = slope
        self.register_parameter(slope, nn.Parameter(torch.tensor([start])))
        self.b = nn.Parameter(torch.zeros(1)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        scaled = getattr(self, self.slope) * x
        return scaled if self.b is None else scaled + self.b
