"""Images held as bytes, and views that are drawn anew in each epoch."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from trainkit.inputs import loading
from trainkit.inputs.images import rows
from trainkit.inputs.settings import DataConfig
from trainkit.training.batches import BatchPlan
from trainkit.training.feed import ArrayFeed

TRAIN = ("task=images", "data.path=pictures", "trainer.max_epochs=3")


def write(kind):
    generator = np.random.default_rng(0)
    for number in range(50):
        shape = (10, 12, 3) if kind == "colour" else (10, 12)
        pixels = generator.integers(0, 200, shape, np.uint8) + np.uint8(50 * (number % 2))
        if kind == "deep" and number % 3:
            pixels = pixels + np.uint16(30_000)  # all within one 8-bit level
        path = Path("pictures", "ab"[number % 2], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    Path("pictures/a/10x.png").write_text("damaged")


def dataset(**settings):
    return loading.load(DataConfig(source="images", path="pictures", **settings))


def records(folder):
    return [json.loads(file.read_text()) for file in sorted(Path(folder).rglob("run.json"))]


@pytest.mark.parametrize("kind", ["colour", "grey", "deep"])
def test_packed_pixels_are_those_of_the_files(kind, monkeypatch):
    write(kind)
    monkeypatch.setattr(rows, "_MOST_UNPACKED", 0)
    train = dataset(scaling="none").train
    assert train.images.pixels.itemsize == (2 if kind == "deep" else 1)
    every = np.arange(len(train))
    drawn = train.draw(every, (0,), torch.device("cpu")).numpy()
    for name, x in zip(train.names(every), drawn, strict=True):
        pixels = np.atleast_3d(Image.open(f"pictures/{name}")).transpose(2, 0, 1)
        np.testing.assert_allclose(x, pixels / np.iinfo(pixels.dtype).max, atol=1e-7)


@pytest.mark.parametrize(("kind", "augment"), [("colour", 0), ("deep", 0), ("grey", 1)])
def test_packing_changes_no_figure_of_a_stack_of_seeds_and_folds(cli, monkeypatch, kind, augment):
    write(kind)
    sweep = ("run", "-m", *TRAIN, "seed=0,1", "data.folds=5", "data.fold=0,1")
    sweep += (f"data.augment={augment}", f"data.redraw={not augment}")
    assert cli(*sweep, "out=plain").status == 0
    monkeypatch.setattr(rows, "_MOST_UNPACKED", 0)
    monkeypatch.setattr(loading, "_datasets", {})
    assert cli(*sweep, "out=packed").status == 0
    for plain, packed in zip(records("plain"), records("packed"), strict=True):
        assert packed["stack"]["size"] > 1
        assert (packed["history"], packed["final"]) == (plain["history"], plain["final"])


def test_views_follow_from_the_seed_and_the_epoch():
    write("colour")
    data = dataset(augment=1)
    train, count = data.train, len(data.train) // 2

    def epoch(number, seeds, skipped=0):
        feed = ArrayFeed([train] * len(seeds), BatchPlan(16, 1, 5), torch.float32, True)
        feed.begin(number, seeds)
        feed.skipped = skipped
        return torch.cat([batch.x for batch in feed], 1).numpy()

    def seen(x):
        return {image.tobytes() for image in x}

    first = epoch(0, [0, 1])
    plain = seen(train.take(slice(count)).x)
    assert len(seen(first[0])) == 2 * count
    assert seen(first[0]) & seen(epoch(1, [0])[0]) == seen(first[0]) & seen(first[1]) == plain
    np.testing.assert_array_equal(epoch(0, [1])[0], first[1])
    np.testing.assert_array_equal(epoch(0, [0, 1], skipped=2), first[:, 32:])
    np.testing.assert_array_equal(data.val.take(slice(None)).x, dataset().val.take(slice(None)).x)


def test_an_augmented_run_reproduces_and_explains(cli):
    write("colour")
    assert "drawn anew in each epoch" in cli("run", *TRAIN, "data.augment=2", "out=run").out
    assert "bit for bit" in cli("reproduce", "run").out
    assert cli("explain", "run").status == 0
