"""One unit of a network's first layer on one row, term by term."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from trainkit.common.errors import UserError
from trainkit.models.cnn import CNN
from trainkit.models.deep_cnn import DeepCNN
from trainkit.models.ensemble import Ensemble
from trainkit.models.forecaster import Forecaster
from trainkit.models.gru import GRU, GRULayer
from trainkit.models.head import Head
from trainkit.models.line import Line
from trainkit.models.mlp import MLP

Namer = Callable[[tuple[int, ...]], str]  # a place in one input row, to its name


@dataclass(frozen=True, eq=False)
class Arithmetic:
    subject: str  # which unit, and where its weights are in model.json
    names: list[str]
    inputs: np.ndarray
    weights: np.ndarray
    bias: float
    steps: list[tuple[str, float]]  # what the network makes of the sum, in order
    remark: str = ""

    @property
    def total(self) -> float:
        return float(self.inputs @ self.weights + self.bias)


@torch.no_grad()
def work_through(
    network: nn.Module, row: np.ndarray, unit: int | None, name: Namer
) -> Arithmetic | None:
    """None for a network whose first layer is unknown. The default unit is the first."""
    x = torch.tensor(row[None], dtype=next(network.parameters()).dtype)
    network.eval()
    if type(network) is Line:
        weight = getattr(network, network.slope)
        _checked(unit, 1)
        bias = 0.0 if network.b is None else network.b.item()
        return Arithmetic("The line", [name((0,))], _numbers(x[0]), _numbers(weight), bias, [])
    if type(network) is GRU:
        return _recurrent(network, x, unit, name)
    if type(network) in (MLP, CNN, DeepCNN):
        return _feed_forward(network, x, unit, name)
    if type(network) is Head:
        features = network.norm(network.blocks(x))
        return _feed_forward(network.layers, features, unit, _feature_name, "layers.")
    if type(network) is Forecaster:
        return _linear_path(network, x, unit, name)
    if type(network) is Ensemble:
        return _first_member(network, x, unit, name)
    return None


def _feature_name(place: tuple[int, ...]) -> str:
    return f"feature {place[0]}, normalised"


def _linear_path(network: Forecaster, x: Tensor, unit: int | None, name: Namer) -> Arithmetic:
    linear = network.linear
    unit = _checked(unit, linear.out_features)
    output = network(x)[0, unit].item()
    correction = output - linear(x.flatten(1))[0, unit].item()
    return Arithmetic(
        f"The linear forecast of step {unit + 1} (row {unit} of linear.weight)",
        [name(place) for place in np.ndindex(*x.shape[1:])],
        _numbers(x),
        _numbers(linear.weight[unit]),
        linear.bias[unit].item(),
        [("the network's correction", correction), ("output", output)],
    )


def _first_member(network: Ensemble, x: Tensor, unit: int | None, name: Namer) -> Arithmetic:
    first, calls = network.layers[0], []
    with first.register_forward_hook(lambda _, given, sums: calls.append((*given, sums))):
        network(x)
    inputs, pace, gain, sums = (tensor[0] for tensor in calls[0])
    unit = _checked(unit, sums.shape[1])
    weights = (first.get_parameter("weight")[0] * pace * gain)[:, unit]
    names = [name(place) for place in np.ndindex(*x.shape[1:])]
    activated = _label(network.activation), network.activation(sums[0, unit]).item()
    curves = itertools.product(network.bins.columns.tolist(), range(network.bins.size))
    return Arithmetic(
        f"Unit {unit} of the first of {len(network.paces)} networks",
        [*names, *(f"curve {curve} of {names[column]}" for column, curve in curves)],
        _numbers(inputs),
        _numbers(weights),
        (sums[0, unit] - inputs[0] @ weights).item(),
        [activated] if len(network.layers) > 1 else [],
        "Inputs are squashed, and also pass through learned curves. The weights are column "
        f"{unit} of layers.0.weight[0], times the network's pace and each input's gain.",
    )


def _feed_forward(
    network: nn.Module, x: Tensor, unit: int | None, name: Namer, prefix: str = ""
) -> Arithmetic:
    layers = list(network.named_children())
    weighted = [n for n, (_, layer) in enumerate(layers) if type(layer) in (nn.Linear, nn.Conv2d)]
    key, first = layers[weighted[0]]
    assert isinstance(first, nn.Linear | nn.Conv2d) and first.bias is not None
    unit = _checked(unit, len(first.weight))
    value = first(x.flatten(1) if isinstance(first, nn.Linear) else x)

    places = list(np.ndindex(*x.shape[1:]))
    inputs, weights = _numbers(x[0]), _numbers(first.weight[unit])
    spot: tuple[int, ...] = ()
    subject = f"{'Hidden unit' if len(weighted) > 1 else 'Output'} {unit}"
    if isinstance(first, nn.Conv2d):
        spot = top, left = divmod(int(value[0, unit].argmax()), x.shape[3])
        subject = f"Filter {unit} at pixel [{top}, {left}], where it responds most"
        patch = nn.functional.pad(x[0], (1, 1, 1, 1))[:, top : top + 3, left : left + 3]
        places = [(c, top + i - 1, left + j - 1) for c, i, j in np.ndindex(*patch.shape)]
        inputs = _numbers(patch)

    steps = []
    for _, layer in layers[weighted[0] + 1 :]:
        if isinstance(layer, nn.Dropout | nn.MaxPool2d | nn.Conv2d):  # past the activation
            break
        value = layer(value)
        steps.append((_label(layer), value[(0, unit, *spot)].item()))
    return Arithmetic(
        f"{subject} (row {unit} of {prefix}{key}.weight)",
        [name(place) if _is_inside(place, x) else "padding" for place in places],
        inputs,
        weights,
        first.bias[unit].item(),
        steps,
    )


def _recurrent(network: GRU, x: Tensor, unit: int | None, name: Namer) -> Arithmetic:
    """The last step: a candidate from the input and the gated state, blended with that state."""
    layer = network.layers[0]
    assert isinstance(layer, GRULayer)
    unit = _checked(unit, layer.units)
    places: list[tuple[int, ...]]
    if x.ndim == 4:  # an image's rows are its steps
        steps = x[0].transpose(0, 1).flatten(1)
        places = [(c, len(steps) - 1, j) for c, j in np.ndindex(x.shape[1], x.shape[3])]
    else:
        steps = x[0]
        places = [(len(steps) - 1, *channel) for channel in np.ndindex(x.shape[2])]
    states = [x.new_zeros(layer.units, 1), *layer(steps[:, :, None].unbind())]
    before, after = states[-2][:, 0], states[-1][:, 0]
    from_input, from_state = layer.input(steps[-1]), layer.state(before)
    reset, keep, new = unit, layer.units + unit, 2 * layer.units + unit  # rows of the weights
    gates = torch.sigmoid(from_input + from_state)
    candidate = layer.activation(from_input[new] + gates[reset] * from_state[new])
    return Arithmetic(
        f"Hidden unit {unit} at the last step",
        [*map(name, places), *(f"reset × state[{n}]" for n in range(layer.units))],
        _numbers(torch.cat([steps[-1], gates[reset] * before])),
        _numbers(torch.cat([layer.input.weight[new], layer.state.weight[new]])),
        (layer.input.bias[new] + gates[reset] * layer.state.bias[new]).item(),
        [
            (f"{_label(layer.activation)}: the candidate", candidate.item()),
            ("previous state", before[unit].item()),
            ("share of it kept", gates[keep].item()),
            ("new state", after[unit].item()),
        ],
        f"The weights are row {new} of layers.0.input.weight and layers.0.state.weight. The unit's "
        f"reset gate, {gates[reset]:.4f}, scales the previous state and its bias.",
    )


def _checked(unit: int | None, count: int) -> int:
    if unit is not None and not 0 <= unit < count:
        raise UserError(f"The first layer has no unit {unit}. Choose --unit from 0 to {count - 1}.")
    return unit or 0


def _is_inside(place: tuple[int, ...], x: Tensor) -> bool:
    return all(0 <= at < size for at, size in zip(place, x.shape[1:], strict=True))


def _label(layer: nn.Module) -> str:
    return f"after {type(getattr(layer, 'norm', layer)).__name__}"


def _numbers(tensor: Tensor) -> np.ndarray:
    return tensor.detach().double().numpy().ravel()
