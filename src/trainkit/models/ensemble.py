"""Many networks as one module, which cross-validates them while it trains.

No one strength of regularisation suits every table. So each fold of the training rows gets a team:
a linear model and boosted trees, both solved before training, and a network for each of `paces`,
from slow and smooth to quick and flexible. A team never learns from its own fold, so its answers
there can teach a blend which members to trust. The prediction is that blend, averaged over teams.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from trainkit.models.bins import Bins
from trainkit.models.layers import ACTIVATIONS
from trainkit.models.rows import PRIME, dependent_folds, looked_up, row_key
from trainkit.models.trees import Trees

if TYPE_CHECKING:
    from trainkit.inputs.split import Split
    from trainkit.targets.target import Target

_SOFT_LIMIT, _HARD_LIMIT = 3, 8  # in standard deviations, for the networks and the other members
# Adam's steps are about the same size for every parameter, so multiplying a parameter by a
# constant gives it a learning rate of its own. A network's pace is such a constant.
_SLOW, _QUICK = 0.3, 2.0
_PACE_OF_SOLVED = 0.05  # what the linear model and the trees count as, in `tilt`
_MOST_ROWS, _MOST_VALUES = 50_000, 2**25  # that trees or a discriminant are solved on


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
    is_slow_to_fit = True  # so a config is tried out without `see_training_rows`

    paces: Tensor  # [networks, 1, 1]
    mean: Tensor  # [features], like the next two
    scale: Tensor
    salt: Tensor
    first_gain: Tensor
    tilts: Tensor | None  # [members of a team]
    slopes: Tensor  # of the linear models, [folds, features, outputs]
    intercepts: Tensor
    row_keys: Tensor | None  # the training rows' hashes, sorted, unless those alone give the folds
    row_folds: Tensor
    tree_keys: Tensor  # likewise, to look up `tree_answers`
    tree_answers: Tensor  # each training row's, from the trees of the team that judges it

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
        activation: str = "relu",
        spare_folds: int = 0,
        trees: int = 0,
        discriminant: bool = False,
        blend_pace: float = 1.0,
        tilt: float = 0.0,
    ) -> None:
        super().__init__()
        features, networks = math.prod(input_shape), folds * len(paces)
        numbers = min(numbers, features)
        self.folds, self.detail, self.follow_split = folds, detail, follow_split
        self.all_folds, self.discriminant = folds + spare_folds, discriminant
        self.blend_pace, self.activation = blend_pace, ACTIVATIONS[activation]()
        self.trees = Trees(folds, trees, out_features) if trees else None
        self.bins = Bins(numbers, bins, networks, curves)
        self.emphasis = nn.Parameter(torch.full((networks, features, 1), 1 / _QUICK))
        widths = [features + numbers * curves, *hidden]
        self.layers = nn.ModuleList(Layer(networks, *sizes, spread=1) for sizes in pairwise(widths))
        self.layers.append(Layer(networks, widths[-1], out_features, spread=0))
        self.dropout = nn.Dropout(dropout)
        team = [_PACE_OF_SOLVED] * (2 if trees else 1) + list(paces)
        self.trust = nn.Parameter(torch.zeros(len(team)))
        self.confidence = nn.Parameter(torch.zeros(1))
        self.register_buffer("paces", torch.tensor(list(paces) * folds).view(-1, 1, 1))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("salt", torch.randint(1, PRIME, (features,)))
        self.register_buffer("first_gain", torch.ones((networks, widths[0], 1) if trees else 1))
        self.register_buffer("slopes", torch.zeros(folds, features, out_features))
        self.register_buffer("intercepts", torch.zeros(folds, 1, out_features))
        tilts = tilt * torch.tensor(team).log() if tilt else None  # released checkpoints have none
        self.register_buffer("tilts", tilts, persistent=False)
        self.register_buffer("row_keys", None, persistent=False)
        if trees:
            self.register_buffer("tree_keys", torch.zeros(1).long(), persistent=False)
            self.register_buffer("tree_answers", torch.zeros(1, out_features), persistent=False)

    def see_training_rows(self, train: "Split", target: "Target") -> None:
        """Fit the scales, the linear models, the trees and the bins."""
        inputs, y, weights = train.take(slice(None))
        x = torch.tensor(inputs, dtype=self.mean.dtype).flatten(1)
        low, high = x.aminmax(dim=0)
        # Standardised, a rare category would dwarf the other features.
        is_flag = ((x == low) | (x == high)).all(0)
        scale = torch.where(is_flag, high - low, x.std(0, correction=0))
        self.mean.copy_(x.mean(0))
        self.scale.copy_(torch.where(scale > 0, scale, 1))
        dependence, count = train.dependence, self.all_folds
        if self.follow_split and (folds := dependent_folds(dependence, len(x), count)) is not None:
            self.row_keys, order = self._hash(x).sort(stable=True)
            self.register_buffer("row_folds", folds[order], persistent=False)
        weights = np.ones(len(y)) if weights is None else weights
        folds, standardised = self.fold_of(x), self._standardised(x)
        most = min(_MOST_ROWS, max(256, _MOST_VALUES // x.shape[1]))
        rows = torch.randperm(len(x))[:most].numpy()
        plain, y, weights = _clipped(standardised[rows]), y[rows], weights[rows]
        self._solve_linear(plain.numpy(), y, weights, folds[rows], target)
        self.bins.fit(standardised)
        variances = _squashed(standardised).square().mean(0)
        if self.trees is None:
            curves = len(self.bins.columns) * self.bins.size
            self.first_gain.copy_((variances.sum() + curves / 4).clamp(min=1).rsqrt())
            return
        sample = plain, torch.tensor(y), torch.tensor(weights).to(x), self._learns(folds[rows])
        self._favour(self.trees.grow(*sample, target), variances)
        self._remember_trees(x, folds % self.folds)

    def _learns(self, folds: Tensor) -> Tensor:
        """[teams, rows]: all rows but its own fold's, unless it is alone or that leaves none."""
        learns = folds != torch.arange(self.folds)[:, None]
        return learns | ~learns.any(1, keepdim=True)

    def _solve_linear(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray, folds: Tensor, target: "Target"
    ) -> None:
        """Gradient descent would not get there where features are nearly copies of each other."""
        fit = target.fit_discriminant if self.discriminant else target.fit_linear
        most = len(x) if self.discriminant else target.rows_for_linear(x.shape[1])
        for fold, rows in enumerate(self._learns(folds[:most]).numpy()):
            solved = fit(x[:most][rows], y[:most][rows], weights[:most][rows])
            self.slopes[fold], self.intercepts[fold] = map(torch.from_numpy, solved)

    def _favour(self, use: Tensor, variances: Tensor) -> None:
        """Turn down the features that a team's trees found no use for."""
        share = use / use.sum(1, keepdim=True)
        # Features of equal use all get 1, however many they are.
        gain = ((share / share.square().sum(1, keepdim=True)).clamp(max=1) + 0.002).sqrt()
        of_curves = gain[:, self.bins.columns].repeat_interleave(self.bins.size, 1)
        variance = gain.square() @ variances + of_curves.square().sum(1) / 4
        gains = torch.cat([gain, of_curves], 1) * variance.clamp(min=1).rsqrt()[:, None]
        self.first_gain.copy_(gains.repeat_interleave(len(self.paces) // self.folds, 0)[..., None])

    def _remember_trees(self, x: Tensor, judges: Tensor) -> None:
        """Asking the trees at every step would cost about as much as the networks do."""
        assert self.trees is not None
        answers = [
            self.trees(_clipped(self._standardised(rows)))[teams, torch.arange(len(rows))]
            for rows, teams in zip(x.split(512), judges.split(512), strict=True)
        ]
        self.tree_keys, order = row_key(x).sort(stable=True)
        self.tree_answers = torch.cat(answers)[order]

    def forward(self, x: Tensor) -> Tensor:
        """[rows, outputs]; in training, [rows, members, outputs], with the blend as the last."""
        answers = self.answers(x)
        if not self.training:
            return self._blended(answers.mean(0), self.tilts)
        fold, teams = self.fold_of(x), torch.arange(self.folds, device=x.device)[:, None]
        judges = (fold % self.folds == teams)[:, None, :, None]
        blend = self._blended((answers.detach() * judges).sum(0))
        if self.all_folds > self.folds:  # every team has learnt a spare fold's rows
            blend = torch.where(fold[:, None] < self.folds, blend, blend.detach())
        if self.all_folds > 1:
            answers = torch.where((fold == teams)[:, None, :, None], answers.detach(), answers)
        return torch.cat([answers.flatten(0, 1), blend[None]]).transpose(0, 1)

    def answers(self, raw: Tensor) -> Tensor:
        """Every member's outputs, [folds, members, rows, outputs]: linear, trees, then networks."""
        x = self._standardised(raw)
        plain = _clipped(x)
        solved = [plain @ self.slopes + self.intercepts]
        if self.trees is not None and self.training:
            remembered = looked_up(self.tree_answers, self.tree_keys, row_key(raw))
            solved.append(remembered.expand(self.folds, -1, -1))
        elif self.trees is not None:
            solved.append(self.trees(plain))

        h = torch.cat([_squashed(x).expand(len(self.paces), -1, -1), self.bins(x)], 2)
        # One weight for each feature, curves and all, which decays unless the feature is of use.
        of_features = _QUICK * self.emphasis
        of_curves = of_features.index_select(1, self.bins.columns) * self.paces.sqrt() * self.detail
        gain = torch.cat([of_features, of_curves.repeat_interleave(self.bins.size, 1)], 1)
        first, *others = self.layers
        h = first(h, self.paces, gain * self.first_gain)
        for layer in others:
            h = layer(self.dropout(self.activation(h)), self.paces, h.shape[2] ** -0.5)
        return torch.cat([torch.stack(solved, 1), h.unflatten(0, (self.folds, -1))], 1)

    def fold_of(self, x: Tensor) -> Tensor:
        """Each row's fold. A batch does not say which rows it holds, so they go by a hash."""
        if self.row_keys is None:
            return self._hash(x) % PRIME % self.all_folds
        return looked_up(self.row_folds, self.row_keys, self._hash(x))

    def _hash(self, x: Tensor) -> Tensor:
        whole = (self._standardised(x).clamp(-1e3, 1e3) * 4096).long()
        return (whole * self.salt).sum(1)

    def _standardised(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.mean) / self.scale

    def _blended(self, team: Tensor, tilts: Tensor | None = None) -> Tensor:
        """The blend learns from single teams, but averaging them steadies quick members most."""
        shares = (self.blend_pace * self.trust + (0 if tilts is None else tilts)).softmax(0)
        total = (self.blend_pace * _SLOW * self.confidence).exp()  # free, to calibrate the blend
        return (team * (shares * total)[:, None, None]).sum(0)


def _clipped(x: Tensor) -> Tensor:
    return x.clamp(-_HARD_LIMIT, _HARD_LIMIT)


def _squashed(x: Tensor) -> Tensor:
    """Nearly the same near 0, and never past the limit, so that no outlier dominates."""
    return _SOFT_LIMIT * torch.tanh(x / _SOFT_LIMIT)
