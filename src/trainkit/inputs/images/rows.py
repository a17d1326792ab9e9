"""One side of a split as a network's inputs: scaled pixels, or a backbone's features."""

from typing import Any

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import INDEPENDENT, Dependence
from trainkit.inputs.images.decoding import MAX_VALUES
from trainkit.inputs.images.encoder import ImageEncoder
from trainkit.inputs.images.folders import Images
from trainkit.inputs.images.packed import PackedSplit
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit, Split

# A folder of this many values takes 64 MB in float32. So held, a whole stack's batch is one gather.
_MOST_UNPACKED = 2**24


def fit_encoder(
    images: Images, training: np.ndarray, config: DataConfig
) -> tuple[ImageEncoder, list[str]]:
    """The encoder, and notes on how it reads the images."""
    encoder: ImageEncoder
    if config.backbone:
        from trainkit.inputs.images.transfer.encoder import TransferEncoder

        encoder = TransferEncoder.of(config)
        note = encoder.description
    else:
        encoder = ImageEncoder.fit(images.pixels, training, config.scaling == "standard")
        colours = "grey" if len(encoder.means) == 1 else "colour"
        reason = f" ({images.size_reason}; data.image_size)" if images.size_reason else ""
        note = f"Read as {encoder.width}×{encoder.height}, {colours}{reason}."
    when = "anew in each epoch" if config.redraw and not config.backbone else "once"
    views = f"Altered views of each training image: {config.augment}, drawn {when} (data.augment)."
    return encoder, [note, views] if config.augment else [note]


def encode_rows(
    images: Images,
    places: np.ndarray,
    groups: np.ndarray,
    encoder: ImageEncoder,
    numbers: dict[str, int],
    augment: int,
    redraw: bool,
) -> Split:
    """Each image as it is, then each again in `augment` altered views. `groups` mark the copies."""
    views = np.arange(1 + augment).repeat(len(places))
    places = np.tile(places, 1 + augment)
    y = np.array([numbers[label] for label in images.classes], dtype=np.int64)[places]
    has_copies = len(np.unique(groups[places])) < len(places)
    dependence = Dependence(groups=groups[places]) if has_copies else INDEPENDENT
    if encoder.kind == "images":
        packed = PackedSplit(images, encoder, places, views, y, redraw, dependence)
        if (augment and redraw) or images.pixels.size * (1 + augment) > _MOST_UNPACKED:
            return packed
        x = packed.take(slice(None)).x
    else:
        x = _features(images, places, views, encoder)
    return ArraySplit(x, y, places, dependence, images.names[places].tolist())


def _features(images: Images, places: np.ndarray, views: np.ndarray, encoder: Any) -> np.ndarray:
    from trainkit.inputs.images.transfer.features import features_of

    if len(places) * np.prod(encoder.input_shape) > MAX_VALUES:
        raise UserError(
            f"{len(places):,} inputs of {list(encoder.input_shape)} are past the limit of "
            f"{MAX_VALUES:,} values. Lower data.augment or data.image_size, leave data.unfreeze "
            "at 0, or use fewer images."
        )
    return features_of([images.paths[place] for place in places], views.tolist(), encoder)
