"""How much of the spread of the trials each setting accounts for, alone and with another."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from trainkit.common.text import counted, figure
from trainkit.report.html.charts import (
    BLUE,
    GREY,
    ORANGE,
    Cell,
    Chart,
    Matrix,
    Spec,
    axis,
    named_axis,
)
from trainkit.report.html.settings import (
    MOST_LEVELS,
    MOST_SETTINGS,
    RankedTrial,
    in_order,
    is_range,
    settled,
    values_of,
)
from trainkit.runs.summaries import shared_monitor
from trainkit.targets.metric import Monitor

_FEWEST_TRIALS = 4
_MOST_HEAT_MAPS = 3


@dataclass
class Pair:
    keys: tuple[str, str]
    joint: float
    together: float
    """The share that the two explain beyond what each does alone."""
    is_repeated: bool
    """Whether trials share a combination, without which `together` holds the noise too."""


def influence_charts(ranked: list[RankedTrial], keys: list[str]) -> list[Chart | Matrix]:
    trials = settled(ranked)
    monitor = shared_monitor(trial for _, trial in trials)
    ranks = _ranks([monitor.cost(trial.final) for _, trial in trials])
    if len(trials) < _FEWEST_TRIALS or ranks.var() == 0:
        return []
    values = {key: values_of(key, trials) for key in keys[:MOST_SETTINGS]}
    shares = {k: explained(ranks, _binned(v, len(v) ** (1 / 2))[0]) for k, v in values.items()}
    alone = {key: share for key, share in shares.items() if share is not None}
    if not alone:
        return []
    # Two ranges make a grid, so they need wider bins than one does.
    levels = {key: _binned(values[key], len(trials) ** (1 / 3)) for key in alone}
    pairs = [
        _pair((one, other), ranks, levels[one][0], levels[other][0])
        for one, other in combinations([k for k in alone if len(levels[k][1]) > 1], 2)
    ]
    pairs.sort(key=lambda pair: (pair.together, pair.joint), reverse=True)
    by_all = explained(ranks, np.array([group.rank for group, _ in trials]))
    small = [p for p in pairs if all(len(levels[key][1]) <= 2 * MOST_LEVELS for key in p.keys)]
    return [
        _shares(alone, pairs, None if by_all is None else 1 - by_all),
        *(
            _heat_map({key: levels[key] for key in pair.keys}, trials, monitor)
            for place, pair in enumerate(small[:_MOST_HEAT_MAPS])
            if pair.together or not place
        ),
    ]


def explained(values: np.ndarray, levels: np.ndarray) -> float | None:
    """Adjusted R² of the levels' means. None if no level has two values to show the noise."""
    _, level, counts = np.unique(levels, return_inverse=True, return_counts=True)
    if len(counts) == len(values):
        return None
    left = values - (np.bincount(level, values) / counts)[level]
    return max(0.0, float(1 - left @ left / (len(values) - len(counts)) / values.var(ddof=1)))


def _pair(keys: tuple[str, str], ranks: np.ndarray, one: np.ndarray, other: np.ndarray) -> Pair:
    cells = one * (other.max() + 1) + other
    share = explained(ranks, cells)
    joint = 1.0 if share is None else share
    together = joint - sum(explained(ranks, each) or 0 for each in (one, other))
    # Among many pairs, some would seem to matter by chance: about two standard errors of it.
    count = len(np.unique(cells))
    chance = 2 * (1 - joint) * math.sqrt(2 * count / len(ranks) / max(1, len(ranks) - count))
    return Pair(keys, joint, together if together > max(chance, 0.005) else 0.0, share is not None)


def _shares(alone: dict[str, float], pairs: list[Pair], noise: float | None) -> Chart:
    closest = {key: pair for pair in pairs[::-1] for key in pair.keys if pair.together}
    bars = [
        (key, share, closest[key].together if key in closest else 0.0)
        for key, share in alone.items()
    ]
    bars.sort(key=lambda bar: bar[1] + bar[2], reverse=True)
    names, own, shared = zip(
        *bars, *[("seeds and splits", noise or 0.0, 0.0)] * (noise is not None), strict=True
    )
    bar: Spec = {
        "type": "bar",
        "orientation": "h",
        "hovertemplate": "%{x:.0%} %{hovertext}<extra></extra>",
    }
    partners = [" × ".join(closest[name].keys) if name in closest else "" for name in names]
    data = [
        bar
        | {
            "name": "alone",
            "x": own,
            "hovertext": names,
            "marker": {"color": [BLUE if name in alone else GREY for name in names]},
        },
        bar
        | {"name": "with another", "x": shared, "hovertext": partners, "marker": {"color": ORANGE}},
    ]
    totals = np.add(own, shared)
    data[-1] |= {
        "text": [f"{total:.0%}" for total in totals],
        "textposition": "outside",
        "cliponaxis": False,
        "constraintext": "none",
    }
    layout = {
        "xaxis": axis() | {"range": [0, 1.15], "tickformat": ".0%"},
        "yaxis": named_axis("", names) | {"autorange": "reversed"},
        "barmode": "stack",
        "showlegend": bool(closest),
        "legend": {"traceorder": "normal"},
    }
    caption = (
        "The share of the variance in the trials’ ranks that each setting explains, less what "
        "chance would."
    )
    if closest:
        caption += " Where one’s effect depends on another, both bars hold what they do together."
    if not all(pair.is_repeated for pair in closest.values()):
        caption += " With one trial for each combination, that includes luck. Add seeds to tell."
    return Chart("Which settings mattered", data, layout, caption, 100 + 32 * len(names))


def _heat_map(
    levels: dict[str, tuple[np.ndarray, list[str]]], trials: list[RankedTrial], monitor: Monitor
) -> Matrix:
    # A page has more room downwards.
    across, down = sorted(levels, key=lambda key: len(levels[key][1]))
    (xs, columns), (ys, rows) = levels[across], levels[down]
    costs = np.array([monitor.cost(trial.final) for _, trial in trials])
    found = {
        (y, x): costs[(ys == y) & (xs == x)]
        for y, x in {*zip(ys.tolist(), xs.tolist(), strict=True)}
    }
    medians = [float(np.median(each)) for each in found.values()]
    lost = "diverged" if any(trial.status == "diverged" for _, trial in trials) else "n/a"
    cells = [[Cell()] * len(columns) for _ in rows]
    for ((y, x), each), cost, rank in zip(found.items(), medians, _ranks(medians), strict=True):
        hint = f"{down}={rows[y]}, {across}={columns[x]}: {counted(len(each), 'trial')}"
        is_lost = math.isinf(cost)
        shade = 0.0 if is_lost else (1 - rank / len(found)) ** 2
        cells[y][x] = Cell(lost if is_lost else figure(monitor.sign * cost), shade, hint)
    words = trials[0][1].target_kind.words_for(monitor.name)
    caption = f"The median {words} over seeds and any other settings. Darker is better."
    return Matrix(f"{down} × {across}", down, across, rows, columns, cells, caption)


def _ranks(figures: list[float]) -> np.ndarray:
    """Ranks, so that a wild figure counts as the last place and no more. Ties share theirs."""
    _, place, counts = np.unique(figures, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[place]


def _binned(values: list[Any], bins: float) -> tuple[np.ndarray, list[str]]:
    """Each value's level from 0, and the levels' names. A range is cut into bins of like size."""
    if not is_range(values):
        return in_order(values)
    cut = (_ranks(values) * min(MOST_LEVELS, round(bins)) / len(values)).astype(int)
    found, levels = np.unique(cut, return_inverse=True)
    inside = (np.array(values)[cut == each] for each in found)
    return levels, [f"{each.min():.3g} to {each.max():.3g}" for each in inside]
