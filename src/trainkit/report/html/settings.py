"""The monitored figure against each setting."""

from collections import defaultdict
from statistics import median
from typing import Any

import numpy as np

from trainkit.common.sampling import sample
from trainkit.report.html.charts import (
    BLUE,
    GREY,
    INK,
    RED,
    Chart,
    Spec,
    axis,
    dots,
    figure_axis,
    line,
    named_axis,
)
from trainkit.runs.ranking import Group
from trainkit.runs.settings import as_text
from trainkit.runs.summaries import Summary, shared_monitor
from trainkit.targets.metric import Monitor

RankedTrial = tuple[Group, Summary]

_MOST_POINTS = 1000
MOST_LEVELS = 12  # past this, a numeric setting is a range rather than a few values
MOST_SETTINGS = 24


def setting_charts(ranked: list[RankedTrial], keys: list[str]) -> list[Chart]:
    trials = settled(ranked)
    monitor = shared_monitor(trial for _, trial in trials)
    if all(trial.final.get(monitor.name) is None for _, trial in trials):
        return []
    return [_against(key, trials, monitor) for key in keys[:MOST_SETTINGS]]


def settled(ranked: list[RankedTrial]) -> list[RankedTrial]:
    return [(g, t) for g, t in ranked if t.final or t.status == "diverged"]


def values_of(key: str, ranked: list[RankedTrial]) -> list[Any]:
    return [group.settings.get(key) for group, _ in ranked]


def is_range(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values) and len(set(values)) > MOST_LEVELS


def _against(key: str, ranked: list[RankedTrial], monitor: Monitor) -> Chart:
    values, figures = values_of(key, ranked), [trial.final.get(monitor.name) for _, trial in ranked]
    kind, target = ranked[0][1].target_kind, ranked[0][1].target
    marks: list[Spec] = []
    if is_range(values):
        # Values drawn evenly also span decades, but only those drawn by ratio crowd the low end.
        x = np.array(values, float)
        across = axis("", values if np.median(x) < x.max() / 4 else ())
    else:
        places, names = in_order(values)
        # Spread sideways, or the seeds of one value would hide each other.
        x = places + np.random.default_rng(0).uniform(-0.18, 0.18, len(places))
        across = named_axis("", names) | {"range": [-0.5, len(names) - 0.5]}
        marks = [_medians(places, figures)]
    shown = sample(len(ranked), _MOST_POINTS).tolist()
    scored = [n for n in shown if figures[n] is not None]
    diverged = [n for n in shown if figures[n] is None]
    colours = [GREY if ranked[n][1].status == "pruned" else BLUE for n in scored]
    data = [
        dots("trials", x[scored], [figures[n] for n in scored], colours, opacity=0.6)
        | {
            "text": [f"#{ranked[n][0].rank}: {ranked[n][1].folder.name}" for n in scored],
            "hovertemplate": "%{text}<br>%{y}<extra></extra>",
        },
        dots("diverged", x[diverged], [0.98] * len(diverged), RED, symbol="x", size=8)
        | {"yaxis": "y2", "hoverinfo": "name"},
        *marks,
    ]
    layout = {
        "xaxis": across,
        "yaxis": figure_axis(kind, monitor.name, target, figures, kind.words_for(monitor.name)),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False},
    }
    caption = f"A sample of {len(shown):,} of {len(x):,} trials." * (len(shown) < len(x))
    return Chart(key, data, layout, caption)


def in_order(values: list[Any]) -> tuple[np.ndarray, list[str]]:
    """Each value's place among the distinct ones, numbers and lists by size, and names."""
    distinct = {repr(value): value for value in values}
    ordered = sorted(distinct.values(), key=_size)
    places = {repr(value): place for place, value in enumerate(ordered)}
    return np.array([places[repr(value)] for value in values]), [*map(as_text, ordered)]


def _size(value: Any) -> tuple[int, Any]:
    if isinstance(value, list):
        return 1, (len(value), [*map(_size, value)])
    return (0, value) if type(value) in (int, float) else (2, as_text(value))


def _medians(places: np.ndarray, figures: list[float | None]) -> Spec:
    """A short bar at each value's median, as one line with gaps."""
    by_place = defaultdict(list)
    for place, value in zip(places.tolist(), figures, strict=True):
        if value is not None:
            by_place[place].append(value)
    x = [end for place in by_place for end in (place - 0.3, place + 0.3, None)]
    y = [level for each in by_place.values() for level in (median(each), median(each), None)]
    return line("median", x, y, INK) | {"hoverinfo": "y+name"}
