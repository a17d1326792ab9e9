"""What an export keeps of its training rows, so that it can be judged on new ones without them."""

import math
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from trainkit.common.fields import Stored
from trainkit.common.sampling import computed_once
from trainkit.evaluation.baselines import MOST_FEATURES, linear_fit
from trainkit.evaluation.drift import Distribution, sample_of
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Split

_MOST_SLOPES = 50_000
_MOST_HASHES = 128


class Reference(Stored):
    """Its fields are `reference` in model.json."""

    rows: PositiveInt
    constant: dict[str, list[float]] = Field(min_length=1)
    """The outputs of the baseline that knows nothing of the inputs."""
    linear: list[list[float]] | None
    """The linear baseline's slopes for each feature, then its intercepts. None if too many."""
    distribution: Distribution
    hashes: list[int]
    """Of a sample of the rows. Empty where rows repeat by chance."""

    def fits(self, input_shape: tuple[int, ...], outputs: int) -> bool:
        slopes = min(math.prod(input_shape), MOST_FEATURES)
        rows = [*self.constant.values(), *(self.linear or ())]
        return {*map(len, rows)} == {outputs} and len(self.linear or ()) in (0, slopes + 1)

    def rows_in_common(self, rows: Split) -> int:
        """About how many training rows are among these."""
        found = np.isin(self.hashes, np.concatenate([_hashes(b.x) for b in rows.batches()]))
        return min(len(rows), round(found.mean() * self.rows)) if found.sum() > 2 else 0


@computed_once
def reference_of(dataset: Dataset) -> dict[str, Any]:
    train, linear = dataset.train, linear_fit(dataset)
    x = sample_of(train)
    hashes = np.unique(_hashes(sample_of(dataset.train_as_new) if dataset.train_as_new else x))
    constant = dataset.target.constant_guess(train.targets, train.weights)
    can_store_linear = linear.size <= _MOST_SLOPES and np.isfinite(linear).all()
    return Reference(
        rows=len(train),
        constant={name: outputs.tolist() for name, outputs in constant.items()},
        linear=linear.tolist() if can_store_linear else None,
        distribution=Distribution.of(x, train.occasions, dataset.encoder),
        hashes=hashes[:_MOST_HASHES].tolist() if len(hashes) > 0.95 * len(x) else [],
    ).model_dump()


def _hashes(x: np.ndarray) -> np.ndarray:
    """In whole numbers, so that they are the same on every machine."""
    bits = np.ascontiguousarray(x, np.float32).reshape(len(x), -1).view(np.uint32)
    factors = np.random.RandomState(0).randint(2**62, size=bits.shape[1], dtype=np.uint64)
    return (bits @ (2 * factors + 1)) >> np.uint64(24)
