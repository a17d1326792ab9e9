"""`preset=best` for a table: the sizes of its ensemble and of its training."""

import math

import numpy as np

from trainkit.config.schema import Config
from trainkit.data import sources
from trainkit.presets import Recipe

_SMALL = 5_000  # rows; below this, the danger is overfitting and not running out of time
_SAMPLE = 10_000
_MOST_CURVES = 128


def choose(config: Config) -> Recipe:
    dataset = sources.load(config.data)
    rows = sum(map(len, set(dataset.splits.values())))
    sample = dataset.train.x[:: math.ceil(len(dataset.train) / _SAMPLE)]
    sample = sample.reshape(len(sample), -1)
    numbers = int(np.clip(sum(len(np.unique(column)) > 2 for column in sample.T), 1, _MOST_CURVES))
    is_small = rows < _SMALL
    batch_size = 128 if is_small else 256
    steps = round(15 * math.sqrt(rows))
    return Recipe(
        "best_table",
        {
            "data.val": 0.1,
            "data.batch_size": batch_size,
            "model.hidden": [96, 96] if is_small else [128, 128, 128],
            "model.paces": [0.1, 0.3, 1.0] if is_small else [0.3, 1.2],
            "model.folds": 5 if 3 * len(np.unique(sample, axis=0)) > len(sample) else 1,
            "model.numbers": numbers,
            "model.curves": min(4, _MOST_CURVES // numbers),
            "model.bins": 32 if is_small else 64,
            "trainer.max_epochs": math.ceil(steps / math.ceil(0.9 * rows / batch_size)),
        },
    )
