"""One update of every trial in a stack.

It works on tensors alone and reads none of them back, so it never waits for a device. What belongs
to the host, such as moving the schedule and keeping the history, is left to its caller.
"""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from torch.optim import Optimizer

from trainkit.inputs.split import Batch
from trainkit.training.objective import Objective
from trainkit.training.stack import Stack
from trainkit.training.updates import Updater


class State(NamedTuple):
    stack: Stack
    objective: Objective
    updater: Updater
    # Lightning passes its own versions of these two, so that callbacks and DDP take part.
    optimizer: Optimizer
    backward: Callable[[Tensor], None] = Tensor.backward


class Update(NamedTuple):
    outputs: Tensor  # [trials, rows, outputs]
    losses: Tensor  # [trials]
    gradient_norms: Tensor  # [trials, 1], before clipping


def step(state: State, batch: Batch[Tensor]) -> Update:
    passes = []

    def closure() -> Tensor:  # which an optimiser such as L-BFGS calls several times
        outputs = state.stack(batch.x)
        losses = state.objective(outputs, batch.y, batch.weights)
        state.stack.weights.grad = None
        # Trials share no weights, so the sum gives each the gradient it would have alone.
        state.backward(total := losses.sum())
        passes.append(Update(outputs.detach(), losses.detach(), state.updater.clip()))
        state.updater.hand_over()
        return total

    state.optimizer.step(closure)  # type: ignore[arg-type]
    state.updater.finish()
    return passes[0]
