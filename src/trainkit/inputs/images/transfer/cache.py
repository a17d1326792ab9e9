"""Arrays kept on disk between runs, each under a key that covers all that it depends on."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np

from trainkit.common.files import cache_folder, write_atomically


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
