"""Telling training rows apart by their values, since a batch does not say which rows it holds."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    from trainkit.common.statistics import Dependence

PRIME = 1_000_003
_STRETCHES = 4  # of time, in a fold; with only one, a team would miss all of the latest rows


def row_key(x: Tensor) -> Tensor:
    """A hash of each row's bits, which holds even if `init_from` replaces a model's scales."""
    bits = x.flatten(1).float().contiguous().view(torch.int32).long()
    places = torch.arange(1, bits.shape[1] + 1, device=x.device)
    return (bits * (places**3 * 7919 % PRIME)).sum(1)


def looked_up(values: Tensor, keys: Tensor, wanted: Tensor) -> Tensor:
    """`keys` are sorted, and `values` are in their order."""
    return values[torch.searchsorted(keys, wanted).clamp(max=len(values) - 1)]


def dependent_folds(dependence: "Dependence", rows: int, count: int) -> Tensor | None:
    """Each row's fold, with whole groups or stretches of time in each. None for other rows."""
    if dependence.groups is not None:
        # By first row, so that the groups' names do not matter.
        _, first, group = np.unique(dependence.groups, return_index=True, return_inverse=True)
        return (torch.randperm(len(first)) % count)[first.argsort().argsort()[group]]
    if dependence.in_time_order:
        return torch.arange(rows) * (count * _STRETCHES) // rows % count
    return None
