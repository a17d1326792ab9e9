import shutil
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from trainkit.common.errors import UserError
from trainkit.inputs.images import decoding
from trainkit.inputs.kinds import read_dataset
from trainkit.inputs.settings import DataConfig


def val_names(data):
    return data.val.names(np.arange(len(data.val)))


def noise(seed, shape=(6, 10)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def write_classes(folder, shape=(6, 10), count=10, first_seed=0):
    for seed in range(first_seed, first_seed + 2 * count):
        path = folder / ("cat", "dog")[seed % 2] / f"{seed:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(noise(seed, shape)).save(path)
    return folder


def load(folder, **settings):
    return read_dataset(DataConfig(source="images", path=str(folder), **settings))


def decoded(path, size=(6, 10)):
    pixels, failures = decoding.decode_all([path], size)
    assert not failures
    return pixels[0] / 257


@pytest.fixture
def folder(tmp_path):
    return write_classes(tmp_path / "pets")


def test_digits_are_scikit_learns():
    from sklearn.datasets import load_digits

    data = read_dataset(DataConfig(source="digits", scaling="none"))
    assert (data.train.x.shape, data.val.x.shape) == ((1437, 1, 8, 8), (360, 1, 8, 8))
    ours = [
        (label, *(x.ravel() * 16).round())
        for rows in (data.train, data.val)
        for x, label in zip(rows.x, rows.y, strict=True)
    ]
    theirs = load_digits()
    assert sorted(ours) == sorted(map(tuple, np.column_stack([theirs.target, theirs.data])))


@pytest.mark.parametrize(
    "save",
    [
        lambda grey, to: Image.fromarray(grey).convert("RGB").save(to, "PNG"),
        lambda grey, to: Image.fromarray(grey).convert("RGBA").save(to, "PNG"),
        lambda grey, to: Image.fromarray(grey).convert("LA").save(to, "PNG"),
        lambda grey, to: Image.fromarray(grey).convert("P").save(to, "PNG"),
        lambda grey, to: Image.fromarray(grey).save(to, "WEBP", lossless=True),
        lambda grey, to: Image.fromarray(grey).save(to, "BMP"),
        lambda grey, to: Image.fromarray(grey.astype(np.uint16) * 257).save(to, "PNG"),
        lambda grey, to: Image.fromarray((grey.astype(np.uint16) * 257).astype(">u2")).save(
            to, "TIFF"
        ),
    ],
)
def test_every_way_to_store_a_picture_gives_its_pixels(tmp_path, save):
    save(noise(0), tmp_path / "picture.png")
    np.testing.assert_array_equal(decoded(tmp_path / "picture.png"), [noise(0)] * 3)


def test_transparent_parts_are_white(tmp_path):
    ink = np.dstack([np.zeros((6, 10, 3), np.uint8), noise(0)])
    Image.fromarray(ink).save(tmp_path / "ink.png")
    np.testing.assert_allclose(decoded(tmp_path / "ink.png")[0], 255 - noise(0), atol=1)


@pytest.mark.parametrize("kind", ["png", "webp", "jpeg", "tiff"])
def test_exif_rotation_is_applied(tmp_path, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # to be shown turned clockwise
    path, lossless = tmp_path / f"turned.{kind}", {"lossless": True, "quality": 100}
    Image.fromarray(np.rot90(noise(0))).save(
        path, exif=exif, **({} if kind == "tiff" else lossless)
    )
    assert decoding.median_size([path]) == (6, 10)
    np.testing.assert_allclose(decoded(path)[0], noise(0), atol=2)


def test_small_grey_images_keep_their_size_and_photographs_are_scaled(folder, tmp_path):
    Image.fromarray(noise(99, (90, 70))).convert("RGB").save(folder / "cat" / "large.JPG")
    assert load(folder).input_shape == (1, 6, 10)
    assert load(folder, image_size=12).input_shape == (1, 12, 12)
    photographs = load(write_classes(tmp_path / "photographs", (80, 120, 3), count=3))
    assert photographs.input_shape == (3, 32, 32)
    assert "32×32" in photographs.notes[1]


def test_scaling_comes_from_the_training_images_alone(folder):
    before = load(folder)
    assert (before.train.x.mean(), before.train.x.std()) == pytest.approx((0, 1), abs=1e-5)
    for seed, name in enumerate(val_names(before)):
        Image.fromarray(noise(seed, (6, 10, 3)) // 4).save(folder / name)
    after = load(folder)
    assert after.digest != before.digest
    assert (after.encoder, after.target) == (before.encoder, before.target)
    np.testing.assert_array_equal(after.train.x, before.train.x)


def test_odd_files_are_skipped_and_named(folder):
    clean = load(folder)
    (folder / ".cache").mkdir()
    shutil.copy(folder / "cat" / "000.png", folder / ".cache")
    shutil.copy(folder / "cat" / "000.png", folder / "loose.png")
    (folder / "cat" / "._000.png").write_bytes(b"resource fork")
    (folder / "cat" / "Thumbs.db").write_bytes(b"thumbnails")
    (folder / "cat" / "text.png").write_text("not a picture")
    (folder / "cat" / "loop").symlink_to(folder)
    (folder / "dog" / "cut.png").write_bytes((folder / "dog" / "001.png").read_bytes()[:70])
    data = load(folder)
    np.testing.assert_array_equal(data.train.x, clean.train.x)
    notes = "\n".join(data.notes)
    assert all(name in notes for name in ("cat/text.png", "dog/cut.png", "Thumbs.db", "loose.png"))
    assert "._000" not in notes and str(folder) not in notes


@pytest.mark.parametrize("seed", range(5))
def test_copies_stay_on_one_side(folder, seed):
    for path in list(folder.glob("*/*.png")):
        Image.open(path).save(path.with_suffix(".bmp"))
    sides = load(folder, seed=seed, test=0.2).splits.values()
    assert sum(len({x.tobytes() for x in rows.x}) for rows in sides) == 20


def test_folds_validate_on_every_image_once_and_decode_once(folder, monkeypatch):
    first = load(folder, folds=4, fold=0)
    monkeypatch.setattr(Image, "open", None)
    names = val_names(first) + [
        n for f in (1, 2, 3) for n in val_names(load(folder, folds=4, fold=f))
    ]
    assert sorted(names) == sorted(f"{p.parent.name}/{p.name}" for p in folder.glob("*/*"))


def test_a_separate_folder_shares_labels_and_no_images(folder, tmp_path):
    apart = write_classes(tmp_path / "apart", (20, 20), count=3, first_seed=50)
    shutil.rmtree(apart / "cat")
    shutil.copy(folder / "dog" / "001.png", apart / "dog" / "again.png")
    data = load(folder, val_path=str(apart))
    assert (len(data.train), data.val.x.shape, list(data.val.y)) == (20, (3, 1, 6, 10), [1] * 3)
    assert "dog/again.png" in data.notes[-1]
    (apart / "dog").rename(apart / "dogs")
    with pytest.raises(UserError, match='Did you mean "dog"'):
        load(folder, test_path=str(apart))


def test_wrong_folders_are_explained(folder, tmp_path):
    write_classes(tmp_path / "both" / "train", count=1)
    write_classes(tmp_path / "both" / "test", count=1)
    write_classes(tmp_path / "outer" / "inner", count=1)
    for place, message in [
        (tmp_path / "absent", "does not exist"),
        (folder / "cat", "no class folders"),
        (tmp_path / "both", "splits, not classes"),
        (tmp_path / "outer", "has 1: inner"),
    ]:
        with pytest.raises(UserError, match=message):
            load(place)


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_a_vast_declared_size_is_refused_unread(folder, side):
    content = bytearray((folder / "cat" / "000.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (folder / "cat" / "vast.png").write_bytes(content)
    with pytest.raises(UserError, match=r"vast\.png has more than the limit"):
        load(folder)


def test_too_many_pixels_in_all_are_refused_unread(tmp_path):
    with pytest.raises(UserError, match=r"smaller data\.image_size"):
        decoding.decode_all([tmp_path / "absent.png"] * 1000, (1024, 1024))


@settings(max_examples=60)
@given(
    st.sampled_from(["png", "jpeg", "webp", "gif"]), st.integers(0, 10**6), st.binary(max_size=4)
)
def test_a_damaged_file_is_read_or_named(tmp_path_factory, kind, place, damage):
    path = tmp_path_factory.getbasetemp() / f"damaged.{kind}"
    Image.fromarray(noise(0, (6, 10, 3))).save(path)
    content = path.read_bytes()
    place %= len(content)
    path.write_bytes(content[:place] + damage + content[place + 2 :])
    try:
        decoding.median_size([path])
        pixels, failures = decoding.decode_all([path], (6, 10))
    except UserError as error:
        assert "limit" in str(error)
    else:
        assert pixels.shape == (1, 3, 6, 10) and all(failures.values())
