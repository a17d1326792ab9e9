"""The metrics of classes. Each has torchmetrics' definition, and a form for a whole stack."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from trainkit.targets.metric import LOSS, Metric

if TYPE_CHECKING:
    from torch import Tensor

    from trainkit.targets.classes import Classes


def torchmetric(name: str, *arguments: Any, **options: Any) -> Tensor:
    from torchmetrics.functional import classification

    from trainkit.targets.float64 import Float64

    with Float64():
        return getattr(classification, name)(*arguments, **options, validate_args=False)


def _loss(target: Classes, logits: Tensor, y: Tensor) -> Tensor:
    return target.losses(target.calibrated(logits)[None], y[None]).mean()


def _accuracy(target: Classes, logits: Tensor, y: Tensor) -> Tensor:
    return torchmetric("multiclass_accuracy", target.predicted(logits), y, logits.shape[1], "micro")


def _balanced_accuracy(target: Classes, logits: Tensor, y: Tensor) -> Tensor:
    recalls = torchmetric("multiclass_recall", target.predicted(logits), y, logits.shape[1], "none")
    return recalls[y.unique()].mean()


def _f1(target: Classes, logits: Tensor, y: Tensor) -> Tensor:
    return torchmetric("multiclass_f1_score", target.predicted(logits), y, logits.shape[1], "macro")


def _roc_auc(target: Classes, logits: Tensor, y: Tensor) -> Tensor | float:
    """Each class against the rest, averaged over the classes that have rows."""
    probabilities, present = target.calibrated(logits).softmax(1), y.unique().tolist()
    if len(present) < 2:
        return math.nan
    present = present[1:] if logits.shape[1] == 2 else present  # both have the same area
    areas = [torchmetric("binary_auroc", probabilities[:, c], (y == c).long()) for c in present]
    return sum(areas) / len(areas)


def _of_the_positive(
    name: str, from_labels: bool, target: Classes, logits: Tensor, y: Tensor
) -> Tensor | float:
    scores, actual = target.for_metric(logits, y, is_binary=True)
    if from_labels:
        scores = (target.predicted(logits) == target.positive_class).long()
    return torchmetric(name, scores, actual) if actual.any() else math.nan


def _counts(
    target: Classes, logits: Tensor, y: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For each trial and class: the rows that are right, that are of it, and that are called it."""
    predicted, empty = target.predicted(logits), logits.new_zeros(len(logits), logits.shape[2])
    return (
        empty.scatter_add(1, y, weights * (predicted == y)),
        empty.scatter_add(1, y, weights),
        empty.scatter_add(1, predicted, weights),
    )


def _stacked_balanced_accuracy(
    target: Classes, logits: Tensor, y: Tensor, weights: Tensor
) -> Tensor:
    right, actual, _ = _counts(target, logits, y, weights)
    return (right / actual).nanmean(1)


def _stacked_f1(target: Classes, logits: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    right, actual, predicted = _counts(target, logits, y, weights)
    return (2 * right / (actual + predicted)).nanmean(1)


def _stacked_precision(target: Classes, logits: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    right, actual, predicted = (
        counts[:, target.positive_class] for counts in _counts(target, logits, y, weights)
    )
    return (right / predicted.where(predicted > 0, 1)).where(actual > 0, math.nan)


def _stacked_recall(target: Classes, logits: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    right, actual, _ = _counts(target, logits, y, weights)
    return (right / actual)[:, target.positive_class]


def _ranked(scores: Tensor, is_own: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
    """For the rows by falling score, each [trials, rows]: the weight of each that is of a class;
    then the class's and the others' total weight down to its score, and the others' above it."""
    import torch

    scores, order = (-scores).sort(1)
    first, end = (torch.searchsorted(scores, scores, right=right) for right in (False, True))
    own, other = ((weights * mask).gather(1, order) for mask in (is_own, ~is_own))
    owns, others = (torch.nn.functional.pad(each.cumsum(1), (1, 0)) for each in (own, other))
    return own, owns.gather(1, end), others.gather(1, end), others.gather(1, first)


def _stacked_roc_auc(target: Classes, logits: Tensor, y: Tensor, weights: Tensor) -> Tensor:
    """The Mann-Whitney statistic: the share of pairs in the right order, with a tie as half."""
    probabilities = target.calibrated(logits).softmax(2)
    areas = logits.new_empty(len(logits), logits.shape[2])
    for label in range(logits.shape[2]):
        own, owns, others, above = _ranked(probabilities[..., label], y == label, weights)
        pairs_lost = (own * (others + above)).sum(1) / 2
        areas[:, label] = 1 - pairs_lost / (owns[:, -1] * others[:, -1])
    return areas.nanmean(1)


def _stacked_average_precision(
    target: Classes, logits: Tensor, y: Tensor, weights: Tensor
) -> Tensor:
    """The mean over positive rows of the precision at that row's own probability."""
    label, probabilities = target.positive_class, target.calibrated(logits).softmax(2)
    own, owns, others, _ = _ranked(probabilities[..., label], y == label, weights)
    return (own * owns / (owns + others)).sum(1) / owns[:, -1]


def _share(name: str, label: str, function: Any, for_stack: Any = None, **options: Any) -> Metric:
    return Metric(name, label, True, function, for_stack, lowest=0.0, highest=1.0, **options)


ACCURACY = _share("accuracy", "accuracy", _accuracy, on_training_rows=True, unit="share of rows")
OF_ANY_CLASSES = (
    Metric(LOSS, "loss", False, _loss, on_training_rows=True, lowest=0.0, unit="nats"),
    ACCURACY,
    _share(
        "balanced_accuracy", "balanced accuracy", _balanced_accuracy, _stacked_balanced_accuracy
    ),
    _share("f1", "F1 (macro)", _f1, _stacked_f1),
    _share("roc_auc", "ROC AUC", _roc_auc, _stacked_roc_auc),
)
OF_TWO_CLASSES = (
    _share(
        "precision",
        "precision",
        partial(_of_the_positive, "binary_precision", True),
        _stacked_precision,
    ),
    _share("recall", "recall", partial(_of_the_positive, "binary_recall", True), _stacked_recall),
    _share(
        "average_precision",
        "average precision",
        partial(_of_the_positive, "binary_average_precision", False),
        _stacked_average_precision,
    ),
)
