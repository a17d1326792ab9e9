"""Reading and encoding a table, beside `polars.read_csv` on the same file.

    python benchmarks/tables.py [--rows 1000000] [--columns 20] [--categories 8] [--encoding utf-8]

A quarter of the columns are categories. Each timing is a fresh process, less its imports.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import loading


def write_table(path: Path, rows: int, columns: int, categories: int) -> None:
    random = np.random.default_rng(0)
    words = pl.Series([f"kind {number}" for number in range(categories)])
    makers = [
        lambda: random.normal(size=rows).round(4),
        lambda: random.integers(0, 1000, rows),
        lambda: pl.Series(random.lognormal(3, 1, rows).round(2)).scatter(rows // 2, None),
        lambda: words.gather(random.integers(0, categories, rows)),
    ]
    features = {f"x{number}": makers[number % 4]() for number in range(columns - 1)}
    pl.DataFrame({**features, "y": makers[3]().str.slice(0, 6)}).write_csv(path)


def measure(reader: str, path: Path, encoding: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB where the system tells it."""
    config = DataConfig(path=str(path), target="y", encoding=encoding)
    started = time.perf_counter()
    pl.read_csv(
        path, encoding=encoding.replace("utf-8", "utf8")
    ) if reader == "polars" else loading.load(config)
    seconds = time.perf_counter() - started
    if sys.platform == "win32":
        return seconds, float("nan")
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("rows", 1_000_000), ("columns", 20), ("categories", 8), ("repeats", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument(
        "--encoding", default="utf-8", help="one that extends ASCII, such as cp1252"
    )
    given = parser.parse_args()
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        path = Path(folder, "table.csv")
        fresh.submit(write_table, path, given.rows, given.columns, given.categories).result()
        print(f"{given.rows:,} rows by {given.columns:,} columns, {path.stat().st_size >> 20} MB")
        runs: dict[str, list[tuple[float, float]]] = {"polars": [], "trainkit": []}
        for _ in range(given.repeats):
            for reader, figures in runs.items():
                figures.append(fresh.submit(measure, reader, path, given.encoding).result())
    best = {reader: min(figures) for reader, figures in runs.items()}
    for reader, (seconds, peak) in best.items():
        print(f"{reader:<9}{seconds:6.2f} s{peak:7.0f} MB at peak")
    print(f"ratio    {best['trainkit'][0] / best['polars'][0]:6.2f}")


if __name__ == "__main__":
    main()
