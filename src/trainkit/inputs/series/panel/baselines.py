"""The forecasts that each series gives without any model."""

import numpy as np

from trainkit.inputs.series.blanks import forward_filled
from trainkit.inputs.series.panel.windows import Windows

_BACKTESTS = 4


def naive_forecasts(windows: Windows, origins: np.ndarray) -> dict[str, np.ndarray]:
    """As the network's outputs, without intervals."""
    horizon, forecasts = windows.encoder.horizon, _in_units(windows, origins)
    # One kind may suit some series and not others, and to beat that on average is no feat.
    errors = np.zeros((len(forecasts), len(origins)))
    for back in range(1, _BACKTESTS + 1):
        starts = windows.panel.bounds[windows.panel.series[origins]]
        earlier = np.maximum(origins - back * horizon, starts)
        misses = [*_in_units(windows, earlier).values()] - windows.values(earlier, 0, horizon)
        errors += np.nansum(np.abs(misses), 2)  # a series' first step has no forecast
    best = np.stack([*forecasts.values()])[errors.argmin(0), np.arange(len(origins))]
    forecasts["per-series naive"] = best
    padding = ((0, 0), (0, 2 * horizon))
    return {name: np.pad(windows.scaled(origins, y), padding) for name, y in forecasts.items()}


def _in_units(windows: Windows, origins: np.ndarray) -> dict[str, np.ndarray]:
    encoder, last = windows.encoder, windows.levels[origins, :1]
    season, horizon = encoder.season, encoder.horizon
    recent = np.sort(windows.values(origins, -max(2 * season, 2 * horizon, 8), 0))  # blanks last
    middle = (np.count_nonzero(~np.isnan(recent), axis=1, keepdims=True) - 1).clip(min=0) // 2
    forecasts = {"last value": last, "recent median": np.take_along_axis(recent, middle, 1)}
    if season > 1:
        cycles = windows.values(origins, -2 * season, 0).reshape(-1, 2, season).swapaxes(0, 1)
        forecasts[f"seasonal ({season})"] = forward_filled(cycles)[-1][
            :, np.arange(horizon) % season
        ]
    shape = (len(origins), horizon)
    return {n: np.broadcast_to(np.where(np.isnan(y), last, y), shape) for n, y in forecasts.items()}
