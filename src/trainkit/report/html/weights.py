"""The first layer of any exported model, by the names of its inputs where they can be told."""

import math
from pathlib import Path

import numpy as np
import safetensors

from trainkit.common.errors import UserError
from trainkit.report.html.charts import BLUE, ORANGE, Chart, Spec, axis, named_axis
from trainkit.runs.export import MODEL_FILE, Export
from trainkit.runs.json_files import read_json

_MOST_INPUTS, _MOST_UNITS, _MOST_TILES, _MOST_PIXELS = 40, 64, 8, 64
_ABOVE = {"x": 1, "xanchor": "right", "lenmode": "pixels", "len": 170}


def first_layer(folder: Path) -> Chart | None:
    if not (folder / MODEL_FILE).is_file():
        return None
    export = read_json(folder / MODEL_FILE, Export)
    name = next((p.name for p in export.parameters if len(p.shape) > 1 and p.count), None)
    if name is None:
        return None
    weights, shape = _read(folder, export, name), export.input_shape
    features = export.preprocessing.get("feature_names", [])
    if len(shape) == 3 and len(features) == shape[0]:
        if weights.shape[1:] == (math.prod(shape),):
            weights = weights.reshape(-1, *shape)
        if weights.ndim == 4 and weights.shape[1] == len(features):
            return _tiles(name, weights, features)
        features = []
    elif len(shape) == 2 and weights.shape[1:] == (shape[0] * len(features),):
        features = [f"{each}, t−{lag}" for lag in range(shape[0], 0, -1) for each in features]
    return _by_input(name, weights, features)


def _read(folder: Path, export: Export, name: str) -> np.ndarray:
    if export.weights_file is None:
        return np.array(export.weights[name], np.float32)
    try:
        with safetensors.safe_open(folder / export.weights_file, "numpy") as file:
            return file.get_tensor(name).astype(np.float32)
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"{folder / export.weights_file} is missing or damaged.") from error


def _by_input(name: str, weights: np.ndarray, features: list[str]) -> Chart:
    # Torch puts inputs second, but a module of the user's may put them anywhere.
    inputs = next((n for n in (1, *range(weights.ndim)) if weights.shape[n] == len(features)), None)
    if inputs is None:
        inputs, features = 1, [f"input {number}" for number in range(weights.shape[1])]
    matrix = np.moveaxis(weights, inputs, 0).reshape(len(features), -1)  # [inputs, units]
    shown = np.sort(np.argsort(-np.abs(matrix).mean(1), kind="stable")[:_MOST_INPUTS])
    caption = "Orange is positive and blue negative. Weights act on the inputs as scaled."
    if len(shown) < len(features):
        caption += f" Of {len(features):,} inputs, the {len(shown)} with the largest weights."
    if matrix.shape[1] > _MOST_UNITS:
        caption += f" The first {_MOST_UNITS} of {matrix.shape[1]:,} units."
    matrix, features = matrix[shown, :_MOST_UNITS], [features[place] for place in shown]

    layout = {"yaxis": named_axis("", features) | {"autorange": "reversed"}}
    if matrix.shape[1] == 1:
        layout["xaxis"] = axis("weight") | {"zeroline": True}
        trace = _bars(matrix[:, 0], features)
    else:
        layout["xaxis"] = axis() | {
            "showgrid": False,
            "nticks": min(matrix.shape[1], 4),
        }
        caption = f"A column for each unit. {caption}"
        trace = _heatmap(matrix) | {
            "xgap": 1,
            "ygap": 1,
            "text": [[feature] * matrix.shape[1] for feature in features],
            "hovertemplate": "%{text} to unit %{x}: %{z:.4g}<extra></extra>",
        }
    return Chart(name, [trace], layout, caption, 120 + 20 * len(features))


def _bars(weights: np.ndarray, features: list[str]) -> Spec:
    return {
        "type": "bar",
        "orientation": "h",
        "x": weights,
        "marker": {"color": np.where(weights > 0, ORANGE, BLUE).tolist()},
        "hovertext": features,
        "hovertemplate": "%{hovertext}: %{x}<extra></extra>",
    }


def _tiles(name: str, weights: np.ndarray, channels: list[str]) -> Chart:
    """Each unit's weights in the shape of the pixels that it sees, with a row for each channel."""
    step = math.ceil(max(weights.shape[2:]) / _MOST_PIXELS)
    tiles = weights[:_MOST_TILES, :, ::step, ::step]
    spaced = np.pad(tiles, ((0, 0), (0, 0), (0, 1), (0, 1)), constant_values=np.nan)
    units, _, height, width = spaced.shape
    mosaic = spaced.transpose(1, 2, 0, 3).reshape(-1, units * width)[:-1, :-1]
    columns = [width * (unit + 0.5) - 1 for unit in range(units)]
    rows = [height * (row + 0.5) - 1 for row in range(len(channels))]
    square = {"constrain": "domain", "showline": False}
    layout = {
        "xaxis": named_axis("", [f"unit {unit}" for unit in range(units)], columns) | square,
        "yaxis": named_axis("", channels, rows)
        | square
        | {"autorange": "reversed", "scaleanchor": "x"},
    }
    caption = "What each unit looks for: orange is positive and blue negative."
    if units < len(weights):
        caption += f" The first {units} of {len(weights):,} units."
    trace = _heatmap(mosaic) | {"hovertemplate": "%{z:.4g}<extra></extra>", "hoverongaps": False}
    return Chart(name, [trace], layout, caption, 130 + 100 * len(channels))


def _heatmap(values: np.ndarray) -> Spec:
    return {
        "type": "heatmap",
        "z": np.ascontiguousarray(values),
        "zmid": 0,
        "colorscale": [[0, BLUE], [0.5, "#f7f7f7"], [1, ORANGE]],
        "colorbar": {"orientation": "h", "thickness": 8, "outlinewidth": 0, **_ABOVE},
    }
