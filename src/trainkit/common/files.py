"""Writing files so that a reader never sees half of one, and knowing which outputs are ours."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole."""
    scratch = path.with_name(f".{threading.get_native_id()}.{path.stem[-20:]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    if chosen := os.environ.get("TRAINKIT_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trainkit")


def remember_output(path: Path) -> None:
    """Note a file's digest, so that a later command may replace it. A CSV cannot hold a mark."""
    with suppress(OSError):  # without the note, replacing the file takes --overwrite
        _note_of(path).parent.mkdir(parents=True, exist_ok=True)
        _note_of(path).write_text(file_digest(path))


def forget_output(path: Path) -> None:
    with suppress(OSError):
        _note_of(path).unlink()


def is_our_output(path: Path) -> bool:
    try:
        return _note_of(path).read_bytes() == file_digest(path).encode()
    except OSError:
        return False


def _note_of(path: Path) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
