"""Pixels to a backbone's features, the same way in training and prediction."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from trainkit.common.errors import UserError
from trainkit.inputs.encoder import Parts, even_slices
from trainkit.inputs.images.encoder import ImageEncoder
from trainkit.inputs.images.transfer.cache import recall, remember
from trainkit.inputs.images.transfer.files import BackboneFiles, locate
from trainkit.inputs.settings import DataConfig

if TYPE_CHECKING:
    from torch import nn

    from trainkit.inputs.images.transfer.backbone import Backbone

_USUAL_SIDE = 224
_IMAGENET_MEANS, _IMAGENET_SCALES = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_CACHE_FORMAT = 1  # to be raised with any change to decoding, augmentation or pooling


class TransferEncoder(ImageEncoder):
    """Scales pixels as the backbone was trained to see them, then runs its frozen part."""

    kind: Literal["transfer"] = "transfer"  # type: ignore[assignment]
    backbone: str
    revision: str | None
    """The hub's commit, so that prediction fetches the same weights."""
    digest: str
    """Of the backbone's files."""
    unfreeze: NonNegativeInt
    feature_shape: list[PositiveInt] = Field(default_factory=list)
    frozen_parameters: NonNegativeInt = 0

    @classmethod
    def of(cls, config: DataConfig) -> Self:
        """Nothing here is fitted to the images, so their features serve every split."""
        assert config.backbone is not None
        files = locate(config.backbone, config.revision)
        stated = files.preprocessor
        side = config.image_size or _side(stated.get("crop_size") or stated.get("size"))
        try:
            encoder = cls(
                feature_names=["red", "green", "blue"],
                height=side,
                width=side,
                crop=_crop(stated),
                means=stated.get("image_mean") or _IMAGENET_MEANS,
                scales=stated.get("image_std") or _IMAGENET_SCALES,
                backbone=files.name,
                revision=files.revision,
                digest=files.digest,
                unfreeze=config.unfreeze,
            )
        except (ValidationError, TypeError) as error:
            raise UserError(
                f"The backbone {files.name} does not state a size, and a mean and spread for each "
                "of three colours, in preprocessor_config.json."
            ) from error
        # Kept with the features, so that a run which finds them all never imports transformers.
        if (sizes := recall(key := f"{encoder.cache_key}/sizes")) is None:
            [blank] = encoder.features(np.zeros((1, *encoder.pixel_shape), np.float32))
            remember(key, sizes := np.array([encoder.load().frozen_count, *blank.shape]))
        count, *shape = sizes.tolist()
        return encoder.model_copy(update={"frozen_parameters": count, "feature_shape": shape})

    @property
    def description(self) -> str:
        # A note holds no path, so a folder goes by its last name.
        name = self.backbone if self.revision else Path(self.backbone).name
        unfrozen = f"; blocks left to train: {self.unfreeze}" if self.unfreeze else ""
        return (
            f"{'Cropped to the centre, read' if self.crop else 'Read'} as "
            f"{self.width}×{self.height}, colour, and run once through the backbone {name} "
            f"({(self.revision or self.digest)[:12]}){unfrozen}."
        )

    @property
    def cache_key(self) -> str:
        made_by = (_CACHE_FORMAT, self.digest, self.unfreeze, self.pixel_shape, self.crop)
        return hashlib.sha256(repr(made_by).encode()).hexdigest()[:32]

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

        return load_backbone(self._files(), self.unfreeze, self.height)

    def _files(self) -> BackboneFiles:
        files = locate(self.backbone, self.revision)
        if files.digest != self.digest:
            raise UserError(
                f"The backbone {self.backbone} has changed since this model was trained on it. "
                "Put the original back, or train again."
            )
        return files

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return self.features(self.scaled(pixels))

    def scaled(self, pixels: np.ndarray) -> np.ndarray:
        return super().encode(pixels)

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


def _crop(stated: dict[str, Any]) -> float | None:
    if stated.get("do_center_crop"):
        return min(1.0, _side(stated.get("crop_size")) / _side(stated.get("size")))
    return stated.get("crop_pct")


def _side(size: Any) -> Any:
    if isinstance(size, dict):
        size = size.get("height") or size.get("shortest_edge")
    return size or _USUAL_SIDE
