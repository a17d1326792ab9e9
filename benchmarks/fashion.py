"""The augmented Fashion-MNIST example beside plain Lightning, as whole processes."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
RATES = [0.0003, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.02]


def ours(folder: Path, rates: list[float], seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, ROOT / "run.py", "--config-dir", ROOT / "examples/fashion"]
        command += ["experiment=fashion", f"data.path={folder}", f"seed={seed}", f"out={out}"]
        command += ["-m"] * (len(rates) > 1) + [f"optim.lr={','.join(map(str, rates))}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        records = (json.loads(file.read_text()) for file in sorted(Path(out).rglob("run.json")))
        return [record["history"][-1]["val_accuracy"] for record in records]


def theirs(folder: Path, rates: list[float], seed: int) -> list[float]:
    """Several runs go one to a core, which is faster than one at a time on all cores."""
    env = os.environ | ({"OMP_NUM_THREADS": "1"} if len(rates) > 1 else {})

    def run(rate: float) -> float:
        script = ROOT / "benchmarks/peers/lightning_fashion.py"
        command = [sys.executable, script, folder, str(rate), str(seed)]
        return float(
            subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL).split()[-1]
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(run, rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of Fashion-MNIST's four .gz files")
    folder = parser.parse_args().data
    print("| Work | Tool | Seconds | Mean accuracy |\n| --- | --- | --: | --: |")
    for work, rates, seeds in (("One run", [0.003], range(3)), ("Eight rates", RATES, [0])):
        for tool, train in (("trainkit", ours), ("Lightning", theirs)):
            started = time.perf_counter()
            scores = [score for seed in seeds for score in train(folder, rates, seed)]
            seconds = (time.perf_counter() - started) / len(seeds)
            print(
                f"| {work} | {tool} | {seconds:.1f} | {sum(scores) / len(scores):.4f} |", flush=True
            )


if __name__ == "__main__":
    main()
