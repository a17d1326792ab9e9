"""Pixels to a backbone's features, the same way in training and prediction."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from trainkit.common.errors import UserError
from trainkit.inputs.encoder import Parts, even_slices
from trainkit.inputs.images.decoding import as_rgb, read_each
from trainkit.inputs.images.encoder import ImageEncoder
from trainkit.inputs.images.transfer.cache import recall, remember
from trainkit.inputs.images.transfer.files import USUAL_PREPROCESSOR, BackboneFiles, locate
from trainkit.inputs.settings import DataConfig

if TYPE_CHECKING:
    from torch import nn

    from trainkit.inputs.images.transfer.backbone import Backbone

_FULL_JPEG_SIDE = 512  # a JPEG of over twice this is decoded at a fraction of its size
_CACHE_FORMAT = 2  # to be raised with any change to decoding, augmentation or pooling


class TransferEncoder(ImageEncoder):
    """Scales pixels as the backbone was trained to see them, then runs its frozen part."""

    kind: Literal["transfer"] = "transfer"  # type: ignore[assignment]
    backbone: str
    revision: str | None
    """The hub's commit, so that prediction fetches the same weights."""
    digest: str
    """Of the backbone's files."""
    unfreeze: NonNegativeInt
    processor: bool = False
    """Whether the backbone's own processor prepares the images. The other fields then only
    describe what it does."""
    image_size: int | None = Field(default=None, ge=1, le=1024)
    """The side that the processor was asked for, in place of its own."""
    feature_shape: list[PositiveInt] = Field(default_factory=list)
    frozen_parameters: NonNegativeInt = 0

    @classmethod
    def of(cls, config: DataConfig) -> Self:
        """Nothing here is fitted to the images, so their features serve every split."""
        assert config.backbone is not None
        files = locate(config.backbone, config.revision)
        fields = {
            "backbone": files.name,
            "revision": files.revision,
            "digest": files.digest,
            "unfreeze": config.unfreeze,
            "processor": config.processor,
            "image_size": config.image_size,
        }
        # Kept with the features, so that a run which finds them all never imports transformers.
        key = f"{_cache_key(files.digest, config)}/encoder"
        if (known := recall(key)) is not None:
            return cls.model_validate(json.loads(known.item()) | fields)
        try:
            encoder = cls.model_validate(_preparation(files, config) | fields)
        except (ValidationError, TypeError) as error:
            raise UserError(
                f"The backbone {files.name} does not state a size of up to 1024, and a mean and "
                "spread for each of three colours, in preprocessor_config.json."
            ) from error
        [blank] = encoder.features(np.zeros((1, *encoder.pixel_shape), np.float32))
        count, shape = encoder.load().frozen_count, list(blank.shape)
        encoder = encoder.model_copy(update={"frozen_parameters": count, "feature_shape": shape})
        remember(key, np.array(encoder.model_dump_json(exclude=set(fields))))
        return encoder

    @property
    def description(self) -> str:
        # A note holds no path, so a folder goes by its last name.
        name = self.backbone if self.revision else Path(self.backbone).name
        unfrozen = f"; blocks left to train: {self.unfreeze}" if self.unfreeze else ""
        how = "Cropped to the centre, read" if self.crop else "Read"
        return (
            f"{how} as {self.width}×{self.height}, colour, and run once through the backbone "
            f"{name} ({(self.revision or self.digest)[:12]})"
            f"{', prepared by its own processor' * self.processor}{unfrozen}."
        )

    @property
    def cache_key(self) -> str:
        return _cache_key(self.digest, self)

    @property
    def pixel_shape(self) -> tuple[int, ...]:
        return super().input_shape

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.feature_shape)

    @property
    def frozen_count(self) -> int:
        return self.frozen_parameters

    def model_arguments(self) -> dict[str, Any]:
        return {"last_blocks": self.load().last_blocks} if self.unfreeze else {}

    def load(self) -> "Backbone":
        from trainkit.inputs.images.transfer.backbone import load_backbone

        return load_backbone(self._files(), self.unfreeze, (self.height, self.width))

    def _files(self) -> BackboneFiles:
        files = locate(self.backbone, self.revision)
        if files.digest != self.digest:
            raise UserError(
                f"The backbone {self.backbone} has changed since this model was trained on it. "
                "Put the original back, or train again."
            )
        return files

    def decode(self, paths: Sequence[Path]) -> tuple[np.ndarray, dict[int, str]]:
        """With the processor, these pixels are already scaled."""
        if not self.processor:
            return super().decode(paths)
        from trainkit.inputs.images.transfer.processor import load_processor

        prepare = load_processor(self._files(), self.image_size)
        pixels = np.zeros((len(paths), *self.pixel_shape), np.float32)

        def keep(place: int, image: Image.Image) -> None:
            pixels[place] = prepare(as_rgb(image))

        return pixels, read_each(paths, max(_FULL_JPEG_SIDE, 2 * self.height), keep)

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return self.features(self.scaled(pixels))

    def scaled(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if self.processor else super().encode(pixels)

    def describe_inputs(self) -> str:
        source = f", as the image processor of {Path(self.backbone).name} gives them"
        return super().describe_inputs() + source * self.processor

    def features(self, scaled: np.ndarray) -> np.ndarray:
        from trainkit.inputs.images.transfer.backbone import run_frozen

        return run_frozen(self.load().frozen, scaled)

    def standalone(
        self, network: "nn.Module", input_shape: tuple[int, ...]
    ) -> tuple["nn.Module", tuple[int, ...]]:
        from torch import nn

        return nn.Sequential(self.load().frozen, network).eval(), self.pixel_shape

    def parts(self, input_shape: tuple[int, ...]) -> Parts:
        """Few, since each may cost a pass through the backbone's last blocks."""
        return {f"features[{s.start}:{s.stop}]": (s,) for s in even_slices(input_shape[0], 4)}

    def feature_at(self, place: tuple[int, ...]) -> tuple[str, None]:
        return f"x{list(place)}", None

    def thumbnail(self, x: np.ndarray) -> None:
        """The network sees features, from which no picture can be drawn."""


def _cache_key(digest: str, settings: DataConfig | TransferEncoder) -> str:
    made_by = (_CACHE_FORMAT, digest, settings.unfreeze, settings.processor, settings.image_size)
    return hashlib.sha256(repr(made_by).encode()).hexdigest()[:32]


def _preparation(files: BackboneFiles, config: DataConfig) -> dict[str, Any]:
    """The encoder's fields about size and scaling."""
    if config.processor:
        from trainkit.inputs.images.transfer.processor import load_processor, measure

        return measure(load_processor(files, config.image_size))
    stated = files.preprocessor
    side = config.image_size or _side(stated.get("crop_size") or stated.get("size"))
    return {
        "feature_names": ["red", "green", "blue"],
        "height": side,
        "width": side,
        "crop": _crop(stated),
        "means": stated.get("image_mean") or USUAL_PREPROCESSOR["image_mean"],
        "scales": stated.get("image_std") or USUAL_PREPROCESSOR["image_std"],
    }


def _crop(stated: dict[str, Any]) -> float | None:
    if stated.get("do_center_crop"):
        return min(1.0, _side(stated.get("crop_size")) / _side(stated.get("size")))
    return stated.get("crop_pct")


def _side(size: Any) -> Any:
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge")
    return size or USUAL_PREPROCESSOR["size"]
