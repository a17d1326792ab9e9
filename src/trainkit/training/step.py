"""One update of every trial in a stack.

It works on tensors alone and reads none of them back, so it never waits for a device. What belongs
to the host, such as moving the schedule and keeping the history, is left to its caller.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor
from torch.optim import Optimizer

from trainkit.training.objective import Objective, Pass
from trainkit.training.stack import Stack
from trainkit.training.updates import Updater
from trainkit.training.whole_step import WholeStep


class State(NamedTuple):
    stack: Stack
    objective: Objective | WholeStep
    updater: Updater
    # Lightning passes its own versions of these two, so that callbacks and DDP take part.
    optimizer: Optimizer
    backward: Callable[[Tensor], None] = Tensor.backward


class Update(NamedTuple):
    passes: list[Pass]  # one for each batch
    gradient_norms: Tensor  # [trials, 1], before clipping


def step(state: State, *batches: Any) -> Update:
    """Several batches accumulate their gradients into the one update."""
    updates = []

    def closure() -> Tensor:  # which an optimiser such as L-BFGS calls several times
        state.stack.weights.grad, passes = None, []
        for batch in batches:
            result = state.objective.evaluate(state.stack, batch)
            # Trials share no weights, so the sum gives each the gradient it would have alone.
            state.backward(total := result.losses.sum())
            passes.append(result._replace(losses=result.losses.detach()))
        updates.append(Update(passes, state.updater.clip()))
        state.updater.hand_over()
        return total

    state.optimizer.step(closure)  # type: ignore[arg-type]
    state.updater.finish()
    return updates[0]
