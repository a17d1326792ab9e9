"""One-step error of `preset=best` on the last 20% of each series, beside two simple forecasts.

    python benchmarks/quality_series.py DATA [--seeds 3] [--settings model=gru ...]

`--settings` replace preset=best; with none after it, the defaults are measured.
DATA/series holds the public files named below; any that is absent is skipped. Every method sees
only the first 80%, and then forecasts each later row from the true rows before it.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

import trainkit

PUBLIC = {
    "daily-min-temperatures": "Temp",
    "airline-passengers": "Passengers",
    "monthly-sunspots": "Sunspots",
    "ETTh1": "OT",
}
LAGS = 20


def made_series() -> dict[str, np.ndarray]:
    noise, steps = np.random.default_rng(2).standard_normal, np.arange
    switching = 0.5 * noise(1500)
    for t in range(1, len(switching)):
        switching[t] += 0.8 * switching[t - 1] if switching[t - 1] < 0 else 0.5 - switching[t - 1]
    return {
        "random walk": noise(1000).cumsum(),
        "short random walk": noise(80).cumsum(),
        "white noise": noise(600),
        "trend": 0.1 * steps(400) + noise(400),
        "level shifts": np.repeat(5 * noise(12), 100) + noise(1200),
        "season and trend": np.tile(2 * noise(30), 30) + 0.02 * steps(900) + noise(900),
        "growing season": np.exp(0.008 * steps(180) + np.tile(noise(12), 15) / 7 + noise(180) / 40),
        "two regimes": switching,
    }


def rmse(forecasts: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((forecasts - truth) ** 2)))


def autoregression(values: np.ndarray, cut: int) -> np.ndarray:
    """Least squares with an intercept, fitted before `cut`: its forecasts from there on."""
    lags = np.column_stack([sliding_window_view(values[:-1], LAGS), np.ones(len(values) - LAGS)])
    weights = np.linalg.lstsq(lags[: cut - LAGS], values[LAGS:cut])[0]
    return lags[cut - LAGS :] @ weights


def measure(name: str, frame: pl.DataFrame, target: str, seeds: int, settings: list[str]) -> float:
    """Print a row of the table, and return our mean error over the autoregression's."""
    values, cut = frame[target].cast(float).to_numpy(), int(0.8 * len(frame))
    with tempfile.TemporaryDirectory() as scratch:
        frame[:cut].write_csv(past := Path(scratch, "past.csv"))
        started = time.process_time()
        runs = [
            trainkit.train(
                "task=sequence", *settings, data=past, target=target, seed=seed,
                out=Path(scratch, str(seed)), threads=1, quiet=True,
            )
            for seed in range(seeds)
        ]  # fmt: skip
        seconds = time.process_time() - started
        window = runs[0].record.shapes["train_x"][1]
        forecasts = [trainkit.load(run).predictions(frame, rolling=True) for run in runs]
    ours = [rmse(each.answers["prediction"].to_numpy()[cut:], values[cut:]) for each in forecasts]
    linear = rmse(autoregression(values, cut), values[cut:])
    last = rmse(values[cut - 1 : -1], values[cut:])
    print(
        f"| {name} | {len(values):,} | {window} | {last:.4g} | {linear:.4g} | {np.mean(ours):.4g} "
        f"| {np.mean(ours) / linear:.3f} | {min(ours) / linear:.3f} to {max(ours) / linear:.3f} "
        f"| {seconds:.1f} |",
        flush=True,
    )
    return float(np.mean(ours) / linear)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--settings", nargs="*", default=["preset=best"])
    arguments = parser.parse_args()
    files = {name: arguments.data / "series" / f"{name}.csv" for name in PUBLIC}
    groups = {
        "public": [(n, pl.read_csv(f), PUBLIC[n]) for n, f in files.items() if f.exists()],
        "made": [(name, pl.DataFrame({"y": y}), "y") for name, y in made_series().items()],
    }
    print("| Series | Rows | Window | Last value | AR(20) | Ours | Ratio | Over seeds | CPU s |")
    print("| --- |" + " ---: |" * 8)
    for group, series in groups.items():
        if ratios := [measure(*each, arguments.seeds, arguments.settings) for each in series]:
            mean = np.exp(np.mean(np.log(ratios)))
            print(f"| **Geometric mean, {group}** | | | | | | **{mean:.3f}** | | |")


if __name__ == "__main__":
    main()
