from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class Float64(TorchFunctionMode):
    """torchmetrics divides counts in float32 whatever it is fed. Within this, it uses float64."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        is_single = isinstance(result, torch.Tensor) and result.dtype == torch.float32
        return result.double() if is_single else result


def in_float64(tensor: torch.Tensor) -> torch.Tensor:
    """On its own device, unless that is Apple's, which has no float64."""
    return (tensor.cpu() if tensor.is_mps else tensor).double()
