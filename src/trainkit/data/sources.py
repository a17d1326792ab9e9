"""From the data settings to a Dataset, loaded once however many trials ask for it."""

import os
import sys
import time
from importlib import import_module
from pathlib import Path

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Dataset

# Imported on demand, so that no run pays for another kind of data's libraries.
_TABLES = "trainkit.data.tables.loading"
_LOADERS = {
    "images": ("trainkit.data.images", "load"),
    "digits": ("trainkit.data.images", "digits"),
    "sequence": ("trainkit.data.series", "load"),
    "sine": ("trainkit.data.series", "sine"),
    "dataset": ("trainkit.data.own", "load"),
}
_CACHE_BYTES = 2**28
_CACHE_ENTRIES = 1000

_datasets: dict[tuple[str, str, object], Dataset] = {}  # the most recently used comes last
_folder_stamps: dict[Path, tuple[float, int]] = {}


def load(config: DataConfig) -> Dataset:
    """Configs that differ only in batch size get the same object, until a file changes."""
    paths = (config.path, config.val_path, config.test_path, config.backbone)
    stamp = tuple(_stamp(Path(path)) for path in paths if path)
    key = (config.source, config.model_dump_json(exclude={"batch_size"}), stamp)
    if key in _datasets:
        _datasets[key] = _datasets.pop(key)
        return _datasets[key]
    if config.source in _LOADERS:
        module, function = _LOADERS[config.source]
        dataset = getattr(import_module(module), function)(config)
    else:
        dataset = import_module(_TABLES).load(config, stamp)
    _datasets[key] = dataset
    _evict()
    return dataset


def release() -> None:
    """Free the parsed table. Datasets stay, except those of the user's code, which may change."""
    if _TABLES in sys.modules:
        sys.modules[_TABLES].release()
    _folder_stamps.clear()
    for key in [key for key in _datasets if key[0] == "dataset"]:
        del _datasets[key]


def _evict() -> None:
    sizes = [sum(rows.x.nbytes for rows in each.splits.values()) for each in _datasets.values()]
    while len(sizes) > 1 and (sum(sizes) > _CACHE_BYTES or len(sizes) > _CACHE_ENTRIES):
        del _datasets[next(iter(_datasets))], sizes[0]


def _stamp(path: Path) -> object:
    """Something that changes when a file does, or any file in a folder."""
    try:
        path = path.expanduser().absolute()
        return _folder_stamp(path) if path.is_dir() else _file_stamp(path)
    except (OSError, RuntimeError, ValueError):
        return None  # the loader will say what is wrong


def _file_stamp(path: Path) -> tuple[Path, int, int, int]:
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns, status.st_ino


def _folder_stamp(folder: Path) -> int:
    started = time.monotonic()
    good_until, stamp = _folder_stamps.get(folder, (0.0, 0))
    if started >= good_until:
        files = [Path(root, name) for root, _, names in os.walk(folder) for name in names]
        stamp = hash((folder, *(_stamp(file) for file in files)))
        # Each trial of a sweep asks again, and to walk a large folder every time would be slow.
        if len(files) > 1000:
            _folder_stamps[folder] = (started + 20 * (time.monotonic() - started), stamp)
    return stamp
