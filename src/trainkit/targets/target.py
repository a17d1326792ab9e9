"""What every kind of target offers.

`outputs` are a network's raw answers, [rows, outputs], and `y` are the encoded targets. As tensors
in training, both have the stack's trials as a first dimension.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat

from trainkit.common.errors import UserError
from trainkit.common.fields import Stored
from trainkit.common.graph import Value
from trainkit.common.statistics import Dependence, Interval, Weights
from trainkit.common.text import quoted
from trainkit.targets import linear
from trainkit.targets.metric import SPLIT_WORDS, Metric, split_and_metric

if TYPE_CHECKING:
    import polars as pl
    from torch import Tensor

    from trainkit.inputs.dataset import Dataset

Scored = tuple[np.ndarray, np.ndarray, Weights]  # outputs, y and weights
Bounds = tuple[np.ndarray, np.ndarray]  # lower and upper, each like the outputs
RowNames = Callable[[np.ndarray], list[Any]]


class Target(Stored):
    """Its fields are `preprocessing.target` in model.json, where every kind has them all."""

    name: str
    objective: str
    labels: list[str] = Field(default_factory=list)
    """In output order, spelled as in the user's data."""
    mean: float = 0.0
    scale: PositiveFloat = 1.0
    """A value is trained on as (value - mean) / scale."""
    positive: str | None = None
    """Of two labels, the one that precision and recall are about."""
    threshold: float | None = Field(default=None, gt=0, lt=1)
    """Of two classes, the least probability at which the positive one is predicted."""

    all_metrics: ClassVar[tuple[Metric, ...]]
    headline: ClassVar[Metric]
    """The metric that is shown beside the loss and the baseline."""
    score: ClassVar[Metric]
    """A metric without units, at most 1, to compare runs on different data."""
    importance: ClassVar[Metric]
    """The error whose rise shows how much an input matters."""
    baseline_figures: ClassVar[dict[str, str]]
    """The metrics that a baseline is recorded with, by their names in the record."""
    leak_limit: ClassVar[float]
    """A column is a leak if it leaves less than this share of a constant guess's error."""
    is_scored: ClassVar[bool] = True
    """Whether trainkit knows enough to score it, and to set baselines beside it."""
    loss_name: ClassVar[str]
    error_name: ClassVar[str] = "error"
    """Of the mean of `row_errors`."""
    second_verdict: ClassVar[str | None] = None
    """The loss's name in a verdict, where `row_errors` are too coarse to show every gain."""
    error_words: ClassVar[str]
    """A constant guess's error, in words."""
    loss_argument_words: ClassVar[str]

    # Encoding and decoding

    def fitted(self, values: np.ndarray, standardise: bool) -> Self:
        """The target with what it learns from the training rows' values."""
        return self

    @abstractmethod
    def encode(self, values: np.ndarray) -> np.ndarray:
        """The `y` of the values that a reader found."""

    @abstractmethod
    def decode(self, outputs: np.ndarray) -> pl.DataFrame:
        """`prediction`, and any other columns of the answer. A row of NaN is left empty."""

    def with_threshold(self, threshold: float | str | None) -> Self:
        """The target under this setting. A rule's number is only chosen after training."""
        if threshold is not None:
            has = f"has {len(self.labels):,}" if self.labels else "is not a class"
            raise UserError(f'threshold is for two classes, and "{self.name}" {has}. Leave it out.')
        return self

    def unbiased(self) -> Self:
        """Without the weights or the threshold that favour some answers, as a baseline is."""
        return self

    def typed(self, predictions: pl.Series, given: pl.DataType | None) -> pl.Series:
        """Predictions in a type that compares equal to a frame's own target column."""
        return predictions

    def in_units(self, scaled: np.ndarray) -> np.ndarray:
        return scaled.astype(np.float64) * self.scale + self.mean

    def expected(self, outputs: np.ndarray) -> np.ndarray:
        """The outputs in the terms in which several models' can be averaged."""
        return self.in_units(outputs)

    def as_outputs(self, expected: np.ndarray) -> np.ndarray:
        return (expected - self.mean) / self.scale

    def graph_expected(self, outputs: Value) -> Value:
        """`expected`, as steps of an ONNX graph."""
        return outputs * self.scale + self.mean

    def graph_answers(self, expected: Value) -> str:
        """Add the graph's outputs, as `decode` gives them, and say what they are."""
        flat = expected.op("Reshape", [-1]).cast(np.float32)
        expected.graph.output("prediction", flat, np.float32)
        return f'"prediction" is float32 [rows], in the units of {quoted(self.name)}.'

    def strata(self, values: np.ndarray) -> np.ndarray | None:
        """What a split should keep in proportion, as numbers from 0."""
        return None

    def magnitudes(self, y: np.ndarray) -> np.ndarray | None:
        """`y` where its size means something, so that it can be summed or be an outlier."""
        return None

    # Prediction intervals

    def with_spread(self, dataset: Dataset, outputs: dict[str, np.ndarray]) -> Self:
        """The target with what `bounds` needs, from the trained network's outputs on each split."""
        return self

    def bounds(self, x: np.ndarray, outputs: np.ndarray, level: float) -> Bounds:
        """The outputs between which the truth lies in a share `level` of new rows."""
        raise UserError(
            f'Intervals are for quantities, and "{self.name}" is a class, whose probabilities say '
            "how sure the model is. Leave --interval out, or train with data.objective=regression."
        )

    # The network's outputs

    @abstractmethod
    def output_size(self, y: np.ndarray) -> int: ...

    def fits(self, input_shape: tuple[int, ...], output_size: int) -> bool:
        return True

    def check_outputs(self, outputs: Tensor) -> None:
        """Refuse outputs of the right shape that are of the wrong sort."""

    # Training

    @abstractmethod
    def losses(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        """The standard loss, [trials, rows, terms]. A row's loss is the mean of its terms."""

    @abstractmethod
    def newton_terms(self, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's fall and its curvature along outputs [models, outputs, rows], to a factor."""

    def for_loss(
        self, y: np.ndarray, balanced: bool, smoothing: float, weights: Weights = None
    ) -> Self:
        """The target as it is trained under these loss settings. Refuses any that do not apply."""
        if balanced or smoothing:
            raise UserError("loss.class_weights and loss.label_smoothing need classes to predict.")
        return self

    @property
    def loss_weights(self) -> list[float] | None:
        """A weight in training for each value of `y`."""
        return None

    def calibrated(self, outputs: Tensor) -> Tensor:
        """The outputs without the bias that `loss_weights` gave them."""
        return outputs

    @abstractmethod
    def row_terms(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        """Each [trials, rows, terms]. The figures of every epoch follow from their means."""

    def batch_means(
        self, outputs: Tensor, y: Tensor, weights: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Those means, each [trials], of the terms times their rows' weights."""
        return {
            name: (terms if weights is None else terms * weights.to(terms)[..., None]).mean((1, 2))
            for name, terms in self.row_terms(outputs, y).items()
        }

    def epoch_figures(
        self, means: dict[str, Tensor], scales: Tensor, variances: Tensor | None
    ) -> dict[str, Tensor]:
        """Those figures. Each trial has its own scale and, on held-out rows, its `variance`."""
        return means

    def variance(self, y: np.ndarray, weights: Weights = None) -> float:
        return 0.0

    @abstractmethod
    def naive_loss(self, y: np.ndarray, weights: Weights = None) -> float:
        """The loss of a model that knows nothing of the inputs."""

    def untrained_loss(self, y: np.ndarray) -> float:
        """About the loss of a network whose outputs are still near zero."""
        return self.naive_loss(y)

    # Judging

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.all_metrics

    @classmethod
    def metric_named(cls, name: str) -> Metric | None:
        return next((metric for metric in cls.all_metrics if metric.name == name), None)

    @classmethod
    def label_of(cls, figure: str) -> str:
        """The label of a figure's metric, on whichever split. A user's own goes by its name."""
        name = split_and_metric(figure)[1]
        return metric.label if (metric := cls.metric_named(name)) else name

    @classmethod
    def words_for(cls, figure: str) -> str:
        """Such as "validation ROC AUC"."""
        return f"{SPLIT_WORDS[split_and_metric(figure)[0]]} {cls.label_of(figure)}"

    def measure(
        self, metrics: Iterable[Metric], outputs: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> dict[str, float]:
        import torch

        tensors = torch.tensor(outputs, dtype=torch.float64), torch.tensor(y)
        if weights is None:
            return {metric.name: float(metric.function(self, *tensors)) for metric in metrics}
        # torchmetrics takes no weights, so these figures come from the forms for a stack.
        stack = [each[None] for each in (*tensors, torch.tensor(weights / weights.mean()))]
        sizes = tensors[0].new_tensor([[self.scale], [self.variance(y, weights) or math.nan]])
        means = self.epoch_figures(self.batch_means(*stack), *sizes)
        return {
            m.name: float(m.for_stack(self, *stack) if m.for_stack else means[m.name])
            for m in metrics
        }

    def row_losses(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        import torch

        tensor = self.calibrated(torch.tensor(outputs[None], dtype=torch.float64))
        losses = self.losses(tensor, torch.tensor(y[None]))
        return losses[0].mean(1).numpy()

    @abstractmethod
    def row_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's error, as the verdict compares it with a baseline's."""

    @abstractmethod
    def intervals(
        self, held_out: Scored, training: Scored, dependence: Dependence
    ) -> dict[str, Interval | None]:
        """95% intervals by metric: how far other rows like these could move each."""

    def metric_arguments(self) -> dict[str, Any]:
        """What the constructor of a user's metric gets, if it names them."""
        return {}

    @abstractmethod
    def for_metric(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        """Predictions and targets as torchmetrics takes them."""

    @abstractmethod
    def evidence(self, outputs: np.ndarray, y: np.ndarray, names: RowNames) -> dict[str, Any]:
        """A bounded sample of the predictions, for the report to draw."""

    # Baselines

    @abstractmethod
    def constant_guess(self, y: np.ndarray, weights: Weights = None) -> dict[str, np.ndarray]:
        """The outputs that are best without any input, under that baseline's name."""

    @abstractmethod
    def fit_linear(
        self, x: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A linear model's slopes [features, outputs] and intercepts [outputs]."""

    def fit_discriminant(
        self, x: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `fit_linear`, in one pass however many classes there are."""
        raise UserError("model.discriminant needs classes to predict.")

    def rows_for_linear(self, features: int) -> int:
        """How many rows `fit_linear` can take in about a second."""
        return min(linear.MOST_ROWS, max(256, linear.MOST_VALUES // features))

    @abstractmethod
    def lookup_error(
        self, keys: np.ndarray, y: np.ndarray, new_keys: np.ndarray, new_y: np.ndarray
    ) -> float:
        """The total error of answering each new row with the constant guess for its key."""

    # In words

    def notes(self, values: np.ndarray, training_rows: np.ndarray) -> list[str]:
        """What to tell the user about the values that were read."""
        return []

    @classmethod
    @abstractmethod
    def figures_note(cls, name: str, positive: str | None) -> str | None:
        """What a reader of the figures needs to know, such as their units."""

    @abstractmethod
    def describe_outputs(self) -> str:
        """How to read the network's raw outputs."""

    @abstractmethod
    def describe_answer(self, outputs: np.ndarray, y: np.ndarray) -> tuple[str, str]:
        """The prediction for the first row, and its true value."""
