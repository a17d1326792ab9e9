"""Prediction intervals by split conformal prediction."""

from typing import Self

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.fields import Stored

_KNOTS = 33


class Spread(Stored):
    """How far the truth lay from the predictions, on rows that the model did not learn from."""

    rows: int
    misses: list[list[float]]
    """For each output, the held-out errors at the ranks that `_ranks` gives."""

    @classmethod
    def of(cls, outputs: np.ndarray, y: np.ndarray) -> Self:
        ordered = np.sort(np.abs(y - outputs), 0)
        return cls(rows=len(y), misses=ordered[_ranks(len(y)) - 1].T.tolist())

    def bounds(
        self, x: np.ndarray, outputs: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        if (rank := level * (self.rows + 1)) > self.rows:
            raise UserError(f"{self.rows} held-out rows are too few for an interval of {level}.")
        margins = np.array([np.interp(rank, _ranks(self.rows), each) for each in self.misses])
        return outputs - margins, outputs + margins


def _ranks(rows: int) -> np.ndarray:
    return np.unique(rows + 1 - np.geomspace(1, rows, _KNOTS).round().astype(int))
