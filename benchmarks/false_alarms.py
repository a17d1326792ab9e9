"""How often healthy runs get a finding, and how often random labels get a yes.

python benchmarks/false_alarms.py                the reference tasks
python benchmarks/false_alarms.py DATA_FOLDER    and the public tables and series found under it
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import trainkit

# Each task's number of runs. Every run has its own seed and its own split.
TASKS = {"fit": 1, "slope": 1, "line": 1, "iris": 40, "house": 20, "digits": 8, "sine": 4}
FILES = {
    "penguins.csv": ["task=table", "data.target=species"],
    "titanic.csv": ["task=table", "data.target=Survived"],
    "winequality-red.csv": ["task=table", "data.target=quality", "data.objective=regression"],
    "abalone.csv": ["task=table", "data.target=8"],
    "HTRU_2.csv": ["task=table", "data.target=8"],
    "adult-train.csv": ["task=table", "data.target=14"],
    "housing.csv": ["task=table", "data.target=median_house_value"],
    "diamonds.csv": ["task=table", "data.target=price"],
    "bike-sharing-hour.csv": ["task=table", "data.target=cnt", "data.drop=[casual,registered]"],
    "daily-min-temperatures.csv": ["task=sequence", "data.target=Temp"],
    "monthly-sunspots.csv": ["task=sequence", "data.target=Sunspots"],
    "airline-passengers.csv": ["task=sequence", "data.target=Passengers"],
}
RUNS_PER_FILE = 3
RANDOM_LABEL_RUNS = 20


def measure(name: str, overrides: list[str], runs: int, home: Path) -> None:
    # sweep.details makes a sweep look inside each network, as a single run does.
    pairs = ",".join(f"{{seed:{n},data.seed:{n}}}" for n in range(runs))
    grids = f"sweep.grids=[{pairs}]"
    sweep = trainkit.sweep(*overrides, grids, "sweep.details=true", out=home / name, quiet=True)
    records = [run.record for run in sweep.runs]
    kinds = Counter(finding.kind for record in records for finding in record.findings)
    alarmed = sum(bool(record.findings) for record in records)
    yes = sum(record.beats_baseline for record in records)
    listed = ", ".join(f"{kind} {count}" for kind, count in kinds.items())
    print(f"| {name} | {len(records)} | {yes} | {alarmed} | {listed} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="a folder that holds the public files")
    parser.add_argument("--only", nargs="+", help="names of the tasks or files to run")
    parser.add_argument("--out", type=Path, help="keep the runs in this folder")
    parser.add_argument("--set", nargs="+", default=[], help="overrides, such as preset=best")
    arguments = parser.parse_args()

    cases = {task: ([f"task={task}"], runs) for task, runs in TASKS.items()}
    for name, overrides in FILES.items() if arguments.data else ():
        if path := next(arguments.data.rglob(name), None):
            cases[name] = ([*overrides, f"data.path={path}"], RUNS_PER_FILE)
    cases["synthetic"] = (["task=synthetic"], RANDOM_LABEL_RUNS)

    print("| Data | Runs | Beat the baseline | With a finding | Kinds |")
    print("| --- | --: | --: | --: | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for name, (overrides, runs) in cases.items():
            if name in (arguments.only or cases):
                measure(name, overrides + arguments.set, runs, arguments.out or Path(scratch))


if __name__ == "__main__":
    main()
