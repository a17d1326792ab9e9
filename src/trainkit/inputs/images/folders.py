"""A folder of classes, decoded once however many splits are drawn from it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from trainkit.common.errors import UserError
from trainkit.common.files import file_digest
from trainkit.common.text import listed
from trainkit.inputs.images.copies import THUMBNAIL, near_groups, thumbnail_of
from trainkit.inputs.images.decoding import (
    WHITE,
    Size,
    blank_pixels,
    median_size,
    pixels_of,
    read_each,
    widened,
)
from trainkit.inputs.images.files import Listing, class_of, list_classes, valid_text

LARGEST_KEPT_SIDE = 64
USUAL_SIDE = 32


@dataclass(frozen=True, eq=False)
class Images:
    names: np.ndarray  # "class/file"
    pixels: np.ndarray  # [images, 3, height, width] in bytes, or in uint16 if any image has 16 bits
    fingerprints: np.ndarray  # equal for images whose pixels are
    thumbnails: np.ndarray  # uint8, for finding near copies
    digest: str
    size_reason: str = ""
    skipped: tuple[str, ...] = ()  # notes on the files that were left out
    paths: tuple[Path, ...] = ()  # for a backbone, which reads them again at its own size

    @property
    def classes(self) -> list[str]:
        return [class_of(name) for name in self.names]

    @cached_property
    def near_copy_groups(self) -> np.ndarray:
        return near_groups(self.fingerprints, self.thumbnails, self.classes)


def fingerprints_of(pixels: np.ndarray) -> np.ndarray:
    hashes = [hashlib.sha256(widened(image).data).hexdigest()[:32] for image in pixels]
    return np.array(hashes, dtype="S32")


def read_folder(location: str, size: Size | None) -> Images:
    """Without a `size`, small images keep theirs."""
    listing = list_classes(Path(location).expanduser())
    return _decoded(listing, size, tuple(_stamp(listing.folder / n) for n in listing.images))


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=3)  # training, validation and test folders
def _decoded(listing: Listing, size: Size | None, stamps: tuple) -> Images:
    """`stamps` only tell the cache when a file has changed."""
    paths = [listing.folder / name for name in listing.images]
    reason = "as asked"
    if size is None:
        size, reason = median_size(paths), "their usual size"
        if size is None or max(size) > LARGEST_KEPT_SIDE:
            size, reason = (USUAL_SIDE, USUAL_SIDE), "scaled down for a small network"
    pixels = blank_pixels(len(paths), size, np.uint8)
    deep: dict[int, np.ndarray] = {}  # the images that bytes cannot hold
    thumbnails = np.zeros((len(paths), 3, *THUMBNAIL), np.uint8)

    def keep(place: int, image: Image.Image) -> None:
        levels, thumbnails[place] = pixels_of(image, size), thumbnail_of(image)
        if image.mode == "F":
            deep[place] = levels.astype(np.uint16)
        else:
            pixels[place] = levels // (WHITE // 255)

    failures = read_each(paths, 2 * max(size), keep)
    unreadable = [f"{listing.images[place]} ({why})" for place, why in failures.items()]
    if len(failures) == len(paths):
        raise UserError(f"No image in {listing.folder} can be read: {listed(unreadable, 3)}.")

    kept = [place for place in range(len(paths)) if place not in failures]
    names = [valid_text(listing.images[place]) for place in kept]
    digest = hashlib.sha256()
    for name, place in zip(names, kept, strict=True):
        digest.update(name.encode() + b"\0" + bytes.fromhex(file_digest(paths[place])))
    pixels = widened(pixels) if deep else pixels
    for row, place in enumerate(kept if deep or failures else ()):  # in place, to need no copy
        pixels[row] = deep.pop(place, pixels[place])
    pixels, thumbnails = pixels[: len(kept)], thumbnails[kept]
    return Images(
        names=np.array(names, dtype=object),
        pixels=pixels,
        fingerprints=fingerprints_of(pixels),
        thumbnails=thumbnails,
        digest=digest.hexdigest(),
        size_reason=reason,
        skipped=skipped_notes(listing.strays, unreadable),
        paths=tuple(paths[place] for place in kept),
    )


def skipped_notes(strays: Sequence[str], unreadable: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if unreadable:
        notes.append(f"Unreadable, left out ({len(unreadable):,}): {listed(unreadable, 10)}.")
    if strays:
        notes.append(f"Stray files, skipped ({len(strays):,}): {listed(strays, 3)}.")
    return tuple(notes)
