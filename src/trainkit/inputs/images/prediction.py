"""New images as a network's inputs."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.text import counted
from trainkit.inputs.encoder import Labelled, NewInputs
from trainkit.inputs.images.decoding import MAX_VALUES
from trainkit.inputs.images.files import (
    Listing,
    class_of,
    is_image,
    list_classes,
    list_images,
    valid_text,
)
from trainkit.inputs.images.folders import skipped_notes
from trainkit.inputs.split import ArraySplit

if TYPE_CHECKING:
    from trainkit.inputs.images.encoder import ImageEncoder

_PIXELS_PER_CHUNK = 2**22


def image_inputs(source: Any, encoder: "ImageEncoder") -> NewInputs:
    """One image, or all those below a folder."""
    if not isinstance(source, str | os.PathLike):
        raise UserError("This model reads images. Give the path of one, or of a folder of them.")
    given = Path(source).expanduser()
    is_one = given.is_file() and is_image(given.name)
    listing = Listing(given.parent, (given.name,), ()) if is_one else list_images(given)
    return _inputs(listing, encoder)


def labelled_images(source: Any, encoder: "ImageEncoder", labels: list[str]) -> Labelled:
    """The images of a folder that has one folder for each class."""
    if not isinstance(source, str | os.PathLike):
        raise UserError("This model reads images. Give a folder with a folder for each class.")
    listing = list_classes(Path(source).expanduser())
    classes = [class_of(valid_text(name)) for name in listing.images]
    if unknown := min(set(classes) - set(labels), default=None):
        raise UserError(
            f'{source} has the class "{unknown}", which the model lacks. '
            f"{did_you_mean(unknown, labels)}"
        )
    if len(classes) * math.prod(encoder.input_shape) > MAX_VALUES:
        raise UserError(f"{source} is past the limit of {MAX_VALUES:,} values. Use a part of it.")
    inputs, numbers = _inputs(listing, encoder), {label: n for n, label in enumerate(labels)}
    x, y = np.concatenate(list(inputs.chunks)), np.array([numbers[name] for name in classes])
    kept = np.flatnonzero(~np.isnan(x.reshape(len(x), -1)[:, 0]))
    rows = ArraySplit(x if len(kept) == len(x) else x[kept], y[kept], kept)
    return Labelled(rows, [f"Read {counted(len(kept), 'image')}.", *inputs.notes, *inputs.cautions])


def _inputs(listing: Listing, encoder: "ImageEncoder") -> NewInputs:
    folder, names, strays = listing
    cautions: list[str] = []

    def chunks() -> Iterator[np.ndarray]:
        count = _PIXELS_PER_CHUNK // (encoder.height * encoder.width)
        unreadable = []
        for start in range(0, len(names), count):
            paths = [folder / name for name in names[start : start + count]]
            pixels, failures = encoder.decode(paths)
            unreadable += [f"{names[start + place]} ({why})" for place, why in failures.items()]
            x = encoder.encode(pixels)
            x[list(failures)] = np.nan
            yield x
        if len(unreadable) == len(names):
            raise UserError(f"No image in {folder} can be read: {unreadable[0]}.")
        cautions.extend(skipped_notes((), unreadable))

    kept = pl.DataFrame({"path": [valid_text(str(folder / name)) for name in names]})
    return NewInputs(kept, chunks(), list(skipped_notes(strays, ())), cautions)
