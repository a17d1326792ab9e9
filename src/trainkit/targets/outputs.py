"""The target of a user's own step or LightningModule, of which trainkit knows nothing."""

from typing import Literal, Self

import numpy as np

from trainkit.common.errors import UserError
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Bounds


class Outputs(Quantities):
    """The network's outputs are its predictions, and its figures are what its step reports."""

    objective: Literal["own"] = "own"  # type: ignore[assignment]
    size: int = 1
    """A guess at the number of outputs, for a model that asks for `out_features`."""

    all_metrics = Quantities.all_metrics[:1]  # type: ignore[assignment]
    headline = score = all_metrics[0]
    is_scored = False
    loss_name = "your own"

    @classmethod
    def of_sample(cls, y: np.ndarray, classes: int) -> Self:
        """Whole numbers would be classes or tokens, and each of other values has an output."""
        size = max(classes, int(y.max()) + 1) if y.dtype.kind in "iu" else y[0].size
        return cls(name="target", size=max(1, size))

    def output_size(self, y: np.ndarray) -> int:
        return self.size

    def bounds(self, x: np.ndarray, outputs: np.ndarray, level: float) -> Bounds:
        raise UserError("Only your own code knows this model's errors. Leave --interval out.")

    @classmethod
    def label_of(cls, figure: str) -> str:
        return figure

    @classmethod
    def words_for(cls, figure: str) -> str:
        return figure

    @classmethod
    def figures_note(cls, name: str, positive: str | None) -> str:
        return "There is no baseline or verdict, since only your code knows what these measure."

    def describe_outputs(self) -> str:
        return "what your module returns"
