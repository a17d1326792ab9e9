"""One network for many series, which starts from a classical decomposition of each window.

The effect of the known columns is taken out of the window, and then its season. Small networks
forecast what is left, and decide how much of the season and of the drift goes on.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_OWN_CHANNELS = 4  # the target, whether it is observed, where 0 lies, and the series' size
_STRETCHES = 16  # into which the whole window is averaged
_CONTEXT, _GATES = 9, 4
_EFFECT_UNITS = 32
_MIRRORED = 0.4  # of training rows; fewer than half, since most series do not fall as they rise
_DOUBT = 8.0  # of a series' own response: it counts once the effect is this many times the noise
_LEAST_SPREAD = 0.05  # in naive errors


class Members(nn.Module):
    """A linear layer for each member: [members, rows, inputs] to [members, rows, outputs]."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / math.sqrt(inputs)
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class Effects(nn.Module):
    """What each step's known columns do to it: a factor as its logarithm, and an addition."""

    def __init__(self, known: int, constant: int) -> None:
        super().__init__()
        self.of_step = nn.Linear(known, _EFFECT_UNITS, bias=False)
        self.of_series = nn.Linear(constant, _EFFECT_UNITS)
        self.bent = nn.Linear(_EFFECT_UNITS, 2, bias=False)
        self.straight = nn.Linear(known, 2, bias=False)
        for layer in (self.bent, self.straight):
            nn.init.zeros_(layer.weight)

    def forward(self, known: Tensor, constant: Tensor) -> tuple[Tensor, ...]:
        hidden = (self.of_step(known) + self.of_series(constant)[:, None]).relu()
        return (self.bent(hidden) + self.straight(known)).unbind(2)


class GlobalForecaster(nn.Module):
    """[rows, window + horizon, channels] to [rows, 3 × horizon], as `targets.forecasts` tells."""

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        season: int,
        channels: Sequence[int],
        hidden: Sequence[int],
        recent: int,
        dropout: float,
        members: int,
    ) -> None:
        """`channels` counts the other inputs, the known features and the constant ones."""
        super().__init__()
        self.horizon, self.channels = out_features // 3, [_OWN_CHANNELS, *channels]
        self.window = input_shape[0] - self.horizon
        self.season, self.recent = season if season < self.window else 1, min(recent, self.window)
        inputs, known, constant = channels
        self.effects = Effects(known, constant + 2) if known else None
        self.stretch = -(-self.window // _STRETCHES)
        stretches = -(-self.window // self.stretch)
        width = (1 + inputs) * self.recent + 2 * stretches + 2 * self.horizon + _CONTEXT + constant
        widths = [width, *hidden]
        self.layers = nn.ModuleList(Members(members, *sizes) for sizes in pairwise(widths))
        self.output = Members(members, widths[-1], out_features + _GATES, gain=0.1)
        self.linear = Members(members, self.recent + stretches, self.horizon, gain=0.0)
        self.dropout, self.upright = nn.Dropout(dropout), nn.Dropout(_MIRRORED)

    def forward(self, x: Tensor) -> Tensor:
        """In training, each member's answer: [rows, members, outputs]."""
        own, inputs, known, constant = x.split(self.channels, 2)
        values, seen = own[:, : self.window, 0], own[:, : self.window, 1].clamp(0, 1)
        zero, constant = own[:, :1, 2], constant[:, 0]
        ages = torch.arange(self.window - 1, -1, -1, dtype=x.dtype, device=x.device)
        lately = seen * self._fading(ages, 2 * max(self.horizon, self.season / 2, 4))

        factors = shifts = x.new_zeros(())
        if self.effects:
            series = torch.cat([constant, _squashed(zero), own[:, :1, 3]], 1)
            values, factors, shifts = self._without_effects(
                values, seen, lately, zero, *self.effects(known, series)
            )

        medians, ranges = self._forecast(values, seen, lately, ages, zero, inputs, constant)
        scale = (1 + factors) if self.effects is None else (1 + factors).repeat(1, 2)
        answers = torch.cat([medians * (1 + factors) + shifts, _softplus_of(ranges * scale)], 2)
        return answers.transpose(0, 1) if self.training else answers.mean(0)

    def _without_effects(
        self,
        values: Tensor,
        seen: Tensor,
        lately: Tensor,
        zero: Tensor,
        logs: Tensor,
        added: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The window at its usual known values; and what the future's add to a forecast of that,
        as a share of it and as an amount.
        """
        past, future, lag = slice(self.window), slice(self.window, None), self.season
        # Far from 0, a factor's least change would dwarf the rest of the series.
        logs = logs * (1 + (zero / 30).square()).rsqrt()
        logs, added = (each - _mean(each[:, past], lately) for each in (logs, added))

        def adjusted(strength: Tensor | float) -> Tensor:
            factors = (-strength * logs[:, past]).clamp(-6, 6).exp()
            return zero + (values - zero) * factors - strength * added[:, past]

        # Some series respond more than others. A ridge regression within the window tells.
        rest, both = adjusted(1.0).detach(), seen[:, lag:] * seen[:, :-lag]
        effect = ((_mean(rest, lately) - zero) * logs[:, past] + added[:, past]).detach()
        rest, effect = ((each[:, lag:] - each[:, :-lag]) * both for each in (rest, effect))
        spread = effect.square().sum(1, True) + _DOUBT * _mean(rest.square(), both) + 1e-6
        strength = (1 + (rest * effect).sum(1, True) / spread).clamp(0, 3)
        factors = (strength * logs[:, future]).clamp(-6, 6).expm1()
        shifts = strength * added[:, future] * (1 + factors) - zero * factors
        return adjusted(strength), factors, shifts

    def _forecast(
        self,
        values: Tensor,
        seen: Tensor,
        lately: Tensor,
        ages: Tensor,
        zero: Tensor,
        inputs: Tensor,
        constant: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Each member's medians [members, rows, horizon], and the ranges below and above them."""
        # A series turned upside down is one more to learn from. Dropout tosses the coin.
        sign = 2 * self.upright(torch.ones_like(zero)).sign() - 1
        level = _mean(values, seen * self._fading(ages, max(self.season, 2) / 2))
        values = (values - level) * seen * sign
        season, change, trust, evidence = self._season(values, seen, lately, ages)
        values = (values - trust * season[:, : self.window]) * seen
        spread = _mean((values - _mean(values, lately)).abs(), lately) + _LEAST_SPREAD
        values = values / spread
        season, change = season[:, self.window :] / spread, change[:, self.window :] / spread

        steps, both = values.diff(), seen[:, 1:] * seen[:, :-1]
        drift, now = _mean(steps, both), lately[:, 1:] * both
        context = [
            spread.log() / 2,
            _squashed(sign * (level - zero) / spread),
            seen.mean(1, keepdim=True),
            (_mean(steps.abs(), now) + 0.02).log() / 2,
            4 * _mean(steps, now),
            4 * drift,
            trust,
            *evidence,
        ]
        shares = self._stretches(seen)
        shape = torch.cat([values[:, -self.recent :], self._stretches(values)], 1)
        others = inputs[:, self.window - self.recent : self.window].flatten(1) * sign
        bent = 3 * _squashed(torch.cat([shape, season / 2, change, others], 1))
        h = torch.cat([bent, shares / 2, *context, constant], 1)
        h = h.expand(len(self.output.weight), -1, -1)
        for layer in self.layers:
            h = self.dropout(layer(h).relu())
        medians, ranges, gates = self.output(h).split([self.horizon, 2 * self.horizon, _GATES], 2)

        ahead = torch.arange(1, self.horizon + 1, dtype=h.dtype, device=h.device)
        paths = season, change, values[:, -1:], drift * ahead
        medians = medians + trust * season + 0.3 * self.linear(shape.expand(len(h), -1, -1))
        for gate, path in zip(gates.split(1, 2), paths, strict=True):
            medians = medians + gate * path
        ranges = spread * functional.softplus(ranges + 0.5)
        ranges = torch.where(sign > 0, ranges, ranges.roll(self.horizon, 2))
        return level + sign * spread * medians, ranges

    def _season(
        self, values: Tensor, seen: Tensor, lately: Tensor, ages: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, list[Tensor]]:
        """For every step, the usual season and how the latest differs from it; the share of the
        season that is not noise; and the sizes of those two parts.
        """
        period, count = self.season, self.window + self.horizon
        rest = (values - self._moving_sums(values) / self._moving_sums(seen).clamp(min=0.1)) * seen

        def profile(seasons: float) -> Tensor:
            weights = seen * self._fading(ages, seasons * period)
            sums, totals = (_blocks(each, period).sum(1) for each in (rest * weights, weights))
            means = sums / totals.clamp(min=1e-12)
            means = (means - means.mean(1, keepdim=True)).repeat(1, count // period + 2)
            return means[:, -self.window % period :][:, :count]

        usual, latest = profile(8), profile(1.5)
        cycles = (seen.sum(1, keepdim=True) / period).clamp(min=1.01)
        noise = _mean((rest - usual[:, : self.window]).square(), lately) * cycles / (cycles - 1)
        signal = usual[:, :period].square().mean(1, keepdim=True)
        trust = (1 - noise / cycles / (signal + 1e-4)).clamp(0, 1) * (cycles > 1.5)
        return usual, latest - usual, trust, [(each + 1e-3).log() / 4 for each in (noise, signal)]

    def _moving_sums(self, values: Tensor) -> Tensor:
        """Over the season around each step; at either end, over the nearest whole one."""
        period = min(max(self.season, 2), self.window - 1)
        totals = functional.pad(values, (1, 0)).cumsum(1)
        sums = totals[:, period:] - totals[:, : self.window + 1 - period]
        sums = sums[:, 1:] + sums[:, :-1]
        first, last = sums[:, :1].expand(-1, period // 2), sums[:, -1:].expand(-1, -(-period // 2))
        return torch.cat([first, sums, last], 1)

    def _stretches(self, values: Tensor) -> Tensor:
        return _blocks(values, self.stretch).mean(2)

    @staticmethod
    def _fading(ages: Tensor, steps: float) -> Tensor:
        return (-ages / steps).clamp(min=-20).exp()  # never so small that arithmetic slows down


def _blocks(values: Tensor, size: int) -> Tensor:
    """[rows, blocks, size], with the last block ending at the last step."""
    return functional.pad(values, (-values.shape[1] % size, 0)).unflatten(1, (-1, size))


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1e-12)


def _squashed(x: Tensor) -> Tensor:
    """A third of its size near 0, and only its logarithm far out."""
    return x.sign() * x.abs().log1p() / 3


def _softplus_of(ranges: Tensor) -> Tensor:
    """The outputs whose softplus these are."""
    ranges = ranges + 1e-4
    return ranges + (-(-ranges.clamp(max=20)).expm1()).log()
