"""Images that stay as they were decoded, and become a network's inputs a batch at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from trainkit.common.statistics import Dependence
from trainkit.inputs.images.augmentation import altered, view_of
from trainkit.inputs.images.encoder import ImageEncoder
from trainkit.inputs.images.folders import Images
from trainkit.inputs.split import Batch, Split, digest_of_rows

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, eq=False)
class PackedSplit(Split):
    """All sides and folds of a folder share its one copy of the pixels."""

    images: Images
    encoder: ImageEncoder
    index: np.ndarray  # each row's place in `images`
    views: np.ndarray  # 0 for an image as it is
    y: np.ndarray
    redraws: bool  # whether training gets new views each time; `take` always gives the same
    dependence: Dependence = field()

    is_packed = True

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Batch[np.ndarray]:
        places, views = self.index[rows], self.views[rows]
        x = self.encoder.encode(self.images.pixels[places])
        for row in np.flatnonzero(views):
            x[row] = view_of(x[row], self.images.fingerprints[places[row]].decode(), views[row])
        return Batch(x, self.y[rows])

    def draw(self, rows: np.ndarray, key: Sequence[int], device: "torch.device") -> "torch.Tensor":
        import torch

        views = np.flatnonzero(self.views[rows])
        if not key or (len(views) and not self.redraws):
            return torch.from_numpy(self.take(rows).x).to(device)
        # As `encode` does it, to the bit, but on the device. Training images are grey if it is.
        pixels = self.images.pixels[self.index[rows], : len(self.encoder.means)]
        white = [np.iinfo(pixels.dtype).max] * len(self.encoder.means)
        scaling = [white, self.encoder.means, self.encoder.scales]
        by_channel = torch.tensor(scaling, dtype=torch.float32, device=device)
        top, means, scales = by_channel[..., None, None]
        x = torch.from_numpy(pixels).to(device).float().div_(top).sub_(means).div_(scales)
        if len(views):
            x[views] = altered(x[views], np.random.default_rng(key))
        return x

    def names(self, rows: np.ndarray) -> list[Any]:
        return self.images.names[self.index[rows]].tolist()

    @property
    def digest(self) -> str:
        return digest_of_rows(self.index)

    @property
    def targets(self) -> np.ndarray:
        return self.y

    @property
    def values_held(self) -> int:
        """The float32 values that would take as much room."""
        pixels = self.images.pixels
        return int(np.sum(self.views == 0)) * math.prod(pixels.shape[1:]) * pixels.itemsize // 4
