"""Copies of a photograph stay together, and distinct images stay apart."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from trainkit.inputs.images.loading import shipped_digits
from trainkit.inputs.kinds import read_dataset
from trainkit.inputs.settings import DataConfig


def photograph(seed):
    """Smooth shapes under fine grain."""
    generator = np.random.default_rng(seed)
    coarse = Image.fromarray(generator.integers(0, 256, (6, 8, 3), np.uint8))
    pixels = np.asarray(coarse.resize((160, 120))) + generator.normal(0, 8, (120, 160, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def save(image, name, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **options)


def load(**settings):
    return read_dataset(DataConfig(source="images", path="all", **settings))


def originals(rows):
    return [Path(name).stem.partition("-")[0] for name in rows.names(np.arange(len(rows)))]


def save_with_copies(count):
    for number in range(count):
        image, stem = photograph(number), f"all/{'ab'[number % 2]}/{number}"
        save(image, f"{stem}.bmp")
        save(image, f"{stem}-resaved.jpg", quality=40)
        save(image.resize((80, 60)), f"{stem}-small.jpg")
        save(image.resize((200, 200), Image.Resampling.NEAREST), f"{stem}-stretched.bmp")


@pytest.mark.parametrize(
    ("count", "settings"),
    [(20, {"test": 0.2}), (20, {"folds": 3, "image_size": 8}), (150, {"seed": 1})],
)
def test_near_copies_stay_on_one_side(count, settings):
    save_with_copies(count)
    data = load(**settings)
    assert sum(len(set(originals(rows))) for rows in data.splits.values()) == count
    groups = data.val.dependence.groups
    assert len(set(zip(groups, originals(data.val), strict=True))) == len(set(groups))
    assert len(set(groups)) == len(data.val) / 4
    assert "data.split=random" in data.notes[-1]


def test_a_random_split_lets_them_part():
    save_with_copies(20)
    data = load(split="random")
    assert set(originals(data.train)) & set(originals(data.val))


def test_a_separate_folder_loses_its_near_copies():
    for number in range(12):
        save(photograph(number), f"all/{'ab'[number % 2]}/{number}.png")
        save(photograph(number + 8).resize((99, 70)), f"apart/{'ab'[number % 2]}/{number + 8}.jpg")
    assert sorted(map(int, originals(load(val_path="apart").val))) == list(range(12, 20))
    assert len(load(val_path="apart", split="random").val) == 12


@pytest.mark.parametrize("side", [8, 28, 96])
def test_distinct_digits_are_not_merged_at_any_size(side):
    digits = shipped_digits()
    for name, pixels in zip(digits.names, digits.pixels, strict=True):
        if name[0] in "01":  # the ones are the most alike
            image = Image.fromarray((pixels[0] // 257).astype(np.uint8))
            save(image.resize((side, side)), f"all/{name}")
    np.testing.assert_array_equal(load().val.index, load(split="random").val.index)
    assert load().val.dependence.groups is None


@pytest.mark.parametrize("one_scene", [True, False])
def test_shots_from_a_fixed_camera_are_not_one_photograph(one_scene):
    generator = np.random.default_rng(0)
    for number in range(40):
        pixels = np.array(photograph(0 if one_scene else number % 2))
        top, left = generator.integers(0, 100, 2)
        pixels[top : top + 10, left : left + 10] = 0
        save(Image.fromarray(pixels), f"all/{'ab'[number % 2]}/{number}.bmp")
    assert sorted(load().val.y) == [0] * 4 + [1] * 4
