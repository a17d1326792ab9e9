import gzip
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from trainkit.inputs.images.loading import shipped_digits

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(cli):
    """Run the command that an example's experiment gives in its second line."""

    def run(name, *more):
        [experiment] = ROOT.glob(f"examples/{name}/experiment/*.yaml")
        words = shlex.split(
            experiment.read_text().splitlines()[1].replace("examples", str(ROOT / "examples"))
        )
        printed = cli(*words[2:], *more, "out=run")
        assert printed.status == 0, printed
        return json.loads(Path("run/run.json").read_text())

    return run


def test_the_image_classifier(example):
    """The digits stand in for Fashion-MNIST, in files of its format."""
    digits = shipped_digits()
    pixels = digits.pixels[:, 0] / digits.pixels.max() * 255
    images = np.pad(pixels.repeat(3, 1).repeat(3, 2), ((0, 0), (2, 2), (2, 2))).astype(np.uint8)
    labels = np.array(digits.classes).astype(np.uint8)
    for stem, rows in (("train", np.arange(len(labels)) % 6 > 0), ("t10k", slice(None, None, 6))):
        Path(f"{stem}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(bytes(16) + images[rows].tobytes())
        )
        Path(f"{stem}-labels-idx1-ubyte.gz").write_bytes(
            gzip.compress(bytes(8) + labels[rows].tobytes())
        )
    assert example("fashion", "data.path=.")["beats_baseline"]


def test_the_language_model(example):
    Path("book.txt").write_text("the quick brown fox jumps over the lazy dog. " * 100)
    record = example("characters", "trainer.max_steps=60", "trainer.val_check_interval=20")
    assert [row["step"] for row in record["history"]] == [20, 40, 60]
    assert record["final"]["val_bits"] < 1


def test_the_project_in_the_templates_style(example):
    record = example("template", "trainer.max_epochs=4")
    assert record["monitor"] == {"name": "val/acc", "mode": "max"}
    assert record["final"]["test/acc"] > 0.7
