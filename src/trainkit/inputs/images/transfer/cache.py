"""Arrays kept on disk between runs, each under a key that covers all that it depends on."""

import io
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from trainkit.common.files import write_atomically


def cache_folder() -> Path:
    if chosen := os.environ.get("TRAINKIT_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trainkit")


def recall(key: str) -> np.ndarray | None:
    try:
        return np.load(_path(key))
    except (OSError, ValueError, EOFError):  # absent or damaged: it is computed again
        return None


def remember(key: str, array: np.ndarray) -> None:
    np.save(content := io.BytesIO(), array)
    with suppress(OSError):  # a cache that cannot be written costs only time
        _path(key).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(_path(key), content.getvalue())


def _path(key: str) -> Path:
    return cache_folder() / "features" / f"{key}.npy"
