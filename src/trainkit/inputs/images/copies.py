"""Finding the copies of a photograph, even those that were saved again or resized.

Two images are near copies if their thumbnails barely differ, and if the next most alike image
differs far more. The second rule keeps apart pictures that all look alike, such as scanned forms.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from trainkit.inputs.images.decoding import WHITE, pixels_of

THUMBNAIL = (16, 16)
_LUMA = np.array([77, 150, 29]) / 256
_MIN_SIDE = 24  # smaller images that are distinct can differ in too few pixels to tell
_MAX_DIFFERENCE = 0.15  # root mean square, as a share of the thumbnail's own contrast
_MIN_GAP = 3.0  # how many times as far away the nearest other image must be
_FEW_COPIES, _MAX_COPIES = 4, 32
# Comparing all pairs would take quadratic time, so images are compared within blocks of alike ones.
_BLOCK, _ROUNDS = 256, 4


def thumbnail_of(image: Image.Image) -> np.ndarray | int:
    """Black for an image that is too small to judge, since flat thumbnails never match."""
    return pixels_of(image, THUMBNAIL) // (WHITE // 255) if min(image.size) >= _MIN_SIDE else 0


def exact_groups(fingerprints: np.ndarray) -> np.ndarray:
    """For each image, the place of the first one with the same pixels."""
    _, first, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    return first[inverse]


def near_groups(
    fingerprints: np.ndarray, thumbnails: np.ndarray, classes: Sequence[str] | np.ndarray
) -> np.ndarray:
    """For each image, the place of the first of its exact or near copies."""
    exact = exact_groups(fingerprints)
    parents = exact.tolist()

    def first_of(place: int) -> int:
        while parents[place] != place:
            place = parents[place]
        return place

    for pair in _near_pairs(thumbnails, np.unique(exact)):
        earlier, later = sorted(map(first_of, pair))
        parents[later] = earlier
    groups = np.array([first_of(place) for place in parents])
    # What makes up most of a class is how that class looks, and not one photograph.
    _, inverse, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    too_large = np.bincount(groups)[groups] > np.maximum(sizes[inverse] / 2, _FEW_COPIES)
    return np.where(np.isin(groups, groups[too_large]), exact, groups)


def _near_pairs(thumbnails: np.ndarray, places: np.ndarray) -> Iterator[tuple[int, int]]:
    places = places[np.ptp(thumbnails, axis=(2, 3)).any(1)[places]]
    rows, generator = thumbnails.reshape(len(thumbnails), -1), np.random.default_rng(0)
    for _ in range(_ROUNDS if len(places) > _BLOCK else int(len(places) > 1)):
        directions = generator.standard_normal((rows.shape[1], 24), np.float32)
        parts = np.array_split(rows, 1 + len(rows) // 4096)
        along = np.concatenate([part @ directions for part in parts])
        for block in _blocks(places, along.T):
            for one, other in _near_within(thumbnails[block]):
                yield block[one], block[other]


def _blocks(places: np.ndarray, along: np.ndarray) -> Iterator[np.ndarray]:
    """Halve along one random direction after another, which seldom parts two near copies."""
    if len(places) <= _BLOCK:
        yield places
        return
    for half in np.array_split(places[np.argsort(along[0, places], kind="stable")], 2):
        yield from _blocks(half, along[1:])


def _near_within(thumbnails: np.ndarray) -> Iterator[tuple[int, int]]:
    # JPEG keeps colour far less exactly than brightness, so colour is compared in 4×4 regions.
    count = len(thumbnails)
    grey = np.einsum("nchw,c->nhw", thumbnails, _LUMA)[:, None]
    colour = (thumbnails - grey).reshape(count, 3, 4, 4, 4, 4).mean((3, 5))
    x = np.concatenate([grey.reshape(count, -1), 2 * colour.reshape(count, -1)], 1)
    contrast = 256 * grey.var((1, 2, 3)) + 4 * 16 * colour.var((2, 3)).sum(1)
    squares = np.einsum("ij,ij->i", x, x)
    distances = squares[:, None] + squares - 2 * (x @ x.T)  # squared, as the contrast is
    np.fill_diagonal(distances, np.inf)
    limits = _MAX_DIFFERENCE**2 * contrast
    for one in np.flatnonzero(distances.min(1) <= limits).tolist():
        nearest = np.argsort(distances[one], kind="stable")[: min(_MAX_COPIES + 1, count - 1)]
        away = distances[one, nearest]
        is_last_copy = (away[:-1] <= limits[one]) & (away[1:] > _MIN_GAP**2 * away[:-1])
        for other in nearest[: max(np.flatnonzero(is_last_copy) + 1, default=0)]:
            yield one, other
