"""Finding the images in a folder."""

import os
from pathlib import Path
from typing import NamedTuple

from trainkit.common.errors import UserError

MAX_FILES = 1_000_000
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")
SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}


class Listing(NamedTuple):
    folder: Path
    images: tuple[str, ...]  # below the folder, with forward slashes, sorted
    strays: tuple[str, ...]


def is_image(name: str) -> bool:
    return Path(name).suffix.lower() in SUFFIXES


def list_images(folder: Path) -> Listing:
    """Every visible file at any depth, told apart by its suffix."""
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {problem}. Name a folder of images.")
    images: list[str] = []
    strays: list[str] = []
    for place, below, names in os.walk(folder, onerror=_refuse_unlistable, followlinks=True):
        here = Path(place)
        below[:] = [name for name in below if _is_visible(name) and not _loops(here / name)]
        prefix = "".join(f"{part}/" for part in here.relative_to(folder).parts)
        for name in filter(_is_visible, names):
            (images if is_image(name) else strays).append(prefix + name)
        if len(images) + len(strays) > MAX_FILES:
            raise UserError(f"{folder} holds more than the limit of {MAX_FILES:,} files.")
    if not images:
        raise UserError(f"{folder} holds no images. These are read: {', '.join(FORMATS)}.")
    return Listing(folder, tuple(sorted(images)), tuple(sorted(strays)))


def list_classes(folder: Path) -> Listing:
    """The images of a folder that has one folder for each class."""
    listing = list_images(folder)
    images = tuple(name for name in listing.images if "/" in name)
    if not images:
        raise UserError(
            f"{folder} has no class folders. Put each class's images in a folder named after it, "
            "such as cats/1.jpg and dogs/1.jpg."
        )
    are_split_names = {class_of(name).lower() for name in images} <= _SPLIT_NAMES
    if are_split_names and any(name.count("/") > 1 for name in images):
        raise UserError(
            f"The folders in {folder} are splits, not classes. Name the training folder as the "
            "data, and the others with data.val_path=… and data.test_path=…"
        )
    loose = tuple(name for name in listing.images if "/" not in name)
    return Listing(folder, images, loose + listing.strays)


def class_of(name: str) -> str:
    return name.partition("/")[0]


def valid_text(name: str) -> str:
    """Escape a file name's undecodable bytes, which JSON and CSV cannot hold."""
    return name.encode(errors="backslashreplace").decode()


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _loops(folder: Path) -> bool:
    """Whether this is a link back to a folder that leads to it."""
    return folder.is_symlink() and any(map(folder.samefile, folder.absolute().parents))


def _refuse_unlistable(error: OSError) -> None:
    raise UserError(f"Cannot list {error.filename}: {error.strerror}.") from error
