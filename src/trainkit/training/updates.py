"""From gradients to new weights: clipping, decay, the optimiser and its schedule."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau

from trainkit.common.building import build
from trainkit.config.components import default_weight_decay
from trainkit.config.schema import Config
from trainkit.training.stack import Stack

_FUSED = {f"torch.optim.{name}" for name in ("SGD", "Adam", "AdamW")}
# These treat each weight alone and step in proportion to the rate, so one can serve a stack.
_ELEMENTWISE = _FUSED | {
    f"torch.optim.{name}" for name in ("RMSprop", "Adagrad", "Adamax", "Adadelta", "NAdam", "RAdam")
}
# These multiply the rate by a factor that is the same for every trial.
_PROPORTIONAL = {f"trainkit.training.schedules.{name}" for name in ("constant", "cosine")} | {
    f"torch.optim.lr_scheduler.{name}LR"
    for name in ("Step", "MultiStep", "Exponential", "Linear", "Polynomial", "Constant")
}


def obstacle_to_stacking(config: Config) -> str | None:
    """Why one optimiser cannot serve several trials with these settings."""
    obstacles = {
        "callbacks see one model": config.callbacks,  # and may read or set its real rate
        "under 16-mixed, one trial's overflow would skip the others' step": config.trainer.precision
        == "16-mixed",
        "its optimiser does not treat each weight alone": config.optim.factory not in _ELEMENTWISE
        or {"maximize", "decoupled_weight_decay", "fused"} & set(config.optim.spec()),
        "its schedule does not just multiply the rate": config.schedule.factory
        not in _PROPORTIONAL,
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


class Updater:
    """One trial under any optimiser and schedule, which see its parameters as they are."""

    def __init__(
        self, stack: Stack, configs: Sequence[Config], schedule_length: int | None
    ) -> None:
        config = configs[0]
        self.stack = stack
        self.optimizer = self._optimizer(configs)
        self.per_step = config.schedule.interval == "step"
        total = {"total_steps": schedule_length} if schedule_length else {}
        self.scheduler = build(config.schedule.spec("interval"), optimizer=self.optimizer, **total)
        clips = [each.trainer.gradient_clip_val or math.inf for each in configs]
        self.clips = self._column(clips) if min(clips) < math.inf else None
        self.loss_scale = 1.0  # by which float16 training has multiplied the gradients
        self.clips_norm = config.trainer.gradient_clip_algorithm == "norm"

    def _column(self, values: Sequence[float]) -> Tensor:
        return self.stack.weights.new_tensor(values)[:, None]

    def _optimizer(self, configs: Sequence[Config]) -> Optimizer:
        optim = configs[0].optim
        self.views = list(self.stack.named(self.stack.weights.detach()[0]).values())
        unset = ["weight_decay"] if optim.weight_decay is None else []
        return build(optim.spec(*unset), params=self.views)

    @property
    def rates(self) -> list[float]:
        return [float(self.optimizer.param_groups[0]["lr"])]

    @property
    def _gradients(self) -> Tensor:
        assert self.stack.weights.grad is not None
        return self.stack.weights.grad

    def clip(self) -> Tensor:
        """Clip each trial's gradient by itself, and return the norms that they had."""
        norms = torch.linalg.vector_norm(self._gradients, dim=1, keepdim=True)
        norms = norms if self.loss_scale == 1 else norms / self.loss_scale
        if self.clips is not None and self.clips_norm:
            self._gradients.mul_((self.clips / (norms + 1e-6)).clamp_(max=1))
        elif self.clips is not None:
            self._gradients.clamp_(-self.clips * self.loss_scale, self.clips * self.loss_scale)
        return norms

    def hand_over(self) -> None:
        """Give the gradients to the tensors that the optimiser steps."""
        gradients = self.stack.named(self._gradients[0]).values()
        for view, gradient in zip(self.views, gradients, strict=True):
            view.grad = gradient

    def finish(self) -> None:
        """After the optimiser's step, which here has moved the weights themselves."""

    def after_step(self) -> None:
        if self.per_step and not isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step()

    def after_validation(self, validation_loss: float) -> None:
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(validation_loss)

    def after_epoch(self) -> None:
        if not (self.per_step or isinstance(self.scheduler, ReduceLROnPlateau)):
            self.scheduler.step()

    def state_dict(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer.state_dict(), "schedule": self.scheduler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["schedule"])

    def keep(self, trials: list[int]) -> None:
        raise NotImplementedError("a trial that trains alone has no neighbours to drop")


class StackUpdater(Updater):
    """A stock optimiser steps all trials at rate 1, from zero; each step is then scaled."""

    def _optimizer(self, configs: Sequence[Config]) -> Optimizer:
        optim = configs[0].optim
        self.decoupled = optim.factory == "torch.optim.AdamW"
        unset = default_weight_decay(optim.factory)
        decays = [unset if c.optim.weight_decay is None else c.optim.weight_decay for c in configs]
        self.base_rates = [config.optim.lr for config in configs]
        self.rate_column = self._column(self.base_rates)
        self.decays = self._column(decays) if any(decays) else None
        self.direction = torch.zeros_like(self.stack.weights)
        fused = {"fused": True} if optim.factory in _FUSED else {}
        spec = optim.spec() | {"lr": 1.0, "weight_decay": 0.0} | fused
        return build(spec, params=[self.direction])

    @property
    def rates(self) -> list[float]:
        [factor] = super().rates
        return [rate * factor for rate in self.base_rates]

    def hand_over(self) -> None:
        weights, gradients = self.stack.weights.detach(), self._gradients
        self.direction.zero_().grad = gradients
        if self.decays is not None and self.decoupled:
            factor = self.optimizer.param_groups[0]["lr"]
            self.direction.addcmul_(self.decays, weights, value=-factor)
        elif self.decays is not None:
            # Not in place, so that histograms show the loss's own gradient.
            self.direction.grad = gradients.addcmul(self.decays, weights)

    def finish(self) -> None:
        self.stack.weights.detach().addcmul_(self.rate_column, self.direction)

    def keep(self, trials: list[int]) -> None:
        moments = self.optimizer.state.pop(self.direction, {})
        self.direction = self.direction[trials]
        self.optimizer.param_groups[0]["params"] = [self.direction]
        self.optimizer.state[self.direction] = {
            name: value[trials] if value.ndim else value for name, value in moments.items()
        }
        self.base_rates = [self.base_rates[trial] for trial in trials]
        self.rate_column = self.rate_column[trials]
        self.decays = None if self.decays is None else self.decays[trials]
        self.clips = None if self.clips is None else self.clips[trials]


def make_updater(stack: Stack, configs: Sequence[Config], schedule_length: int | None) -> Updater:
    return (Updater if obstacle_to_stacking(configs[0]) else StackUpdater)(
        stack, configs, schedule_length
    )
