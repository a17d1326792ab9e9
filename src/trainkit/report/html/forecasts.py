"""A forecaster's validation: history, forecast and interval, and the error by step and series."""

from dataclasses import replace
from typing import Any

import numpy as np

from trainkit.report.html.charts import (
    GREY,
    INK,
    ORANGE,
    Chart,
    axis,
    curve,
    line,
    named_axis,
    time_axis,
)
from trainkit.runs.record import RunRecord

_BAND = "rgba(224, 123, 40, 0.2)"


def forecast_charts(record: RunRecord) -> list[Chart]:
    evidence, target = record.evidence, record.data.target
    baseline = f"baseline ({record.baseline.kind})" if record.baseline else "baseline"
    forecasts = [evidence["forecast"], *evidence.get("other_forecasts", [])]
    charts = [_forecast(forecast, target, baseline) for forecast in forecasts]
    if worst := evidence.get("worst_series"):
        names = [each["series"] for each in forecasts]
        labels = [name + " (among the worst)" * (name in worst["series"]) for name in names]
        count = evidence["series_ahead"][1]
        among = f" Of {count:,} series, a typical one, the worst, and a sample of the others."
        caption = charts[0].caption + among * (count > len(names))
        charts = [
            replace(charts[0], caption=caption, choices=list(zip(labels, charts, strict=True)))
        ]
    if len((by_step := evidence.get("by_step", {})).get("mase", [])) > 1:
        charts.append(_by_step(by_step, baseline))
    return charts + ([_worst(worst, evidence["series_ahead"], baseline)] if worst else [])


def _forecast(forecast: dict[str, Any], target: str, baseline: str) -> Chart:
    times, horizon = [str(time) for time in forecast["rows"]], forecast.get("horizon", 1)
    steps = np.arange(len(times))
    # Each forecast of several steps is a line of its own.
    pieces = [steps[start : start + horizon] for start in forecast.get("origins", [])]
    if horizon == 1:
        pieces = [steps[forecast.get("origins", [0])[0] :]]
    x = np.concatenate([np.append(piece, np.nan) for piece in pieces])

    def path(name: str) -> np.ndarray:
        values = np.array(forecast[name], float)
        return np.concatenate([np.append(values[piece], np.nan) for piece in pieces])

    data = [
        line(baseline, x, path("baseline"), GREY, dash="dot", width=1),
        line("actual", steps, forecast["actual"], INK, width=1.5)
        | {"text": times, "hovertemplate": "%{y} at %{text}"},
        curve("forecast", x, path("predicted"), ORANGE),
    ]
    if "lower" in forecast:
        lower, upper = (np.array(forecast[name], float) for name in ("lower", "upper"))
        known = [piece[~np.isnan(lower[piece])] for piece in pieces]
        around = np.concatenate([np.r_[each, each[::-1], np.nan] for each in known])
        edges = np.concatenate([np.r_[upper[each], lower[each[::-1]], np.nan] for each in known])
        band = line("80% interval", around, edges, _BAND, width=8 * (len(x) == 2))
        data.insert(0, band | {"fill": "toself", "fillcolor": _BAND, "hoverinfo": "skip"})
    layout = {
        "xaxis": time_axis(times),
        "yaxis": axis(target),
        "showlegend": True,
        "hovermode": "x unified",
    }
    caption = "Each step is forecast from those before it."
    if horizon > 1:
        caption = f"Each orange line is one forecast, 1 to {horizon:,} steps ahead."
    return Chart("Forecast over time", data, layout, caption, 340)


def _by_step(by_step: dict[str, Any], baseline: str) -> Chart:
    steps = np.arange(1, len(by_step["mase"]) + 1)
    data = [
        curve(baseline, steps, by_step["baseline"], GREY),
        curve("forecast", steps, by_step["mase"], ORANGE),
    ]
    layout = {
        "xaxis": axis("steps ahead") | {"dtick": 1 + len(steps) // 12},
        "yaxis": axis("MASE") | {"rangemode": "tozero"},
        "showlegend": True,
        "hovermode": "x unified",
    }
    return Chart("Error by step ahead", data, layout, height=340)


def _worst(worst: dict[str, Any], ahead: list[int], baseline: str) -> Chart:
    data = [
        {"type": "bar", "orientation": "h", "name": name, "x": worst[key], "marker": {"color": c}}
        for name, key, c in (("forecast", "mase", ORANGE), (baseline, "baseline", GREY))
    ]
    layout = {
        "xaxis": axis("MASE"),
        "yaxis": named_axis("", worst["series"]) | {"autorange": "reversed"},
        "showlegend": True,
    }
    caption = "The forecast is ahead of the baseline in {:,} of {:,} series.".format(*ahead)
    return Chart("The series forecast worst", data, layout, caption, 340)
