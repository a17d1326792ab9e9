"""Charts as plotly.js describes them. Their shared look, and all escaping, are in charts.js."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

BLUE, ORANGE, GREEN, RED, GREY, INK = (
    "#2f6fce", "#e07b28", "#1f9470", "#c9424a", "#8a93a0", "#1d2530",
)  # fmt: skip
PALETTE = (BLUE, ORANGE, GREEN, RED, "#8661c5", "#1a9fb5", "#c75fa3", "#8c6b4a", "#8f9a27", GREY)
NAMES = {
    "loss": "loss", "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy",
    "f1": "F1", "roc_auc": "ROC AUC", "mse": "MSE", "rmse": "RMSE", "mae": "MAE", "r2": "R²",
}  # fmt: skip

_LOG_FROM_RATIO = 30
_LONGEST_TICK = 24

Spec = dict[str, Any]


@dataclass
class Chart:
    title: str
    data: list[Spec]
    layout: Spec = field(default_factory=dict)
    caption: str = ""
    height: int = 280


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> Spec:
    mode = "lines" if len(x) > 1 else "markers"
    return {"name": name, "x": x, "y": y, "mode": mode, "line": {"color": colour, **style}}


def dots(name: str, x: Any, y: Any, colour: str, **style: Any) -> Spec:
    return {"name": name, "x": x, "y": y, "mode": "markers", "marker": {"color": colour, **style}}


def axis(title: str = "", values: Iterable[float | None] = ()) -> Spec:
    """A numeric axis, logarithmic if the `values` given call for it."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    if not known or min(known) <= 0 or max(known) < _LOG_FROM_RATIO * min(known):
        return {"title": {"text": title}, "type": "linear"}
    decades = math.log10(max(known)) - math.log10(min(known))
    return {"title": {"text": title}, "type": "log", "dtick": math.ceil(decades / 6)}


def named_axis(title: str, names: Sequence[str], at: Iterable[float] | None = None) -> Spec:
    """Names at the positions 0, 1, …: as values, plotly would read some as numbers or dates."""
    return {
        "title": {"text": title},
        "tickvals": list(range(len(names)) if at is None else at),
        "ticktext": [_shortened(name) for name in names],
        "showgrid": False,
    }


def _shortened(name: str) -> str:
    half = _LONGEST_TICK // 2
    return name if len(name) <= _LONGEST_TICK else f"{name[: half - 1]}…{name[-half:]}"


def thinned(count: int, most: int) -> np.ndarray:
    """Up to `most` places below `count`: the first ones, where most happens, then even steps."""
    if count <= most:
        return np.arange(count)
    first = most // 4
    return np.r_[:first, np.linspace(first, count - 1, most - first).astype(int)]
