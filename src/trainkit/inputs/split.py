"""One side of the data: the training, the validation or the test rows.

Everything that analyses data reads it in batches or as a bounded sample, and so does not depend on
whether the rows are in memory.
"""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.sampling import rows_per_batch, sample
from trainkit.common.statistics import INDEPENDENT, Dependence

if TYPE_CHECKING:
    import torch

    from trainkit.inputs.stream import Source

Array = TypeVar("Array")  # NumPy's in analysis; in training, torch's, with the trials first


class Batch(NamedTuple, Generic[Array]):
    x: Array  # float32 [rows, features], [rows, channels, h, w] or [rows, steps, channels]
    y: Array  # as the target encodes it
    weights: Array | None = None  # [rows]; None if all rows count the same


class Split(ABC):
    dependence: Dependence = INDEPENDENT
    weights: np.ndarray | None = None  # of each row, with a mean of 1 over the training rows
    source: "Source | None" = None  # what training reads, if the rows are not in memory
    is_packed = False  # whether training must `draw` its inputs, as `take` has to make them

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: np.ndarray | slice) -> Batch[np.ndarray]:
        """These rows, which the caller must not change."""

    @abstractmethod
    def names(self, rows: np.ndarray) -> list[Any]:
        """What a person would look these rows up by: a file, a time, or a row number from 1."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Differs between splits that hold other rows of the same source."""

    def draw(self, rows: np.ndarray, key: Sequence[int], device: "torch.device") -> "torch.Tensor":
        """A packed split's inputs. Randomness follows from `key`, which is empty in validation."""
        raise NotImplementedError

    def joined(self, other: "Split") -> "Split":
        """These rows and then the other's, in memory."""
        if self.source or other.source:
            raise UserError("data.all_rows cannot join data that your own code keeps apart.")
        pairs: Any = zip(self.take(slice(None)), other.take(slice(None)), strict=True)
        x, y, weights = pairs
        groups, others = self.dependence.groups, other.dependence.groups
        if groups is not None:  # rows that came apart share no group with these
            own = np.unique(groups, return_inverse=True)[1]
            added = np.arange(len(other)) if others is None else others
            groups = np.append(own, len(own) + np.unique(added, return_inverse=True)[1])
        return ArraySplit(
            np.concatenate(x),
            np.concatenate(y),
            np.arange(len(self) + len(other)),
            Dependence(self.dependence.in_time_order, groups),
            weights=None if weights[0] is None else np.concatenate(weights),
        )

    @cached_property
    def input_shape(self) -> tuple[int, ...]:
        return self.take(slice(1)).x.shape[1:]

    @cached_property
    def targets(self) -> np.ndarray:
        return np.concatenate([batch.y for batch in self.batches()])

    def batches(self, rows: np.ndarray | None = None) -> Iterator[Batch[np.ndarray]]:
        """All rows, or these, in order."""
        size = rows_per_batch(self.input_shape)
        for start in range(0, len(self if rows is None else rows), size):
            part = slice(start, start + size)
            yield self.take(part if rows is None else rows[part])

    def sample(self, most: int) -> Batch[np.ndarray]:
        """Up to `most` rows, in order, and the same ones every time."""
        return self.take(slice(None) if most >= len(self) else sample(len(self), most))

    @property
    def total_rows(self) -> int | None:
        """With those that only training reads. None if they cannot be counted."""
        return len(self)

    @property
    def occasions(self) -> int:
        """How many times its inputs could have differed: rows of one time may share theirs."""
        return len(self)

    @property
    def values_held(self) -> int:
        """How many input values it keeps in memory."""
        return len(self) * math.prod(self.input_shape)


@dataclass(frozen=True, eq=False)
class ArraySplit(Split):
    x: np.ndarray
    y: np.ndarray
    index: np.ndarray  # each row's place in its source, from 0; for a series, its first target's
    dependence: Dependence = INDEPENDENT
    row_names: Sequence[str] | None = None
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> Batch[np.ndarray]:
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.x[rows], self.y[rows], weights)

    def names(self, rows: np.ndarray) -> list[Any]:
        if self.row_names is None:
            return (self.index[rows] + 1).tolist()
        return [self.row_names[row] for row in rows]

    @property
    def digest(self) -> str:
        return digest_of_rows(self.index)

    @property
    def targets(self) -> np.ndarray:
        return self.y


def digest_of_rows(rows: np.ndarray) -> str:
    """A `Split.digest`, from whatever tells its rows from others."""
    return hashlib.sha256(rows.tobytes()).hexdigest()[:16]
