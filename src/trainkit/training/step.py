"""One update of every trial in a stack.

It works on tensors alone and reads none of them back, so it never waits for a device. What belongs
to the host, such as moving the schedule and keeping the history, is left to its caller.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor
from torch.optim import Optimizer

from trainkit.training.objective import Pass
from trainkit.training.updates import Updater


class State(NamedTuple):
    differentiate: Callable[[Any], Pass]  # adds a batch's gradient to that of the weights
    updater: Updater
    optimizer: Optimizer  # the updater's, or Lightning's wrapper of it


class Update(NamedTuple):
    passes: list[Pass]  # one for each batch
    gradient_norms: Tensor  # [trials, 1], before clipping


def step(state: State, *batches: Any) -> Update:
    """Several batches accumulate their gradients into the one update."""
    updates = []

    def closure() -> Tensor:  # which an optimiser such as L-BFGS calls several times
        state.updater.stack.weights.grad = None
        passes = list(map(state.differentiate, batches))
        updates.append(Update(passes, state.updater.clip()))
        state.updater.hand_over()
        return passes[-1].losses.sum()

    state.optimizer.step(closure)  # type: ignore[arg-type]
    state.updater.finish()
    return updates[0]
