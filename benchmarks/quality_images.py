"""Accuracy of `preset=best` on photographs and on digits, beside training from scratch.

    python benchmarks/quality_images.py DATA [--only photos|options|digits]

DATA/images holds fruit-train and fruit-test. Each row on photographs is one whole `trainkit images`
process, scored afterwards by predicting fruit-test. Features go to an empty cache of their own.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import trainkit
from trainkit.api import Run

PHOTOS = ("preset=best", "preset=best seed=1", "preset=best_tiny_images trainer.max_epochs=30", "")
OPTIONS = (
    "preset=best data.augment=1",
    "preset=best data.unfreeze=1",
    "preset=best data.backbone=microsoft/resnet-50",
)


def cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def photographs(images: Path, settings: tuple[str, ...]) -> None:
    print("| Settings | Validation | fruit-test | Trained | Frozen | Wall s | CPU s |")
    print("| --- |" + " ---: |" * 6)
    for words in settings:
        with tempfile.TemporaryDirectory() as out:
            command = ["images", images / "fruit-train", "--output", out, *words.split()]
            started, cpu = time.time(), cpu_of_children()
            subprocess.run(
                [sys.executable, "-m", "trainkit", *command], check=True, stdout=subprocess.DEVNULL
            )
            wall, cpu = time.time() - started, cpu_of_children() - cpu
            run = Run(Path(out))
            record, predicted = run.record, run.predict(images / "fruit-test")
        truth = [Path(path).parent.name for path in predicted["path"]]
        accuracy = np.mean(predicted["prediction"].to_numpy() == np.array(truth))
        print(
            f"| {f'`{words}`' if words else 'none'} | {record.final['val_accuracy']:.3f} "
            f"| {accuracy:.3f} | {record.parameter_count - record.frozen_count:,} "
            f"| {record.frozen_count:,} | {wall:.0f} | {cpu:.0f} |",
            flush=True,
        )
    print()


def digits() -> None:
    """Validation chooses nothing in this recipe, so its accuracy is a held-out one."""
    accuracies = []
    for seed in range(5):
        with tempfile.TemporaryDirectory() as out:
            words = ("task=digits", "preset=best", f"seed={seed}", f"data.seed={seed}")
            accuracies.append(trainkit.train(*words, out=out, quiet=True).final["val_accuracy"])
    each = ", ".join(f"{accuracy:.4f}" for accuracy in accuracies)
    print(f"Digits, by seed and split: {each}. Mean {np.mean(accuracies):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["photos", "options", "digits"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRAINKIT_CACHE"] = cache
        for part, settings in (("photos", PHOTOS), ("options", OPTIONS)):
            if arguments.only in (None, part):
                photographs(arguments.data / "images", settings)
    if arguments.only in (None, "digits"):
        digits()


if __name__ == "__main__":
    main()
