"""The reference data as files, to try the commands on."""

import io
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

from trainkit.common.errors import UserError
from trainkit.common.files import write_atomically
from trainkit.inputs.images.decoding import WHITE
from trainkit.inputs.images.loading import shipped_digits
from trainkit.inputs.series.loading import sine_values
from trainkit.inputs.table import reference


def write_samples(folder: Path) -> list[Path]:
    """Write four tables and a folder of images, or nothing if other files are in the way."""
    sine = pl.DataFrame({"y": sine_values()}).with_row_index("t")
    frames = {
        "fit.csv": reference.fit(),
        "iris.csv": reference.iris(),
        "house_prices.csv": reference.house(),
        "sine.csv": sine,
    }
    contents = {folder / name: frame.write_csv().encode() for name, frame in frames.items()}
    digits = shipped_digits()
    for name, pixels in zip(digits.names, digits.pixels[:, 0] // (WHITE // 255), strict=True):
        Image.fromarray(pixels.astype(np.uint8)).save(png := io.BytesIO(), "PNG")
        contents[folder / "digits" / name] = png.getvalue()

    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise UserError(f"{path} is not the sample. Move it, or choose another folder.")
        for path, content in contents.items():
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content)
    except OSError as error:
        raise UserError(f"Cannot write the samples: {error.filename}: {error.strerror}.") from error
    return [folder / name for name in (*frames, "digits")]
