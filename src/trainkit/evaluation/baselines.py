"""The simple predictors that a network has to beat, scored on its validation rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainkit.common.sampling import computed_once, sample
from trainkit.common.statistics import weighted
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Split
from trainkit.runs.record import Baseline

MOST_FEATURES = 8192


@dataclass(frozen=True)
class ScoredBaseline:
    entry: Baseline
    outputs: np.ndarray
    errors: np.ndarray  # each row's, times its weight, like the losses
    losses: np.ndarray


@dataclass(frozen=True)
class Baselines:
    best: ScoredBaseline
    """The naive predictor with the least error, which the verdict is against."""
    others: list[ScoredBaseline]
    linear: ScoredBaseline


@computed_once
def baselines_of(dataset: Dataset) -> Baselines:
    shape = (len(dataset.val), dataset.out_features)
    naive = (
        dataset.target.constant_guess(dataset.train.targets, dataset.train.weights)
        | dataset.forecasts
    )
    scored = [_score(kind, np.broadcast_to(guess, shape), dataset) for kind, guess in naive.items()]
    best = min(scored, key=lambda baseline: baseline.errors.mean())
    others = [baseline for baseline in scored if baseline is not best]
    return Baselines(best, others, _score("linear", linear_outputs(dataset), dataset))


def linear_outputs(dataset: Dataset) -> np.ndarray:
    """On the validation rows, from a linear model of a sample of the training rows."""
    train, target = dataset.train, dataset.target
    features = sample(math.prod(dataset.input_shape), MOST_FEATURES)
    rows = sample(len(train), target.rows_for_linear(len(features)))

    def inputs(split: Split, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        return (batch.x.reshape(len(batch.x), -1)[:, features] for batch in split.batches(rows))

    x = np.concatenate(list(inputs(train, rows)), dtype=float)
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
    weights = None if train.weights is None else train.weights[rows]
    slopes, intercepts = target.fit_linear(x / spread, train.targets[rows], weights)
    return intercepts + np.concatenate([x / spread @ slopes for x in inputs(dataset.val)])


def _score(kind: str, outputs: np.ndarray, dataset: Dataset) -> ScoredBaseline:
    target, y, weights = dataset.target, dataset.val.targets, dataset.val.weights
    metrics = [
        metric for metric in target.metrics if metric.name in target.baseline_figures.values()
    ]
    measured = target.measure(metrics, outputs, y, weights)
    figures = {stored: measured[name] for stored, name in target.baseline_figures.items()}
    entry = Baseline.model_validate({"kind": kind, **figures})
    errors, losses = target.row_errors(outputs, y), target.row_losses(outputs, y)
    return ScoredBaseline(entry, outputs, weighted(errors, weights), weighted(losses, weights))
