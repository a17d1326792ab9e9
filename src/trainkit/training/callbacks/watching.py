from collections.abc import Sequence
from typing import Protocol

from trainkit.training.learner import Learner
from trainkit.training.stack import Weights


class Trials(Protocol):
    """What the progress display and the pruner see: a stack, or one LightningModule's follower."""

    @property
    def learners(self) -> Sequence[Learner]: ...

    def snapshot(self, slot: int) -> Weights: ...
