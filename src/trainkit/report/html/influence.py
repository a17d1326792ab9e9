"""The monitored figure against each setting, and how much of its spread each accounts for."""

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
    line,
    named_axis,
    spans_decades,
)
from trainkit.runs.ranking import Group
from trainkit.runs.settings import as_text
from trainkit.runs.summaries import Summary, shared_monitor
from trainkit.targets.metric import Monitor

RankedTrial = tuple[Group, Summary]

_MOST_POINTS = 1000
_MOST_LEVELS = 12  # past this, a numeric setting is a range rather than a few values
_MOST_SETTINGS = 24
_FEWEST_TRIALS = 4


def setting_charts(ranked: list[RankedTrial], keys: list[str]) -> list[Chart]:
    settled = _settled(ranked)
    monitor = shared_monitor(trial for _, trial in settled)
    if all(trial.final.get(monitor.name) is None for _, trial in settled):
        return []
    return [_against(key, settled, monitor) for key in keys[:_MOST_SETTINGS]]


def influence_chart(ranked: list[RankedTrial], keys: list[str]) -> Chart | None:
    settled = _settled(ranked)
    monitor = shared_monitor(trial for _, trial in settled)
    ranks = _ranks([monitor.cost(trial.final) for _, trial in settled])
    if not keys or len(settled) < _FEWEST_TRIALS or ranks.var() == 0:
        return None
    shares = {key: explained(ranks, _levels(_values(key, settled))) for key in keys}
    bars = sorted(((s, key, BLUE) for key, s in shares.items() if s is not None), reverse=True)
    if not bars:
        return None
    if (by_all := explained(ranks, np.array([group.rank for group, _ in settled]))) is not None:
        bars.append((1 - by_all, "seeds and splits", GREY))
    lengths, names, colours = zip(*bars, strict=True)
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "marker": {"color": colours},
        "texttemplate": "%{x:.0%}",
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    layout = {
        "xaxis": axis() | {"range": [0, 1.1], "tickformat": ".0%"},
        "yaxis": named_axis("", names) | {"autorange": "reversed"},
    }
    caption = (
        "The share of the variance in the trials’ ranks that each setting explains alone, less "
        "what chance would. Settings that act or vary together need not add up to 100%."
    )
    return Chart("Which settings mattered", [trace], layout, caption, 60 + 32 * len(bars))


def explained(values: np.ndarray, levels: np.ndarray) -> float | None:
    """Adjusted R² of the levels' means. None if no level has two values to show the noise."""
    _, level, counts = np.unique(levels, return_inverse=True, return_counts=True)
    if len(counts) == len(values):
        return None
    left = values - (np.bincount(level, values) / counts)[level]
    return max(0.0, float(1 - left @ left / (len(values) - len(counts)) / values.var(ddof=1)))


def _settled(ranked: list[RankedTrial]) -> list[RankedTrial]:
    return [(g, t) for g, t in ranked if t.final or t.status == "diverged"]


def _values(key: str, ranked: list[RankedTrial]) -> list[Any]:
    return [group.settings.get(key) for group, _ in ranked]


def _ranks(figures: list[float]) -> np.ndarray:
    """Ranks, so that a wild figure counts as the last place and no more. Ties share theirs."""
    _, place, counts = np.unique(figures, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[place]


def _is_range(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values) and len(set(values)) > _MOST_LEVELS


def _levels(values: list[Any]) -> np.ndarray:
    if not _is_range(values):
        return np.array([repr(value) for value in values])
    bins = min(_MOST_LEVELS, round(len(values) ** 0.5))
    return (_ranks(values) * bins / len(values)).astype(int)


def _against(key: str, ranked: list[RankedTrial], monitor: Monitor) -> Chart:
    values, figures = _values(key, ranked), [trial.final.get(monitor.name) for _, trial in ranked]
    kind = ranked[0][1].target_kind
    marks: list[Spec] = []
    if _is_range(values):
        # Values drawn evenly also span decades, but only those drawn by ratio crowd the low end.
        x = np.array(values, float)
        across = axis("", values if np.median(x) < x.max() / 4 else ())
    else:
        places, names = _in_order(values)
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
        "yaxis": axis(
            kind.words_for(monitor.name), figures if spans_decades(kind, monitor.metric) else ()
        ),
        "yaxis2": {"overlaying": "y", "range": [0, 1], "visible": False},
    }
    caption = f"A sample of {len(shown):,} of {len(x):,} trials." * (len(shown) < len(x))
    return Chart(key, data, layout, caption)


def _in_order(values: list[Any]) -> tuple[np.ndarray, list[str]]:
    """Each value's place among the distinct ones, numbers by size before all else, and names."""
    distinct = {repr(value): value for value in values}
    ordered = sorted(
        distinct.values(), key=lambda v: (0, v) if type(v) in (int, float) else (1, as_text(v))
    )
    places = {repr(value): place for place, value in enumerate(ordered)}
    return np.array([places[repr(value)] for value in values]), [*map(as_text, ordered)]


def _medians(places: np.ndarray, figures: list[float | None]) -> Spec:
    """A short bar at each value's median, as one line with gaps."""
    by_place = defaultdict(list)
    for place, value in zip(places.tolist(), figures, strict=True):
        if value is not None:
            by_place[place].append(value)
    x = [end for place in by_place for end in (place - 0.3, place + 0.3, None)]
    y = [level for each in by_place.values() for level in (median(each), median(each), None)]
    return line("median", x, y, INK) | {"hoverinfo": "y+name"}
