"""What every kind of input hands to training: the splits, and how they were made."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from trainkit.inputs.encoder import Encoder
from trainkit.inputs.outliers import Outliers
from trainkit.inputs.split import Split
from trainkit.targets.target import Target


@dataclass(frozen=True, eq=False)
class Backtest:
    """Where each validation forecast lies in its series. A step is a place in `values`."""

    values: np.ndarray  # of the target, NaN where blank; the series lie end to end
    bounds: np.ndarray  # each series' first step, and the end of the last
    series_name: Callable[[int], str]
    step_names: Callable[[np.ndarray], list[Any]]
    origins: np.ndarray  # [rows], like the next three: the first step of each forecast
    levels: np.ndarray
    units: np.ndarray  # a value is level + unit × output
    naive_errors: np.ndarray  # the scale of MASE
    truth: np.ndarray  # [rows, horizon], like the outputs
    nonnegative: bool  # whether a series without a negative value is forecast none

    @property
    def horizon(self) -> int:
        return self.truth.shape[1]

    @cached_property
    def series(self) -> np.ndarray:
        return np.searchsorted(self.bounds, self.origins, "right") - 1


@dataclass(frozen=True, eq=False)
class Dataset:
    train: Split
    val: Split  # the same object as `train` when nothing is held out
    test: Split | None
    target: Target
    encoder: Encoder
    digest: str  # SHA-256 of the source's content, whatever the split
    split: str  # how the rows were divided, in words: "stratified by species"
    notes: list[str] = field(default_factory=list)  # what was read and guessed; holds no path
    # A series' naive forecasts of the validation targets, by name ("last value"), scaled alike.
    forecasts: dict[str, np.ndarray] = field(default_factory=dict)
    backtest: Backtest | None = None
    outliers: list[Outliers] = field(default_factory=list)  # for the diagnosis alone
    rehearsal: "Dataset | None" = None  # the same rows with some held out, if none are here
    # The training rows as prediction would encode them, if that differs. It shows up copies.
    train_as_new: Split | None = None

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.train.input_shape

    @cached_property
    def out_features(self) -> int:
        return self.target.output_size(self.train.take(slice(1)).y)

    @property
    def splits(self) -> dict[str, Split]:
        named = {"train": self.train, "val": self.val, "test": self.test}
        return {name: split for name, split in named.items() if split is not None}

    def without_validation(self) -> "Dataset":
        """With validation rows that came apart from the training rows added to them."""
        if self.val is self.train:
            return self
        rows = self.train.joined(self.val)
        words = "with the validation rows added, scored on the training rows"
        return replace(self, train=rows, val=rows, split=words, forecasts={}, backtest=None)

    @property
    def values_held(self) -> int:
        return sum(split.values_held for split in self.splits.values())
