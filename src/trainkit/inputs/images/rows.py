"""One side of a split as a network's inputs: scaled pixels, or a backbone's features."""

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import INDEPENDENT, Dependence
from trainkit.inputs.images.augmentation import view_of
from trainkit.inputs.images.decoding import MAX_VALUES
from trainkit.inputs.images.encoder import ImageEncoder
from trainkit.inputs.images.folders import Images
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit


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
        encoder = ImageEncoder.fit(images.pixels[training], config.scaling == "standard")
        colours = "grey" if len(encoder.means) == 1 else "colour"
        reason = f" ({images.size_reason}; data.image_size)" if images.size_reason else ""
        note = f"Read as {encoder.width}×{encoder.height}, {colours}{reason}."
    views = f"Altered views of each training image: {config.augment} (data.augment)."
    return encoder, [note, views] if config.augment else [note]


def encode_rows(
    images: Images,
    places: np.ndarray,
    groups: np.ndarray,
    encoder: ImageEncoder,
    numbers: dict[str, int],
    augment: int,
) -> ArraySplit:
    """Each image as it is, then each again in `augment` altered views. `groups` mark the copies."""
    views = np.arange(1 + augment).repeat(len(places)).tolist()
    places = np.tile(places, 1 + augment)
    if len(places) * np.prod(encoder.input_shape) > MAX_VALUES:
        raise UserError(
            f"{len(places):,} inputs of {list(encoder.input_shape)} are past the limit of "
            f"{MAX_VALUES:,} values. Lower data.augment or data.image_size, leave data.unfreeze "
            "at 0, or use fewer images."
        )
    if encoder.kind == "images":
        x = encoder.encode(images.pixels[places])
        for row in np.flatnonzero(views):
            x[row] = view_of(x[row], images.fingerprints[places[row]].decode(), views[row])
    else:
        from trainkit.inputs.images.transfer.features import features_of

        x = features_of([images.paths[place] for place in places], views, encoder)
    classes = np.array([numbers[label] for label in images.classes], dtype=np.int64)
    has_copies = len(np.unique(groups[places])) < len(places)
    dependence = Dependence(groups=groups[places]) if has_copies else INDEPENDENT
    return ArraySplit(x, classes[places], places, dependence, images.names[places].tolist())
