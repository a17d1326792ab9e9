"""A piecewise-linear embedding, which lets a network cut a number as finely as a tree can."""

import numpy as np
import torch
from torch import Tensor, nn


class Bins(nn.Module):
    """Gives each member `size` learned curves over each of `numbers` input features."""

    columns: Tensor  # [numbers]: which features those are
    starts: Tensor  # [numbers, 1, bins], like the next two
    slopes: Tensor
    means: Tensor

    def __init__(self, numbers: int, bins: int, members: int, size: int) -> None:
        super().__init__()
        self.members, self.size = members, size
        self.rises = nn.Parameter(torch.randn(numbers, bins, members * size) / 2)
        self.register_buffer("columns", torch.arange(numbers))
        for name in ("starts", "slopes", "means"):
            self.register_buffer(name, torch.zeros(numbers, 1, bins))

    def fit(self, x: Tensor) -> None:
        """Choose the features with the most different values, and cut each at its quantiles."""
        numbers, bins, _ = self.rises.shape
        variety = torch.tensor([len(np.unique(column)) for column in x.numpy().T])
        self.columns = variety.argsort(descending=True, stable=True)[:numbers].sort().values
        for number, column in enumerate(self.columns):
            edges = torch.from_numpy(bin_edges(x[:, column].numpy(), bins))
            # A feature with few values leaves its last bins flat.
            self.starts[number, 0, : len(edges) - 1] = edges[:-1]
            self.slopes[number, 0, : len(edges) - 1] = 1 / edges.diff().clamp(min=1e-12)
        totals = [self._ramps(rows).sum(1, keepdim=True) for rows in x.split(1024)]
        self.means = torch.stack(totals).sum(0) / len(x)

    def _ramps(self, x: Tensor) -> Tensor:
        """[numbers, rows, bins]: 0 below a bin, 1 above it, and a straight line across it."""
        values = x.index_select(1, self.columns).T.contiguous()[:, :, None]
        return ((values - self.starts) * self.slopes).clamp(0, 1)

    def forward(self, x: Tensor) -> Tensor:
        """[rows, features] to [members, rows, numbers × size]."""
        curves = (self._ramps(x) - self.means) @ (self.rises * self.rises.shape[1] ** -0.5)
        return curves.unflatten(2, (self.members, self.size)).permute(2, 1, 0, 3).flatten(2)


def bin_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Quantiles in which no value counts for more than a bin, so that many zeros spare the rest."""
    distinct, counts = np.unique(values, return_counts=True)
    ranks = np.minimum(counts, max(1, len(values) // bins)).cumsum()
    return np.unique(distinct[np.searchsorted(ranks, np.linspace(0, ranks[-1], bins + 1))])
