"""The next steps of many series, each measured in its own naive errors.

`y` is [rows, horizon + 2]: the steps as (value - level) / unit, NaN where blank, then the row's
level and unit. The outputs are [rows, 3 × horizon]: the medians on that scale, then how far below
and above them the 10% and 90% quantiles lie, each before a softplus.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from trainkit.common.statistics import Dependence, Interval, Weights, error_interval
from trainkit.common.text import figure
from trainkit.targets.metric import LOSS, Metric
from trainkit.targets.quantities import Quantities
from trainkit.targets.spread import Spread
from trainkit.targets.target import Bounds, Scored

if TYPE_CHECKING:
    from torch import Tensor

    from trainkit.inputs.dataset import Dataset

_TAIL = 0.1
_DAMPING = 2.0  # in naive errors: a forecast this far out teaches half as much


def _mean_of(name: str, label: str, unit: str = "") -> Metric:
    def function(target: Forecasts, outputs: Tensor, y: Tensor) -> Tensor:
        return target.epoch_figures(target.batch_means(outputs[None], y[None]))[name]

    return Metric(name, label, False, function, on_training_rows=True, lowest=0.0, unit=unit)


_MASE = _mean_of("mase", "MASE", "naive errors")
_METRICS = (
    _mean_of(LOSS, "loss"),
    _MASE,
    _mean_of("rmse", "RMSE", "{}"),
    _mean_of("mae", "MAE", "{}"),
)


class Forecasts(Quantities):
    objective: Literal["forecast"] = "forecast"  # type: ignore[assignment]

    all_metrics = _METRICS  # type: ignore[assignment]
    headline = importance = _MASE
    baseline_figures = {"mase": "mase", "rmse": "rmse", "mae": "mae"}  # noqa: RUF012
    loss_name = "pinball"
    error_name = "MASE"
    loss_argument_words = "many series, which need the standard loss: quantiles and targets"

    def magnitudes(self, y: np.ndarray) -> np.ndarray:
        return np.nan_to_num(y[:, :-2])

    def output_size(self, y: np.ndarray) -> int:
        return 3 * (y.shape[1] - 2)

    def losses(self, outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        """The three quantiles' pinball losses. Damped, so that a few leaps decide nothing."""
        from torch.nn.functional import softplus

        errors, shares = _errors(outputs, y)
        _, below, above = outputs.chunk(3, -1)
        lower, upper = errors + softplus(below), softplus(above) - errors
        tails = _TAIL * (lower + upper) + (-lower).relu() + (-upper).relu()
        total = ((errors.abs() + tails) * shares).sum(-1, keepdim=True)
        return _DAMPING * (total / _DAMPING).log1p()

    def row_terms(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        errors, shares = _errors(outputs, y)
        scaled, units = (errors.abs() * shares).sum(-1, keepdim=True), y[..., -1:].double()
        squared = (errors.square() * shares).sum(-1, keepdim=True) * units**2
        return {
            LOSS: self.losses(outputs, y),
            "mase": scaled,
            "rmse": squared,
            "mae": scaled * units,
        }

    def epoch_figures(self, means: dict[str, Tensor], *_: Any) -> dict[str, Tensor]:
        return means | {"rmse": means["rmse"].sqrt()}

    def variance(self, y: np.ndarray, weights: Weights = None) -> float:
        return 0.0

    def naive_loss(self, y: np.ndarray, weights: Weights = None) -> float:
        return float(self.row_losses(np.zeros((len(y), self.output_size(y))), y).mean())

    def untrained_loss(self, y: np.ndarray) -> float:
        return self.naive_loss(y)

    def row_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.nanmean(np.abs(_medians(outputs) - y[:, :-2]), 1)

    def intervals(
        self, held_out: Scored, training: Scored, dependence: Dependence
    ) -> dict[str, Interval | None]:
        return {"mase": error_interval(self.row_errors(*held_out[:2]), dependence)}

    def for_metric(self, outputs: Tensor, y: Tensor, is_binary: bool) -> tuple[Tensor, Tensor]:
        truth, levels, units = y[:, :-2], y[:, -2:-1], y[:, -1:]
        is_known = ~truth.isnan()
        return (levels + units * _medians(outputs))[is_known], (levels + units * truth)[is_known]

    def with_spread(self, dataset: Dataset, outputs: dict[str, np.ndarray]) -> Self:
        """The misses as multiples of the network's own range, on the side where each fell."""
        spread = Spread(curves=[])
        if dataset.val is not dataset.train and np.isfinite(outputs["val"]).all():
            errors = dataset.val.targets[:, :-2] - _medians(outputs["val"])
            below, above = _ranges(outputs["val"])
            misses = np.maximum(-errors / below, errors / above)[~np.isnan(errors), None]
            spread = spread.with_margins(misses)
        return self.model_copy(update={"spread": spread})

    def bounds(self, x: np.ndarray, outputs: np.ndarray, level: float) -> Bounds:
        factor = super().bounds(x, np.zeros((len(outputs), 1)), level)[1]
        below, above = _ranges(outputs)
        return _medians(outputs) - factor * below, _medians(outputs) + factor * above

    def fits(self, input_shape: tuple[int, ...], output_size: int) -> bool:
        return super().fits(input_shape, 1)

    def constant_guess(self, y: np.ndarray, weights: Weights = None) -> dict[str, np.ndarray]:
        return {"last value": np.zeros(self.output_size(y))}

    def fit_linear(
        self, x: np.ndarray, y: np.ndarray, weights: Weights = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """On whole forecasts, weighted so that squared errors act about as absolute ones do."""
        steps = np.nan_to_num(y[:, :-2])
        weights = np.where(np.isnan(y).any(1), 1e-3, 1) / (1 + np.abs(steps).mean(1))
        slopes, intercepts = super().fit_linear(x, steps, weights)
        padding = (0, 2 * steps.shape[1])
        return np.pad(slopes, ((0, 0), padding)), np.pad(intercepts, padding)

    @classmethod
    def figures_note(cls, name: str, positive: str | None) -> str:
        return (
            "MASE is the error over that of a naive forecast in the series' own past, so no series "
            f'counts for more by its size. RMSE and MAE are in the units of "{name}".'
        )

    def describe_outputs(self) -> str:
        return f"{self.name} = level + unit × output, in the first third; the rest make intervals"

    def describe_answer(self, outputs: np.ndarray, y: np.ndarray) -> tuple[str, str]:
        step = int(np.isnan(y[0]).argmin())
        predicted, truth = (figure(y[0, -2] + y[0, -1] * each[0, step]) for each in (outputs, y))
        return f"{predicted} at step {step + 1}", truth


def _medians(outputs: Any) -> Any:
    return outputs[..., : outputs.shape[-1] // 3]


def _ranges(outputs: np.ndarray) -> list[np.ndarray]:
    """How far the network's quantiles lie below and above its medians."""
    return np.split(np.logaddexp(0, outputs.astype(np.float64)) + 1e-3, 3, axis=1)[1:]


def _errors(outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The truth less the medians; and each step's share of its row, which is 0 for a blank."""
    truth = y[..., :-2]
    is_known = (~truth.isnan()).to(y.dtype)
    return truth.nan_to_num() - _medians(outputs), is_known / is_known.sum(-1, keepdim=True)
