"""Where the model is right and wrong on the validation rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainkit.report.html.charts import BLUE, GREY, Cell, Chart, Matrix, axis, dots, line
from trainkit.report.html.forecasts import forecast_charts
from trainkit.report.html.thresholds import threshold_charts
from trainkit.runs.record import RunRecord


def prediction_charts(record: RunRecord) -> Sequence[Chart | Matrix]:
    evidence, target = record.evidence, record.data.target
    if confusion := evidence.get("confusion"):
        return [_confusion_matrix(confusion, len(record.data.labels)), *threshold_charts(record)]
    if "forecast" in evidence:
        return forecast_charts(record)
    if points := evidence.get("predictions"):
        return _against_actual(points, target, record.shapes["val_x"][0])
    return []


def _confusion_matrix(confusion: dict[str, Any], classes: int) -> Matrix:
    labels, counts = confusion["labels"], np.array(confusion["counts"])
    shares = counts / np.maximum(confusion["totals"], 1)[:, None]
    cells = [[Cell()] * len(labels) for _ in labels]
    for actual, read in zip(*counts.nonzero(), strict=True):
        count, share = counts[actual, read], shares[actual, read]
        hint = f"{labels[actual]} read as {labels[read]}: {count:,} ({share:.0%})"
        # Mistakes are rare, so even one is shaded.
        cells[actual][read] = Cell(f"{count:,}", 0.12 + 0.88 * share, hint)
    caption = "Shaded by the share of each actual class."
    if len(labels) < classes:
        caption += f" Of {classes:,} classes, the {len(labels)} that take part in most mistakes."
    return Matrix("Confusion matrix", "actual", "predicted", labels, labels, cells, caption)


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
            {"xaxis": axis(f"actual {target}"), "yaxis": axis(f"predicted {target}")},
            f"An exact prediction lies on the dashed line.{sampled}",
            340,
        ),
        Chart(
            "Errors",
            errors,
            {
                "xaxis": axis(f"predicted {target}"),
                "yaxis": axis(f"predicted − actual {target}") | {"zeroline": True},
            },
            "A curve or a funnel is a pattern that the model has missed.",
            340,
        ),
    ]
