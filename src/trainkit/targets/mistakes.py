"""Where a model of classes goes wrong, for the report to draw."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from trainkit.targets.class_metrics import torchmetric

if TYPE_CHECKING:
    from trainkit.targets.classes import Classes
    from trainkit.targets.target import RowNames

MOST_CLASSES_DRAWN = 40
MOST_MISTAKES_LISTED = 12


def confusion(target: Classes, logits: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """Counts by [actual][predicted]. Of many classes, those that take part in most mistakes."""
    import torch

    pairs = torch.tensor(target.predicted(logits)), torch.tensor(y)
    counts = torchmetric("multiclass_confusion_matrix", *pairs, len(target.labels)).numpy()
    mistakes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES_DRAWN])
    return {
        "labels": [target.labels[i] for i in shown],
        "counts": counts[shown][:, shown].tolist(),
        "totals": counts.sum(1)[shown].tolist(),
    }


def confident_mistakes(
    target: Classes, logits: np.ndarray, y: np.ndarray, names: RowNames
) -> list[dict[str, Any]]:
    """These are the likeliest to be mislabelled rows."""
    predicted = target.predicted(logits)
    wrong = np.flatnonzero(predicted != y)
    confidence = target.expected(logits[wrong])[np.arange(len(wrong)), predicted[wrong]]
    worst = np.argsort(-confidence, kind="stable")[:MOST_MISTAKES_LISTED]
    rows, probabilities = wrong[worst], confidence[worst].tolist()
    return [
        {
            "row": name,
            "actual": target.labels[y[row]],
            "predicted": target.labels[predicted[row]],
            "probability": probability,
        }
        for row, name, probability in zip(rows, names(rows), probabilities, strict=True)
    ]
