"""Seconds and memory of each command on a usual input, and on one ten times as large.

python benchmarks/scaling.py [NAME …]

The inputs are made up. Training is for three epochs, so that only the size differs.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image
from speed import once
from tables import write_table

TABLE = "table input.csv --target y"
MIXED = "model=cnn,mlp,gru model.hidden=[4],[8] optim=adam,sgd"


def long_table(times):
    write_table(Path("input.csv"), 100_000 * times, 20, 8)
    return f"{100_000 * times:,} rows × 20", TABLE, "input.csv"


def wide_table(times):
    write_table(Path("input.csv"), 2_000, 500 * times, 8)
    return f"2,000 rows × {500 * times:,}", TABLE, "input.csv"


def categories(times):
    write_table(Path("input.csv"), 20_000 * times, 20, 500 * times)
    return f"{20_000 * times:,} rows, 4 × {500 * times:,} categories", TABLE, "input.csv"


def images(times):
    random = np.random.default_rng(0)
    for number in range(1_000 * times):
        (folder := Path("input", str(number % 5))).mkdir(parents=True, exist_ok=True)
        blots = Image.fromarray(random.integers(0, 256, (12, 16, 3), np.uint8))
        blots.resize((320, 240)).save(folder / f"{number}.jpg")
    return f"{1_000 * times:,} JPEGs of 320×240", "images input", "input"


def series(times):
    steps = np.arange(100_000 * times)
    values = np.sin(steps / 4) + np.random.default_rng(0).normal(size=len(steps))
    pl.DataFrame({"t": steps, "y": values.round(4)}).write_csv("input.csv")
    return f"a series of {len(steps):,}", "sequence input.csv --target y", "input.csv --rolling"


def mixed_sweep(times):
    title = f"{24 * times} digits trials of 12 kinds"
    return title, f"run -m task=digits {MIXED} seed=range({2 * times})", None


INPUTS = {
    make.__name__: make
    for make in (long_table, wide_table, categories, images, series, mixed_sweep)
}


def measure(title, training, to_predict):
    commands = [
        f"{training} trainer.max_epochs=3 out=out",
        to_predict and f"predict out {to_predict} --output predictions.csv",
        to_predict and "explain out",
        "report out",
    ]
    timings = [command and once(f"-m trainkit {command}") for command in commands]
    cells = [f"{t.seconds:.1f} s, {t.megabytes:,.0f} MB" if t else "" for t in timings]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Input | Train | Predict it all | Explain | Report |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or INPUTS:
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                # Made elsewhere, since a command inherits this process's peak of memory.
                with ProcessPoolExecutor(1, get_context("spawn")) as maker:
                    made = maker.submit(INPUTS[name], times).result()
                measure(*made)
