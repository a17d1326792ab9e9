"""Pixels to a network's inputs, the same way in training and prediction."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, PositiveFloat, model_validator

from trainkit.common.text import listed
from trainkit.inputs.encoder import Encoder, Labelled, NewInputs, Parts, Scaling, even_slices
from trainkit.inputs.images.decoding import WHITE, decode_all, widened
from trainkit.inputs.settings import DataConfig
from trainkit.targets.target import Target

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_REGIONS = (("top", "middle", "bottom"), ("left", "centre", "right"))
_THUMBNAIL = (32, 32)


class ImageEncoder(Encoder):
    """Each channel, from 0 to 1, becomes (value - mean) / scale."""

    kind: Literal["images"] = "images"
    height: int = Field(ge=1, le=1024)
    width: int = Field(ge=1, le=1024)
    crop: float | None = Field(default=None, gt=0, le=1)
    """The share of the shorter side that is kept, as a central square."""
    means: list[float]
    scales: list[PositiveFloat]

    @model_validator(mode="after")
    def _one_entry_per_channel(self) -> Self:
        if {len(self.feature_names), len(self.means), len(self.scales)} not in ({1}, {3}):
            raise ValueError("names, means and scales must all cover one channel, or three")
        return self

    @classmethod
    def fit(cls, pixels: np.ndarray, training: np.ndarray, standardise: bool) -> Self:
        """`pixels` are as decoded, and `training` are the places of those to learn from."""
        parts = np.array_split(training, 1 + len(training) * pixels[0].size // 2**22)
        grey = all(is_grey(pixels[part]) for part in parts)
        names = ["grey"] if grey else ["red", "green", "blue"]
        means, scales = [0.0] * len(names), [1.0] * len(names)
        for channel in range(len(names) if standardise else 0):
            # Counting the levels is exact, and needs no copy of the images in floating point.
            counts = np.zeros(WHITE + 1)
            for part in parts:
                counts += np.bincount(widened(pixels[part, channel]).ravel(), minlength=WHITE + 1)
            levels = np.arange(WHITE + 1) / WHITE
            means[channel] = float(np.average(levels, weights=counts))
            if np.count_nonzero(counts) > 1:
                scales[channel] = np.average((levels - means[channel]) ** 2, weights=counts) ** 0.5
        height, width = pixels.shape[2:]
        return cls(feature_names=names, height=height, width=width, means=means, scales=scales)

    @property
    def input_shape(self) -> tuple[int, ...]:
        return len(self.means), self.height, self.width

    def decode(self, paths: Sequence[Path]) -> tuple[np.ndarray, dict[int, str]]:
        return decode_all(paths, (self.height, self.width), self.crop)

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        white = 255 if pixels.dtype == np.uint8 else WHITE
        if len(self.means) == 3:
            x = pixels.astype(np.float32)
        elif is_grey(pixels):
            x = pixels[:, :1].astype(np.float32)
        else:
            x, white = np.einsum("nchw,c->nhw", widened(pixels), _LUMA).round()[:, None], WHITE
        x /= white
        x -= np.array(self.means, np.float32)[:, None, None]
        x /= np.array(self.scales, np.float32)[:, None, None]
        return x

    def fits(self, input_shape: tuple[int, ...], out_features: int, target: Target) -> bool:
        return input_shape == self.input_shape

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        from trainkit.inputs.images.prediction import image_inputs  # training needs no Polars

        return image_inputs(data, self)

    def labelled(self, data: Any, reading: DataConfig, target: Target) -> Labelled:
        from trainkit.inputs.images.prediction import labelled_images

        return labelled_images(data, self, target.labels)

    def describe_inputs(self) -> str:
        names = listed(self.feature_names)
        return f"channels ({names}), rows, columns; each pixel as (value / 255 - mean) / scale"

    def parts(self, input_shape: tuple[int, ...]) -> Parts:
        """Nine regions."""
        bands = (
            zip(names, even_slices(size, 3), strict=False)
            for names, size in zip(_REGIONS, input_shape[1:], strict=True)
        )
        return {
            f"{down} {across}": (slice(None), rows, columns)
            for (down, rows), (across, columns) in itertools.product(*bands)
        }

    def feature_at(self, place: tuple[int, ...]) -> tuple[str, Scaling | None]:
        channel, *pixel = place
        return f"{self.feature_names[channel]}{pixel}", (self.means[channel], self.scales[channel])

    def thumbnail(self, x: np.ndarray) -> bytes | None:
        levels = ((x.transpose(1, 2, 0) * self.scales + self.means) * 255).round().astype(np.uint8)
        image = Image.fromarray(levels if len(self.means) == 3 else levels[..., 0])
        image.thumbnail(_THUMBNAIL)
        image.save(file := io.BytesIO(), "PNG")
        return file.getvalue()


def is_grey(pixels: np.ndarray) -> bool:
    """Judged by content, since many programs save grey images with three equal channels."""
    return all(np.array_equal(pixels[:, 0], pixels[:, channel]) for channel in (1, 2))
