"""The figures of one predictor on one split, in the target's units."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torchmetrics.functional import mean_absolute_error, mean_squared_error
from torchmetrics.functional.classification import multiclass_confusion_matrix

from trainkit.analysis.statistics import Dependence, Interval, accuracy_interval, error_interval
from trainkit.data.dataset import Target
from trainkit.models.regression import log_softmax
from trainkit.records.run import Figures


@dataclass(frozen=True)
class Score:
    figures: Figures
    errors: np.ndarray
    """What the verdict compares, for each row: 1 for a wrong label, or the squared error."""


def score(outputs: np.ndarray, y: np.ndarray, target: Target, by_class: bool = False) -> Score:
    """Score logits, or forecasts of the scaled target. `by_class` adds the costlier figures."""
    outputs = outputs.astype(np.float64)
    if target.is_class:
        return _classification(outputs, y, by_class)
    return _regression(outputs, y, target.scale)


def intervals(
    outputs: np.ndarray, y: np.ndarray, target: Target, dependence: Dependence
) -> dict[str, Interval]:
    """95% intervals of the headline figures: how far other rows like these could move them."""
    found = {}
    if target.is_class:
        found["accuracy"] = accuracy_interval((outputs.argmax(1) == y).astype(float), dependence)
        losses = -log_softmax(outputs.astype(np.float64))[np.arange(len(y)), y]
        if loss := error_interval(losses, dependence):
            found["loss"] = loss
        return found
    misses = np.abs(outputs - y) * target.scale
    if squared := error_interval((misses**2).mean(1), dependence):
        found["loss"] = squared
        found["rmse"] = (math.sqrt(squared[0]), math.sqrt(squared[1]))
    if absolute := error_interval(misses.mean(1), dependence):
        found["mae"] = absolute
    return found


def confusion_matrix(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Counts of rows, [actual, predicted]."""
    predicted, actual = torch.from_numpy(logits.argmax(1)), torch.tensor(y)
    classes = max(2, logits.shape[1])
    return multiclass_confusion_matrix(predicted, actual, classes, validate_args=False).numpy()


def _classification(logits: np.ndarray, y: np.ndarray, by_class: bool) -> Score:
    log_chances = log_softmax(logits)
    # Shares are divided out here, since torchmetrics would round them to float32.
    counts = confusion_matrix(logits, y)
    right, actual, predicted = counts.diagonal(), counts.sum(1), counts.sum(0)
    figures: Figures = {
        "loss": 0.0 - float(log_chances[np.arange(len(y)), y].mean()),
        "accuracy": int(right.sum()) / len(y),
    }
    if by_class:
        present, either = actual > 0, actual + predicted > 0
        figures["balanced_accuracy"] = float(np.mean(right[present] / actual[present]))
        figures["f1"] = float(np.mean(2 * right[either] / (actual + predicted)[either]))
        figures["roc_auc"] = _roc_auc(log_chances, y, np.flatnonzero(present))
    return Score(figures, (logits.argmax(1) != y).astype(np.float64))


def _roc_auc(log_chances: np.ndarray, y: np.ndarray, present: np.ndarray) -> float | None:
    """Each class against the rest, averaged over the classes that have rows."""
    if len(present) < 2:
        return None
    # The share of pairs in the right order. torchmetrics traces the whole curve to find it, at
    # half the cost of assessing a small trial.
    areas = []
    for label in present:
        own, rest = log_chances[y == label, label], np.sort(log_chances[y != label, label])
        below = np.searchsorted(rest, own).sum() + np.searchsorted(rest, own, "right").sum()
        areas.append(int(below) / (2 * len(own) * len(rest)))
    return sum(areas) / len(areas)


def _regression(outputs: np.ndarray, y: np.ndarray, scale: float) -> Score:
    predicted, actual = torch.from_numpy(outputs).flatten(), torch.tensor(y).flatten()
    mse = mean_squared_error(predicted, actual).item()
    # Derived from the MSE: torchmetrics' R² is wrong when the spread is small beside the mean.
    variance = float((y - y[0]).var(0).mean())
    figures: Figures = {
        "loss": mse * scale * scale,
        "rmse": math.sqrt(mse) * scale,
        "mae": mean_absolute_error(predicted, actual).item() * scale,
        "r2": 1 - mse / variance if variance else None,
    }
    return Score(figures, ((outputs - y) ** 2).mean(1))
