"""What every kind of input hands to training: the splits, and how they were made."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trainkit.inputs.encoder import Encoder
from trainkit.inputs.outliers import Outliers
from trainkit.inputs.split import Split
from trainkit.targets.target import Target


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
        return replace(self, train=rows, val=rows, split=words, forecasts={})

    @property
    def values_held(self) -> int:
        return sum(split.values_held for split in self.splits.values())
