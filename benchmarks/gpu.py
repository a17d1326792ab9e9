"""Check and time training on a CUDA device. It downloads nothing.

python benchmarks/gpu.py [--skip-tests]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from speed import ROOT, RUN, once, peer

RATES = "optim.lr=0.002,0.005,0.01,0.02"
WIDE = (
    "task=synthetic model.hidden=[256,256] model.dropout=0.1 trainer.max_epochs=50 "
    "early_stopping.patience=null"
)


def ours(words):
    """Seconds in all, seconds from the first network to the last score, and mean accuracy."""
    seconds = once(f"{RUN} {words}").seconds
    records = [json.loads(file.read_text()) for file in Path("out").rglob("run.json")]
    training = max(record["timings"]["training"] for record in records)
    accuracy = statistics.mean(record["final"]["val_accuracy"] for record in records)
    return seconds, training, accuracy


def show(title, seconds, training, accuracy):
    print(f"{title:44} {seconds:7.1f} s, {training:6.1f} s training, accuracy {accuracy:.3f}")


def timings():
    gpu = "trainer.accelerator=gpu trainer.cuda_graph=true"
    once(f"{RUN} task=digits {gpu} trainer.max_epochs=1")  # so that the files are cached
    show("one digits trial", *(one := ours(f"task=digits {gpu}")))
    show("256 digits trials", *(many := ours(f"-m task=digits {gpu} {RATES} seed=range(64)")))
    plain = once(f"{peer('lightning_digits')} 3")
    runs = [[*map(float, line.split())] for line in plain.printed.splitlines()]
    each, accuracy = min(run[0] for run in runs), statistics.mean(run[1] for run in runs)
    print(f"plain Lightning: {each:.1f} s a run within one process, accuracy {accuracy:.3f}")
    print(f"256 trials are {256 * each / many[0]:.0f}× as fast as 256 of those")
    print(f"and take {many[0] / one[0]:.1f}× one trial's time; {many[1] / one[1]:.1f}× in training")
    show("one trial of a 256-256 MLP with dropout", *ours(f"{WIDE} {gpu}"))
    show("256 of them", *ours(f"-m {WIDE} {gpu} {RATES} seed=range(64)"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip-tests", action="store_true")
    args = parser.parse_args()
    subprocess.run(["nvidia-smi", "--list-gpus"], check=True)
    if not args.skip_tests:
        tests = [sys.executable, "-m", "pytest", "-q", "-n", "4", "tests/gpu"]
        subprocess.run(tests, cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        timings()
