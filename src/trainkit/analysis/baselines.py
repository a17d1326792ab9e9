"""The simple predictors that a network has to beat, scored on its validation rows."""

from dataclasses import dataclass

import numpy as np

from trainkit.analysis.linear import linear_outputs
from trainkit.analysis.sampling import once_per_dataset
from trainkit.analysis.scores import score
from trainkit.data.dataset import Dataset
from trainkit.records.run import Baseline


@dataclass(frozen=True)
class Rival:
    entry: Baseline
    outputs: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class Rivals:
    best: Rival
    """The naive predictor with the least error, which the verdict is against."""
    others: list[Rival]
    linear: Rival


@once_per_dataset
def rivals(dataset: Dataset) -> Rivals:
    y, shape = dataset.train.y, (len(dataset.val), dataset.out_features)
    if dataset.target.is_class:
        shares = np.bincount(y, minlength=dataset.out_features) / len(y)
        # A class without training rows gets half a row's share, to keep the loss finite.
        naive = {"majority": np.log(np.maximum(shares, 0.5 / len(y)))}
    else:
        naive = {"mean": y.mean(0), **dataset.forecasts}
    scored = [_rival(kind, np.broadcast_to(guess, shape), dataset) for kind, guess in naive.items()]
    best = min(scored, key=lambda rival: rival.errors.mean())
    others = [rival for rival in scored if rival is not best]
    return Rivals(best, others, _rival("linear", linear_outputs(dataset), dataset))


def _rival(kind: str, outputs: np.ndarray, dataset: Dataset) -> Rival:
    result = score(outputs, dataset.val.y, dataset.target)
    figures = result.figures
    if dataset.target.is_class:
        kept = {"accuracy": figures["accuracy"], "loss": figures["loss"]}
    else:
        kept = {"mse": figures["loss"], "rmse": figures["rmse"], "mae": figures["mae"]}
    return Rival(Baseline.model_validate({"kind": kind, **kept}), outputs, result.errors)
