"""`preset=best` for a table: the sizes of its ensemble and of its training."""

import math
from typing import Any

import numpy as np

from trainkit.inputs import loading
from trainkit.inputs.kinds import Recipe
from trainkit.inputs.settings import DataConfig

_LARGE = 8_000  # rows; below this the danger is overfitting, and above it running out of time
_SAMPLE = 10_000
_MOST_CURVES, _MOST_BINS = 128, 4096  # over all features, which bounds the cost of a wide table
_WIDE = 300  # features; past this, the first layer takes most of a step's time
_MANY_CLASSES = 40  # past this, logistic regression and trees would take minutes
_RATE = 0.1  # that of conf/preset/best_table.yaml


def choose(config: DataConfig) -> Recipe:
    dataset = loading.load(config)
    rows = sum(map(len, {dataset.train, dataset.val}))
    sample = dataset.train.take(slice(None, None, math.ceil(len(dataset.train) / _SAMPLE))).x
    sample = sample.reshape(len(sample), -1)

    val = round(float(np.clip(1000 / rows, 0.05, 0.1)), 3)
    batch_size = 128 if rows < _LARGE else 256 if rows < 100_000 else 512
    steps = max(200, 9 * math.sqrt(rows) * min(1, 2 * _WIDE / (_WIDE + sample.shape[1])))
    epochs = math.ceil(steps / math.ceil((1 - val) * rows / batch_size))
    # Log loss rewards memorising rows without end, so classes need far more decay over the run.
    classes = len(dataset.target.labels)
    decay = (12 if classes else 1.5) / (_RATE * steps)
    # The blend guards against overfitting, so the validation rows need choose nothing. But few
    # groups or stretches of time teach it less than as many rows, so then the best epoch is kept.
    dependence = dataset.train.dependence
    is_random_split = dependence.groups is None and not dependence.in_time_order
    derived = {
        "data.val": val,
        "data.batch_size": batch_size,
        "optim.weight_decay": float(f"{decay:.2g}"),
        "trainer.max_epochs": epochs,
        "early_stopping.patience": None if is_random_split else epochs,
    }
    model = _model(rows, sample, classes, is_random_split)
    return Recipe("best_table", derived | {f"model.{key}": value for key, value in model.items()})


def _model(rows: int, sample: np.ndarray, classes: int, is_random_split: bool) -> dict[str, Any]:
    numbers = sum(len(np.unique(feature)) > 2 for feature in sample.T)
    numbers = min(max(numbers, 1), _MOST_CURVES)
    # Copies of a row share a fold, so with few different rows a team would miss whole cases.
    mostly_repeats = 3 * len({row.tobytes() for row in sample}) < len(sample)
    is_large = rows >= _LARGE or classes > _MANY_CLASSES
    # A third of many rows is enough to teach the blend, but a third of a few groups may not be.
    folds, spare_folds = (3, 6 if is_random_split else 2) if is_large else (5, 0)
    return {
        "hidden": [96, 96, 96] if is_large else [64, 64],
        "paces": [0.3, 2.0] if is_large else [0.4, 3.0],
        "bins": min(64, _MOST_BINS // numbers) if is_large else 32,
        "folds": 1 if mostly_repeats else folds,
        "spare_folds": 0 if mostly_repeats else spare_folds,
        "numbers": numbers,
        "curves": min(4, _MOST_CURVES // numbers),
        "trees": 0 if classes > _MANY_CLASSES else 200,
        "discriminant": classes > _MANY_CLASSES,
        "tilt": 0.15 if classes else 0.4,
    }
