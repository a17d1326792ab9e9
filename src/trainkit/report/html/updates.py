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
    """In each, the slider moves the last trace."""
    frames: list[dict[str, Any]]
    """For each stop of the slider: its label, its four steps, and each chart's moving trace."""


def replay(record: RunRecord) -> Replay | None:
    if not record.trace:
        return None
    updates = [record.trace[place] for place in thinned(len(record.trace), _MOST_UPDATES)]
    texts = [
        {
            "label": f"Update {update['step']:,} of {len(record.trace):,}",
            "steps": [_text(update[s]) for s in ("predictions", "loss", "gradients", "weights")],
        }
        for update in updates
    ]
    if points := record.evidence.get("line"):
        fit = LineFit(**points)
        path = np.array([fit.start, *(list(u["weights"].values()) for u in updates)], float)
        texts.insert(0, {"label": "Start", "steps": ["", "", "", _text(fit.named(fit.start))]})
        moving = [fit.through_points(path, record.data.target), fit.down_the_surface(path)]
    else:
        moving = [_batch_losses(updates)]
    frames = [text | {"traces": [stops[n] for _, stops in moving]} for n, text in enumerate(texts)]
    return Replay([chart for chart, _ in moving], frames)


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
