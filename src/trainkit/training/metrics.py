"""All the metrics of a trial: its target's, its objective, and the user's own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchmetrics
from torch import Tensor

from trainkit.common.building import blamed, build_function
from trainkit.common.errors import UserError
from trainkit.config.components import Part
from trainkit.config.schema import Config
from trainkit.targets.metric import OBJECTIVE, Metric
from trainkit.targets.target import Target
from trainkit.training.feed import as_dtype, dtype_of
from trainkit.training.objective import Objective


def metrics_of(config: Config, target: Target, objective: Objective) -> dict[str, Metric]:
    metrics = {metric.name: metric for metric in target.metrics}
    if not objective.is_standard:
        function = partial(_objective, objective, dtype_of(config))
        metrics[OBJECTIVE] = Metric(
            OBJECTIVE, OBJECTIVE, False, function, partial(_stacked, objective, dtype_of(config))
        )
    for name, part in config.metrics.items():
        if name in (*metrics, OBJECTIVE):
            raise UserError(f"metrics.{name}: trainkit records val_{name} itself. Rename yours.")
        metrics[name] = own_metric(name, part, target)
    return metrics


def own_metric(name: str, part: Part, target: Target) -> Metric:
    with blamed(f"metrics.{name} cannot be built"):
        own = build_function(part.spec(), **target.metric_arguments())
    if isinstance(own, torchmetrics.Metric):
        own.set_dtype(torch.float64)
        own.distributed_available_fn = bool  # never: each process sees all validation rows
    direction = getattr(own, "higher_is_better", None)
    return Metric(name, name, direction, partial(_own, own, _is_binary(own)))


def _objective(
    objective: Objective, dtype: torch.dtype, target: Target, outputs: Tensor, y: Tensor
) -> Tensor:
    return _stacked(objective, dtype, target, outputs[None], y[None])


def _stacked(objective: Objective, dtype: torch.dtype, target: Target, *tensors: Tensor) -> Tensor:
    return objective(*(as_dtype(tensor, dtype) for tensor in tensors))


def _is_binary(own: Any) -> bool:
    """torchmetrics marks these by name alone: BinaryAUROC, binary_auroc or task="binary"."""
    if isinstance(own, partial):
        return own.func.__name__.startswith("binary_") or own.keywords.get("task") == "binary"
    return any(kind.__name__.startswith("Binary") for kind in type(own).__mro__)


def _own(
    own: Callable[..., Any], is_binary: bool, target: Target, outputs: Tensor, y: Tensor
) -> float:
    pair = target.for_metric(outputs, y, is_binary)
    if isinstance(own, torchmetrics.Metric):
        own.reset()
        own.update(*pair)
        value = own.compute()
    else:
        value = own(*pair)
    if not isinstance(value, Tensor | float | int) or torch.as_tensor(value).numel() != 1:
        raise ValueError("it must give one number")
    return float(value)
