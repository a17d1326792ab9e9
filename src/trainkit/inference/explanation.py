"""What a model learned: one unit's arithmetic on one row, and what the inputs are worth."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from trainkit.data.dataset import Dataset, Encoder
from trainkit.data.images import ImageEncoder
from trainkit.data.series import SeriesEncoder
from trainkit.data.tables.encoder import TableEncoder
from trainkit.data.transfer.encoder import TransferEncoder
from trainkit.errors import UserError
from trainkit.inference.arithmetic import Arithmetic, work_through
from trainkit.inference.importance import Importance, permutation_importance
from trainkit.inference.predictions import answer_columns
from trainkit.inference.predictor import Predictor
from trainkit.network import outputs_of
from trainkit.text import figure

_MOST_PARTS = 64
_REGIONS = (("top", "middle", "bottom"), ("left", "centre", "right"))

Parts = dict[str, tuple[Any, ...]]  # by name, an index into one input row


@dataclass(frozen=True)
class Explanation:
    row: str  # which one, in words
    outcome: str  # what the model predicts for it, beside the truth
    arithmetic: Arithmetic | None
    importance: Importance
    side: str  # "validation", or "training" when nothing was held out


def explain(predictor: Predictor, dataset: Dataset, unit: int | None, row: int) -> Explanation:
    rows, encoder, network = dataset.val, predictor.encoder, predictor.network
    if (dataset.input_shape, dataset.encoder.feature_names, dataset.target.labels) != (
        predictor.input_shape, encoder.feature_names, predictor.target.labels,
    ):  # fmt: skip
        raise UserError(f"{predictor.path} was not trained by the run that is recorded beside it.")
    side = "training" if rows is dataset.train else "validation"
    if not 0 <= row < len(rows):
        raise UserError(f"There is no {side} row {row}. Choose --row from 0 to {len(rows) - 1}.")
    known_as = dataset.val_names[row] if dataset.val_names else f"data row {rows.index[row] + 1:,}"
    return Explanation(
        row=f"{side} row {row} ({known_as})",
        outcome=_outcome(predictor, rows.x[row], rows.y[row]),
        arithmetic=work_through(network, rows.x[row], unit, partial(_name, encoder, rows.x[row])),
        importance=permutation_importance(
            network, rows, predictor.target, _parts(encoder, predictor.input_shape)
        ),
        side=side,
    )


def _outcome(predictor: Predictor, x: np.ndarray, y: np.ndarray) -> str:
    target = predictor.target
    outputs = outputs_of(predictor.network, x[None])
    first, *others = answer_columns(outputs.astype(np.float64), target).row(0)
    if target.is_class:
        predicted, truth = f"{first} (probability {max(others):.4f})", target.labels[int(y)]
    else:
        predicted, truth = figure(first), figure(target.in_units(y)[0])
        if (target.mean, target.scale) != (0, 1):
            predicted += f" (output {outputs[0, 0]:.4f} × {figure(target.scale)}"
            predicted += f" {'-' if target.mean < 0 else '+'} {figure(abs(target.mean))})"
    return f"The model predicts {target.name} = {predicted}; the truth is {truth}."


def _name(encoder: Encoder, x: np.ndarray, place: tuple[int, ...]) -> str:
    """An input's name and, if it was scaled, the value that it had before."""
    scaling = None
    if isinstance(encoder, TableEncoder):
        name = encoder.feature_names[place[0]]
        if any(used.column == name and used.kind != "date" for used in encoder.inputs):
            scaling = encoder.scales.get(name)
    elif isinstance(encoder, SeriesEncoder):
        step, channel = place
        name = f"{encoder.feature_names[channel]}[t-{encoder.window - step}]"
        scaling = encoder.means[channel], encoder.scales[channel]
    elif isinstance(encoder, ImageEncoder) and not isinstance(encoder, TransferEncoder):
        channel, *pixel = place
        name = f"{encoder.feature_names[channel]}{pixel}"
        scaling = encoder.means[channel], encoder.scales[channel]
    else:
        name = f"x{list(place)}"
    if scaling is None or scaling == (0, 1):
        return name
    mean, scale = scaling
    # Digits past those that float32 carries would show as noise.
    value = round(float(x[place]) * scale + mean, 5 - int(np.log10(scale))) + 0.0
    return f"{name} = {value:.6g}"


def _parts(encoder: Encoder, shape: tuple[int, ...]) -> Parts:
    """What is shuffled as one: a source column, a stretch of the past, a region of an image."""
    everything = slice(None)
    if isinstance(encoder, TableEncoder):
        return {column: (span,) for column, span in encoder.spans.items()}
    if isinstance(encoder, SeriesEncoder):
        if len(encoder.feature_names) > 1:
            return {name: (everything, n) for n, name in enumerate(encoder.feature_names)}
        # The latest steps one by one, and earlier ones in stretches that double.
        window = encoder.window
        lags = sorted({0, window, *(min(2**n, window) for n in range(window.bit_length()))})
        return {
            f"{encoder.feature_names[0]}[t-{far}{f' to t-{near + 1}' * (far > near + 1)}]": (
                slice(window - far, window - near),
            )
            for near, far in itertools.pairwise(lags)
        }
    if isinstance(encoder, TransferEncoder):  # few, since each may cost a pass through blocks
        return {f"features[{part.start}:{part.stop}]": (part,) for part in _cut(shape[0], 4)}
    if isinstance(encoder, ImageEncoder):
        bands = (
            zip(names, _cut(size, 3), strict=False)
            for names, size in zip(_REGIONS, shape[1:], strict=True)
        )
        return {
            f"{down} {across}": (everything, rows, columns)
            for (down, rows), (across, columns) in itertools.product(*bands)
        }
    return {
        f"x[{part.start}{f':{part.stop}' * (part.stop > part.start + 1)}]": (part,)
        for part in _cut(shape[0], _MOST_PARTS)
    }


def _cut(size: int, most: int) -> list[slice]:
    edges = np.linspace(0, size, min(size, most) + 1).round().astype(int).tolist()
    return list(itertools.starmap(slice, itertools.pairwise(edges)))
