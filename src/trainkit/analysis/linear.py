"""The linear baseline, fitted on standardised training rows."""

import math

import numpy as np

from trainkit.analysis.sampling import flat_chunks, sample
from trainkit.data.dataset import Dataset
from trainkit.models.regression import affordable_rows, fit_linear

MOST_FEATURES = 8192


def linear_outputs(dataset: Dataset) -> np.ndarray:
    """A linear model's logits, or its forecast of the scaled target, for the validation rows."""
    train, outputs = dataset.train, dataset.out_features
    features = sample(math.prod(dataset.input_shape), MOST_FEATURES)
    rows = sample(len(train), affordable_rows(len(features), train.y, outputs))
    x = np.concatenate([chunk[:, features] for chunk in flat_chunks(train.x, rows)], dtype=float)
    spread = np.where(np.ptp(x, axis=0) > 0, x.std(0), np.inf)
    slopes, intercepts = fit_linear(x / spread, train.y[rows], outputs)
    return intercepts + np.concatenate(
        [chunk[:, features] / spread @ slopes for chunk in flat_chunks(dataset.val.x)]
    )
