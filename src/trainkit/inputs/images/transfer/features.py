"""The features of image files: from the cache where it has them, else from the backbone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from trainkit.common.errors import UserError
from trainkit.common.files import file_digest
from trainkit.inputs.images.augmentation import view_of
from trainkit.inputs.images.transfer.cache import recall, remember
from trainkit.inputs.images.transfer.encoder import TransferEncoder

_IMAGES_AT_A_TIME = 32


def features_of(
    paths: Sequence[Path], views: Sequence[int], encoder: TransferEncoder
) -> np.ndarray:
    """A row for each path, in the view that goes with it. View 0 is the image as it is."""
    digests = {path: file_digest(path)[:32] for path in set(paths)}
    folder = encoder.cache_key
    keys = [f"{folder}/{digests[path]}-{view}" for path, view in zip(paths, views, strict=True)]
    x, missing = np.empty((len(paths), *encoder.input_shape), np.float32), []
    for row, key in enumerate(keys):
        if (known := recall(key)) is not None and known.shape == encoder.input_shape:
            x[row] = known
        else:
            missing.append(row)

    # A few at a time: that bounds memory, and an interrupted run loses little.
    starts = range(0, len(missing), _IMAGES_AT_A_TIME)
    for start in tqdm(starts, "Features", leave=False, disable=None, delay=1):
        rows = missing[start : start + _IMAGES_AT_A_TIME]
        pixels, failures = encoder.decode([paths[row] for row in rows])
        for place, why in failures.items():
            raise UserError(f"Cannot read {paths[rows[place]]} ({why}). Remove it.")
        images = encoder.scaled(pixels)
        for image, row in zip(images, rows, strict=True):
            image[:] = view_of(image, digests[paths[row]], views[row])
        x[rows] = encoder.features(images)
        for row in rows:
            remember(keys[row], x[row])
    return x
