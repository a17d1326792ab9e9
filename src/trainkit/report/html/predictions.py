"""Where the model is right and wrong on the validation rows."""

from typing import Any

import numpy as np

from trainkit.report.html.charts import BLUE, GREY, Chart, axis, dots, line, named_axis
from trainkit.report.html.forecasts import forecast_charts
from trainkit.report.html.thresholds import threshold_charts
from trainkit.runs.record import RunRecord

_MOST_CLASSES_WITH_COUNTS = 20


def prediction_charts(record: RunRecord) -> list[Chart]:
    evidence, target = record.evidence, record.data.target
    if confusion := evidence.get("confusion"):
        return [_confusion_matrix(confusion, len(record.data.labels)), *threshold_charts(record)]
    if "forecast" in evidence:
        return forecast_charts(record)
    if points := evidence.get("predictions"):
        return _against_actual(points, target, record.shapes["val_x"][0])
    return []


def _confusion_matrix(confusion: dict[str, Any], classes: int) -> Chart:
    labels, counts = confusion["labels"], np.array(confusion["counts"])
    cells = {
        "type": "heatmap",
        "z": counts / np.maximum(confusion["totals"], 1)[:, None],
        "zmin": 0,
        "zmax": 1,
        # Mistakes are rare, so the scale leaves white quickly.
        "colorscale": [[0, "#f6f8fb"], [0.02, "#dfeafa"], [1, BLUE]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "text": [[str(count or "") for count in row] for row in counts.tolist()],
        "texttemplate": "%{text}" if len(labels) <= _MOST_CLASSES_WITH_COUNTS else "",
        "hovertext": [
            [f"{actual} read as {read}: {count:,}" for read, count in zip(labels, row, strict=True)]
            for actual, row in zip(labels, counts.tolist(), strict=True)
        ],
        "hovertemplate": "%{hovertext} (%{z:.0%})<extra></extra>",
    }
    layout = {
        "xaxis": named_axis("predicted", labels),
        "yaxis": named_axis("actual", labels) | {"autorange": "reversed"},
    }
    caption = "Shaded by the share of each actual class."
    if len(labels) < classes:
        caption += f" Of {classes:,} classes, the {len(labels)} that take part in most mistakes."
    return Chart("Confusion matrix", [cells], layout, caption, 260 + 12 * len(labels))


def _against_actual(points: dict[str, Any], target: str, rows: int) -> list[Chart]:
    actual, predicted = (np.array(points[name], float) for name in ("actual", "predicted"))
    ends = [actual.min(), actual.max()]
    hover = {
        "text": [str(row) for row in points["rows"]],
        "hovertemplate": "row %{text}: %{x}, %{y}<extra></extra>",
    }
    scatter = [
        line("exact", ends, ends, GREY, dash="dash", width=1.5) | {"hoverinfo": "skip"},
        dots("rows", actual, predicted, BLUE, opacity=0.6) | hover,
    ]
    errors = [dots("rows", predicted, predicted - actual, BLUE, opacity=0.6) | hover]
    sampled = f" A sample of {len(actual)} of {rows:,} rows." * (len(actual) < rows)
    return [
        Chart(
            "Predicted against actual",
            scatter,
            {"xaxis": axis(f"actual {target}"), "yaxis": axis("predicted")},
            f"An exact prediction lies on the dashed line.{sampled}",
            340,
        ),
        Chart(
            "Errors",
            errors,
            {
                "xaxis": axis(f"predicted {target}"),
                "yaxis": axis("predicted − actual") | {"zeroline": True},
            },
            "A curve or a funnel is a pattern that the model has missed.",
            340,
        ),
    ]
