"""The best weights of a stack's trials, which stay on its device until a trial stops."""

import torch
from torch import Tensor

from trainkit.training.stack import Stack, Weights


class BestWeights:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.rows = list(range(len(stack)))  # each slot's; they stay put as the stack shrinks
        self.copies: list[Tensor] = []
        self.views: dict[int, Weights] = {}
        self.marked: list[int] = []

    def mark(self, slot: int) -> Weights:
        """Views that will hold this trial's present weights, once `copy_marked` has run."""
        if not self.copies:
            size = self.rows[-1] + 1
            self.copies = [t.new_zeros(size, *t.shape[1:]) for t in self.stack.stacked_tensors]
        if (row := self.rows[slot]) not in self.views:
            self.views[row] = self.stack.of_trial(self.copies, row)
        self.marked.append(slot)
        return self.views[row]

    def copy_marked(self) -> None:
        if self.marked:
            pairs = [(slot, self.rows[slot]) for slot in self.marked]
            slots, rows = torch.tensor(pairs, device=self.copies[0].device).T
            for copy, tensor in zip(self.copies, self.stack.stacked_tensors, strict=True):
                copy.index_copy_(0, rows, tensor.index_select(0, slots))
            self.marked = []

    def keep(self, trials: list[int]) -> None:
        self.rows = [self.rows[trial] for trial in trials]
