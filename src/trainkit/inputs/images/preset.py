"""`preset=best` for images: a pretrained backbone, unless they are too small to gain from one."""

from pathlib import Path

from trainkit.inputs.images.decoding import median_size
from trainkit.inputs.images.files import list_classes
from trainkit.inputs.images.loading import shipped_digits
from trainkit.inputs.kinds import Recipe
from trainkit.inputs.settings import DataConfig

_LARGEST_TINY_SIDE = 32
_HEADERS_READ = 200


def choose(config: DataConfig) -> Recipe:
    count, side = _count_and_side(config.path)
    rows = count * (1 - config.val - config.test) * (1 + config.augment)
    if side <= _LARGEST_TINY_SIDE and not (config.backbone or config.unfreeze):
        return Recipe("best_tiny_images", {"trainer.max_epochs": _epochs(40_000, rows, 15, 100)})
    # A step through unfrozen blocks costs a thousand times as much as one of the head alone.
    epochs = _epochs(1_500, rows, 3, 20) if config.unfreeze else _epochs(15_000, rows, 20, 100)
    return Recipe("best_photos", {"trainer.max_epochs": epochs})


def _count_and_side(path: str | None) -> tuple[int, int]:
    if path is None:
        pixels = shipped_digits().pixels
        return len(pixels), max(pixels.shape[2:])
    folder, names, _ = list_classes(Path(path))
    size = median_size([folder / name for name in names[:: 1 + len(names) // _HEADERS_READ]])
    return len(names), max(size or [0])


def _epochs(images_to_see: int, rows: float, fewest: int, most: int) -> int:
    return min(max(round(images_to_see / rows), fewest), most)
