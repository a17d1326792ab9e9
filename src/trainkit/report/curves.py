"""One run's figures, epoch by epoch."""

from trainkit.records.run import RunRecord
from trainkit.report.charts import (
    BLUE,
    GREY,
    INK,
    NAMES,
    ORANGE,
    Chart,
    Spec,
    axis,
    dots,
    line,
    thinned,
)

_MOST_EPOCHS = 2000


def learning_curves(record: RunRecord, metric: str) -> list[Chart]:
    return [_learning_curve(record, name) for name in ("loss", metric) if record.history]


def optimiser_curves(record: RunRecord) -> list[Chart]:
    curves = [
        _curve(record, column, title, BLUE)
        for column, title in (("lr", "Learning rate"), ("grad_norm", "Gradient norm"))
    ]
    return [
        Chart(curve["name"], [curve], _layout([curve], rangemode="tozero"), height=200)
        for curve in curves
        if record.history
    ]


def _learning_curve(record: RunRecord, name: str) -> Chart:
    data = [_curve(record, name, "training", BLUE)]
    if not record.data.scored_on_training_rows:
        data.append(_curve(record, f"val_{name}", "validation", ORANGE))
    epochs = data[0]["x"]
    if (level := _baseline(record, name)) is not None:
        data.append(line("baseline", epochs, [level] * len(epochs), GREY, dash="dash", width=1.5))
    title = f"Loss ({'cross-entropy' if record.data.labels else 'MSE'})"
    if name != "loss":
        title = "Accuracy" if name == "accuracy" else f"{NAMES[name]}, in the target’s units"
    layout = _layout(data if name != "accuracy" else [])
    return Chart(title, data + _epoch_marks(record, name), layout | {"showlegend": True})


def _baseline(record: RunRecord, name: str) -> float | None:
    figures = record.baseline.figures if record.baseline else {}
    return figures.get(name, figures.get("mse") if name == "loss" else None)


def _epoch_marks(record: RunRecord, name: str) -> list[Spec]:
    """The epoch with the lowest validation loss and, if it is another, the one exported."""
    losses = [(loss, n) for n, row in enumerate(record.history, 1) if (loss := row.get("val_loss"))]
    if not losses or record.data.scored_on_training_rows:
        return []
    marks = {record.kept_epoch: ("kept", "diamond-open"), min(losses)[1]: ("best", "circle")}
    return [
        dots(f"{label}: {epoch}", [epoch], [record.history[epoch - 1].get(f"val_{name}")], INK)
        | {"marker": {"color": INK, "size": 9, "symbol": symbol}, "hoverinfo": "skip"}
        for epoch, (label, symbol) in reversed(marks.items())
        if epoch
    ]


def _curve(record: RunRecord, column: str, name: str, colour: str) -> Spec:
    rows = [record.history[place] for place in thinned(len(record.history), _MOST_EPOCHS)]
    return line(name, [row["epoch"] for row in rows], [row.get(column) for row in rows], colour)


def _layout(data: list[Spec], **options: str) -> Spec:
    values = (value for trace in data for value in trace["y"])
    return {"xaxis": axis("epoch"), "yaxis": axis("", values) | options, "hovermode": "x unified"}
