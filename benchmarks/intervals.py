"""Prediction intervals beside conformalised quantile boosting, on the benchmark's quantities.

    python benchmarks/intervals.py FOLDER [--level 0.8] [--only NAME,…] [OVERRIDE …]

FOLDER holds the public tables. Both methods get the same rows, and are scored on the same others.
The interval score is the width plus a penalty for each miss by its distance, so it also shows
whether the wide intervals are where the large errors are.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from quality_tables import TARGET, further_tables, public_tables, tables_set_aside
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

import trainkit


def ours(known: pd.DataFrame, new: pd.DataFrame, level: float, overrides: list[str]) -> np.ndarray:
    # The test rows are drawn at random, so the calibration rows must be too.
    settings = ["data.objective=regression", "data.split=random", *overrides]
    launch = trainkit.sweep if any("data.folds" in each for each in overrides) else trainkit.train
    with tempfile.TemporaryDirectory() as folder:
        run = launch(*settings, data=known, target=TARGET, out=folder, quiet=True)
        return trainkit.load(run).predict(new, interval=level)[["lower", "upper"]].to_numpy().T


def boosting(known: pd.DataFrame, new: pd.DataFrame, level: float) -> np.ndarray:
    """Romano, Patterson and Candès' method, calibrated on a fifth of the rows."""
    x = pd.get_dummies(pd.concat([known, new]).drop(columns=TARGET)).to_numpy(float)
    x_fit, x_held, y_fit, y_held = train_test_split(
        x[: len(known)], known[TARGET].to_numpy(), test_size=0.2, random_state=0
    )
    low, high = (
        HistGradientBoostingRegressor(loss="quantile", quantile=q, random_state=0).fit(x_fit, y_fit)
        for q in ((1 - level) / 2, (1 + level) / 2)
    )
    misses = np.sort(np.maximum(low.predict(x_held) - y_held, y_held - high.predict(x_held)))
    margin = misses[int(np.ceil(level * (len(misses) + 1))) - 1]
    x_new = x[len(known) :]
    return np.array([low.predict(x_new) - margin, high.predict(x_new) + margin])


def figures(bounds: np.ndarray, y: np.ndarray, level: float) -> list[float]:
    """Coverage, mean width and interval score."""
    lower, upper = bounds
    outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    width = np.mean(upper - lower)
    return [np.mean(outside == 0), width, width + 2 / (1 - level) * outside.mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--level", type=float, default=0.8)
    parser.add_argument("--only", help="tables' names, with commas between")
    given = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")  # about unfamiliar cells
    print(f"{'':20}{'coverage':>9}{'boosting':>9}{'width ratio':>13}{'score ratio':>13}")
    lines = []
    for table in [*public_tables(given.folder), *further_tables(), *tables_set_aside()]:
        if table.is_class or (given.only and table.name not in given.only.split(",")):
            continue
        scored = [
            [
                figures(bounds, new[TARGET].to_numpy(), given.level)
                for bounds in (
                    ours(known, new, given.level, given.overrides),
                    boosting(known, new, given.level),
                )
            ]
            for known, new in table.splits()
        ]
        mine, theirs = np.mean(scored, 0)
        lines.append([mine[0], theirs[0], *(mine[1:] / theirs[1:])])
        _show(table.name, lines[-1])
    _show("mean", np.mean(lines, 0))


def _show(name: str, line: list[float]) -> None:
    print("{:20}{:9.1%}{:9.1%}{:13.2f}{:13.2f}".format(name, *line), flush=True)


if __name__ == "__main__":
    main()
