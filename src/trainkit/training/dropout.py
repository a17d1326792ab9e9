"""Dropout with a rate and a random stream for each trial of a stack."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Streams:
    """What a stack's dropout layers share."""

    def __init__(self) -> None:
        self.seeds: Sequence[Sequence[int]] = []
        self.generators: dict[int, np.random.PCG64] = {}
        self.drawn: Counter[int] = Counter()  # by each trial, since it was seeded
        self.slot = torch.zeros(1, dtype=torch.long)  # under vmap, each trial sees its own
        self.only: int | None = None  # the trial whose turn it is, if they take turns

    def reseed(self, seeds: Sequence[Sequence[int]]) -> None:
        self.seeds, self.generators, self.drawn = seeds, {}, Counter()

    def draw(self, trial: int, count: int) -> np.ndarray:
        """Uniform whole numbers below 2¹⁶. NumPy draws them, because vmap forbids torch to."""
        if trial not in self.generators:
            self.generators[trial] = np.random.PCG64(self.seeds[trial]).advance(self.drawn[trial])
        words = -(-count // 4)
        self.drawn[trial] += words
        return self.generators[trial].random_raw(words).view(np.uint16)[:count]


class TrialDropout(nn.Module):
    def __init__(self, rates: Sequence[float], streams: Streams) -> None:
        super().__init__()
        self.rates = list(rates)
        self.streams = streams

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not any(self.rates):
            return x
        trials = range(len(self.rates)) if self.streams.only is None else [self.streams.only]
        masks = np.ones((len(trials), x.numel()), np.float32)
        for trial, mask in zip(trials, masks, strict=True):
            if rate := self.rates[trial]:
                kept = self.streams.draw(trial, x.numel()) >= round(rate * _LEVELS)
                np.multiply(kept, np.float32(1 / (1 - rate) if rate < 1 else 0), out=mask)
        own = torch.from_numpy(masks).to(x.device, x.dtype).index_select(0, self.streams.slot)
        return x * own.view(x.shape)
