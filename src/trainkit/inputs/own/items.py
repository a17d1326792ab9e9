"""Finding the inputs and the target in a batch of the user's items."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import default_collate

from trainkit.common.errors import did_you_mean

_TARGET_KEYS = ("y", "label", "labels", "target", "targets")


def collate_numbers(items: list[Any]) -> Any:
    """As torch collates, except that a list of numbers, or a picture, is one array."""
    return default_collate([_with_arrays(item, is_item=True) for item in items])


def _with_arrays(value: Any, is_item: bool = False) -> Any:
    if isinstance(value, Tensor | np.ndarray | str):
        return value
    if isinstance(value, Mapping):
        return {key: _with_arrays(each) for key, each in value.items()}
    holds_arrays = isinstance(value, tuple) and any(getattr(each, "ndim", 0) for each in value)
    if holds_arrays or (is_item and isinstance(value, tuple | list)):
        return tuple(map(_with_arrays, value))
    return np.array(value)


def inputs_and_target(batch: Any, key: str | None) -> tuple[dict[str, Tensor], Tensor]:
    """The inputs, by their keys or their places from "0". Raises ValueError for other items."""
    if isinstance(batch, Mapping):
        key = key or next((name for name in _TARGET_KEYS if name in batch), None)
        if key not in batch:
            hint = did_you_mean(key or "", map(str, batch))
            raise ValueError(f"name the key of the target with data.target=… {hint}")
        inputs, y = {name: value for name, value in batch.items() if name != key}, batch[key]
    elif isinstance(batch, tuple | list) and len(batch) > 1:
        *given, y = batch
        nested = given[0] if len(given) == 1 and not isinstance(given[0], Tensor) else given
        inputs = dict(nested if isinstance(nested, Mapping) else enumerate(nested))
    else:
        raise ValueError("its items have no target")
    # Text, such as a file's name, only says where an item came from.
    tensors = {str(name): value for name, value in inputs.items() if isinstance(value, Tensor)}
    if not tensors or not isinstance(y, Tensor):
        raise ValueError("its inputs and targets must be numbers")
    return tensors, y


def first_tensor(batch: Any) -> Tensor | None:
    if isinstance(batch, Mapping | tuple | list):
        found = map(first_tensor, batch.values() if isinstance(batch, Mapping) else batch)
        return next((tensor for tensor in found if tensor is not None), None)
    return batch if isinstance(batch, Tensor) else None
