"""Keeping a feature's few largest values from squeezing the rest into a point."""

from typing import Any

import numpy as np
from pydantic import PositiveFloat

from trainkit.common.fields import Stored
from trainkit.common.graph import Value
from trainkit.inputs.outliers import WILD_GAP, find_outliers

SLIP_GAP = 100  # times the width of the range; nothing real lies so far out

# The root mean square distance from the median, over the usual one. It is 1.5 for a bell curve,
# 2.2 for an exponential, and about 4 and 11 for log-normals with a sigma of 1 and 1.5.
_LONG_TAIL = 6
_FEWEST_ROWS, _MOST_ROWS = 20, 20_000


class LogScale(Stored):
    """asinh((value - origin) / unit): a logarithm that also takes zero and negative numbers."""

    origin: float
    unit: PositiveFloat

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.arcsinh(np.nan_to_num((values - self.origin) / self.unit, nan=np.nan))

    def graph(self, values: Value) -> Value:
        # onnxruntime has no asinh of float64.
        size = (ratio := (values - self.origin) / self.unit).op("Abs")
        return ratio.op("Sign") * (size + (size * size + 1.0).op("Sqrt")).op("Log")


def tame(values: np.ndarray, target: np.ndarray | None) -> tuple[np.ndarray, LogScale | None]:
    """Training values with any wild ones replaced, or else the scale for their long tail."""
    wild = find_outliers("", values, str)
    tamed = without_wild(values, *wild.others, float(np.nanmedian(values))) if wild else values
    log = _log_scale(tamed)  # which leaves room for the wild values too
    if not (wild or log):
        return values, None
    # Where the target is extreme in the same rows, those are real and want their own scale.
    if target is not None:
        plain, other = (_explained(x, target) for x in (values, log(values) if log else tamed))
        if plain > 1.2 * other + 10 / len(values):
            return values, None
    return (values, log) if log else (tamed, None)


def is_wild(values: Any, low: float, high: float, gap: int = WILD_GAP) -> Any:
    """Of an array, or of a graph's value."""
    margin = gap * (high - low) or np.inf
    return (values < low - margin) | (values > high + margin)


def without_wild(values: np.ndarray, low: float, high: float, fill: float) -> np.ndarray:
    """Only wild values are moved, so that a model can still follow a trend some way out."""
    if not (wild := is_wild(values, low, high)).any():
        return values
    clipped = np.where(wild, values.clip(low, high), values)
    return np.where(is_wild(values, low, high, SLIP_GAP), fill, clipped)


def graph_without_wild(values: Value, low: float, high: float, fill: float) -> Value:
    clipped = values.replaced(is_wild(values, low, high), values.clip(low, high))
    return clipped.replaced(is_wild(values, low, high, SLIP_GAP), fill)


def _explained(values: np.ndarray, target: np.ndarray) -> float:
    """The share of the target's variance that a line explains."""
    x, y = (each[~np.isnan(values)] for each in (values, target))
    return float(np.corrcoef(x, y)[0, 1] ** 2) if np.ptp(x) and np.ptp(y) else 0.0


def _log_scale(values: np.ndarray) -> LogScale | None:
    """The scale for values with a long tail, and None for any others. Blanks are NaN."""
    sample = values[:: 1 + len(values) // _MOST_ROWS]
    sample = sample[~np.isnan(sample)]
    if len(sample) < _FEWEST_ROWS:
        return None
    median = float(np.median(sample))
    # Without the median's own rows, which may be most of them, as zeros often are.
    distances = np.abs(sample[sample != median] - median)
    if not len(distances):
        return None
    usual = float(np.median(distances))
    if np.sqrt(np.mean(distances**2)) <= _LONG_TAIL * usual:
        return None
    end = min(sample.min(), sample.max(), key=lambda end: abs(end - median))
    if abs(end - median) > 3 * usual:  # a tail on each side
        return LogScale(origin=median, unit=usual)
    return LogScale(origin=end, unit=np.quantile(np.abs(sample[sample != end] - end), 0.05))
