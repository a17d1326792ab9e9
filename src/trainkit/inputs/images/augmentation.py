"""Altered views of a training image: turned, zoomed, shifted and lit a little differently."""

import math

import numpy as np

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

    draw = np.random.default_rng([int(digest, 16), view]).uniform
    angle, seen = math.radians(draw(-_MAX_DEGREES, _MAX_DEGREES)), draw(*_ZOOMS)
    cos, sin = seen * math.cos(angle), seen * math.sin(angle)
    across, down = 2 * draw(-_MAX_SHIFT, _MAX_SHIFT, 2)  # the grid runs from -1 to 1
    warp = torch.tensor([[[cos, -sin, across], [sin, cos, down]]], dtype=torch.float32)
    grid = torch.nn.functional.affine_grid(warp, [1, *image.shape], align_corners=False)
    warped = torch.nn.functional.grid_sample(
        torch.from_numpy(image)[None], grid, padding_mode="border", align_corners=False
    )
    contrast, brightness = draw(-_MAX_LIGHT, _MAX_LIGHT, 2).tolist()
    return warped[0].numpy() * (1 + contrast) + brightness * image.std()
