"""A target that is one of a few labels. `y` holds class numbers, and outputs are logits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import PositiveFloat

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.graph import Value
from trainkit.common.statistics import (
    Dependence,
    Interval,
    Weights,
    accuracy_interval,
    error_interval,
    linearised,
)
from trainkit.common.text import listed, quoted, with_counts
from trainkit.targets import linear
from trainkit.targets.class_metrics import ACCURACY, OF_ANY_CLASSES, OF_TWO_CLASSES
from trainkit.targets.logistic import log_softmax, logistic
from trainkit.targets.metric import LOSS, Metric
from trainkit.targets.mistakes import confident_mistakes, confusion
from trainkit.targets.target import RowNames, Scored, Target

if TYPE_CHECKING:
    import polars as pl
    from torch import Tensor


class Classes(Target):
    objective: Literal["classification"] = "classification"
    class_weights: list[PositiveFloat] | None = None
    """Those of the loss. The predicted label keeps their bias, and the probabilities do not."""

    all_metrics = (*OF_ANY_CLASSES, *OF_TWO_CLASSES)
    headline = score = ACCURACY
    importance = OF_ANY_CLASSES[0]
    baseline_figures = {"accuracy": "accuracy", LOSS: LOSS}  # noqa: RUF012
    leak_limit = 0.025  # iris' petal width, a fine predictor, leaves 0.06
    loss_name = "cross-entropy"
    error_name = "error rate"
    second_verdict = "log loss"
    error_words = "the majority's mistakes"
    loss_argument_words = "logits and class numbers"

    @classmethod
    def of(cls, name: str, labels: Sequence[str], y: np.ndarray, positive: str | None) -> Self:
        """`y` holds all rows, so that every split and fold agrees on which class is the rarer."""
        if len(labels) != 2 and positive is not None:
            raise UserError(f"data.positive needs two classes, and there are {len(labels):,}.")
        if positive is not None:
            positive = _label_meant(positive, labels)
        elif len(labels) == 2:
            positive = labels[int(np.sum(y == 1) <= np.sum(y == 0))]
        return cls(name=name, labels=list(labels), positive=positive)

    @property
    def positive_class(self) -> int:
        return self.labels.index(self.positive) if self.positive is not None else 1

    def with_threshold(self, threshold: float | str | None) -> Self:
        if len(self.labels) != 2:
            return super().with_threshold(threshold)
        if not isinstance(threshold, float):
            return self
        return self.model_copy(update={"threshold": threshold})

    @property
    def cutoff(self) -> float:
        """The threshold, or the one that class weights amount to."""
        weights = self.class_weights or [1.0, 1.0]
        return self.threshold or weights[1 - self.positive_class] / sum(weights)

    def unbiased(self) -> Self:
        return self.model_copy(update={"class_weights": None, "threshold": None})

    def log_odds(self, outputs: Any) -> Any:
        """Of the positive class, from an array or a tensor."""
        own, other = self.positive_class, 1 - self.positive_class
        bias = float(self._offsets[own] - self._offsets[other])
        return outputs[..., own] - outputs[..., other] - bias

    def predicted(self, outputs: Any) -> Any:
        """The class numbers, from an array or a tensor. There may be a threshold for each row."""
        if self.threshold is None:
            return outputs.argmax(-1)
        least = np.log(self.threshold) - np.log1p(-self.threshold)
        least = least if isinstance(outputs, np.ndarray) else outputs.new_tensor(least)
        return ((self.log_odds(outputs) >= least) == bool(self.positive_class)) * 1

    def encode(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1).astype(np.int64)

    def decode(self, outputs: np.ndarray) -> pl.DataFrame:
        import polars as pl

        best = pl.Series(self.predicted(outputs)).set(pl.Series(np.isnan(outputs[:, 0])), None)
        columns = zip(self.labels, self.expected(outputs).T, strict=True)
        probabilities = [pl.Series(f"probability_{c}", p, nan_to_null=True) for c, p in columns]
        return pl.DataFrame([pl.Series("prediction", self.labels).gather(best), *probabilities])

    def typed(self, predictions: pl.Series, given: pl.DataType | None) -> pl.Series:
        import polars as pl

        if given in (pl.String, pl.Categorical, pl.Enum):
            return predictions
        if sorted(self.labels) == ["false", "true"]:
            return predictions == "true"
        labels = pl.Series(self.labels)
        is_whole = labels.cast(pl.Int64, strict=False).cast(pl.String).equals(labels)
        return predictions.cast(pl.Int64) if is_whole else predictions

    def strata(self, values: np.ndarray) -> np.ndarray:
        return self.encode(values)

    def output_size(self, y: np.ndarray) -> int:
        return len(self.labels)

    def fits(self, input_shape: tuple[int, ...], output_size: int) -> bool:
        if self.threshold and not (output_size == 2 and self.positive in self.labels):
            return False
        return len(self.labels) == len(set(self.labels)) == len(self._offsets) == output_size

    def check_outputs(self, outputs: Tensor) -> None:
        if (outputs >= 0).all() and ((outputs.sum(-1) - 1).abs() < 1e-5).all():
            raise UserError(
                "The model gives probabilities, but logits are needed. Remove its softmax."
            )

    def losses(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        from torch.nn.functional import cross_entropy

        # With rows last, the softmax is vectorised over them rather than over a few classes.
        logits = outputs.transpose(1, 2)
        return cross_entropy(logits, y, reduction="none", label_smoothing=smoothing).unsqueeze(2)

    def newton_terms(self, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        chances = outputs.softmax(1)
        truth = chances.new_zeros(chances.shape[1:]).scatter_(0, y[None], 1)
        # Every logit moves at once, so of two classes each takes half of the step.
        return (truth - chances) * (1 - 1 / len(truth)), chances * (1 - chances)

    def for_loss(
        self, y: np.ndarray, balanced: bool, smoothing: float, weights: Weights = None
    ) -> Self:
        counts = self._counts(y, weights)
        factors = (counts.sum() / len(counts) / np.where(counts, counts, 1)).tolist()
        return self.model_copy(update={"class_weights": factors}) if balanced else self

    @property
    def loss_weights(self) -> list[float] | None:
        return self.class_weights

    def calibrated(self, outputs: Tensor) -> Tensor:
        """Weighting a class multiplies the odds that the network learns for it, so divide again."""
        return outputs - outputs.new_tensor(self._offsets) if self.class_weights else outputs

    @property
    def _offsets(self) -> np.ndarray:
        return np.log(self.class_weights or [1.0] * len(self.labels))

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        """The probabilities."""
        return np.exp(log_softmax(outputs - self._offsets))

    def as_outputs(self, expected: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(expected, np.finfo(float).tiny)) + self._offsets

    def graph_expected(self, outputs: Value) -> Value:
        return (outputs - self._offsets).op("Softmax", axis=1)

    def graph_answers(self, expected: Value) -> str:
        graph = expected.graph
        best = (expected * np.exp(self._offsets)).op("ArgMax", axis=1, keepdims=0)
        if self.threshold:
            is_negative = expected.op("Gather", self.positive_class, axis=1) < self.threshold
            best = is_negative.op("Where", 1 - self.positive_class, self.positive_class)
        graph.output("prediction", graph.op("Gather", self.labels, best), object)
        graph.output("probabilities", expected.cast(np.float32), np.float32, len(self.labels))
        return (
            f'"prediction" is strings [rows], and "probabilities" is float32 '
            f"[rows, {len(self.labels)}], for {listed(self.labels)}."
        )

    def row_terms(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        from trainkit.targets.float64 import in_float64

        is_plain = self.threshold is None  # and then quicker with the rows last
        predicted = outputs.transpose(1, 2).max(1).indices if is_plain else self.predicted(outputs)
        return {
            LOSS: self.losses(self.calibrated(outputs), y),
            "accuracy": in_float64(predicted == y).unsqueeze(2),
        }

    def naive_loss(self, y: np.ndarray, weights: Weights = None) -> float:
        return math.log(max(2, len(self.labels)))

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.all_metrics if len(self.labels) == 2 else OF_ANY_CLASSES

    def row_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (self.predicted(outputs) != y).astype(np.float64)

    def intervals(
        self, held_out: Scored, training: Scored, dependence: Dependence
    ) -> dict[str, Interval | None]:
        outputs, y, weights = held_out
        return {
            "accuracy": accuracy_interval(1 - self.row_errors(outputs, y), dependence, weights),
            LOSS: error_interval(linearised(self.row_losses(outputs, y), weights), dependence),
        }

    def metric_arguments(self) -> dict[str, Any]:
        classes = len(self.labels)
        return {"task": "binary" if classes == 2 else "multiclass", "num_classes": classes}

    def for_metric(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        probabilities = self.calibrated(outputs).softmax(1)
        if not is_binary:
            return probabilities, y
        if len(self.labels) != 2:
            raise ValueError(f"it is for two classes, and there are {len(self.labels):,}")
        return probabilities[:, self.positive_class], (y == self.positive_class).long()

    def evidence(self, outputs: np.ndarray, y: np.ndarray, names: RowNames) -> dict[str, Any]:
        return {
            "confusion": confusion(self, outputs, y),
            "misread": confident_mistakes(self, outputs, y, names),
        }

    def constant_guess(self, y: np.ndarray, weights: Weights = None) -> dict[str, np.ndarray]:
        # A class without training rows gets half a row's share, to keep the loss finite.
        counts = self._counts(y, weights)
        return {"majority": np.log(np.where(counts, counts, 0.5) / len(y))}

    def fit_linear(
        self, x: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return linear.fit_linear(x, y, weights, partial(logistic, classes=len(self.labels)))

    def fit_discriminant(
        self, x: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> tuple[np.ndarray, np.ndarray]:
        solve = partial(linear.discriminant, classes=len(self.labels))
        return linear.fit_linear(x, y, weights, solve)

    def rows_for_linear(self, features: int) -> int:
        # The fit is by iteration, at a cost that grows with the number of classes.
        most = max(2000, linear.MOST_VALUES // 2 // (features * len(self.labels)))
        return min(most, super().rows_for_linear(features))

    def lookup_error(
        self, keys: np.ndarray, y: np.ndarray, new_keys: np.ndarray, new_y: np.ndarray
    ) -> float:
        counts = np.zeros((keys.max() + 1, len(self.labels)), dtype=np.int32)
        np.add.at(counts, (keys, y), 1)
        return float(np.sum(counts.argmax(1)[new_keys] != new_y))

    def notes(self, values: np.ndarray, training_rows: np.ndarray) -> list[str]:
        y = self.encode(values)
        notes = [f"Classes: {with_counts(dict(zip(self.labels, self._counts(y), strict=True)))}."]
        if absent := [self.labels[c] for c in np.flatnonzero(self._counts(y[training_rows]) == 0)]:
            notes.append(f"No training row has these classes: {listed(absent)}.")
        return notes

    @classmethod
    def figures_note(cls, name: str, positive: str | None) -> str | None:
        if positive is None:
            return None
        return f"Precision and recall are those of the class {quoted(positive)} (data.positive)."

    def describe_outputs(self) -> str:
        rule = "the largest logit is the prediction"
        if self.threshold:
            rule = f"predict {quoted(str(self.positive))} from a probability of {self.threshold}"
        logits = "output - log(class_weights)" if self.class_weights else "output"
        names = listed(self.labels)
        return f"a logit for each class: {names}; the probabilities are softmax({logits}); {rule}"

    def describe_answer(self, outputs: np.ndarray, y: np.ndarray) -> tuple[str, str]:
        label, *probabilities = self.decode(outputs).row(0)
        probability = probabilities[self.labels.index(label)]
        return f"{label} (probability {probability:.4f})", self.labels[int(y[0])]

    def _counts(self, y: np.ndarray, weights: Weights = None) -> np.ndarray:
        relative = None if weights is None else weights / weights.mean()
        return np.bincount(y, relative, minlength=len(self.labels))


def _label_meant(given: str, labels: Sequence[str]) -> str:
    alike = [label for label in labels if label.casefold() == given.casefold()]
    if given not in labels and len(alike) != 1:
        raise UserError(
            f"data.positive: {quoted(given)} is not a class. {did_you_mean(given, labels)}"
        )
    return given if given in labels else alike[0]
