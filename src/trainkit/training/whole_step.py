"""A loss of the user's that is the whole step: a function of the model and a batch."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from trainkit.inputs.own.items import first_tensor, inputs_and_target
from trainkit.targets.metric import BOOKKEEPING, LOSS, figure_name
from trainkit.training.objective import Pass
from trainkit.training.stack import Stack


class WholeStep(nn.Module):
    def __init__(self, function: Callable[[nn.Module, Any], Any]) -> None:
        super().__init__()
        self.function = function

    def evaluate(self, stack: Stack, batch: Any) -> Pass:
        """The batch is the same for every trial."""
        scalars = stack.call(self._scalars, batch)
        return Pass(scalars[LOSS], None, {name: value.detach() for name, value in scalars.items()})

    validate = evaluate

    def _scalars(self, model: nn.Module, batch: Any) -> dict[str, Tensor]:
        result = self.function(model, batch)
        scalars = dict(result) if isinstance(result, Mapping) else {LOSS: result}
        if not isinstance(scalars.get(LOSS), Tensor):
            raise ValueError('it must return the loss, or a dict with the loss under "loss"')
        if taken := set(BOOKKEEPING) & set(scalars):
            raise ValueError(f'the history has a column "{taken.pop()}" already')
        like = scalars[LOSS]
        return {
            n: torch.as_tensor(v, device=like.device).to(like.dtype).mean()
            for n, v in scalars.items()
        }

    def keep(self, trials: list[int]) -> None:
        """It holds nothing for each trial."""


def step_of_a_loss(
    loss: Callable[..., Tensor], key: str | None, model: nn.Module, batch: Any
) -> Tensor:
    """For a loss of outputs and targets whose meaning is unknown, such as of several labels."""
    inputs, y = inputs_and_target(batch, key)
    floats = next(model.parameters()).dtype
    given = [x.to(floats) if x.is_floating_point() else x for x in inputs.values()]
    outputs = model(*given)
    outputs = outputs.squeeze(1) if y.ndim == 1 and outputs.ndim == 2 else outputs
    return loss(outputs, y.to(floats) if y.is_floating_point() else y)


class StepHistory:
    """Each epoch's means of the scalars that the step returns, weighted by the batches' rows."""

    def __init__(self, has_validation: bool) -> None:
        self.has_validation = has_validation
        self.sums: dict[str, Any] = defaultdict(float)
        self.rows: dict[str, int] = defaultdict(int)

    def add(self, side: str, result: Pass, batch: Any) -> None:
        if side == "val" and not self.has_validation:
            return
        leading = first_tensor(batch)
        rows = len(leading) if leading is not None and leading.ndim else 1
        for name, values in result.scalars.items():
            self.sums[figure_name(side, name)] += values.double() * rows
            self.rows[figure_name(side, name)] += rows

    def figures(self, over_processes: Callable[[Tensor, int], Tensor]) -> dict[str, Tensor]:
        means = {n: over_processes(s / self.rows[n], self.rows[n]) for n, s in self.sums.items()}
        self.sums.clear()
        self.rows.clear()
        return means

    def keep(self, trials: list[int]) -> None:
        for name, total in self.sums.items():
            self.sums[name] = total[trials]

    def state_dict(self) -> dict[str, Any]:
        return {"sums": dict(self.sums), "rows": dict(self.rows)}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self.sums.update({name: total.to(device) for name, total in state["sums"].items()})
        self.rows.update(state["rows"])
