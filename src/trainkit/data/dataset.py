"""What every source hands to training: encoded rows, and how they were made."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from trainkit.data.outliers import Outliers


class Stored(BaseModel):
    """Something fitted on training rows and kept in model.json."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Target(Stored):
    name: str
    objective: Literal["classification", "regression"]
    labels: list[str] = []
    """Class labels in output order, spelled as in the user's data."""
    mean: float = 0.0
    scale: float = 1.0
    """A numeric target is trained on as (value - mean) / scale."""

    @property
    def is_class(self) -> bool:
        return self.objective == "classification"

    def in_units(self, scaled: np.ndarray) -> np.ndarray:
        return scaled.astype(np.float64) * self.scale + self.mean


class Encoder(Stored):
    """Turns raw inputs into the model's. Each kind of data has a subclass."""

    kind: str
    feature_names: list[str] = []
    """In input order: a table's encoded columns, a series' channels, an image's channels."""

    @property
    def frozen_count(self) -> int:
        """Pretrained parameters that the encoder runs before the model."""
        return 0

    def model_arguments(self) -> dict[str, Any]:
        """What a model's constructor gets beside the shapes, if it names them."""
        return {}


@dataclass(frozen=True, eq=False)
class Rows:
    """One side of a split."""

    x: np.ndarray  # float32 [rows, features], [rows, channels, h, w] or [rows, steps, channels]
    y: np.ndarray  # int64 class numbers [rows], or the scaled target in float64 [rows, outputs]
    index: np.ndarray  # each row's place in its source, from 0; for a series, its first target's
    groups: np.ndarray | None = None  # equal for rows that the split keeps together

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Rows
    val: Rows  # the same object as `train` when nothing is held out
    test: Rows | None
    target: Target
    encoder: Encoder
    digest: str  # SHA-256 of the source's content, whatever the split
    split: str  # how the rows were divided, in words: "stratified by species"
    notes: list[str] = field(default_factory=list)  # what was read and guessed; holds no path
    # A series' naive forecasts of `val.y`, by name ("last value", "seasonal (12)"), scaled alike.
    forecasts: dict[str, np.ndarray] = field(default_factory=dict)
    # Names for the validation rows that a person would recognise: image files, or times.
    val_names: list[str] | None = None
    outliers: list[Outliers] = field(default_factory=list)  # for the diagnosis alone

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.train.x.shape[1:]

    @property
    def out_features(self) -> int:
        return len(self.target.labels) if self.target.is_class else self.train.y.shape[1]

    @property
    def splits(self) -> dict[str, Rows]:
        named = {"train": self.train, "val": self.val, "test": self.test}
        return {name: rows for name, rows in named.items() if rows is not None}

    @property
    def preprocessing(self) -> dict[str, Any]:
        """The entry of that name in model.json."""
        return {**self.encoder.model_dump(), "target": self.target.model_dump()}
