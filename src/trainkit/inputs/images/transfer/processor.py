"""Preparing images with the backbone's own processor from transformers."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from trainkit.common.errors import UserError, first_line, import_extra
from trainkit.inputs.images.transfer.backbone import quietly
from trainkit.inputs.images.transfer.files import USUAL_PREPROCESSOR, BackboneFiles

Prepare = Callable[[Image.Image], np.ndarray]  # from RGB to the backbone's [3, height, width]

# A file with none of these says nothing of its kind of processor, and gets the plain one.
_NAMES_ITS_KIND = {
    "image_processor_type", "feature_extractor_type", "crop_pct", "do_flip_channel_order",
}  # fmt: skip


@lru_cache(maxsize=2)
def load_processor(files: BackboneFiles, side: int | None) -> Prepare:
    """It gives every image one size: `side`, or else the backbone's own."""
    transformers = import_extra("transformers", "pretrained")
    try:
        with quietly(transformers.logging):
            processor = _read(transformers, files)

        def prepare(image: Image.Image) -> np.ndarray:
            return processor(image, return_tensors="np")["pixel_values"][0]

        wide, tall = (prepare(Image.new("RGB", size)).shape for size in ((60, 40), (40, 60)))
        if wide != tall:  # it keeps each image's shape, and a batch needs one
            own = processor.to_dict()["size"] or {}
            side = side or own.get("shortest_edge") or USUAL_PREPROCESSOR["size"]
            processor = _changed(processor, size={"height": side, "width": side}, do_resize=True)
        elif side:
            sizes = {key: processor.to_dict().get(key) for key in ("size", "crop_size")}
            scaled = {key: _scaled(size, side, wide) for key, size in sizes.items() if size}
            processor = _changed(processor, **scaled)
        prepare(Image.new("RGB", (60, 40)))
    except (ImportError, OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        cause = first_line(error, 300)
        raise UserError(
            f"Cannot use the image processor of the backbone {files.name} ({cause}). To go by the "
            "size, mean and spread in its preprocessor_config.json alone, add data.processor=false."
        ) from error
    return prepare


def measure(prepare: Prepare) -> dict[str, Any]:
    """What the processor does to plain colours, for those who feed an ONNX export."""
    images = [prepare(Image.new("RGB", (64, 64), name)) for name in ("black", "white", "red")]
    _, height, width = images[0].shape
    black, white, red = (image[:, height // 2, width // 2].astype(float) for image in images)
    names = ["red", "green", "blue"]
    return {
        "feature_names": names if red[0] > black[0] else names[::-1],
        "height": height,
        "width": width,
        "means": (black / (black - white)).round(6).tolist(),
        "scales": (1 / (white - black)).round(6).tolist(),
    }


def _read(transformers: Any, files: BackboneFiles) -> Any:
    # Always through Pillow, so that features do not depend on whether torchvision is installed.
    if _NAMES_ITS_KIND.intersection(stated := files.preprocessor):
        return transformers.AutoImageProcessor.from_pretrained(
            files.folder, backend="pil", trust_remote_code=False, local_files_only=True
        )
    plain = getattr(transformers, "ViTImageProcessorPil", None) or transformers.ViTImageProcessor
    return plain.from_dict(USUAL_PREPROCESSOR | stated)


def _changed(processor: Any, **settings: Any) -> Any:
    return type(processor).from_dict(processor.to_dict() | settings)


def _scaled(size: dict[str, int], side: int, own: tuple[int, ...]) -> dict[str, int]:
    _, height, width = own
    return {k: round(n * side / (width if k == "width" else height)) for k, n in size.items()}
