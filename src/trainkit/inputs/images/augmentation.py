"""Altered views of a training image: turned, zoomed, shifted and lit a little differently."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch

# Nothing is mirrored, as that would change the class of a letter, an arrow or a hand.
_MAX_DEGREES = 12
_ZOOMS = (0.75, 1.05)  # of each side
_MAX_SHIFT = 0.08  # of each side
_MAX_LIGHT = 0.2  # of the contrast, and of the pixels' spread in brightness


def view_of(image: np.ndarray, digest: str, view: int) -> np.ndarray:
    """View 0 of a scaled [channels, height, width] is itself.

    The others are seeded by the image's hexadecimal digest, so they are the same in every split.
    """
    if not view:
        return image
    import torch

    generator = np.random.default_rng([int(digest, 16), view])
    return altered(torch.from_numpy(image)[None], generator)[0].numpy()


def altered(images: "torch.Tensor", generator: np.random.Generator) -> "torch.Tensor":
    """Each of the scaled [images, channels, height, width] in a view of its own."""
    import torch
    from torch.nn import functional

    draw, count = generator.uniform, len(images)
    angle, seen = np.radians(draw(-_MAX_DEGREES, _MAX_DEGREES, count)), draw(*_ZOOMS, count)
    cos, sin = seen * np.cos(angle), seen * np.sin(angle)
    across, down = 2 * draw(-_MAX_SHIFT, _MAX_SHIFT, (2, count))  # the grid runs from -1 to 1
    warps = images.new_tensor(np.stack([cos, -sin, across, sin, cos, down], 1)).view(-1, 2, 3)
    grid = functional.affine_grid(warps, list(images.shape), align_corners=False)
    warped = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    contrast, brightness = draw(-_MAX_LIGHT, _MAX_LIGHT, (2, count, 1, 1, 1))
    # Stored runs' views hold NumPy's spread, which differs from torch's in the last bit.
    if images.is_cpu:
        spread = torch.from_numpy(images.numpy().std((1, 2, 3), keepdims=True))
    else:
        spread = images.std((1, 2, 3), correction=0, keepdim=True)
    return warped.mul_(images.new_tensor(1 + contrast)).add_(images.new_tensor(brightness) * spread)
