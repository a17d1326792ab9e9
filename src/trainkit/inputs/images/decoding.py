"""Image files to small arrays of pixels."""

import os
import statistics
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from trainkit.common.errors import UserError
from trainkit.inputs.images.files import FORMATS

MAX_PIXELS = 110_000_000
MAX_VALUES = 2**30
WHITE = 2**16 - 1
_IMAGES_PER_TASK = 32
# What Pillow's decoders raise on a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError)

Size = tuple[int, int]  # height, width


def median_size(paths: Sequence[Path]) -> Size | None:
    """The median height and width. None if no header can be read."""
    sizes: list[Size] = []
    with _quietly():
        for path in paths:
            try:
                with _open(path) as image:
                    # A PNG's own getexif decodes the pixels, to look for tags behind them.
                    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
                    width, height = image.size
                # Pillow gives a TIFF's size as it is once turned, and the others' as stored.
                turns = orientation in (5, 6, 7, 8) and image.format != "TIFF"
                sizes.append((width, height) if turns else (height, width))
            except UserError:
                raise
            except _DAMAGE:
                continue  # decoding names it
    if not sizes:
        return None
    # The mode could be the size of two thumbnails among photographs that all differ.
    heights, widths = zip(*sizes, strict=True)
    return statistics.median_high(heights), statistics.median_high(widths)


def decode_all(
    paths: Sequence[Path], size: Size, crop: float | None = None
) -> tuple[np.ndarray, dict[int, str]]:
    """RGB pixels in uint16 [images, 3, height, width], and why any could not be read, by place."""
    pixels = blank_pixels(len(paths), size, np.uint16)

    def keep(place: int, image: Image.Image) -> None:
        pixels[place] = pixels_of(image, size, crop)

    return pixels, read_each(paths, 2 * max(size), keep)


def blank_pixels(count: int, size: Size, dtype: type) -> np.ndarray:
    if count * 3 * size[0] * size[1] > MAX_VALUES:
        raise UserError(
            f"{count:,} images of {size[1]}×{size[0]} are past the limit of "
            f"{MAX_VALUES // 3:,} pixels in all. Use fewer, or a smaller data.image_size."
        )
    return np.zeros((count, 3, *size), dtype)


def widened(pixels: np.ndarray) -> np.ndarray:
    """Bytes, or 16-bit levels, as levels from 0 to WHITE."""
    return pixels * np.uint16(WHITE // 255) if pixels.dtype == np.uint8 else pixels


def read_each(
    paths: Sequence[Path], min_side: int, keep: Callable[[int, Image.Image], None]
) -> dict[int, str]:
    """Hand each image to `keep`, upright and opaque. Returns why any could not be read, by place.

    A JPEG is decoded at a fraction of its size, down to `min_side`, which saves most of the time.
    """
    failures: dict[int, str] = {}

    def read_from(start: int) -> None:
        for place, path in enumerate(paths[start : start + _IMAGES_PER_TASK], start):
            try:
                with _open(path) as image:
                    image.draft(None, (min_side, min_side))
                    keep(place, _plain(image))
            except UserError:
                raise
            except UnidentifiedImageError:
                failures[place] = "not an image"
            except _DAMAGE as error:
                failures[place] = getattr(error, "strerror", None) or str(error)

    # Each thread holds a whole photograph, so there are few.
    with _quietly(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        list(pool.map(read_from, range(0, len(paths), _IMAGES_PER_TASK)))
    return dict(sorted(failures.items()))


def _plain(image: Image.Image) -> Image.Image:
    """In mode L or RGB; or in F for 16-bit grey, which Pillow's conversion would clip to white."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        return Image.fromarray(np.asarray(image, np.float32))
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed white; save it with 8 or 16 bits")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def pixels_of(image: Image.Image, size: Size, crop: float | None = None) -> np.ndarray:
    """[channels, height, width] from 0 to WHITE, with one channel if the image is grey.

    With `crop`, only a central square is kept, of that share of the shorter side.
    """
    box = None
    if crop:
        x, y, half = image.width / 2, image.height / 2, crop * min(image.size) / 2
        box = x - half, y - half, x + half, y + half
    small = np.asarray(image.resize((size[1], size[0]), Image.Resampling.BILINEAR, box))
    levels = small.round() if image.mode == "F" else small.astype(np.uint16) * (WHITE // 255)
    return np.atleast_3d(levels).transpose(2, 0, 1)


def as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        image = image.point(lambda level: level * 255 / WHITE + 0.5)
    return image.convert("RGB")


def _open(path: Path) -> Image.Image:
    if not path.is_file():
        raise OSError("not a file")
    too_large = UserError(
        f"{path} has more than the limit of {MAX_PIXELS:,} pixels. Scale it down or remove it."
    )
    try:
        image = Image.open(path, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise too_large from error
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise too_large
    return image


@contextmanager
def _quietly() -> Iterator[None]:
    """Pillow warns of odd metadata, and of sizes that our own limit governs."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        yield
