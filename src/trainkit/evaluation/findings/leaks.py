"""Columns that give the target away, alone or in a sum."""

from dataclasses import dataclass

import numpy as np

from trainkit.common.sampling import computed_once
from trainkit.evaluation.findings.advice import finding
from trainkit.evaluation.findings.columns import column_values
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.settings import LINE_FITS
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting
from trainkit.targets.target import Target

_FEWEST_ROWS, _MOST_ROWS, _MOST_VALUES = 30, 4000, 2**21
_MOST_TERMS, _MOST_TRIED = 4, 12
_EXACT = 1e-9  # what rounding to float32 leaves


@dataclass(frozen=True)
class Leak:
    columns: list[str]
    left: float
    """The share of a constant guess's error that remains."""


def leak(record: RunRecord, dataset: Dataset) -> Finding | None:
    is_line_fit = setting(record, "data.source") in LINE_FITS  # whose point is that x gives y
    if is_line_fit or not dataset.encoder.spans:
        return None
    if not (leaks := _find_leaks(dataset)):
        return None
    sentences = [_describe(found, dataset) for found in leaks[:3]]
    sentences.append(
        "If that is not known at the time of a prediction, the scores here will not hold."
    )
    columns = list(dict.fromkeys(column for found in leaks for column in found.columns))
    drop = {"data.drop": [*(setting(record, "data.drop") or []), *columns]}
    others_remain = len(columns) < len(dataset.encoder.spans)
    return finding("leak", " ".join(sentences), drop if others_remain else {})


def _describe(found: Leak, dataset: Dataset) -> str:
    *rest, last = (f'"{column}"' for column in found.columns)
    subject = f"A weighted sum of {', '.join(rest)} and {last}" if rest else f"Column {last} alone"
    measure = dataset.target.error_words
    how = " exactly" if found.left <= _EXACT else f", but for {100 * found.left:.2g}% of {measure}"
    return f'{subject} gives "{dataset.target.name}"{how}.'


@computed_once
def _find_leaks(dataset: Dataset) -> list[Leak]:
    sides = list(dict.fromkeys([dataset.train, dataset.val]))
    most = max(200, min(_MOST_ROWS, _MOST_VALUES // dataset.input_shape[0])) // len(sides)
    samples = [side.sample(most) for side in sides]
    x = np.concatenate([rows.x for rows in samples], dtype=np.float64)
    y = np.concatenate([rows.y for rows in samples]).reshape(len(x), -1)[:, 0]
    if len(y) < _FEWEST_ROWS or np.ptp(y) == 0:
        return []
    target, columns = dataset.target, dataset.encoder.spans
    leaks: list[Leak] = []
    if target.magnitudes(y) is not None:
        # Again without what was found, so that dropping the named columns leaves no other leak.
        while len(leaks) < 5 and (found := _sum_of_few(x, y, columns, target.leak_limit)):
            leaks.append(found)
            columns = {name: span for name, span in columns.items() if name not in found.columns}
        # Ranks, so that a few huge values can neither hide a leak nor feign one.
        y = np.searchsorted(np.sort(y), y).astype(np.float64)
    for name, span in columns.items():
        if (left := _left_by_lookup(column_values(x, span), y, target)) <= target.leak_limit:
            leaks.append(Leak([name], left))
    return leaks


def _left_by_lookup(values: np.ndarray, y: np.ndarray, target: Target) -> float:
    """Answer each half of the rows from the other half's rows with the nearest value."""
    error, first = 0.0, np.arange(len(y)) % 2 == 0
    for known, asked in ((first, ~first), (~first, first)):
        levels, keys = np.unique(values[known], return_inverse=True)
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, values[asked])
        error += target.lookup_error(keys, y[known], nearest, y[asked])
    one_key = np.zeros(len(y), dtype=int)
    naive = target.lookup_error(one_key, y, one_key, y)
    # With only a handful of rows outside the majority, some column separates them by luck.
    return error / naive if naive >= 15 else 1.0


def _sum_of_few(
    x: np.ndarray, y: np.ndarray, columns: dict[str, slice], limit: float
) -> Leak | None:
    """Add the feature that explains most of what is left; then drop those not needed after all."""
    owners = {f: name for name, span in columns.items() for f in range(span.start, span.stop)}
    features = list(owners)
    x, y = x[:, features] - x[:, features].mean(0), (y - y.mean()) / np.linalg.norm(y - y.mean())
    chosen: list[int] = []
    rest, left, floor = x.copy(), y, 1e-10 * (x**2).sum(0) + 1e-300
    while left @ left > _EXACT and len(chosen) < min(_MOST_TRIED, len(features)):
        energy = np.einsum("ij,ij->j", rest, rest)
        gains = np.where(energy > floor, (left @ rest) ** 2 / (energy + floor), 0)
        if not gains.any():
            break
        chosen.append(best := int(gains.argmax()))
        axis = rest[:, best] / np.sqrt(energy[best])
        left = left - axis * (axis @ left)
        rest -= np.outer(axis, axis @ rest)
    if left @ left > limit:
        return None

    def unexplained(terms: list[int]) -> float:
        """By the variance, or by the size of the usual miss if one huge value rules that."""
        misses = y - x[:, terms] @ np.linalg.lstsq(x[:, terms], y)[0]
        usual = np.abs(misses).sum() / np.abs(y - np.median(y)).sum()
        return float(max(misses @ misses, usual**2 / 2))

    def pruned(terms: list[int], most: float) -> list[int]:
        while len(terms) > 1:
            fewer = min(([t for t in terms if t != term] for term in terms), key=unexplained)
            if unexplained(fewer) > most:
                break
            terms = fewer
        return terms

    # An exact sum keeps even its smallest term; a near one keeps only what it needs.
    exact = pruned(chosen, _EXACT) if unexplained(chosen) <= _EXACT else []
    for terms in filter(None, (exact, pruned(chosen, limit))):
        names = list(dict.fromkeys(owners[features[term]] for term in sorted(terms)))
        if len(names) <= _MOST_TERMS and unexplained(terms) <= limit:
            return Leak(names, unexplained(terms))
    return None
