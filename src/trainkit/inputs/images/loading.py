"""Images, split and encoded for training."""

import hashlib
from collections import Counter
from functools import cache
from importlib import resources

import numpy as np

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.text import listed
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.images.copies import THUMBNAIL, exact_groups, near_groups
from trainkit.inputs.images.decoding import WHITE
from trainkit.inputs.images.folders import Images, fingerprints_of, read_folder
from trainkit.inputs.images.rows import encode_rows, fit_encoder
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import DataConfig
from trainkit.targets.classes import Classes

MAX_CLASSES = 10_000

Side = tuple[Images, np.ndarray]  # images, and the places of those on one side of the split


def load(config: DataConfig) -> Dataset:
    if config.path:
        side = None if config.backbone else config.image_size
        return _dataset(read_folder(config.path, (side, side) if side else None), "class", config)
    if config.backbone or config.image_size not in (None, 8):
        raise UserError(
            "The digits are 8×8. To scale them or give them to a backbone, write them out with "
            "`trainkit samples DIR` and train on DIR/digits."
        )
    return _dataset(shipped_digits(), "digit", config)


@cache
def shipped_digits() -> Images:
    """The test set of UCI's optical digits, by E. Alpaydin and C. Kaynak (1998)."""
    with (resources.files(__package__) / "digits.npz").open("rb") as file, np.load(file) as stored:
        counts, labels = stored["counts"], stored["digits"]  # counts of ink, from 0 to 16
    grey = (counts * (255 / 16)).round().astype(np.uint16) * (WHITE // 255)
    pixels = grey[:, None].repeat(3, axis=1)
    return Images(
        names=np.array([f"{label}/{n:04}.png" for n, label in enumerate(labels)], dtype=object),
        pixels=pixels,
        fingerprints=fingerprints_of(pixels),
        thumbnails=np.zeros((len(pixels), 3, *THUMBNAIL), np.uint8),
        digest=hashlib.sha256(counts.tobytes() + labels.tobytes()).hexdigest(),
    )


def _dataset(images: Images, target_name: str, config: DataConfig) -> Dataset:
    _refuse_table_settings(config)
    counts = Counter(images.classes)
    labels = sorted(counts)
    if not 2 <= len(labels) <= MAX_CLASSES:
        raise UserError(
            f"{config.path} needs from 2 to {MAX_CLASSES:,} class folders with readable images, "
            f"and has {len(labels):,}: {listed(labels)}. Name the folder that holds the classes."
        )
    numbers = {label: number for number, label in enumerate(labels)}
    groups = _groups(images, config)
    copies = len(groups) - len(np.unique(groups))
    classes = np.array([numbers[label] for label in images.classes])
    split = partition_rows(
        len(images.names),
        config,
        classes=classes,
        groups=groups if copies else None,
        class_name=target_name,
    )
    encoder, reading = fit_encoder(images, split.train, config)
    notes = [_describe(counts), *reading, *images.skipped]
    if copies:
        notes.append(_describe_copies(images, groups))

    sides: dict[str, Side] = {"train": (images, split.train)}
    for name, places, location in (
        ("val", split.val, config.val_path),
        ("test", split.test, config.test_path),
    ):
        if location:
            sides[name] = _held_out(location, f"data.{name}_path", sides, labels, notes, config)
        elif places is not None and places is not split.train:
            sides[name] = (images, places)

    rows = {}
    for name, (source, places) in sides.items():
        groups, views = _groups(source, config), config.augment if name == "train" else 0
        rows[name] = encode_rows(source, places, groups, encoder, numbers, views, config.redraw)
    digests = dict.fromkeys(source.digest for source, _ in sides.values())
    return Dataset(
        train=rows["train"],
        val=rows.get("val", rows["train"]),
        test=rows.get("test"),
        target=Classes.of(target_name, labels, classes, config.positive),
        encoder=encoder,
        digest=hashlib.sha256("".join(digests).encode()).hexdigest(),
        split=split.words,
        notes=notes,
    )


def _groups(images: Images, config: DataConfig) -> np.ndarray:
    return images.near_copy_groups if config.split == "auto" else exact_groups(images.fingerprints)


def _describe_copies(images: Images, groups: np.ndarray) -> str:
    copies = np.flatnonzero(groups != np.arange(len(groups)))
    near = copies[images.fingerprints[copies] != images.fingerprints[groups[copies]]]
    if not len(near):
        return f"Exact copies of other images, kept on their side: {len(copies):,}."
    return (
        f"Copies of other images, kept on their side: {len(copies):,}. Saved again or resized: "
        f"{len(near):,}, such as {images.names[near[0]]} and {images.names[groups[near[0]]]} "
        "(data.split=random treats those as different images)."
    )


def _refuse_table_settings(config: DataConfig) -> None:
    for key in ("group", "time"):
        if getattr(config, key):
            raise UserError(
                f"Images have no columns for data.{key} to name. To hold out certain images, "
                "move them to a folder of their own and name it with data.val_path=…"
            )
    if config.objective == "regression":
        raise UserError("An image's target is its folder, a class. Leave data.objective unset.")


def _held_out(
    location: str,
    key: str,
    earlier: dict[str, Side],
    labels: list[str],
    notes: list[str],
    config: DataConfig,
) -> Side:
    """A separate folder, less the images that another side has already."""
    height, width = earlier["train"][0].pixels.shape[2:]
    images = read_folder(location, (height, width))
    if unknown := min(set(images.classes) - set(labels), default=None):
        raise UserError(
            f'{location} has the class "{unknown}", which the training folder lacks. '
            f"{did_you_mean(unknown, labels)}"
        )
    sides = [*earlier.values(), (images, np.arange(len(images.names)))]
    fingerprints, thumbnails, classes = (
        np.concatenate([np.asarray(getattr(source, name))[places] for source, places in sides])
        for name in ("fingerprints", "thumbnails", "classes")
    )
    if config.split == "auto":
        groups = near_groups(fingerprints, thumbnails, classes)
    else:
        groups = exact_groups(fingerprints)
    seen = len(groups) - len(images.names)
    is_copy = groups[seen:] < seen
    if is_copy.all():
        raise UserError(f"{location} holds only copies of images in use. Name others with {key}=…")
    notes += [f"{key}: {len(is_copy):,} images.", *(f"{key}: {note}" for note in images.skipped)]
    if copies := images.names[is_copy].tolist():
        notes.append(
            f"{key}: Copies of images in use, left out ({len(copies):,}): {listed(copies, 3)}."
        )
    return images, np.flatnonzero(~is_copy)


def _describe(counts: Counter[str]) -> str:
    sizes = [f"{label} ({count:,})" for label, count in sorted(counts.items())]
    return f"{counts.total():,} images in {len(counts):,} classes: {listed(sizes, 10)}."
