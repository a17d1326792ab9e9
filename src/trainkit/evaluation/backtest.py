"""What a forecaster's validation rows show: its error by step and by series, and some forecasts."""

from contextlib import suppress
from typing import Any

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.sampling import sample
from trainkit.evaluation.baselines import baselines_of
from trainkit.inputs.dataset import Backtest, Dataset
from trainkit.targets.target import Target

_LEVEL = 0.8  # of the interval that is drawn
_WORST, _OTHERS = 5, 18  # series that are drawn
_STEPS_OF_ONE, _STEPS_OF_EACH = 300, 100


def backtest_evidence(dataset: Dataset, target: Target, outputs: np.ndarray) -> dict[str, Any]:
    """`target` has what its intervals need, if any rows were held out."""
    backtest = dataset.backtest
    assert backtest is not None
    paths = {"predicted": outputs, "baseline": baselines_of(dataset).best.outputs}
    is_known = ~np.isnan(backtest.truth)
    scales = (backtest.units / backtest.naive_errors)[:, None]
    errors = [
        np.where(is_known, np.abs(each[:, : backtest.horizon] - backtest.truth) * scales, 0)
        for each in paths.values()
    ]
    series, place, counts = np.unique(backtest.series, return_inverse=True, return_counts=True)
    ours, theirs = (np.bincount(place, each.sum(1) / is_known.sum(1)) / counts for each in errors)
    ranked = np.argsort(-ours, kind="stable")

    def drawn(number: int) -> dict[str, Any]:
        steps = _STEPS_OF_ONE if len(series) == 1 else _STEPS_OF_EACH
        rows = _one_after_another(backtest, np.flatnonzero(place == number), steps)
        chosen = {name: each[rows] for name, each in paths.items()}
        with suppress(UserError):  # too few rows were held out, or none
            bounds = target.bounds(dataset.val.take(rows).x, outputs[rows], _LEVEL)
            chosen["lower"], chosen["upper"] = bounds
        return _curves(backtest, rows, chosen)

    def figures(ours: np.ndarray, theirs: np.ndarray) -> dict[str, Any]:
        return {"mase": _listed(ours), "baseline": _listed(theirs)}

    # A typical series comes first, then the worst, then others at random.
    worst = ranked[:_WORST]
    shown = dict.fromkeys([ranked[len(ranked) // 2], *worst, *sample(len(series), _OTHERS)])
    first, *others = map(drawn, shown)
    by_step = figures(*(each.sum(0) / is_known.sum(0) for each in errors))
    evidence: dict[str, Any] = {"forecast": first, "by_step": by_step}
    if others:
        evidence["other_forecasts"] = others
        evidence["series_ahead"] = [int((ours < theirs).sum()), len(series)]
        names = list(map(backtest.series_name, series[worst]))
        evidence["worst_series"] = {"series": names} | figures(ours[worst], theirs[worst])
    return evidence


def _one_after_another(backtest: Backtest, rows: np.ndarray, steps: int) -> np.ndarray:
    """Of one series' forecasts, the latest that do not overlap, over about this many steps."""
    origins, horizon = backtest.origins, backtest.horizon
    kept = [rows[-1]]
    for row in rows[origins[rows] >= origins[rows[-1]] + horizon - steps][::-1]:
        if origins[row] <= origins[kept[-1]] - horizon:
            kept.append(row)
    return np.array(kept[::-1])


def _curves(backtest: Backtest, rows: np.ndarray, paths: dict[str, np.ndarray]) -> dict[str, Any]:
    """A stretch of one series that ends with these forecasts, each over the whole horizon."""
    origins, horizon, series = backtest.origins[rows], backtest.horizon, backtest.series[rows[0]]
    history = 3 * horizon if horizon > 1 else 0
    start = max(min(origins[0] - history, origins[-1] - 30), backtest.bounds[series])
    steps = np.arange(start, origins[-1] + horizon)
    curves = {"actual": backtest.values[steps]}
    stays_up = not (backtest.values[backtest.bounds[series] : origins[0]] < 0).any()
    floor = 0 if backtest.nonnegative and stays_up else -np.inf
    for name, outputs in paths.items():
        values = backtest.levels[rows, None] + backtest.units[rows, None] * outputs[:, :horizon]
        curves[name] = np.full(len(steps), np.nan)
        curves[name][origins[:, None] - start + np.arange(horizon)] = np.maximum(values, floor)
    return {
        "series": backtest.series_name(series),
        "rows": backtest.step_names(steps),
        "horizon": horizon,
        "origins": (origins - start).tolist(),
    } | {name: _listed(curve) for name, curve in curves.items()}


def _listed(values: np.ndarray) -> list[float | None]:
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
