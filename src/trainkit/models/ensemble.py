"""Many networks as one module, which cross-validates them while it trains.

No one strength of regularisation suits every table. So each fold of the training rows gets a team:
a linear model, solved before training, and a network for each of `paces`, from slow and smooth to
quick and flexible. A team never learns from its own fold, so its answers there can teach a blend
which members to trust. The prediction is that blend, averaged over the teams.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from trainkit.models.bins import Bins

if TYPE_CHECKING:
    from trainkit.common.statistics import Dependence
    from trainkit.inputs.split import Split
    from trainkit.targets.target import Target

_SOFT_LIMIT, _HARD_LIMIT = 3, 8  # in standard deviations, for the networks and the linear models
# Adam's steps are about the same size for every parameter, so multiplying a parameter by a
# constant gives it a learning rate of its own. A network's pace is such a constant.
_SLOW, _QUICK = 0.3, 2.0
_PRIME = 1_000_003
_STRETCHES = 4  # of time, in a fold; with only one, a team would miss all of the latest rows


class Layer(nn.Module):
    """A linear layer for each member. Weights are stored near 1, so one rate suits any width."""

    def __init__(self, members: int, inputs: int, outputs: int, spread: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(spread * torch.randn(members, inputs, outputs))
        self.bias = nn.Parameter(spread * torch.randn(members, 1, outputs))

    def forward(self, x: Tensor, pace: Tensor, gain: Tensor | float) -> Tensor:
        """[members, rows, inputs] to [members, rows, outputs]."""
        return torch.baddbmm(self.bias * (pace * _SLOW), x, self.weight * (pace * gain))


class Ensemble(nn.Module):
    paces: Tensor  # [networks, 1, 1]
    mean: Tensor  # [features], like the next two
    scale: Tensor
    salt: Tensor
    first_gain: Tensor
    slopes: Tensor  # of the linear models, [folds, features, outputs]
    intercepts: Tensor
    row_keys: Tensor | None  # the training rows' hashes, sorted, unless those alone give the folds
    row_folds: Tensor

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        hidden: Sequence[int] = (96, 96),
        dropout: float = 0.0,
        folds: int = 5,
        paces: Sequence[float] = (0.05, 0.4, 3.0),
        numbers: int = 32,
        bins: int = 32,
        curves: int = 4,
        detail: float = 4.0,
        follow_split: bool = False,
    ) -> None:
        super().__init__()
        features, networks = math.prod(input_shape), folds * len(paces)
        numbers = min(numbers, features)
        self.folds, self.detail, self.follow_split = folds, detail, follow_split
        self.bins = Bins(numbers, bins, networks, curves)
        self.emphasis = nn.Parameter(torch.full((networks, features, 1), 1 / _QUICK))
        widths = [features + numbers * curves, *hidden]
        self.layers = nn.ModuleList(Layer(networks, *sizes, spread=1) for sizes in pairwise(widths))
        self.layers.append(Layer(networks, widths[-1], out_features, spread=0))
        self.dropout = nn.Dropout(dropout)
        self.trust = nn.Parameter(torch.zeros(1 + len(paces)))
        self.confidence = nn.Parameter(torch.zeros(1))
        self.register_buffer("paces", torch.tensor(list(paces) * folds).view(-1, 1, 1))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("salt", torch.randint(1, _PRIME, (features,)))
        self.register_buffer("first_gain", torch.ones(1))
        self.register_buffer("slopes", torch.zeros(folds, features, out_features))
        self.register_buffer("intercepts", torch.zeros(folds, 1, out_features))
        self.register_buffer("row_keys", None, persistent=False)

    def see_training_rows(self, train: "Split", target: "Target") -> None:
        """Fit the scales, the linear models and the bins."""
        inputs, y, weights = train.take(slice(None))
        x = torch.tensor(inputs, dtype=self.mean.dtype).flatten(1)
        low, high = x.aminmax(dim=0)
        # Standardised, a rare category would dwarf the other features.
        is_flag = ((x == low) | (x == high)).all(0)
        scale = torch.where(is_flag, high - low, x.std(0, correction=0))
        self.mean.copy_(x.mean(0))
        self.scale.copy_(torch.where(scale > 0, scale, 1))
        if (
            self.follow_split
            and (folds := _folds(train.dependence, len(x), self.folds)) is not None
        ):
            self.row_keys, order = self._hash(x).sort(stable=True)
            self.register_buffer("row_folds", folds[order], persistent=False)
        self._solve_linear(x, y, np.ones(len(y)) if weights is None else weights, target)
        x = self._standardised(x)
        self.bins.fit(x)
        curves = len(self.bins.columns) * self.bins.size
        variance = _squashed(x).square().mean(0).sum() + curves / 4
        self.first_gain.copy_(variance.clamp(min=1).rsqrt())

    def _solve_linear(
        self, x: Tensor, y: np.ndarray, weights: np.ndarray, target: "Target"
    ) -> None:
        """Gradient descent would not get there where features are nearly copies of each other."""
        rows = torch.randperm(len(x))[: target.rows_for_linear(x.shape[1])].numpy()
        folds, x, y = self.fold_of(x[rows]).numpy(), self._standardised(x[rows]), y[rows]
        plain = x.clamp(-_HARD_LIMIT, _HARD_LIMIT).numpy()
        for fold in range(self.folds):
            others = folds != fold if (folds != fold).any() else slice(None)
            solved = target.fit_linear(plain[others], y[others], weights[rows][others])
            self.slopes[fold], self.intercepts[fold] = map(torch.from_numpy, solved)

    def forward(self, x: Tensor) -> Tensor:
        """[rows, outputs]; in training, [rows, members, outputs], with the blend as the last."""
        answers = self.answers(x)
        if not self.training:
            return self._blended(answers.mean(0))
        fold = self.fold_of(x) == torch.arange(self.folds, device=x.device)[:, None]
        own = fold[:, None, :, None]
        blend = self._blended((answers.detach() * own).sum(0))
        if self.folds > 1:
            answers = torch.where(own, answers.detach(), answers)
        return torch.cat([answers.flatten(0, 1), blend[None]]).transpose(0, 1)

    def answers(self, x: Tensor) -> Tensor:
        """Every member's outputs, [folds, 1 + paces, rows, outputs]. The linear model is first."""
        x = self._standardised(x)
        linear = x.clamp(-_HARD_LIMIT, _HARD_LIMIT) @ self.slopes + self.intercepts

        h = torch.cat([_squashed(x).expand(len(self.paces), -1, -1), self.bins(x)], 2)
        # One weight for each feature, curves and all, which decays unless the feature is of use.
        of_features = _QUICK * self.emphasis
        of_curves = of_features.index_select(1, self.bins.columns) * self.paces.sqrt() * self.detail
        gain = torch.cat([of_features, of_curves.repeat_interleave(self.bins.size, 1)], 1)
        first, *others = self.layers
        h = first(h, self.paces, gain * self.first_gain)
        for layer in others:
            h = layer(self.dropout(h.relu()), self.paces, h.shape[2] ** -0.5)
        return torch.cat([linear[:, None], h.unflatten(0, (self.folds, -1))], 1)

    def shares(self) -> Tensor:
        """Each member's weight in its team's blend. Their total is free, to calibrate it."""
        return self.trust.softmax(0) * (_SLOW * self.confidence).exp()

    def fold_of(self, x: Tensor) -> Tensor:
        """Each row's fold. A batch does not say which rows it holds, so they go by a hash."""
        if self.row_keys is None:
            return self._hash(x) % _PRIME % self.folds
        places = torch.searchsorted(self.row_keys, self._hash(x))
        return self.row_folds[places.clamp(max=len(self.row_folds) - 1)]

    def _hash(self, x: Tensor) -> Tensor:
        whole = (self._standardised(x).clamp(-1e3, 1e3) * 4096).long()
        return (whole * self.salt).sum(1)

    def _standardised(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.mean) / self.scale

    def _blended(self, team: Tensor) -> Tensor:
        return (team * self.shares()[:, None, None]).sum(0)


def _folds(dependence: "Dependence", rows: int, count: int) -> Tensor | None:
    """Each row's fold, with whole groups or stretches of time in each. None for other rows."""
    if dependence.groups is not None:
        # By first row, so that the groups' names do not matter.
        _, first, group = np.unique(dependence.groups, return_index=True, return_inverse=True)
        return (torch.randperm(len(first)) % count)[first.argsort().argsort()[group]]
    if dependence.in_time_order:
        return torch.arange(rows) * (count * _STRETCHES) // rows % count
    return None


def _squashed(x: Tensor) -> Tensor:
    """Nearly the same near 0, and never past the limit, so that no outlier dominates."""
    return _SOFT_LIMIT * torch.tanh(x / _SOFT_LIMIT)
