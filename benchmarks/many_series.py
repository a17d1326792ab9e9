"""`preset=best` on collections of series, beside statsforecast's AutoETS and AutoTheta.

    python benchmarks/many_series.py DATA [NAME ...] [--peers PYTHON] [--sample 150]

DATA/series holds NAME.csv, with the columns series, month and value, and NAME.future.csv with the
steps that follow. peers/competitions.py writes them. PYTHON has statsforecast installed. The peers
are slow, so `--sample` scores them, and us beside them, on that many series of each collection.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

SEASONS = {"monthly": 12, "quarterly": 4, "yearly": 1}


def timed(*command: object) -> tuple[str, float]:
    """What a command prints, and its CPU seconds."""
    before = sum(os.times()[2:4])
    printed = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
    return printed.stdout, sum(os.times()[2:4]) - before


def by_series(frame: pl.DataFrame, column: str) -> list[np.ndarray]:
    return [rows[column].to_numpy() for rows in frame.partition_by("series")]


def measure(past: Path, peers: str | None, sample: int | None, settings: list[str]) -> str:
    season = SEASONS[past.stem.rpartition("-")[2]]
    histories, futures = (
        by_series(pl.read_csv(file, schema_overrides={"value": float}), "value")
        for file in (past, past.with_suffix(".future.csv"))
    )
    truth, horizon = np.array(futures), len(futures[0])
    scales = np.array([np.abs(y[season:] - y[:-season]).mean() for y in histories])

    def scores(answer: pl.DataFrame, chosen: np.ndarray) -> tuple[np.ndarray, float]:
        """Each series' MASE, and the share of values inside the intervals."""
        middle, lower, upper = (
            np.array(by_series(answer, name)) for name in ("prediction", "lower", "upper")
        )
        inside = (lower <= truth[chosen]) & (truth[chosen] <= upper)
        return np.abs(middle - truth[chosen]).mean(1) / scales[chosen], inside.mean()

    with tempfile.TemporaryDirectory() as scratch:
        run, trainkit = Path(scratch, "run"), (sys.executable, "-m", "trainkit")
        words = ("--target", "value", "--output", run, f"data.horizon={horizon}", *settings)
        _, training = timed(*trainkit, "sequence", past, *words)
        printed, predicting = timed(*trainkit, "predict", run, past, "--interval", 0.8)
    ours, inside = scores(pl.read_csv(io.StringIO(printed)), np.arange(len(truth)))
    cells = [past.stem, f"{len(truth):,}", horizon, f"{ours.mean():.3f}", f"{inside:.3f}"]
    cells.append(f"{training + predicting:.0f}")
    if peers:
        chosen = np.sort(np.random.default_rng(0).permutation(len(truth))[:sample])
        script, theirs = Path(__file__).parent / "peers" / "statsforecast_series.py", []
        for model in ("AutoETS", "AutoTheta"):
            printed, _ = timed(peers, script, past, model, season, horizon, *chosen)
            answer = pl.read_csv(io.StringIO(printed))
            theirs.append(scores(answer, chosen)[0].mean())
            cells += [f"{answer['seconds'][-1] * len(truth) / len(chosen):.0f}"] * (len(theirs) < 2)
        mase = ours[chosen].mean()
        cells += [f"{each:.3f}" for each in (mase, *theirs, mase / min(theirs))]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--peers")
    parser.add_argument("--sample", type=int)
    parser.add_argument("--settings", nargs="*", default=["preset=best"])
    arguments = parser.parse_args()
    folder = arguments.data / "series"
    found = sorted(file.name.removesuffix(".future.csv") for file in folder.glob("*.future.csv"))
    titles = ["Collection", "Series", "Horizon", "MASE", "Inside 80%", "CPU s"]
    titles += ["AutoETS CPU s", "Ours", "AutoETS", "AutoTheta", "Ratio"] * bool(arguments.peers)
    print("| " + " | ".join(titles) + " |\n| --- |" + " ---: |" * (len(titles) - 1))
    for name in arguments.names or found:
        options = arguments.peers, arguments.sample, arguments.settings
        print(measure(folder / f"{name}.csv", *options), flush=True)


if __name__ == "__main__":
    main()
