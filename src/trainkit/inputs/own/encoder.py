"""Rows as the user's own Dataset gives them. Several inputs are laid end to end in one row."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self
from zipfile import BadZipFile

import numpy as np
import polars as pl
import torch
from pydantic import Field
from torch import Tensor

from trainkit.common.errors import UserError
from trainkit.common.fields import Stored
from trainkit.common.text import counted
from trainkit.inputs.encoder import Encoder, Labelled, NewInputs
from trainkit.inputs.own.items import collate_numbers, inputs_and_target
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit
from trainkit.targets.target import Target

_UNREADABLE = (OSError, ValueError, EOFError, TypeError)  # as NumPy refuses a file or an array


class Input(Stored):
    name: str  # its key in a dict, or its place in a tuple
    shape: list[int]
    dtype: Literal["float", "long", "bool"]

    def restored(self, flat: Tensor) -> Tensor:
        """From its part of the float rows, to its own shape and type."""
        typed = flat if self.dtype == "float" else getattr(flat, self.dtype)()
        return typed.reshape(-1, *self.shape)


class TensorEncoder(Encoder):
    kind: Literal["tensors"] = "tensors"
    inputs: list[Input] = Field(default_factory=list)
    target_key: str | None = None
    any_shape: bool = False  # the user's own step saw batches, whose shapes may vary

    @classmethod
    def of(cls, batch: Mapping[str, Tensor], target_key: str | None) -> Self:
        inputs = [
            Input(name=name, shape=list(x.shape[1:]), dtype=_dtype_of(x))
            for name, x in batch.items()
        ]
        return cls(inputs=inputs, target_key=target_key)

    @property
    def size(self) -> int:
        return sum(math.prod(each.shape) for each in self.inputs)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,) if len(self.inputs) > 1 else tuple(self.inputs[0].shape) or (1,)

    def pair(self, batch: Any) -> tuple[np.ndarray, np.ndarray]:
        """A batch's inputs as float32 rows, and its targets as they are."""
        inputs, y = inputs_and_target(batch, self.target_key)
        return self._rows([x.numpy() for x in inputs.values()]), y.numpy()

    def _rows(self, arrays: list[np.ndarray]) -> np.ndarray:
        for array, used in zip(arrays, self.inputs, strict=True):
            if list(array.shape[1:]) != used.shape:
                raise ValueError(
                    f"its inputs have the shapes {used.shape} and {list(array.shape[1:])}"
                )
        flat = [array.reshape(len(array), -1).astype(np.float32, copy=False) for array in arrays]
        return (np.hstack(flat) if len(flat) > 1 else flat[0]).reshape(-1, *self.shape)

    def model_arguments(self) -> dict[str, Any]:
        return {"separate_inputs": self._separate} if len(self.inputs) > 1 else {}

    def _separate(self, x: Tensor) -> dict[str, Tensor]:
        pieces = x.split([math.prod(each.shape) for each in self.inputs], 1)
        pairs = zip(self.inputs, pieces, strict=True)
        return {used.name: used.restored(piece) for used, piece in pairs}

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        """An array or a .npy file; or of several inputs, a tuple or a dict of arrays."""
        if len(self.inputs) > 1 and isinstance(data, Mapping | tuple):
            try:
                if isinstance(data, Mapping):
                    data = [data[each.name] for each in self.inputs]
                data = self._rows([np.asarray(array) for array in data])
            except (KeyError, ValueError) as error:
                needed = ", ".join(f"{each.name} {each.shape}" for each in self.inputs)
                raise UserError(f"This model takes rows of these inputs: {needed}.") from error
        is_path = isinstance(data, str | os.PathLike)
        name = os.fspath(data) if is_path else "The array"
        needed = f"This model takes numbers of shape [rows, {', '.join(map(str, input_shape))}]"
        try:
            # Mapped, so that a header which declares a vast shape allocates nothing.
            x = np.load(Path(name).expanduser(), mmap_mode="r") if is_path else np.asarray(data)
        except _UNREADABLE as error:
            raise UserError(
                f"{name} cannot be read. {needed}, as an array or a .npy file."
            ) from error
        if not isinstance(x, np.ndarray) or x.dtype.kind not in "fiub":
            raise UserError(f"{name} is not one array of numbers. {needed}.")
        if x.shape[1:] != input_shape and not (self.any_shape and x.ndim == 1 + len(input_shape)):
            raise UserError(f"{name} has the shape {list(x.shape)}. {needed}.")
        if len(bad := np.argwhere(~np.isfinite(x))):
            raise UserError(
                f"{name} is blank or infinite at {bad[0].tolist()}. Correct that value."
            )
        return NewInputs(pl.DataFrame(), [np.ascontiguousarray(x)], follows_input=False)

    def labelled(self, data: Any, reading: DataConfig, target: Target) -> Labelled:
        """A pair of inputs and targets, a Dataset of them, or a .npz file that holds x and y."""
        try:
            x, y = self._as_pair(data)
            y = np.asarray(y, dtype=float)
        except (*_UNREADABLE, KeyError, IndexError, BadZipFile) as error:
            raise UserError(
                f"Cannot read inputs and targets ({error}). Give a .npz file with the arrays x "
                "and y or, in Python, those two arrays or a Dataset."
            ) from error
        shape = np.shape(x)[1:] if self.any_shape else self.shape
        [x] = self.new_inputs(x, reading, shape, rolling=False).chunks
        if not (len(x) and y.shape[:1] == x.shape[:1] and np.isfinite(y).all()):
            raise UserError(f"Each of the {len(x):,} rows needs a target that is a finite number.")
        if target.labels and (y.size > len(x) or not np.isin(y, range(len(target.labels))).all()):
            raise UserError(f"The targets must be class numbers up to {len(target.labels) - 1}.")
        rows = ArraySplit(x.astype(np.float32, copy=False), target.encode(y), np.arange(len(x)))
        return Labelled(rows, [f"Read {counted(len(x), 'row')}."])

    def _as_pair(self, data: Any) -> tuple[Any, Any]:
        if isinstance(data, torch.utils.data.Dataset):
            batches = torch.utils.data.DataLoader(data, 256, collate_fn=collate_numbers)
            x, y = map(np.concatenate, zip(*map(self.pair, batches), strict=True))
        elif isinstance(data, str | os.PathLike):
            stored = np.load(Path(data).expanduser())
            x, y = stored["x"], stored["y"]
        else:
            x, y = data if isinstance(data, tuple) else ()
        return x, y

    def describe_inputs(self) -> str:
        return "rows as your Dataset gives them"


def _dtype_of(x: Tensor) -> Literal["float", "long", "bool"]:
    return "float" if x.is_floating_point() else "bool" if x.dtype == torch.bool else "long"
