"""Charts as plotly.js describes them. Their shared look, and all escaping, are in charts.js."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trainkit.targets.target import Target

BLUE, ORANGE, GREEN, RED, GREY, INK = (
    "#2f6fce", "#e07b28", "#1f9470", "#c9424a", "#8a93a0", "#1d2530",
)  # fmt: skip
PALETTE = (BLUE, ORANGE, GREEN, RED, "#8661c5", "#1a9fb5", "#c75fa3", "#8c6b4a", "#8f9a27", GREY)

_LOG_FROM_RATIO = 15
_FEW_POINTS = 10
_LONGEST_TICK = 28

Spec = dict[str, Any]


@dataclass
class Chart:
    title: str
    data: list[Spec]
    layout: Spec = field(default_factory=dict)
    caption: str = ""
    height: int = 280
    choices: list[tuple[str, "Chart"]] = field(default_factory=list)  # that can take its place


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> Spec:
    return {"name": name, "x": x, "y": y, "mode": "lines", "line": {"color": colour, **style}}


def curve(name: str, epochs: Any, y: Any, colour: str) -> Spec:
    """A line that marks its points when they are few, since a lone one would not show."""
    marked = {"mode": "lines+markers"} if len(epochs) <= _FEW_POINTS else {}
    return line(name, epochs, y, colour) | marked


def dots(name: str, x: Any, y: Any, colour: str | list[str], **style: Any) -> Spec:
    return {"name": name, "x": x, "y": y, "mode": "markers", "marker": {"color": colour, **style}}


def axis(title: str = "", values: Iterable[float | None] = ()) -> Spec:
    """A numeric axis, logarithmic if the `values` given call for it."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    spec: Spec = {"title": {"text": title}} if title else {}
    if not known or min(known) <= 0 or max(known) < _LOG_FROM_RATIO * min(known):
        return spec | {"type": "linear"}
    ratio = max(known) / min(known)
    # Ticks at 1, 2 and 5, or at each power of ten, or at those that plotly finds room for.
    ticks = {"dtick": "D2" if ratio < 200 else 1} if ratio < 1e6 else {}
    return spec | ticks | {"type": "log", "tickformat": ",~g"}


def spans_decades(kind: type[Target], name: str) -> bool:
    """Whether a metric may need a log scale, which one with a ceiling never does."""
    metric = kind.metric_named(name)
    return metric is None or metric.highest == math.inf


def by_epoch(last: int, values: Iterable[float | None], clock: str = "epoch") -> Spec:
    """The layout for curves of these values."""
    epochs = axis(clock) | ({"dtick": 1} if last <= _FEW_POINTS else {})
    return {"xaxis": epochs, "yaxis": axis("", values), "hovermode": "x unified"}


def named_axis(title: str, names: Sequence[str], at: Iterable[float] | None = None) -> Spec:
    """Names at the positions 0, 1, …: as values, plotly would read some as numbers or dates."""
    return axis(title) | {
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
