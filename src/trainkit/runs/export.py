"""model.json, the readable export that is enough by itself to predict."""

import math
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, PositiveInt

from trainkit.common.files import write_atomically
from trainkit.runs.json_files import write_json

MODEL_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"
MAX_READABLE_WEIGHTS = 1_000_000


class Parameter(BaseModel):
    name: str
    shape: list[int]

    @property
    def count(self) -> int:
        return math.prod(self.shape)


class Export(BaseModel):
    model_config = ConfigDict(defer_build=True)

    format: Literal["trainkit-model-v1"]
    architecture: dict[str, Any]
    """`_target_` and its arguments."""
    input_shape: list[PositiveInt]
    out_features: PositiveInt
    dtype: Literal["float32", "float64"] = "float32"
    preprocessing: dict[str, Any]
    reference: dict[str, Any] = {}
    """What `evaluate` needs to know of the training rows."""
    parameters: list[Parameter]
    weights_file: Literal["model.safetensors"] | None = None
    weights: dict[str, Any] = {}
    """Parameters and buffers as nested lists, unless they are in `weights_file`."""


def has_export(folder: Path) -> bool:
    """Whether model.json is there, with the file of weights if it names one."""
    try:
        with (folder / MODEL_FILE).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 100))  # `weights_file` is near the end
            return WEIGHTS_FILE.encode() not in file.read() or (folder / WEIGHTS_FILE).exists()
    except FileNotFoundError:
        return False


def write_export(folder: Path, export: Export, weights: dict[str, np.ndarray]) -> None:
    if sum(array.size for array in weights.values()) > MAX_READABLE_WEIGHTS:
        write_atomically(folder / WEIGHTS_FILE, safetensors.numpy.save(weights))
        export, weights = export.model_copy(update={"weights_file": WEIGHTS_FILE}), {}
    # Indexing with () turns an array of no dimensions into a number, and leaves others alone.
    listed = {name: array[()] for name, array in weights.items()}
    write_model_file(folder, export.model_copy(update={"weights": listed}))


def write_model_file(folder: Path, export: Export) -> None:
    compact = {"reference": export.reference, "weights": export.weights}
    fields = export.model_dump(exclude=set(compact))
    # In this order, for `has_export`.
    fields |= {"reference": None, "weights_file": fields.pop("weights_file")}
    write_json(folder / MODEL_FILE, fields, compact)
