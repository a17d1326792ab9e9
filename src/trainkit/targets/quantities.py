"""A target that is a number, or several. `y` and the outputs are both scaled, [rows, outputs]."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.sampling import sample
from trainkit.common.statistics import (
    Dependence,
    Interval,
    Weights,
    error_interval,
    linearised,
    standardisation,
)
from trainkit.common.text import figure
from trainkit.targets import linear
from trainkit.targets.metric import LOSS, Metric
from trainkit.targets.spread import Spread
from trainkit.targets.target import Bounds, RowNames, Scored, Target

if TYPE_CHECKING:
    import polars as pl
    from torch import Tensor

    from trainkit.inputs.dataset import Dataset

MOST_POINTS = 300


def _mse(target: Quantities, outputs: Tensor, y: Tensor) -> Tensor:
    from torchmetrics.functional import mean_squared_error

    return mean_squared_error(outputs.flatten(), y.flatten()) * target.scale * target.scale


def _rmse(target: Quantities, outputs: Tensor, y: Tensor) -> Tensor:
    from torchmetrics.functional import mean_squared_error

    return mean_squared_error(outputs.flatten(), y.flatten(), squared=False) * target.scale


def _mae(target: Quantities, outputs: Tensor, y: Tensor) -> Tensor:
    from torchmetrics.functional import mean_absolute_error

    return mean_absolute_error(outputs.flatten(), y.flatten()) * target.scale


def _mase(target: Quantities, outputs: Tensor, y: Tensor) -> Tensor:
    return _mae(target, outputs, y) / (target.naive_error or math.nan)


def _r2(target: Quantities, outputs: Tensor, y: Tensor) -> Tensor | float:
    from torchmetrics.functional import r2_score

    if not (variance := target.variance(y.numpy())):
        return math.nan
    # R² ignores shift and scale, but torchmetrics loses a spread that is small beside the mean,
    # and takes any sum of squares under 1e-4 for zero.
    centre, unit = y.mean(0), 1e-6 * math.sqrt(variance)
    return r2_score(((outputs - centre) / unit).flatten(), ((y - centre) / unit).flatten())


_RMSE = Metric("rmse", "RMSE", False, _rmse, on_training_rows=True, lowest=0.0, unit="{}")
_MASE = Metric("mase", "MASE", False, _mase, lowest=0.0)
_R2 = Metric("r2", "R²", True, _r2, on_training_rows=True, highest=1.0)


class Quantities(Target):
    objective: Literal["regression"] = "regression"
    spread: Spread | None = None
    """What prediction intervals need. Older exports lack it."""
    naive_error: float | None = None
    """Of a series: that of its naive forecast in the training rows, which is the scale of MASE."""

    all_metrics = (
        Metric(LOSS, "loss", False, _mse, on_training_rows=True, lowest=0.0, unit="{}²"),
        _RMSE,
        Metric("mae", "MAE", False, _mae, on_training_rows=True, lowest=0.0, unit="{}"),
        _R2,
        _MASE,
    )
    headline = importance = _RMSE
    score = _R2
    baseline_figures = {"mse": LOSS, "rmse": "rmse", "mae": "mae", "mase": "mase"}  # noqa: RUF012
    leak_limit = 0.001  # the house prices' four columns leave 0.005
    loss_name = error_name = "MSE"
    error_words = "its variation"
    loss_argument_words = "values and targets"

    @classmethod
    def of(cls, name: str, positive: str | None) -> Self:
        if positive is not None:
            raise UserError(f'data.positive names a class, but "{name}" is a quantity.')
        return cls(name=name)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return tuple(each for each in self.all_metrics if each is not _MASE or self.naive_error)

    def fitted(self, values: np.ndarray, standardise: bool) -> Self:
        mean, scale = standardisation(values) if standardise else (0.0, 1.0)
        return self.model_copy(update={"mean": mean, "scale": scale})

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (values.reshape(len(values), -1).astype(np.float64) - self.mean) / self.scale

    def decode(self, outputs: np.ndarray) -> pl.DataFrame:
        import polars as pl

        count = outputs.shape[1]
        names = [f"prediction_{n}" for n in range(count)] if count > 1 else ["prediction"]
        values = self.in_units(outputs)
        columns = zip(names, np.where(abs(values) < self._rounding, 0.0, values).T, strict=True)
        return pl.DataFrame([pl.Series(name, column, nan_to_null=True) for name, column in columns])

    def magnitudes(self, y: np.ndarray) -> np.ndarray:
        return y

    def with_spread(self, dataset: Dataset, outputs: dict[str, np.ndarray]) -> Self:
        nonnegative = bool(self.in_units(dataset.train.targets.min()) >= -self._rounding)
        spread = Spread.fitted(dataset.train, outputs["train"], nonnegative)
        if dataset.val is not dataset.train and np.isfinite(outputs["val"]).all():
            spread = spread.calibrated(dataset.val, outputs["val"], self.scale)
        return self.model_copy(update={"spread": spread})

    def bounds(self, x: np.ndarray, outputs: np.ndarray, level: float) -> Bounds:
        if self.spread is None:
            raise UserError(
                "This model has nothing to make intervals from: an earlier version of trainkit "
                "trained it, or a step of your own. Train it again, or leave --interval out."
            )
        if not self.spread.margins:
            raise UserError(
                "Intervals come from held-out rows, and this model had none. Train with data.val "
                "above 0, and with refit=true if it should still learn from all rows."
            )
        reach = self.spread.reach(x, outputs, level) / self.scale
        if self.naive_error:  # a series is no surer further ahead, whatever a few origins say
            reach = np.maximum.accumulate(reach, 1)
        lower, upper = outputs - reach, outputs + reach
        if self.spread.nonnegative:
            lower = np.maximum(lower, np.minimum(outputs, -self.mean / self.scale))
        return lower, upper

    def fits(self, input_shape: tuple[int, ...], output_size: int) -> bool:
        return self.spread is None or self.spread.fits(input_shape[0], output_size)

    @property
    def _rounding(self) -> float:
        """How far from 0 a value of 0 may lie, once scaled and unscaled."""
        return 1e-14 * abs(self.mean)

    def output_size(self, y: np.ndarray) -> int:
        return y.shape[1]

    def losses(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        return (outputs - y).square()

    def newton_terms(self, outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        return y.T.to(outputs) - outputs, outputs.new_ones(())

    def row_terms(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        return {LOSS: self.losses(outputs, y), "mae": (outputs - y).abs()}

    def epoch_figures(
        self, means: dict[str, Tensor], scales: Tensor, variances: Tensor | None
    ) -> dict[str, Tensor]:
        loss = means[LOSS] * scales**2
        figures = means | {LOSS: loss, "rmse": loss.sqrt(), "mae": means["mae"] * scales}
        return figures if variances is None else figures | {"r2": 1 - means[LOSS] / variances}

    def variance(self, y: np.ndarray, weights: Weights = None) -> float:
        y = y - y[0]  # exactly 0 for a constant, whatever its size
        return float(np.average((y - np.average(y, 0, weights)) ** 2, 0, weights).mean())

    def naive_loss(self, y: np.ndarray, weights: Weights = None) -> float:
        return (self.variance(y, weights) or 1.0) * self.scale**2

    def untrained_loss(self, y: np.ndarray) -> float:
        return max(float((y**2).mean()), 1.0) * self.scale**2

    def row_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.row_losses(outputs, y)

    def intervals(
        self, held_out: Scored, training: Scored, dependence: Dependence
    ) -> dict[str, Interval | None]:
        def interval(power: int) -> Interval | None:
            errors, others = (
                linearised(((np.abs(outputs - y) * self.scale) ** power).mean(1), weights)
                for outputs, y, weights in (held_out, training)
            )
            return error_interval(errors, dependence, others)

        squared = interval(2)
        return {
            LOSS: squared,
            "rmse": squared and (math.sqrt(squared[0]), math.sqrt(squared[1])),
            "mae": interval(1),
        }

    def for_metric(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        return outputs.flatten() * self.scale + self.mean, y.flatten() * self.scale + self.mean

    def evidence(self, outputs: np.ndarray, y: np.ndarray, names: RowNames) -> dict[str, Any]:
        rows = sample(len(y), MOST_POINTS)
        actual, predicted = (self.in_units(values[rows, 0]).tolist() for values in (y, outputs))
        return {"predictions": {"rows": names(rows), "actual": actual, "predicted": predicted}}

    def constant_guess(self, y: np.ndarray, weights: Weights = None) -> dict[str, np.ndarray]:
        return {"mean": np.average(y, 0, weights)}

    def fit_linear(
        self, x: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> tuple[np.ndarray, np.ndarray]:
        return linear.fit_linear(x, y, weights, linear.ridge)

    def lookup_error(
        self, keys: np.ndarray, y: np.ndarray, new_keys: np.ndarray, new_y: np.ndarray
    ) -> float:
        means = np.bincount(keys, y) / np.bincount(keys)
        return float(np.sum((means[new_keys] - new_y) ** 2))

    @classmethod
    def figures_note(cls, name: str, positive: str | None) -> str:
        return f'RMSE and MAE are in the units of "{name}"; the loss is in their square.'

    def describe_outputs(self) -> str:
        return f"{self.name} = output × {self.scale!r} + {self.mean!r}"

    def describe_answer(self, outputs: np.ndarray, y: np.ndarray) -> tuple[str, str]:
        predicted, truth = (figure(self.in_units(values)[0, 0]) for values in (outputs, y))
        if (self.mean, self.scale) != (0, 1):
            predicted += f" (output {outputs[0, 0]:.4f} × {figure(self.scale)}"
            predicted += f" {'-' if self.mean < 0 else '+'} {figure(abs(self.mean))})"
        return predicted, truth
