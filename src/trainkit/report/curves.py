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
    by_epoch,
    curve,
    line,
    thinned,
)

_MOST_EPOCHS = 2000


def training_curves(record: RunRecord, metric: str) -> list[Chart]:
    if all(row["loss"] is None for row in record.history):
        return []
    rate, norm = _column(record, "lr", "rate", BLUE), _column(record, "grad_norm", "norm", BLUE)
    from_zero = by_epoch(len(record.history), []) | {"yaxis": {"rangemode": "tozero"}}
    return [
        _learning_curve(
            record, "loss", f"Loss ({'cross-entropy' if record.data.labels else 'MSE'})"
        ),
        _learning_curve(record, metric, "Accuracy" if metric == "accuracy" else NAMES[metric]),
        Chart("Learning rate", [rate], from_zero, height=180),
        Chart("Gradient norm", [norm], by_epoch(len(record.history), norm["y"]), height=180),
    ]


def _learning_curve(record: RunRecord, name: str, title: str) -> Chart:
    data = [_column(record, name, "training", BLUE)]
    if not record.data.scored_on_training_rows:
        data.append(_column(record, f"val_{name}", "validation", ORANGE))
    figures = record.baseline.figures if record.baseline else {}
    if (level := figures.get(name, figures.get("mse"))) is not None:
        epochs = data[0]["x"]
        data.append(line("baseline", epochs, [level] * len(epochs), GREY, dash="dash", width=1.5))
    values = [value for trace in data for value in trace["y"] if name != "accuracy"]
    layout = by_epoch(len(record.history), values) | {"showlegend": True}
    return Chart(title, data, layout | _best_epoch(record), height=300)


def _best_epoch(record: RunRecord) -> Spec:
    """A labelled upright line at the lowest validation loss."""
    losses = {row["epoch"]: loss for row in record.history if (loss := row["val_loss"]) is not None}
    if not losses or record.status == "diverged" or record.data.scored_on_training_rows:
        return {}
    best = min(losses, key=losses.__getitem__)
    upright = {"type": "line", "x0": best, "x1": best, "y0": 0, "y1": 1, "yref": "paper"}
    label = {"text": f"best epoch: {best}", "x": best, "y": 1, "yref": "paper", "showarrow": False}
    side = "right" if (best or 0) > len(record.history) / 2 else "left"
    return {
        "shapes": [upright | {"line": {"color": INK, "width": 1, "dash": "dot"}}],
        "annotations": [label | {"xanchor": side, "yanchor": "bottom", "font": {"color": INK}}],
        "legend": {"y": 1.12},
    }


def _column(record: RunRecord, column: str, name: str, colour: str) -> Spec:
    rows = [record.history[place] for place in thinned(len(record.history), _MOST_EPOCHS)]
    return curve(name, [row["epoch"] for row in rows], [row.get(column) for row in rows], colour)
