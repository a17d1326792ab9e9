"""One run's figures, epoch by epoch."""

from trainkit.common.text import capitalised
from trainkit.report.html.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Chart,
    Spec,
    axis,
    by_epoch,
    curve,
    figure_axis,
    line,
    thinned,
)
from trainkit.runs.record import RunRecord
from trainkit.targets.metric import (
    LOSS,
    figure_name,
    split_and_metric,
)

_MOST_EPOCHS = 2000


def training_curves(record: RunRecord) -> list[Chart]:
    if all(
        row.get(record.monitor.name) is None and row.get(LOSS) is None for row in record.history
    ):
        return []
    if not record.data.target_kind.is_scored:
        return _reported_curves(record)
    rate, norm = _column(record, "lr", "rate", BLUE), _column(record, "grad_norm", "norm", BLUE)
    from_zero = _layout(record, {"rangemode": "tozero"})
    shown = dict.fromkeys([LOSS, record.data.target_kind.headline.name, record.monitor.metric])
    return [
        *(_learning_curve(record, name) for name in shown),
        Chart("Learning rate", [rate], from_zero, height=180),
        Chart("Gradient norm", [norm], _layout(record, axis("", norm["y"])), height=180),
    ]


def _reported_curves(record: RunRecord) -> list[Chart]:
    """A chart for each figure of the user's, with its training and validation curves together."""
    charts: dict[str, list[Spec]] = {}
    for column in dict.fromkeys(name for row in record.history for name in row):
        split, metric = split_and_metric(column)
        if column not in ("epoch", "step") and record.shows(column):
            title = metric.removeprefix("train/").removeprefix("train_")
            charts.setdefault(title, []).append(
                _column(record, column, column, ORANGE if split == "val" else BLUE)
            )
    return [
        Chart(
            title,
            data,
            _layout(record, axis("", [y for each in data for y in each["y"]]))
            | {"showlegend": True}
            | _best_epoch(record),
        )
        for title, data in charts.items()
    ]


def _layout(record: RunRecord, yaxis: Spec) -> Spec:
    return by_epoch(int(record.history[-1][record.clock] or 0), yaxis, record.clock)


def _learning_curve(record: RunRecord, name: str) -> Chart:
    kind = record.data.target_kind
    label = kind.label_of(figure_name("val", name))
    title = f"Loss ({kind.loss_name})" if name == LOSS else capitalised(label)
    data = [_column(record, name, "training", BLUE)] if name in record.history[0] else []
    if not (data and record.data.scored_on_training_rows):
        rows = "training" if record.data.scored_on_training_rows else "validation"
        data.append(_column(record, figure_name("val", name), rows, ORANGE))
    figures = record.baseline.figures if record.baseline else {}
    levels = {metric: figures.get(stored) for stored, metric in kind.baseline_figures.items()}
    if (level := levels.get(name)) is not None:
        epochs = data[0]["x"]
        data.append(line("baseline", epochs, [level] * len(epochs), GREY, dash="dash", width=1.5))
    values = [value for trace in data for value in trace["y"]]
    layout = _layout(record, figure_axis(kind, name, record.data.target, values)) | {
        "showlegend": True
    }
    return Chart(title, data, layout | _best_epoch(record), height=300)


def _best_epoch(record: RunRecord) -> Spec:
    """A labelled upright line at the best value of the monitored figure."""
    row = record.monitor.best(record.history)
    if (
        row.get(record.monitor.name) is None
        or record.status == "diverged"
        or record.data.scored_on_training_rows
    ):
        return {}
    best = row[record.clock]
    upright = {"type": "line", "x0": best, "x1": best, "y0": 0, "y1": 1, "yref": "paper"}
    label = {
        "text": f"best {record.clock}: {best}",
        "x": best,
        "y": 1,
        "yref": "paper",
        "showarrow": False,
    }
    side = "right" if (best or 0) > (record.history[-1][record.clock] or 0) / 2 else "left"
    return {
        "shapes": [upright | {"line": {"color": INK, "width": 1, "dash": "dot"}}],
        "annotations": [label | {"xanchor": side, "yanchor": "bottom", "font": {"color": INK}}],
        "legend": {"y": 1.12},
    }


def _column(record: RunRecord, column: str, name: str, colour: str) -> Spec:
    rows = [record.history[place] for place in thinned(len(record.history), _MOST_EPOCHS)]
    return curve(
        name, [row[record.clock] for row in rows], [row.get(column) for row in rows], colour
    )
