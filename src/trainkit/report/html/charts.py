"""Charts as plotly.js describes them. charts.js styles and escapes them; axes.js labels them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from trainkit.common.text import abbreviated
from trainkit.targets.metric import split_and_metric
from trainkit.targets.target import Target

BLUE, ORANGE, GREEN, RED, GREY, INK = (
    "#2f6fce", "#e07b28", "#1f9470", "#c9424a", "#8a93a0", "#1d2530",
)  # fmt: skip
PALETTE = (BLUE, ORANGE, GREEN, RED, "#8661c5", "#1a9fb5", "#c75fa3", "#8c6b4a", "#8f9a27", GREY)

_LOG_FROM_RATIO = 15
_FEW_POINTS = 10
_LONGEST_TICK, _LONGEST_TICK_ON_A_PHONE, _LONGEST_TITLE = 30, 18, 36

Spec = dict[str, Any]


@dataclass
class Chart:
    title: str
    data: list[Spec]
    layout: Spec = field(default_factory=dict)
    caption: str = ""
    height: int = 280
    choices: list[tuple[str, "Chart"]] = field(default_factory=list)  # that can take its place


class Cell(NamedTuple):
    text: str = ""
    shade: float = 0.0  # up to 1
    hint: str = ""


@dataclass
class Matrix:
    """A heat map as a table, whose labels wrap where a chart would cut or drop them."""

    title: str
    down: str
    across: str
    rows: list[str]
    columns: list[str]
    cells: list[list[Cell]]
    caption: str

    @property
    def is_wide(self) -> bool:
        """Whether it needs more than half the page."""
        letters = max((len(cell.text) for row in self.cells for cell in row), default=0)
        return len(self.columns) * (letters + 1) > 40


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
    spec: Spec = {"title": {"text": abbreviated([title], _LONGEST_TITLE)[0]}} if title else {}
    if len(set(known)) == 1:  # or the axis would span its last digit
        spec["rangemode"] = "tozero"
    if not known or min(known) <= 0 or max(known) < _LOG_FROM_RATIO * min(known):
        return spec | {"type": "linear"}
    return spec | {"type": "log", "tickformat": ",~g"}


def figure_axis(
    kind: type[Target], figure: str, target: str, values: Iterable[float | None], words: str = ""
) -> Spec:
    """For a figure such as `val_rmse`, with its unit. One with a ceiling needs no log scale."""
    metric = kind.metric_named(split_and_metric(figure)[1])
    unit = metric.unit.format(target) if metric else ""
    title = f"{words or kind.label_of(figure)} ({unit})" if unit else words or kind.label_of(figure)
    return axis(title, values if metric is None or metric.highest == math.inf else ())


def by_epoch(last: float, yaxis: Spec, clock: str = "epoch") -> Spec:
    """The layout for curves."""
    epochs = axis(clock) | ({"dtick": 1} if last <= _FEW_POINTS else {})
    return {"xaxis": epochs, "yaxis": yaxis, "hovermode": "x unified"}


def time_axis(times: Sequence[str]) -> Spec:
    """Labels at the positions 0, 1, …: as values, plotly would read some as numbers or dates."""
    return axis() | {"tickvals": list(range(len(times))), "ticktext": times, "showgrid": False}


def named_axis(title: str, names: Sequence[str], at: Iterable[float] | None = None) -> Spec:
    """The same for names, each of which is shown."""
    spec = time_axis(abbreviated(names, _LONGEST_TICK)) | axis(title)
    places = {} if at is None else {"tickvals": list(at)}
    return spec | places | {"brief": abbreviated(names, _LONGEST_TICK_ON_A_PHONE)}


def thinned(count: int, most: int) -> np.ndarray:
    """Up to `most` places below `count`: the first ones, where most happens, then even steps."""
    if count <= most:
        return np.arange(count)
    first = most // 4
    return np.r_[:first, np.linspace(first, count - 1, most - first).astype(int)]
