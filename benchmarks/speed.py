"""trainkit's speed beside its peers': whole processes, in turn, with all records written.

python benchmarks/speed.py [NAME …] [--data FOLDER]
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUN = f"{shlex.quote(str(ROOT / 'run.py'))} out=out"
IRIS_GRID = "-m task=iris optim.lr=0.001,0.003,0.01,0.03"
SEARCH = (
    "optim.lr=tag(log,interval(0.0001,0.1)) optim.weight_decay=tag(log,interval(0.000001,0.01)) "
    "model.dropout=interval(0.0,0.5) sweep.trials=128"
)


@dataclass
class Timing:
    seconds: float
    megabytes: float
    printed: str


def peer(name):
    return shlex.quote(str(ROOT / "benchmarks" / "peers" / f"{name}.py"))


def once(arguments, status=0):
    if arguments.startswith(RUN):
        shutil.rmtree("out", ignore_errors=True)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *shlex.split(arguments)], stdout=out, stderr=err
        )
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0), err.seek(0)
        if os.waitstatus_to_exitcode(ended) != status:
            raise SystemExit(f"{arguments} failed:\n{err.read()[-2000:]}")
        return Timing(seconds, usage.ru_maxrss / 1024, out.read())


def side_by_side(title, ours, theirs, rounds=3, status=0):
    pairs = [(once(ours, status), once(theirs)) for _ in range(rounds)]
    mine, other = (statistics.median(t.seconds for t in side) for side in zip(*pairs, strict=True))
    row(title, mine, other, f"{max(pair[0].megabytes for pair in pairs):.0f} MB")


def row(title, mine, other, remark=""):
    ratio = f"{mine / other:5.2f} of its time, {other / mine:5.1f}× as fast"
    print(f"{title:52} {mine:7.2f} s {other:7.2f} s  {ratio}  {remark}", flush=True)


def start_up(_):
    importing = "-c 'import pytorch_lightning'"
    side_by_side("--help | importing Lightning", f"{RUN} --help", importing)
    side_by_side("a config error | importing Lightning", f"{RUN} optim.lrr=1", importing, status=2)


def one_run(_):
    once("-m trainkit samples samples")
    script = f"{peer('lightning_iris')} samples/iris.csv"
    side_by_side("one iris run | a plain Lightning script", f"{RUN} task=iris", script)


def grid(_):
    ours = f"{RUN} {IRIS_GRID} seed=range(64)"
    side_by_side("256 iris trials | GridSearchCV, n_jobs=2", ours, peer("sklearn_grid"))


def stacking(_):
    for task in ("digits", "sine", "synthetic"):
        ours = f"{RUN} -m task={task} seed=range(32)"
        side_by_side(f"32 {task} trials | one by one", ours, f"{ours} sweep.stack=false", rounds=1)


def many_trials(_):
    for seeds in (250, 1250):
        timing = once(f"{RUN} {IRIS_GRID} seed=range({seeds})")
        each = f"{1000 * timing.seconds / (4 * seeds):.1f} ms a trial"
        print(
            f"{4 * seeds:,} iris trials: {timing.seconds:.1f} s, {each}, {timing.megabytes:.0f} MB"
        )
    for command in ("compare out", "report out"):
        print(f"{command.split()[0]} over them: {once(f'-m trainkit {command}').seconds:.1f} s")


def after_training(_):
    once("-m trainkit samples samples")
    once(f"{RUN} task=iris")
    predict = "-m trainkit predict out samples/iris.csv --output predictions.csv"
    side_by_side("predict 150 rows | importing torch", predict, "-c 'import torch'", rounds=5)
    once(f"{RUN} {IRIS_GRID} seed=range(64)")
    print(f"report on 256 trials: {once('-m trainkit report out').seconds:.2f} s")


def million_rows(_):
    import numpy as np
    import polars as pl

    random, epochs = np.random.default_rng(0), 5
    columns = {f"number{i}": random.normal(size=10**6).round(4) for i in range(15)}
    columns |= {f"kind{i}": random.choice(list("abcdef"), 10**6) for i in range(4)}
    target = np.sin(columns["number0"]) * columns["number1"] + random.normal(size=10**6)
    pl.DataFrame(columns | {"y": target.round(4)}).write_csv("million.csv")
    del columns
    seconds = []
    for count in (1, 1 + epochs):
        run = once(
            f"{RUN} task=table data.path=million.csv data.target=y trainer.max_epochs={count}"
        )
        record = json.loads(Path("out/run.json").read_text())
        seconds.append(record["timings"]["training"])
    shape = " ".join(map(str, [*record["shapes"]["train_x"], record["data"]["batch_size"]]))
    theirs = float(once(f"{peer('torch_epoch')} {shape}").printed)
    remark = f"the whole run: {run.seconds:.1f} s, {run.megabytes:.0f} MB"
    row(
        "an epoch of a million rows | torch, DataLoader",
        (seconds[1] - seconds[0]) / epochs,
        theirs,
        remark,
    )


def search(data):
    if data is None:
        print("search: skipped, as it needs --data")
        return
    import numpy as np

    from trainkit.runs.replay import recorded_dataset

    table = (
        f"task=table data.path={shlex.quote(str(data / 'tables/titanic.csv'))} data.target=Survived"
    )
    once(f"{RUN} {table} trainer.max_epochs=1")
    sides = recorded_dataset(Path("out")).splits
    np.savez(
        "rows.npz", **{f"{s}_{k}": getattr(rows, k) for s, rows in sides.items() for k in "xy"}
    )
    for seed in range(3):
        ours = once(f"{RUN} -m {table} {SEARCH} seed={seed}")
        best = json.loads(once("-m trainkit compare out --json").printed)["groups"][0]["val_loss"]
        theirs = once(f"{peer('optuna_lightning')} rows.npz 128 {seed}")
        losses = f"best loss {best['mean']:.4f} | {float(theirs.printed):.4f}"
        row(f"search, seed {seed} | Optuna with Lightning", ours.seconds, theirs.seconds, losses)


BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        start_up, one_run, grid, stacking, after_training, million_rows, many_trials, search,
    )
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--data", type=Path, help="a folder that holds tables/titanic.csv")
    args = parser.parse_args()
    data = args.data and args.data.resolve()
    print(f"{'work | beside':52} {'trainkit':>9} {'beside':>9}")
    for name in args.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            BENCHMARKS[name](data)
