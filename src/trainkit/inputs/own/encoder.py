"""Rows as the user's own Dataset gives them, which need no encoding."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.inputs.encoder import Encoder, NewInputs
from trainkit.inputs.settings import DataConfig


class TensorEncoder(Encoder):
    kind: Literal["tensors"] = "tensors"

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        """An array, or a .npy file."""
        is_path = isinstance(data, str | os.PathLike)
        name = os.fspath(data) if is_path else "The array"
        needed = f"This model takes numbers of shape [rows, {', '.join(map(str, input_shape))}]"
        try:
            # Mapped, so that a header which declares a vast shape allocates nothing.
            x = np.load(Path(name).expanduser(), mmap_mode="r") if is_path else np.asarray(data)
        except (OSError, ValueError, EOFError, TypeError) as error:
            raise UserError(
                f"{name} cannot be read. {needed}, as an array or a .npy file."
            ) from error
        if not isinstance(x, np.ndarray) or x.dtype.kind not in "fiub":
            raise UserError(f"{name} is not one array of numbers. {needed}.")
        if x.shape[1:] != input_shape:
            raise UserError(f"{name} has the shape {list(x.shape)}. {needed}.")
        if len(bad := np.argwhere(~np.isfinite(x))):
            raise UserError(
                f"{name} is blank or infinite at {bad[0].tolist()}. Correct that value."
            )
        return NewInputs(pl.DataFrame(), [np.ascontiguousarray(x)], follows_input=False)

    def describe_inputs(self) -> str:
        return "rows as your Dataset gives them"
