"""New data as a network's inputs, for each kind of data but series."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trainkit.config.data import DataConfig
from trainkit.data.images.encoder import ImageEncoder
from trainkit.data.images.files import Listing, is_image, list_images, valid_text
from trainkit.data.images.folders import skipped_notes
from trainkit.data.tables.encoder import TableEncoder
from trainkit.data.tables.table import counted, listed, quoted
from trainkit.errors import UserError

_PIXELS_PER_CHUNK = 2**22
_COLUMNS_TOLD = 5


@dataclass(frozen=True, eq=False)
class Inputs:
    kept: pl.DataFrame  # the columns that lead each output row
    chunks: Iterable[np.ndarray]  # encoded rows; a row of NaN gets no prediction
    notes: list[str] = field(default_factory=list)  # what was read
    cautions: list[str] = field(default_factory=list)  # whole once `chunks` is used up
    follows_input: bool = True  # whether there is one row for each of the input's


def table_inputs(source: Any, encoder: TableEncoder, config: DataConfig) -> Inputs:
    table = encoder.read(source, config)
    encoded = encoder.encode(table, config)
    names = encoder.match(table)

    def remarks(masks: dict[str, np.ndarray], what: str) -> Iterator[str]:
        for column, mask in list(masks.items())[:_COLUMNS_TOLD]:
            first = int(mask.argmax())
            example = quoted(str(table.column(names[column])[first]))
            yield (
                f"{quoted(column)} is {what} in {counted(int(mask.sum()), 'row')}, such as "
                f"{example} ({table.place(first)})."
            )
        if others := list(masks)[_COLUMNS_TOLD:]:
            yield f"The same holds for {counted(len(others), 'more column')}: {listed(others)}."

    cautions = [
        *remarks(encoded.unseen, "a category unseen in training"),
        *remarks(encoded.far_out, "far outside its training range"),
    ]
    notes = list(table.notes)
    if blanks := [f"{column} {mask.sum():,}" for column, mask in encoded.imputed.items()]:
        notes.append(f"Blanks imputed from the training rows: {listed(blanks)}.")
    return Inputs(table.cells, [encoded.x], notes, cautions)


def image_inputs(source: Any, encoder: ImageEncoder) -> Inputs:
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
    return Inputs(kept, chunks(), list(skipped_notes(strays, ())), cautions)


def tensor_inputs(source: Any, input_shape: tuple[int, ...]) -> Inputs:
    """An array or a .npy file of rows, as the user's own Dataset gave them."""
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "The array"
    needed = f"This model takes numbers of shape [rows, {', '.join(map(str, input_shape))}]"
    try:
        # Mapped, so that a header which declares a vast shape allocates nothing.
        x = np.load(Path(name).expanduser(), mmap_mode="r") if is_path else np.asarray(source)
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise UserError(f"{name} cannot be read. {needed}, as an array or a .npy file.") from error
    if not isinstance(x, np.ndarray) or x.dtype.kind not in "fiub":
        raise UserError(f"{name} is not one array of numbers. {needed}.")
    if x.shape[1:] != input_shape:
        raise UserError(f"{name} has the shape {list(x.shape)}. {needed}.")
    if len(bad := np.argwhere(~np.isfinite(x))):
        raise UserError(f"{name} is blank or infinite at {bad[0].tolist()}. Correct that value.")
    return Inputs(pl.DataFrame(), [np.ascontiguousarray(x)], follows_input=False)
