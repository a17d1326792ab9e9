"""A panel's inputs and targets at any origins. An origin is the first step of a forecast.

Each window is measured from its series' last value, in units of its series' naive error so far.
That is the scale of MASE, and it lets one network serve series of any size.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from trainkit.common.statistics import Dependence
from trainkit.inputs.series.blanks import forward_filled
from trainkit.inputs.series.panel.reading import Panel
from trainkit.inputs.split import Batch, Split, digest_of_rows

if TYPE_CHECKING:
    import torch

    from trainkit.inputs.series.panel.encoder import PanelEncoder

FEWEST_VALUES = 4  # a series with fewer gets a naive forecast
_LARGEST = 1e6  # in naive errors; so that a leap in a nearly constant series overflows nothing


class Windows:
    def __init__(
        self, panel: Panel, encoder: "PanelEncoder", known: np.ndarray, constant: np.ndarray
    ) -> None:
        """`known` are the features of each row, and `constant` those of each series."""
        self.panel, self.encoder, self.constant = panel, encoder, constant
        self.known = np.pad(known, ((0, 1), (0, 0)))  # the last stands for an absent row
        self.levels, self.units, self.counts = pasts(panel, encoder.season)
        moments, self.moment = np.unique(panel.timeline.times, return_inverse=True)
        self.calendar = encoder.calendar_features(moments)

    @property
    def can_forecast(self) -> np.ndarray:
        """For each step, whether its past is long and varied enough for the network."""
        return (self.counts >= FEWEST_VALUES) & (self.units[:, 0] > 0)

    def values(self, origins: np.ndarray, start: int, stop: int) -> np.ndarray:
        """The target from `start` to `stop` steps after each origin; NaN outside its series."""
        steps, inside = self._around(origins, start, stop)
        return np.where(inside, self.panel.values[:, 0].take(steps), np.nan)

    def scaled(self, origins: np.ndarray, values: np.ndarray, channel: int = 0) -> np.ndarray:
        levels, units = (each[origins, channel, None] for each in (self.levels, self.units))
        return ((values - levels) / np.where(units > 0, units, np.inf)).clip(-_LARGEST, _LARGEST)

    def inputs(self, origins: np.ndarray) -> np.ndarray:
        """[origins, window + horizon, channels]. Only known channels go past the origin."""
        encoder, panel, window = self.encoder, self.panel, self.encoder.window
        steps, inside = self._around(origins, -window, encoder.horizon)
        x = np.zeros((*steps.shape, len(encoder.feature_names)), np.float32)
        for channel, place in enumerate([0, *range(4, 3 + len(encoder.values))]):
            past = self.scaled(origins, panel.values[steps[:, :window], channel], channel)
            is_seen = inside[:, :window] & ~np.isnan(past)
            x[:, :window, place] = np.where(is_seen, past, 0)
            if not channel:
                x[:, :window, 1] = is_seen
        x[:, :, 2] = np.nan_to_num(self.scaled(origins, np.zeros(1)))
        units = self.units[origins, :1]
        x[:, :, 3] = np.log10(np.where(units > 0, units / encoder.usual_unit, 1))
        parts = (self.calendar, self.moment), (self.known, panel.rows)
        place = 3 + len(encoder.values)
        for features, index in parts:
            if width := features.shape[1]:
                x[:, :, place : place + width] = features.take(index.take(steps), 0, mode="wrap")
                place += width
        x[:, :, place:] = self.constant[panel.series[origins], None]
        return x

    def targets(self, origins: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """As `Forecasts` takes them. Steps past their series' entry in `ends` are blank."""
        horizon = self.encoder.horizon
        y = self.scaled(origins, self.values(origins, 0, horizon))
        y[np.arange(horizon) >= (ends[self.panel.series[origins]] - origins)[:, None]] = np.nan
        return np.column_stack([y, self.levels[origins, 0], self.units[origins, 0]])

    def _around(self, origins: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        series, bounds = self.panel.series[origins, None], self.panel.bounds
        steps = origins[:, None] + np.arange(start, stop)
        kept = steps.clip(bounds[series], bounds[series + 1] - 1)
        return kept, kept == steps


def pasts(panel: Panel, season: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Before each step: each channel's last value and naive error, and the count of targets.

    The naive error is the mean change over a season or, until some of those have been seen, from
    one value to the next.
    """
    levels, units = np.full(panel.values.shape, np.nan), np.zeros(panel.values.shape)
    counts = np.zeros(len(panel.values), np.int32)
    # A series at a time, since a running sum through all would lose the small ones to rounding.
    for start, end in itertools.pairwise(panel.bounds.tolist()):
        values, after = panel.values[start : end - 1], slice(start + 1, end)
        levels[after], counts[after] = forward_filled(values), (~np.isnan(values[:, 0])).cumsum()
        units[after] = _running_mean(np.abs(values - levels[start : end - 1]), 1)
        if 1 < season < len(values):
            seasonal = _running_mean(np.abs(values[season:] - values[:-season]), 1 + season // 2)
            np.copyto(units[start + 1 + season : end], seasonal, where=seasonal > 0)
    return levels, units, counts


def _running_mean(values: np.ndarray, fewest: int) -> np.ndarray:
    """Along the first axis, without blanks; 0 until there are enough."""
    is_known = ~np.isnan(values)
    counts = is_known.cumsum(0)
    return np.where(is_known, values, 0).cumsum(0) / np.where(counts >= fewest, counts, np.inf)


@dataclass(frozen=True, eq=False)
class WindowSplit(Split):
    """Windows overlap, so they are made a batch at a time from the one copy of the series."""

    windows: Windows
    origins: np.ndarray
    y: np.ndarray
    dependence: Dependence = field()

    is_packed = True

    def __len__(self) -> int:
        return len(self.origins)

    def take(self, rows: np.ndarray | slice) -> Batch[np.ndarray]:
        return Batch(self.windows.inputs(self.origins[rows]), self.y[rows])

    def draw(self, rows: np.ndarray, key: Sequence[int], device: "torch.device") -> "torch.Tensor":
        import torch

        return torch.from_numpy(self.windows.inputs(self.origins[rows])).to(device)

    def names(self, rows: np.ndarray) -> list[Any]:
        panel, origins = self.windows.panel, self.origins[rows]
        times = panel.timeline.spell(panel.timeline.times[origins])
        return [f"{panel.name(s)}, {t}" for s, t in zip(panel.series[origins], times, strict=True)]

    @cached_property
    def digest(self) -> str:
        return digest_of_rows(self.origins)

    @property
    def targets(self) -> np.ndarray:
        return self.y

    @property
    def occasions(self) -> int:
        return len(np.unique(self.windows.moment[self.origins]))

    @property
    def values_held(self) -> int:
        return 2 * self.y.size + 4 * self.windows.levels.size + self.windows.known.size
