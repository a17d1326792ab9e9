"""Pixels to a network's inputs, the same way in training and prediction."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from trainkit.data.dataset import Encoder
from trainkit.data.images.decoding import WHITE, decode_all

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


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
    def fit(cls, pixels: np.ndarray, standardise: bool) -> Self:
        """`pixels` are the training images, as decoded."""
        names = ["grey"] if is_grey(pixels) else ["red", "green", "blue"]
        means, scales = [0.0] * len(names), [1.0] * len(names)
        for channel in range(len(names) if standardise else 0):
            # Counting the levels is exact, and needs no copy of the images in floating point.
            counts = np.zeros(WHITE + 1)
            for part in np.array_split(pixels[:, channel], 1 + pixels.size // 2**22):
                counts += np.bincount(part.ravel(), minlength=WHITE + 1)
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
        if len(self.means) == 3:
            x = pixels.astype(np.float32)
        elif is_grey(pixels):
            x = pixels[:, :1].astype(np.float32)
        else:
            x = np.einsum("nchw,c->nhw", pixels, _LUMA).round()[:, None]
        x /= WHITE
        x -= np.array(self.means, np.float32)[:, None, None]
        x /= np.array(self.scales, np.float32)[:, None, None]
        return x


def is_grey(pixels: np.ndarray) -> bool:
    """Judged by content, since many programs save grey images with three equal channels."""
    return all(np.array_equal(pixels[:, 0], pixels[:, channel]) for channel in (1, 2))
