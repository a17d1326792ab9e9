"""A small sample of the validation rows' predictions, for the report to draw."""

from typing import Any

import numpy as np

from trainkit.analysis.baselines import rivals
from trainkit.analysis.sampling import sample
from trainkit.analysis.scores import confusion_matrix
from trainkit.data.dataset import Dataset
from trainkit.models.regression import log_softmax

MOST_CLASSES = 40
MOST_MISREAD = 12
MOST_POINTS = 300


def gather_evidence(dataset: Dataset, outputs: np.ndarray) -> dict[str, Any]:
    if dataset.target.is_class:
        return {"confusion": _confusion(dataset, outputs), "misread": _misread(dataset, outputs)}
    if dataset.forecasts:
        return {"forecast": _forecast(dataset, outputs)}
    return {"predictions": _points(dataset, outputs, sample(len(outputs), MOST_POINTS))}


def _confusion(dataset: Dataset, logits: np.ndarray) -> dict[str, Any]:
    """Counts by [actual][predicted]. Of many classes, those that take part in most mistakes."""
    labels = dataset.target.labels
    counts = confusion_matrix(logits, dataset.val.y)[: len(labels), : len(labels)]
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES])
    return {
        "labels": [labels[i] for i in shown],
        "counts": counts[shown][:, shown].tolist(),
        "totals": counts.sum(1)[shown].tolist(),
    }


def _misread(dataset: Dataset, logits: np.ndarray) -> list[dict[str, Any]]:
    """The most confident mistakes, which are the likeliest to be mislabelled rows."""
    labels, y, predicted = dataset.target.labels, dataset.val.y, logits.argmax(1)
    wrong = np.flatnonzero(predicted != y)
    confidence = np.exp(log_softmax(logits[wrong].astype(np.float64)).max(1))
    worst = np.argsort(-confidence, kind="stable")[:MOST_MISREAD]
    rows = wrong[worst]
    return [
        {
            "row": name,
            "actual": labels[y[row]],
            "predicted": labels[predicted[row]],
            "probability": p,
        }
        for row, name, p in zip(
            rows, _names(dataset, rows), confidence[worst].tolist(), strict=True
        )
    ]


def _forecast(dataset: Dataset, outputs: np.ndarray) -> dict[str, Any]:
    """The latest stretch, unbroken, one step ahead."""
    rows = np.arange(len(outputs))[-MOST_POINTS:]
    baseline = dataset.target.in_units(rivals(dataset).best.outputs[rows, 0])
    return _points(dataset, outputs, rows) | {"baseline": baseline.tolist()}


def _points(dataset: Dataset, outputs: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    return {
        "rows": _names(dataset, rows),
        "actual": dataset.target.in_units(dataset.val.y[rows, 0]).tolist(),
        "predicted": dataset.target.in_units(outputs[rows, 0]).tolist(),
    }


def _names(dataset: Dataset, rows: np.ndarray) -> list[str] | list[int]:
    """What a person would look the rows up by: a file, a time, or a row number from 1."""
    if dataset.val_names is not None:
        return [dataset.val_names[row] for row in rows]
    return (dataset.val.index[rows] + 1).tolist()
