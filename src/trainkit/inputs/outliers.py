"""Finding the odd value, such as -9999 for "missing", that swamps the rest of its column."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_FEWEST_ROWS, _ROWS_FOR_THE_BULK = 20, 1000
_MOST_VALUES = 5  # different ones on each side; more are a tail of the column's own
_GAP = 5  # times the width of the values before it


@dataclass(frozen=True)
class Outliers:
    column: str
    values: list[float]
    rows: int
    first: str  # "line 41"
    others: tuple[float, float]  # the range of the column without them


def find_outliers(
    column: str, values: np.ndarray, position: Callable[[int], str]
) -> Outliers | None:
    """A few values past a wide gap, if they at least double the variance. Blanks are NaN."""
    sample = np.sort(values[:: 1 + len(values) // _ROWS_FOR_THE_BULK])
    sample = sample[~np.isnan(sample)]
    if len(sample) < _FEWEST_ROWS:
        return None
    low, high = sample[len(sample) // 10], sample[-1 - len(sample) // 10]
    reach = _GAP * (high - low)
    if not reach:  # in a column that is mostly one value, any other would be far
        return None
    far: list[float] = []
    if np.fmin.reduce(values) < low - reach:
        far += (-_past_a_gap(-values.compress(values < low), -high, -low)).tolist()
    if np.fmax.reduce(values) > high + reach:
        far += _past_a_gap(values.compress(values > high), low, high).tolist()
    if not far:
        return None
    is_far = np.isin(values, far)
    others = values[~is_far & ~np.isnan(values)]
    if np.nanvar(values) < 2 * others.var():
        return None
    return Outliers(
        column=column,
        values=sorted(far),
        rows=int(is_far.sum()),
        first=position(int(is_far.argmax())),
        others=(float(others.min()), float(others.max())),
    )


def _past_a_gap(tail: np.ndarray, low: float, high: float) -> np.ndarray:
    """Of the few largest values, those beyond a gap. Most values are from `low` to `high`."""
    top = np.unique(np.append(high, tail))[-_MOST_VALUES - 1 :]
    is_gap = np.diff(top) > _GAP * (top[:-1] - low)
    return top[1:][is_gap.cumsum() > 0]
