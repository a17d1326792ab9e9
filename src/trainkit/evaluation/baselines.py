"""The simple predictors that a network has to beat, scored on its validation rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainkit.common.sampling import computed_once, sample
from trainkit.common.statistics import weighted
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Split
from trainkit.runs.record import Baseline
from trainkit.targets.target import Target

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
    """The best naive one again, if no linear model is known."""

    @property
    def other_entries(self) -> list[Baseline]:
        return [each.entry for each in (*self.others, self.linear) if each is not self.best]


@computed_once
def baselines_of(dataset: Dataset) -> Baselines:
    constant = dataset.target.constant_guess(dataset.train.targets, dataset.train.weights)
    naive = constant | dataset.forecasts
    return scored_baselines(dataset.val, dataset.target, naive, linear_outputs(dataset))


def scored_baselines(
    rows: Split, target: Target, naive: Mapping[str, Any], linear: np.ndarray | None
) -> Baselines:
    """`naive` holds each simple predictor's outputs: for each row, or the same for all."""
    scored = [
        _score(kind, np.broadcast_to(guess, (len(rows), np.shape(guess)[-1])), rows, target)
        for kind, guess in naive.items()
    ]
    best = min(scored, key=lambda baseline: baseline.errors.mean())
    others = [baseline for baseline in scored if baseline is not best]
    if linear is None:
        return Baselines(best, others, linear=best)
    return Baselines(best, others, _score("linear", linear, rows, target))


def linear_outputs(dataset: Dataset) -> np.ndarray:
    """On the validation rows."""
    return linear_answers(linear_fit(dataset), dataset.val)


@computed_once
def linear_fit(dataset: Dataset) -> np.ndarray:
    """From a sample of the training rows: a row of slopes for each feature, then the intercepts."""
    train, target = dataset.train, dataset.target
    features = min(math.prod(dataset.input_shape), MOST_FEATURES)
    rows = sample(len(train), target.rows_for_linear(features))
    x = np.concatenate(list(_inputs(train, rows)), dtype=float)
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
    weights = None if train.weights is None else train.weights[rows]
    slopes, intercepts = target.fit_linear(x / spread, train.targets[rows], weights)
    return np.vstack([slopes / spread[:, None], intercepts])


def linear_answers(fit: np.ndarray, rows: Split) -> np.ndarray:
    return fit[-1] + np.concatenate([x @ fit[:-1] for x in _inputs(rows)])


def _inputs(split: Split, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
    features = sample(math.prod(split.input_shape), MOST_FEATURES)
    return (batch.x.reshape(len(batch.x), -1)[:, features] for batch in split.batches(rows))


def _score(kind: str, outputs: np.ndarray, rows: Split, target: Target) -> ScoredBaseline:
    y, weights = rows.targets, rows.weights
    names = target.baseline_figures  # a metric's name, by the name that it is stored under
    metrics = [metric for metric in target.metrics if metric.name in names.values()]
    measured = target.measure(metrics, outputs, y, weights)
    figures = {stored: measured[name] for stored, name in names.items() if name in measured}
    entry = Baseline.model_validate({"kind": kind, **figures})
    errors, losses = target.row_errors(outputs, y), target.row_losses(outputs, y)
    return ScoredBaseline(entry, outputs, weighted(errors, weights), weighted(losses, weights))
