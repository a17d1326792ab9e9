"""New images as a network's inputs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.inputs.encoder import NewInputs
from trainkit.inputs.images.files import Listing, is_image, list_images, valid_text
from trainkit.inputs.images.folders import skipped_notes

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
            raise UserError(f"No image in {source} can be read: {unreadable[0]}.")
        cautions.extend(skipped_notes((), unreadable))

    kept = pl.DataFrame({"path": [valid_text(str(folder / name)) for name in names]})
    return NewInputs(kept, chunks(), list(skipped_notes(strays, ())), cautions)
