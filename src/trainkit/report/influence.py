"""The validation loss against each setting, and how much of its spread each accounts for."""

from collections import defaultdict
from statistics import median
from typing import Any

import numpy as np

from trainkit.analysis.comparison import Group
from trainkit.analysis.sampling import sample
from trainkit.analysis.settings import as_text
from trainkit.analysis.trials import Summary
from trainkit.report.charts import BLUE, GREY, INK, RED, Chart, Spec, axis, dots, line, named_axis

Entrant = tuple[Group, Summary]

_MOST_POINTS = 1000
_MOST_LEVELS = 12  # past this, a numeric setting is a range rather than a few values
_MOST_SETTINGS = 24
_FEWEST_TRIALS = 4


def setting_charts(entrants: list[Entrant], keys: list[str]) -> list[Chart]:
    settled = _settled(entrants)
    if all(trial.val_loss is None for _, trial in settled):
        return []
    return [_against(key, settled) for key in keys[:_MOST_SETTINGS]]


def influence_chart(entrants: list[Entrant], keys: list[str]) -> Chart | None:
    settled = _settled(entrants)
    ranks = _ranks([np.inf if t.val_loss is None else t.val_loss for _, t in settled])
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


def _settled(entrants: list[Entrant]) -> list[Entrant]:
    return [(g, t) for g, t in entrants if t.val_loss is not None or t.status == "diverged"]


def _values(key: str, entrants: list[Entrant]) -> list[Any]:
    return [group.settings.get(key) for group, _ in entrants]


def _ranks(losses: list[float]) -> np.ndarray:
    """Ranks, so that a wild loss counts as the last place and no more. Ties share theirs."""
    _, place, counts = np.unique(losses, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[place]


def _is_range(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values) and len(set(values)) > _MOST_LEVELS


def _levels(values: list[Any]) -> np.ndarray:
    if not _is_range(values):
        return np.array([repr(value) for value in values])
    bins = min(_MOST_LEVELS, round(len(values) ** 0.5))
    return (_ranks(values) * bins / len(values)).astype(int)


def _against(key: str, entrants: list[Entrant]) -> Chart:
    values, losses = _values(key, entrants), [trial.val_loss for _, trial in entrants]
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
        marks = [_medians(places, losses)]
    shown = sample(len(entrants), _MOST_POINTS).tolist()
    scored = [n for n in shown if losses[n] is not None]
    diverged = [n for n in shown if losses[n] is None]
    colours = [GREY if entrants[n][1].status == "pruned" else BLUE for n in scored]
    data = [
        dots("trials", x[scored], [losses[n] for n in scored], colours, opacity=0.6)
        | {
            "text": [f"#{entrants[n][0].rank}: {entrants[n][1].folder.name}" for n in scored],
            "hovertemplate": "%{text}<br>loss %{y}<extra></extra>",
        },
        dots("diverged", x[diverged], [0.98] * len(diverged), RED, symbol="x", size=8)
        | {"yaxis": "y2", "hoverinfo": "name"},
        *marks,
    ]
    layout = {
        "xaxis": across,
        "yaxis": axis("validation loss", losses),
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


def _medians(places: np.ndarray, losses: list[float | None]) -> Spec:
    """A short bar at each value's median, as one line with gaps."""
    by_place = defaultdict(list)
    for place, loss in zip(places.tolist(), losses, strict=True):
        if loss is not None:
            by_place[place].append(loss)
    x = [end for place in by_place for end in (place - 0.3, place + 0.3, None)]
    y = [level for each in by_place.values() for level in (median(each), median(each), None)]
    return line("median", x, y, INK) | {"hoverinfo": "y+name"}
