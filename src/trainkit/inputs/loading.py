"""From the data settings to a Dataset, loaded once however many trials ask for it."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from trainkit.inputs.dataset import Dataset
from trainkit.inputs.kinds import read_dataset
from trainkit.inputs.settings import DataConfig, OwnDataConfig

Result = TypeVar("Result")

_CACHE_VALUES = 2**26
_CACHE_ENTRIES = 1000

_datasets: dict[Hashable, Dataset] = {}  # the most recently used comes last
_last_parsed: dict[Hashable, Any] = {}
_stamps: ContextVar[dict[Path, Hashable] | None] = ContextVar("stamps", default=None)


def load(config: DataConfig) -> Dataset:
    """Configs that differ only in batch size get the same object, until a file changes."""
    settings = config.model_dump_json(exclude={"batch_size"})
    key = (isinstance(config, OwnDataConfig), settings, _stamps_of(config))
    _datasets[key] = dataset = _datasets.pop(key, None) or read_dataset(config)
    while len(_datasets) > 1 and _is_full():
        del _datasets[next(iter(_datasets))]
    return dataset


def parsed_once(
    parse: Callable[[DataConfig], Result], config: DataConfig, ignoring: set[str]
) -> Result:
    """For a reader's slow first stage, which trials share if they differ only in `ignoring`."""
    key = (config.model_dump_json(exclude=ignoring), _stamps_of(config))
    if (parsed := _last_parsed.get(key)) is None:
        _last_parsed.clear()
        parsed = _last_parsed[key] = parse(config)
    return parsed


def release() -> None:
    """Free what was parsed. Datasets stay."""
    _last_parsed.clear()


@contextmanager
def one_look_at_files() -> Iterator[None]:
    """Within one command, check each file for changes once, and keep to the rows first read."""
    token = _stamps.set({})
    try:
        yield
    finally:
        _stamps.reset(token)
        # The user's own code has no file to check, and may give other rows to the next command.
        for key in [key for key in _datasets if key[0]]:  # type: ignore[index]
            del _datasets[key]


def _is_full() -> bool:
    values = sum(dataset.values_held for dataset in _datasets.values())
    return values > _CACHE_VALUES or len(_datasets) > _CACHE_ENTRIES


def _stamps_of(config: DataConfig) -> tuple[Hashable, ...]:
    known = {} if (remembered := _stamps.get()) is None else remembered
    paths = [Path(path).absolute() for path in (*config.paths, config.backbone) if path]
    known |= {path: _stamp(path) for path in paths if path not in known}
    return tuple(known[path] for path in paths)


def _stamp(path: Path) -> Hashable:
    """Something that changes when a file does, or any file in a folder."""
    try:
        if path.is_dir():
            files = (Path(root, name) for root, _, names in os.walk(path) for name in names)
            return hash((path, *map(_stamp, files)))
        status = path.stat()
    except (OSError, ValueError):
        return None  # the reader will say what is wrong
    return path, status.st_size, status.st_mtime_ns, status.st_ino
