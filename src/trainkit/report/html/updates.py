"""A traced run, one update at a time. The slider that moves these charts is in updates.js."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trainkit.common.text import figure
from trainkit.report.html.charts import BLUE, ORANGE, Chart, axis, dots, line, thinned
from trainkit.report.html.surface import LineFit
from trainkit.runs.record import RunRecord

_MOST_UPDATES = 1000
_MOST_TENSORS, _MOST_LISTED = 12, 4


@dataclass
class Replay:
    charts: list[Chart]
    """In each, the slider moves the last traces."""
    frames: list[dict[str, Any]]
    """For each stop of the slider: its label, its steps, and each chart's moving traces."""
    note: str


def replay(record: RunRecord) -> Replay | None:
    if not record.trace:
        return None
    places = thinned(len(record.trace), _MOST_UPDATES)
    updates = [record.trace[place] for place in places]
    frames: list[dict[str, Any]] = [
        {
            "label": f"Update {update['step']:,} of {len(record.trace):,}",
            "steps": [_text(update[s]) for s in ("predictions", "loss", "gradients", "weights")],
        }
        for update in updates
    ]
    if not (points := record.evidence.get("line")):
        chart, stops = _batch_losses(updates)
        frames = [frame | {"traces": [[stop]]} for frame, stop in zip(frames, stops, strict=True)]
        return Replay(
            [chart], frames, "These are the network’s own numbers, on the data as scaled."
        )
    fit, target = LineFit(**points), record.data.target
    # Row n holds the weights that update n + 1 starts from, and that its loss is of.
    weights = np.array([fit.start, *(list(u["weights"].values()) for u in record.trace)], float)
    kept = np.union1d(places, places + 1)
    moving = [fit.through_points(weights[kept], target), fit.down_the_surface(weights[kept])]
    for frame, update, place, at in zip(
        frames, updates, places, kept.searchsorted(places), strict=True
    ):
        frame["traces"] = [stops[at : at + 2] for _, stops in moving]
        before, after = (_equation(fit, row, target) for row in weights[place : place + 2])
        named = (f"{name} = {figure(value)}" for name, value in fit.named(weights[place]).items())
        frame["steps"][0] += f"\nfrom {', '.join(named)}"
        if fit.is_scaled:
            loss = None if update["loss"] is None else update["loss"] * fit.y_scaling[1] ** 2
            frame["steps"] += [before, figure(loss), "", after]
    note = "Training works on scaled data. In grey are the same line and loss in your file’s units."
    return Replay([chart for chart, _ in moving], frames, note * fit.is_scaled)


def _equation(fit: LineFit, weights: np.ndarray, target: str) -> str:
    slope, bias = fit.in_units(weights)
    return (
        f"{target} = {figure(slope)} × {fit.x_name} {'−' if bias < 0 else '+'} {figure(abs(bias))}"
    )


def _batch_losses(updates: list[dict[str, Any]]) -> tuple[Chart, list[dict[str, Any]]]:
    steps, losses = [u["step"] for u in updates], [u["loss"] for u in updates]
    stops = [{"x": [step], "y": [loss]} for step, loss in zip(steps, losses, strict=True)]
    data = [line("loss", steps, losses, BLUE, width=1), dots("", [], [], ORANGE, size=11)]
    layout = {"xaxis": axis("update"), "yaxis": axis("", losses)}
    return Chart("Loss on each batch", data, layout), stops


def _text(value: Any) -> str:
    """A number, a few numbers, a tensor's summary, or one of those for each parameter."""
    if isinstance(value, list):
        return ", ".join("n/a" if item is None else f"{item:.3g}" for item in value)
    if not isinstance(value, dict):
        return figure(value)
    if isinstance(value.get("shape"), list) and "mean" in value:
        return f"mean {figure(value['mean'])}, std {figure(value['std'])}"
    lines = [f"{name}: {_text(_brief(item))}" for name, item in value.items()]
    return "\n".join(lines[:_MOST_TENSORS] + ["…"] * (len(lines) > _MOST_TENSORS))


def _brief(tensor: Any) -> Any:
    """A summary in place of a list that would not fit on its parameter's line."""
    if not isinstance(tensor, list) or len(tensor) <= _MOST_LISTED:
        return tensor
    values = np.array(tensor, float)
    return {"shape": [len(values)], "mean": values.mean(), "std": values.std(ddof=1)}
