"""Permutation importance: how much worse a network does when an input is shuffled among rows."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from trainkit.common.statistics import Weights
from trainkit.inputs.encoder import Parts
from trainkit.inputs.split import Split
from trainkit.models.network import outputs_of
from trainkit.targets.metric import LOSS
from trainkit.targets.target import Target

REPEATS = 5
_MOST_ROWS = 2_000
_FEWEST_ROWS = 200
_MOST_INPUTS = 200  # each shuffle runs the whole network, so all would take quadratic time
_VALUES_IN_ALL = 2**26  # over all shuffles, which bounds the time on wide inputs


@dataclass(frozen=True)
class Importance:
    measure: str
    error: float  # with nothing shuffled
    rows: int
    unshuffled: int  # inputs past the most that are tried
    rises: list[tuple[str, float, float]]  # name, mean rise in error, its spread; largest first


def permutation_importance(
    network: nn.Module, rows: Split, target: Target, groups: Parts
) -> Importance:
    """Each of `groups` indexes part of one input row, and that part moves as a whole."""
    generator = np.random.default_rng(0)
    shuffles = REPEATS * min(len(groups), _MOST_INPUTS)
    affordable = _VALUES_IN_ALL // (shuffles * math.prod(rows.input_shape))
    count = min(len(rows), _MOST_ROWS, max(affordable, _FEWEST_ROWS))
    sample = np.sort(generator.choice(len(rows), count, replace=False))
    x, y, weights = rows.take(sample)
    x = x.copy()
    error = _error(outputs_of(network, x), y, weights, target)
    orders = [generator.permutation(count) for _ in range(REPEATS)]

    rises = []
    for name in _likeliest(network, x, groups) if len(groups) > _MOST_INPUTS else groups:
        place = (slice(None), *groups[name])
        original = x[place].copy()
        errors = []
        for order in orders:
            x[place] = original[order]
            errors.append(_error(outputs_of(network, x), y, weights, target))
        x[place] = original
        rises.append((name, float(np.mean(errors)) - error, float(np.std(errors, ddof=1))))
    rises.sort(key=lambda rise: -rise[1])
    measure = target.loss_name if target.importance.name == LOSS else target.importance.label
    return Importance(measure, error, count, len(groups) - len(rises), rises)


def _likeliest(network: nn.Module, x: np.ndarray, groups: Parts) -> list[str]:
    """The inputs whose spread moves the outputs most, going by the network's gradients."""
    inputs = torch.tensor(x, dtype=next(network.parameters()).dtype, requires_grad=True)
    outputs = network(inputs)
    signs = np.random.default_rng(0).choice([-1, 1], outputs.shape)  # so that classes don't cancel
    [slopes] = torch.autograd.grad(
        outputs, inputs, outputs.new_tensor(signs), materialize_grads=True
    )
    effects = slopes.square().mean(0).numpy() * x.var(0)
    return sorted(groups, key=lambda name: -effects[groups[name]].sum())[:_MOST_INPUTS]


def _error(outputs: np.ndarray, y: np.ndarray, weights: Weights, target: Target) -> float:
    return target.measure([target.importance], outputs, y, weights)[target.importance.name]
