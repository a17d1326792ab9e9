"""The user's own Lightning callbacks: building them, and keeping their state for a resume."""

import math
import pickle
from collections.abc import Sequence
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from trainkit.common.building import build
from trainkit.common.errors import UserError
from trainkit.config.schema import Config
from trainkit.inputs.own.code import is_lightning_module

# These look for the network's layers or take over its updates, which only work in Lightning's way
# in a LightningModule of the user's.
_NOT_FOR_A_STACK = {
    "BaseFinetuning": "Freeze parameters with requires_grad=False.",
    "GradientAccumulationScheduler": "Set trainer.accumulate_grad_batches.",
    "ModelPruning": "Prune trainkit.load(RUN).network after training.",
    "StochasticWeightAveraging": "Use WeightAveraging or EMAWeightAveraging.",
}
_NEVER = {"BatchSizeFinder": "Set data.batch_size.", "LearningRateFinder": "Sweep optim.lr."}


def own_callbacks(config: Config) -> list[Any]:
    unfit = _NEVER if is_lightning_module(config.model.factory) else _NEVER | _NOT_FOR_A_STACK
    if config.early_stopping.patience is not None:
        advice = "It needs every epoch and the last weights, so add early_stopping.patience=null."
        unfit = {"StochasticWeightAveraging": advice} | unfit
    return [_checked(name, build(part.spec()), unfit) for name, part in config.callbacks.items()]


def is_a(callback: Any, name: str) -> bool:
    """Of this class of Lightning's, from either of its packages."""
    return any(
        kind.__name__ == name and "lightning" in kind.__module__ for kind in type(callback).__mro__
    )


def _checked(name: str, callback: Any, unfit: dict[str, str]) -> Any:
    if not is_a(callback, "Callback"):
        raise UserError(f"callbacks.{name} must derive from pytorch_lightning.Callback.")
    for kind, advice in unfit.items():
        if is_a(callback, kind):
            raise UserError(f"callbacks.{name}: {kind} cannot act here. {advice}")
    return callback


def logged_figures(trainer: Trainer) -> dict[str, float]:
    """The latest value of all that was logged. What is not finite is left out."""
    values = {name: float(value) for name, value in trainer.callback_metrics.items()}
    return {name: value for name, value in values.items() if math.isfinite(value)}


def state_of(own: Sequence[Callback], trainer: Trainer, module: LightningModule) -> bytes | None:
    """Pickled, since it may hold anything. It is read only where their code is to run anyway."""
    if not own:
        return None
    shared: dict[str, Any] = {"state_dict": module.state_dict()}
    for callback in own:
        callback.on_save_checkpoint(trainer, module, shared)
    return pickle.dumps(([callback.state_dict() for callback in own], shared))


class Reload(Callback):
    """Gives the callbacks their state back, once they have been set up."""

    def __init__(self, own: Sequence[Callback], state: bytes | list[dict[str, Any]]) -> None:
        self.own, self.state = own, state

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # 0.1.0 stored the list of states alone.
        states, shared = (
            pickle.loads(self.state) if isinstance(self.state, bytes) else (self.state, None)
        )
        for callback, state in zip(self.own, states, strict=False):
            if shared:
                callback.on_load_checkpoint(trainer, pl_module, shared)
            callback.load_state_dict(state)
