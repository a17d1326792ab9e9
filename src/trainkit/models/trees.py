"""Boosted trees, grown before training, for the sharp rules that networks are slow to find.

A tree asks every row the same few questions, so its leaf is a binary number and plain tensor
arithmetic finds it. Each team has trees of its own, and all teams grow theirs at once.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from trainkit.models.bins import bin_edges

if TYPE_CHECKING:
    from trainkit.targets.target import Target

_DEPTH, _BINS, _RATE, _PENALTY = 6, 32, 0.15, 5.0
_PATIENCE = 15  # trees
# A tree's questions come from a sample of rows and features, so that no table makes them slow.
_ROWS, _FEATURES = 2048, 16
_AT_ONCE = 50  # trees, which bounds the memory of a prediction


class Trees(nn.Module):
    features: Tensor  # [teams, trees, depth], like the next
    cuts: Tensor
    leaves: Tensor  # [teams, trees, 2 ** depth, outputs]

    def __init__(self, teams: int, trees: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(teams, trees, _DEPTH, dtype=torch.long))
        self.register_buffer("cuts", torch.zeros(teams, trees, _DEPTH))
        self.register_buffer("leaves", torch.zeros(teams, trees, 2**_DEPTH, outputs))

    def forward(self, x: Tensor) -> Tensor:
        """[rows, features] to [teams, rows, outputs]."""
        teams, trees, size, _ = self.leaves.shape
        columns, values = x.T.contiguous(), self.leaves.flatten(0, 2)
        first_leaves = size * torch.arange(teams * trees, device=x.device).view(teams, trees, 1)
        totals = []
        for some in (slice(start, start + _AT_ONCE) for start in range(0, trees, _AT_ONCE)):
            leaf = _leaf(columns, self.features[:, some], self.cuts[:, some])
            totals.append(nn.functional.embedding(first_leaves[:, some] + leaf, values).sum(1))
        return torch.stack(totals).sum(0)

    def grow(
        self, x: Tensor, y: Tensor, weights: Tensor, learns: Tensor, target: "Target"
    ) -> Tensor:
        """Add trees while the held-out rows gain. Gives each feature's use, [teams, features].

        `learns` is [teams, rows], and says which rows each team may see.
        """
        columns, (teams, trees, size, _) = x.T.contiguous(), self.leaves.shape
        edges, codes = _binned(columns)
        weights = weights / weights.mean()
        held_out = ~learns if not learns.all() else learns
        team, row = held_out.nonzero().T
        learnt = (learns * weights)[:, None]
        [guess] = target.constant_guess(y.numpy(), weights.numpy()).values()
        start = torch.tensor(guess, dtype=x.dtype)
        outputs = start[:, None].repeat(teams, 1, len(x))  # [teams, outputs, rows]

        # What a line gains gives each feature a first use, since a wide table's are not all tried.
        residuals, curvatures = (learnt * each for each in target.newton_terms(outputs, y))
        use = ((residuals @ x) ** 2 / (curvatures @ x**2 + _PENALTY)).mean(1)
        use = use * min(1, _ROWS / len(x)) + 1e-9
        best, kept = math.inf, 0
        for tree in range(trees + 1):
            losses = target.losses(outputs[team, :, row][None], y[row][None])[0]
            if (loss := float((losses.mean(1) * weights[row]).sum())) < best:
                best, kept = loss, tree
            if tree in (trees, kept + _PATIENCE):
                break
            residuals, curvatures = (learnt * each for each in target.newton_terms(outputs, y))
            turn = tree % len(start)  # one output chooses the questions, and all get leaves
            terms = torch.complex(residuals[:, turn], curvatures[:, turn])
            features, places, gains = _questions(codes, terms, learns, use)
            use.scatter_add_(1, features, gains)
            self.features[:, tree], self.cuts[:, tree] = features, edges[features, places]

            leaf = _leaf(columns, features, self.cuts[:, tree])[:, None].expand_as(outputs)
            zeros = x.new_zeros(teams, len(start), size)
            sums, totals = (zeros.scatter_add(2, leaf, each) for each in (residuals, curvatures))
            values = _RATE * sums / (totals + _PENALTY)
            outputs += values.gather(2, leaf)
            self.leaves[:, tree] = values.mT
        self.leaves[:, kept:] = 0
        self.leaves[:, 0] += start
        return use


def _leaf(columns: Tensor, features: Tensor, cuts: Tensor) -> Tensor:
    """From [features, rows] and questions [..., depth], each row's leaf, [..., rows]."""
    leaf = columns.new_zeros(())
    for level in range(_DEPTH):
        asked = nn.functional.embedding(features[..., level], columns)
        leaf = 2 * leaf + (asked > cuts[..., level, None]).to(leaf.dtype)
    return leaf.long()


def _binned(columns: Tensor) -> tuple[Tensor, Tensor]:
    """Cuts [features, bins], and how many of them each value is above, [features, rows]."""
    edges = columns.new_empty(len(columns), _BINS)
    for number, column in enumerate(columns.numpy()):
        distinct, lows = np.unique(column), bin_edges(column, _BINS - 1)
        # Not quite halfway to the next value, so that rounding moves no likely value across a cut.
        highs = np.append(distinct, distinct[-1] + 1)[np.searchsorted(distinct, lows) + 1]
        edges[number] = torch.tensor(
            np.pad(lows + 0.49 * (highs - lows), (0, _BINS - len(lows)), "edge")
        )
    return edges, torch.searchsorted(edges, columns, out_int32=True).to(torch.uint8)


def _questions(codes: Tensor, terms: Tensor, learns: Tensor, use: Tensor) -> list[Tensor]:
    """One tree's features, places of cuts, and gains, each [teams, depth].

    `terms` are residuals and curvatures as complex numbers, so that one pass sums both.
    """
    teams, count = len(use), min(_FEATURES, math.ceil(0.7 * len(codes)))
    tried = torch.multinomial(0.7 * use / use.sum(1, keepdim=True) + 0.3 / len(codes), count)
    size = min(_ROWS, math.ceil(0.8 * learns.sum(1).min()))
    rows = torch.stack([own[torch.randperm(len(own))[:size]] for own in map(_places, learns)])
    codes = torch.stack([codes[f].index_select(1, r) for f, r in zip(tried, rows, strict=True)])
    codes, terms = codes.long(), terms.gather(1, rows)[:, None].expand(-1, count, -1)
    node, team, found = torch.zeros_like(rows), torch.arange(teams), []
    for level in range(_DEPTH):
        sums = terms.new_zeros(teams, count, 2**level, _BINS)
        sums.flatten(2).scatter_add_(2, codes + _BINS * node[:, None], terms)
        left = sums.cumsum(3)
        whole = left[..., -1:]
        gains = (_merit(left) + _merit(whole - left) - _merit(whole)).sum(2)
        gain, choice = gains.flatten(1).max(1)
        column, place = choice // _BINS, choice % _BINS
        node = 2 * node + (codes[team, column] > place[:, None])
        found.append((tried[team, column], place, gain.clamp(min=0)))
    return [torch.stack(each, 1) for each in zip(*found, strict=True)]


def _places(mask: Tensor) -> Tensor:
    return mask.nonzero()[:, 0]


def _merit(sums: Tensor) -> Tensor:
    """Twice what a Newton step on these rows takes off the loss."""
    return sums.real.contiguous().square() / (sums.imag + _PENALTY)
