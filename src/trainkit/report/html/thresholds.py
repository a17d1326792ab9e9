"""For two classes: what each threshold trades, and whether the probabilities can be believed."""

from typing import Any

import numpy as np

from trainkit.common.statistics import share_interval
from trainkit.report.html.charts import BLUE, GREEN, GREY, ORANGE, RED, Chart, axis, dots, line
from trainkit.runs.record import RunRecord

_SHARES = {"range": [0, 1.03]}


def threshold_charts(record: RunRecord) -> list[Chart]:
    if not (curves := record.evidence.get("ranking")):
        return []
    positive = record.data.positive or ""
    outcomes = record.evidence["thresholds"]
    return [_precision_recall(curves, outcomes, positive), _calibration(curves, positive)]


def _precision_recall(curves: dict[str, Any], outcomes: dict[str, Any], positive: str) -> Chart:
    hover = "threshold %{text}: recall %{x:.3f}, precision %{y:.3f}<extra></extra>"
    chance = curves["precision"][-1]  # where every row is flagged
    data = [
        line("guessing", [0, 1], [chance] * 2, GREY, dash="dash", width=1.5)
        | {"hoverinfo": "skip", "showlegend": False},
        line("model", curves["recall"], curves["precision"], BLUE)
        | {"text": [f"{each:.3g}" for each in curves["thresholds"]], "hovertemplate": hover}
        | {"showlegend": False},
    ]
    for (name, found), colour in zip(outcomes.items(), (RED, ORANGE, GREEN), strict=False):
        point = dots(name, [found["recall"]], [found["precision"]], colour, size=10)
        text = [f"{found['threshold']:.3g}"]
        data.append(point | {"text": text, "hovertemplate": hover, "cliponaxis": False})
    layout = {
        "xaxis": axis("recall") | _SHARES,
        "yaxis": axis("precision") | _SHARES,
        "showlegend": True,
    }
    caption = f"A lower threshold finds more of “{positive}”. Guessing gives the dashed line."
    return Chart("Precision against recall", data, layout, caption, 340)


def _calibration(curves: dict[str, Any], positive: str) -> Chart:
    predicted, observed = np.array(curves["predicted"]), np.array(curves["observed"])
    low, high = np.array(list(map(share_interval, observed, curves["rows"]))).T
    bars = {"array": high - observed, "arrayminus": observed - low, "color": GREY, "width": 0}
    top = min(1.0, 1.1 * max(predicted.max(), high.max()))
    data = [
        line("exact", [0, top], [0, top], GREY, dash="dash", width=1.5) | {"hoverinfo": "skip"},
        dots("rows", predicted, observed, BLUE, size=8)
        | {
            "error_y": bars | {"symmetric": False},
            "text": [f"{count:,}" for count in curves["rows"]],
            "hovertemplate": "%{text} rows: %{x:.1%} predicted, %{y:.1%} found<extra></extra>",
        },
    ]
    layout = {"xaxis": axis("mean predicted probability"), "yaxis": axis(f"share of “{positive}”")}
    caption = "Rows in bins of like size, with 95% intervals. True probabilities lie on the line."
    return Chart("Calibration", data, layout, caption, 340)
