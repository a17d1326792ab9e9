"""Sweeps of usual sizes beside other tools, as whole processes on two cores.

python benchmarks/sweeps.py [--housing housing.csv] [--fashion FOLDER] [--shapes] [--float32-peer]
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl
from speed import ROOT, RUN, once, peer, row

RATES = ["0.0003", "0.001", "0.003", "0.01"]
GRID = f"-m optim.lr={','.join(RATES)} early_stopping.patience=null"
# Rows, features, width, batch, epochs, seeds.
SHAPES = [
    (10_000, 10, 64, 64, 20, 8),
    (20_000, 50, 256, 256, 10, 4),
    (20_000, 200, 512, 1024, 8, 2),
]


def mean_of(figure):
    records = (json.loads(file.read_text()) for file in Path("out").rglob("run.json"))
    return statistics.mean(record["final"][figure] for record in records)


def mlps(title, table, width, batch, epochs, seeds, peer_dtype):
    table.write_csv("table.csv")
    ours = once(
        f"{RUN} {GRID} seed=range({seeds}) task=table data.path=table.csv data.target=y "
        f"model=mlp model.hidden=[{width},{width}] model.activation=relu model.dropout=0 "
        f"optim=adam schedule=constant data.batch_size={batch} trainer.max_epochs={epochs}"
    )
    shape = f"{width} {batch} {epochs} {seeds}"
    theirs = once(f"{peer('sklearn_shapes')} table.csv {shape} {peer_dtype}")
    scores = f"mean R² {mean_of('val_r2'):.3f} | {float(theirs.printed):.3f}"
    row(f"{title} | GridSearchCV", ours.seconds, theirs.seconds, scores)


def made_up(rows, features):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, features)).round(3)
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3:].mean(1) + random.normal(0, 0.3, rows)
    return pl.DataFrame(x).with_columns(y=y.round(3))


def cnns(folder):
    ours = once(
        f"{RUN} {GRID} seed=range(4) --config-dir {shlex.quote(str(ROOT / 'benchmarks/peers'))} "
        f"data._target_=torch_fashion.in_memory data.path={shlex.quote(str(folder))} model=cnn "
        "model.hidden=[8,16] data.batch_size=64 trainer.max_epochs=2"
    )

    def plain(rate):
        command = [sys.executable, ROOT / "benchmarks/peers/torch_fashion.py", folder, rate, "4"]
        return subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}).split()

    started = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        theirs = [float(score) for scores in pool.map(plain, RATES) for score in scores]
    scores = f"mean accuracy {mean_of('val_accuracy'):.3f} | {statistics.mean(theirs):.3f}"
    row("16 CNNs | plain torch, two at a time", ours.seconds, time.perf_counter() - started, scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--housing", type=os.path.abspath, help="the California housing table")
    parser.add_argument("--fashion", type=os.path.abspath, help="Fashion-MNIST's folder")
    parser.add_argument("--shapes", action="store_true", help="three made-up tables")
    parser.add_argument("--float32-peer", action="store_true", help="cast scikit-learn's inputs")
    args = parser.parse_args()
    dtype = "float32" if args.float32_peer else "float64"
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # so that the peer gets its best kernels
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if args.housing:
            table = pl.read_csv(args.housing).drop("ocean_proximity").drop_nulls()
            mlps("32 on housing", table.rename({"median_house_value": "y"}), 128, 128, 20, 8, dtype)
        for rows, features, width, batch, epochs, seeds in SHAPES * args.shapes:
            title = f"{4 * seeds} of {features}-{width}-{width}, batch {batch}"
            mlps(title, made_up(rows, features), width, batch, epochs, seeds, dtype)
        if args.fashion:
            cnns(args.fashion)
