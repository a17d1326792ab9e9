"""Time and memory to train `preset=best` on daily series of two years, and forecast four weeks.

python benchmarks/series_scaling.py [COUNT ...]
"""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from many_series import timed

DAYS, HORIZON = 730, 28


def sales(count: int) -> pl.DataFrame:
    """Counts with a size, a weekly shape and a drifting level of their own, and a shared year."""
    rng, days = np.random.default_rng(0), np.arange(DAYS)
    logs = rng.normal(2, 1.5, (count, 1)) + rng.normal(0, 0.25, (count, 7))[:, days % 7]
    logs += rng.normal(0, 0.015, (count, DAYS)).cumsum(1) + 0.3 * np.sin(2 * np.pi * days / 365)
    columns = {
        "item": np.arange(count).repeat(DAYS),
        "date": np.tile(np.datetime64("2023-01-01") + days, count),
        "units": rng.poisson(np.exp(logs)).ravel(),
    }
    return pl.DataFrame(columns)


print("| Series | Rows | CPU s | Peak GB | Verdict |\n| ---: | ---: | ---: | ---: | --- |")
for count in sorted(map(int, sys.argv[1:] or (2500, 5000, 10_000))):
    with tempfile.TemporaryDirectory() as scratch:
        file, run = Path(scratch, "sales.csv"), Path(scratch, "run")
        sales(count).write_csv(file)
        trainkit = sys.executable, "-m", "trainkit"
        words = "--target", "units", "--output", run, f"data.horizon={HORIZON}", "preset=best"
        printed, training = timed(*trainkit, "sequence", file, *words)
        _, predicting = timed(*trainkit, "predict", run, file)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6  # Linux counts kilobytes
    verdict = printed.partition("beats baseline: ")[2].partition("\n")[0]
    cells = (
        f"{count:,}",
        f"{count * DAYS:,}",
        f"{training + predicting:.0f}",
        f"{peak:.1f}",
        verdict,
    )
    print("| " + " | ".join(cells) + " |", flush=True)
