"""Dropout with a rate and a random stream for each trial of a stack.

vmap forbids torch's own random draws, so the masks of all trials are made outside it. On the CPU,
NumPy is fastest. On another device they are a hash of each trial's key, so nothing is copied over.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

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
        self.keys: Tensor | None = None  # [trials, 1], on a device other than the CPU
        self.slot = torch.zeros(1, dtype=torch.long)  # under vmap, each trial sees its own
        self.only: int | None = None  # the trial whose turn it is, if they take turns
        self.redraws: list[Callable[[], None]] | None = None  # collected while a step is traced

    def reseed(self, seeds: Sequence[Sequence[int]], device: torch.device | None = None) -> None:
        self.seeds, self.generators, self.drawn = seeds, {}, Counter()
        if device is not None and device.type != "cpu":
            states = np.stack([np.random.SeedSequence(seed).generate_state(1) for seed in seeds])
            keys = torch.from_numpy(states.view(np.int32)).to(device)
            is_same = self.keys is not None and self.keys.shape == keys.shape
            self.keys = self.keys.copy_(keys) if is_same else keys  # type: ignore[union-attr]

    def state_dict(self) -> dict[str, Any]:
        keys = None if self.keys is None else self.keys.clone()
        return {"dropout_draws": dict(self.drawn), "dropout_keys": keys}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generators, self.drawn = {}, Counter(state["dropout_draws"])
        if self.keys is not None and state.get("dropout_keys") is not None:
            self.keys.copy_(state["dropout_keys"])  # in place, as a CUDA graph reads it

    def drawn_masks(self, rates: Sequence[float], count: int) -> Tensor:
        trials = range(len(rates)) if self.only is None else [self.only]
        masks = np.ones((len(trials), count), np.float32)
        draw = partial(self._draw, masks, {trial: rates[trial] for trial in trials})
        draw()
        if self.redraws is not None:
            self.redraws.append(draw)
        return torch.frombuffer(masks, dtype=torch.float32).view(masks.shape)

    def _draw(self, masks: np.ndarray, rates: dict[int, float]) -> None:
        words = -(-masks.shape[1] // 4)
        for mask, (trial, rate) in zip(masks, rates.items(), strict=True):
            if not rate:
                continue
            if trial not in self.generators:
                generator = np.random.PCG64(self.seeds[trial])
                self.generators[trial] = generator.advance(self.drawn[trial])
            self.drawn[trial] += words
            levels = self.generators[trial].random_raw(words).view(np.uint16)[: len(mask)]
            np.multiply(levels >= round(rate * _LEVELS), np.float32(_scale(rate)), out=mask)

    def hashed_levels(self, count: int) -> Tensor:
        """[trials, count] uniform 16-bit numbers. The constants are odd, and products wrap."""
        assert self.keys is not None
        places = torch.arange((count + 1) // 2, dtype=torch.int32, device=self.keys.device)
        bits = places * 0x2C9277B5 + self.keys.add_(0x61C88647)
        for shift, factor in ((16, 0x7FEB352D), (15, 0x297A2D39)):
            bits = (bits ^ (bits >> shift)) * factor
        return bits.view(torch.int16)[:, :count]


def _scale(rate: float) -> float:
    return 1 / (1 - rate) if rate < 1 else 0.0


class TrialDropout(nn.Module):
    def __init__(self, rates: Sequence[float], streams: Streams) -> None:
        super().__init__()
        self.rates, self.streams = list(rates), streams
        self.columns: Tensor | None = None  # each trial's lowest level to keep, and its scale

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not any(self.rates):
            return x
        if self.streams.keys is None:
            masks = self.streams.drawn_masks(self.rates, x.numel())
        else:
            if self.columns is None:
                pairs = [(round((rate - 0.5) * _LEVELS), _scale(rate)) for rate in self.rates]
                self.columns = torch.tensor(pairs, device=x.device).T[..., None]
            masks = (self.streams.hashed_levels(x.numel()) >= self.columns[0]) * self.columns[1]
        return x * masks.to(x.dtype).index_select(0, self.streams.slot).view(x.shape)

    def keep(self, trials: list[int]) -> None:
        self.rates, self.columns = [self.rates[trial] for trial in trials], None
