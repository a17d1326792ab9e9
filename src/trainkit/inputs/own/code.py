"""Telling what kind of part a user's `_target_` names, without building it."""

import inspect
import pkgutil
from typing import Any

# torch's losses of an error in the target's units, beside which the usual scores mean something.
ERROR_LOSSES = {f"torch.nn.{name}Loss" for name in ("MSE", "L1", "Huber", "SmoothL1")} | {
    f"torch.nn.functional.{name}_loss" for name in ("mse", "l1", "huber", "smooth_l1")
}


def is_lightning_module(target: str | None) -> bool:
    """By name, so that both the packages `pytorch_lightning` and `lightning` count."""
    bases = getattr(_resolved(target), "__mro__", ())
    return any(base.__name__ == "LightningModule" for base in bases)


def is_whole_step(target: str | None) -> bool:
    """Whether a loss takes (model, batch), rather than (outputs, targets)."""
    loss = _resolved(target)
    if inspect.isclass(loss):
        return "batch" in parameters_of(getattr(loss, "forward", loss.__call__))[:3]
    return "batch" in parameters_of(loss)[:2]


def parameters_of(function: Any) -> list[str]:
    function = _resolved(function) if isinstance(function, str) else function
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []


def _resolved(target: str | None) -> Any:
    try:
        return pkgutil.resolve_name(target) if target else None
    except (ImportError, AttributeError, ValueError):
        return None  # building it will say what is wrong
