"""The best settings' curves over each other, each with its spread over seeds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainkit.common.text import capitalised
from trainkit.report.html.charts import (
    GREY,
    PALETTE,
    Chart,
    Spec,
    by_epoch,
    curve,
    figure_axis,
    line,
    thinned,
)
from trainkit.runs.ranking import Comparison, Group
from trainkit.runs.record import read_run
from trainkit.targets.kinds import TARGETS
from trainkit.targets.target import Target

_SHOWN_AT_FIRST = 5
_MOST_RUNS_IN_A_BAND = 64
_MOST_EPOCHS = 400


@dataclass
class Overlay:
    charts: list[Chart]
    legend: list[tuple[Group, str, bool]]
    """Each group drawn, its colour, and whether it is shown at first."""


def overlay(comparison: Comparison, target: str) -> Overlay | None:
    metric, kind = comparison.groups[0].metric, TARGETS[comparison.objective]
    traces: dict[str, list[Spec]] = {name: [] for name in comparison.columns(comparison.groups[0])}
    legend = []
    for group, colour in zip(comparison.groups, PALETTE, strict=False):
        histories = [read_run(Path(name)).history for name in group.folders[:_MOST_RUNS_IN_A_BAND]]
        if not any(row.get(comparison.ranked_by) is not None for rows in histories for row in rows):
            continue
        histories = list(filter(None, histories))
        # A diverged curve would flatten all others.
        shown = group.rank == 1 or (group.rank <= _SHOWN_AT_FIRST and group.monitored is not None)
        legend.append((group, colour, shown))
        for column, drawn in traces.items():
            band = _band(f"#{group.rank}", *spread(histories, column), colour)
            drawn += [trace | {"meta": group.rank, "visible": shown} for trace in band]
    if not legend:
        return None
    last = max(int(trace["x"].max(initial=1)) for trace in traces[comparison.ranked_by])
    charts = {column: _chart(column, drawn, last, kind, target) for column, drawn in traces.items()}
    if (level := comparison.groups[0].baseline) is not None:
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
        charts[metric].layout["shapes"] = [across | {"line": {"color": GREY, "dash": "dash"}}]
        charts[metric].title += ", with the baseline dashed"
    return Overlay(list(charts.values()), legend)


def spread(histories: list[list[dict[str, Any]]], column: str) -> tuple[np.ndarray, np.ndarray]:
    """Epochs, and at each the low tenth, the median and the high tenth of the runs still going."""
    places = thinned(max(map(len, histories)), _MOST_EPOCHS)
    values = np.array(
        [[rows[at].get(column) if at < len(rows) else None for at in places] for rows in histories],
        float,
    )
    going = np.isfinite(values).sum(0)
    # Once most runs have stopped early, the rest no longer stand for the setting.
    kept = 2 * going >= len(histories)
    ordered, last = np.sort(values[:, kept], axis=0), going[kept] - 1  # blanks sort to the end
    picks = np.array([last // 10, last // 2, (last + 1) // 2, last - last // 10])
    low, below, above, high = np.take_along_axis(ordered, picks, axis=0)
    return places[kept] + 1, np.array([low, (below + above) / 2, high])


def _band(name: str, epochs: np.ndarray, levels: np.ndarray, colour: str) -> list[Spec]:
    low, median, high = levels
    outline = line(name, np.r_[epochs, epochs[::-1]], np.r_[low, high[::-1]], colour, width=0)
    filled = {"fill": "toself", "fillcolor": f"{colour}22", "hoverinfo": "skip", "zorder": -1}
    return [outline | filled] * bool((low < high).any()) + [curve(name, epochs, median, colour)]


def _chart(column: str, traces: list[Spec], last: int, kind: type[Target], target: str) -> Chart:
    values = [value for trace in traces if trace["visible"] for value in trace["y"]]
    layout = by_epoch(last, figure_axis(kind, column, target, values))
    return Chart(capitalised(kind.words_for(column)), traces, layout, height=320)
