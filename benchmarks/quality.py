"""`preset=best` on tables, beside other learners. docs/best-tables.md has the method.

python benchmarks/quality.py DATA_FOLDER                  beside CatBoost and scikit-learn
python benchmarks/quality.py DATA_FOLDER --peers PYTHON   and beside RealMLP and pytorch_tabular
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import quality_rivals
from quality_tables import TARGET, Table, further_tables, public_tables, tables_set_aside
from sklearn import metrics

BASELINES = ("linear", "boosting")
PEERS = ("realmlp", "pytorch_tabular")
MOST_ROWS_FOR_REALMLP = 25_000  # its 256 epochs take minutes on each table past this

Figures = dict[str, float]
Results = dict[str, dict[str, Figures]]  # by table, then by learner


def timed(command: list[object], folder: Path, threads: int) -> Figures:
    """Run a whole process, imports and all."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    started, before = time.perf_counter(), os.times()
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user
    return {"wall": time.perf_counter() - started, "cpu": cpu - before.children_system}


def score(truth: pd.Series, answers: np.ndarray, is_class: bool) -> Figures:
    if not is_class:
        return {"error": metrics.root_mean_squared_error(truth, answers)}
    y, chosen = np.unique(truth, return_inverse=True)[1], answers.argmax(1)
    answers = answers.astype(float) / answers.astype(float).sum(1, keepdims=True)
    ranked = answers[:, 1] if answers.shape[1] == 2 else answers
    return {
        "error": metrics.log_loss(y, answers),
        "balanced accuracy": metrics.balanced_accuracy_score(y, chosen),
        "F1": metrics.f1_score(y, chosen, average="macro"),
        "ROC AUC": metrics.roc_auc_score(y, ranked, multi_class="ovr"),
    }


def measure(
    learner: str, table: Table, train: pd.DataFrame, test: pd.DataFrame, options: argparse.Namespace
) -> Figures:
    if learner in BASELINES:
        answers = quality_rivals.predict(learner, train, test, table.is_class)
        return score(test[TARGET], answers, table.is_class)
    objective = "classification" if table.is_class else "regression"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_csv(folder / "train.csv", index=False)
        test.drop(columns=TARGET).to_csv(folder / "test.csv", index=False)
        if learner != "trainkit":
            python = options.peers if learner in PEERS else sys.executable
            script = Path(quality_rivals.__file__).resolve()
            command = [python, script, learner, "train.csv", "test.csv", objective, "y.npy"]
            figures, answers = timed(command, folder, options.threads), np.load(folder / "y.npy")
        else:
            labels = np.unique(train[TARGET]) if table.is_class else []
            figures, answers = run_trainkit(folder, objective, labels, options.threads)
    return figures | score(test[TARGET], answers, table.is_class)


def run_trainkit(
    folder: Path, objective: str, labels: Iterable[object], threads: int
) -> tuple[Figures, np.ndarray]:
    trainkit = [sys.executable, "-m", "trainkit"]
    train = ["table", "train.csv", "--target", TARGET, "--output", "run", "preset=best"]
    settings = [f"data.objective={objective}", f"threads={threads}"]
    figures = timed([*trainkit, *train, *settings], folder, threads)
    timed([*trainkit, "predict", "run", "test.csv", "--output", "y.csv"], folder, threads)
    final = json.loads((folder / "run" / "run.json").read_text())["final"]
    columns = [f"probability_{label}" for label in labels] or "prediction"
    answers = pd.read_csv(folder / "y.csv")[columns].to_numpy()
    return figures | {"own estimate": final.get("val_rmse", final["val_loss"])}, answers


def fill_in(
    results: Results, table: Table, learners: list[str], options: argparse.Namespace
) -> None:
    splits, found = list(table.splits()), results.setdefault(table.name, {})
    rows = sum(map(len, splits[0]))
    found["shape"] = {"rows": rows, "columns": splits[0][0].shape[1] - 1, "splits": len(splits)}
    for learner in learners:
        if learner in found or (learner == "realmlp" and rows > MOST_ROWS_FOR_REALMLP):
            continue
        each = [measure(learner, table, *split, options) for split in splits]
        found[learner] = pd.DataFrame(each).mean().to_dict()
        print(table.name, learner, found[learner], file=sys.stderr)
        if options.results:
            options.results.write_text(json.dumps(results, indent=1))


def ratio(found: dict[str, Figures], learner: str) -> float:
    return found[learner]["error"] / min(found[baseline]["error"] for baseline in BASELINES)


def over_catboost(found: dict[str, Figures], figure: str) -> float:
    return found["trainkit"][figure] / found["catboost"][figure]


def show(rows: list[dict[str, str]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([row.get(n, "–") for n in names] for row in rows)]
    print("".join(f"| {' | '.join(cells)} |\n" for cells in lines))


def show_errors(results: Results) -> None:
    rows = [
        {"Table": name, "Rows × columns": "{rows:,} × {columns}".format(**found["shape"])}
        | {n: _figure(found[n]["error"]) for n in (*BASELINES, "catboost", "trainkit")}
        | {"Over scikit-learn": f"{ratio(found, 'trainkit'):.3f}"}
        | {"Over CatBoost": f"**{over_catboost(found, 'error'):.3f}**"}
        | {"Own estimate": _figure(found["trainkit"]["own estimate"])}
        | {"CPU s (CatBoost's)": "{trainkit[cpu]:.0f} ({catboost[cpu]:.0f})".format(**found)}
        for name, found in results.items()
    ]
    show(rows)
    ratios = [ratio(found, "trainkit") for found in results.values()]
    estimates = [f["trainkit"]["own estimate"] / f["trainkit"]["error"] for f in results.values()]
    print(f"Over scikit-learn: geometric mean {geometric_mean(ratios):.3f}.")
    for figure in ("error", "cpu"):
        ratios = [over_catboost(found, figure) for found in results.values()]
        mean, worst = geometric_mean(ratios), max(ratios)
        print(f"Over CatBoost's {figure}: geometric mean {mean:.3f}, worst {worst:.3f}.")
    ours, theirs = (sum(f[n]["cpu"] for f in results.values()) for n in ("trainkit", "catboost"))
    print(f"CPU time in all: {ours:.0f} s, {ours / theirs:.2f} times CatBoost's.")
    print(f"Own estimate over test error: median {np.median(estimates):.3f}.\n")


def show_peers(results: Results) -> None:
    def cells(found: dict[str, Figures]) -> dict[str, str]:
        present = [learner for learner in ("trainkit", *PEERS) if learner in found]
        return {n: f"{ratio(found, n):.3f} in {found[n]['cpu']:.0f} s" for n in present}

    show([{"Table": name} | cells(found) for name, found in results.items()])
    for peer in PEERS:
        shared = [found for found in results.values() if peer in found]
        for learner in (peer, "trainkit") if shared else ():
            mean = geometric_mean(ratio(found, learner) for found in shared)
            seconds = sum(found[learner]["cpu"] for found in shared)
            print(f"On the {len(shared)} tables of {peer}: {learner} {mean:.3f}, {seconds:.0f} s.")
    print()


def show_classes(results: Results) -> None:
    learners, names = ("trainkit", "catboost"), ("balanced accuracy", "F1", "ROC AUC")
    rows = [
        {"Table": table}
        | {name: "{:.3f} ({:.3f})".format(*(found[n][name] for n in learners)) for name in names}
        for table, found in results.items()
        if "F1" in found["trainkit"]
    ]
    show(rows)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds the nine public tables, at any depth")
    parser.add_argument(
        "--peers", type=os.path.abspath, help="a python with requirements-peers.txt"
    )
    parser.add_argument("--only", nargs="+", metavar="TABLE", help="score just these tables")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--results", type=Path, help="a JSON file to keep figures in and go on from"
    )
    options = parser.parse_args()
    is_begun = options.results and options.results.exists()
    results: Results = json.loads(options.results.read_text()) if is_begun else {}

    public, further, aside = (
        [table for table in tables if table.name in (options.only or [table.name])]
        for tables in (public_tables(options.folder), further_tables(), tables_set_aside())
    )
    for table in public + further + aside:
        peers = PEERS if options.peers and table in public else ()
        fill_in(results, table, [*BASELINES, "catboost", "trainkit", *peers], options)
    for tables in filter(None, (public, further, aside)):
        show_errors({table.name: results[table.name] for table in tables})
    show_classes(results)
    if options.peers:
        show_peers({table.name: results[table.name] for table in public})


if __name__ == "__main__":
    main()
