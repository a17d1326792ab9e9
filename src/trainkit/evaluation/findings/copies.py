"""Held-out rows that are copies of training rows."""

import math

import numpy as np

from trainkit.common.sampling import computed_once, sample
from trainkit.evaluation.findings.advice import finding
from trainkit.evaluation.findings.columns import column_values
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Split
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting
from trainkit.targets.metric import SPLIT_WORDS

_FEWEST_COPIES, _LEAST_SHARE = 3, 0.02
_MOST_VALUES = 2**21


def duplicates(record: RunRecord, dataset: Dataset) -> Finding | None:
    if not (copies := _count_copies(dataset)):
        return None
    shares = " and ".join(
        f"{count:,} of the {len(dataset.splits[split]):,} {SPLIT_WORDS[split]} rows"
        for split, count in copies.items()
    )
    message = f"{shares} are exact copies of training rows, so their scores partly measure memory."
    # A split made here keeps copies on one side, which separate files cannot.
    apart = {key: None for split in copies if setting(record, key := f"data.{split}_path")}
    if apart or not dataset.encoder.spans:
        return finding("duplicates", message, apart)
    # Copies agree in every column, so grouping by any keeps them together; the finest costs least.
    x, columns = _sampled(dataset.train), dataset.encoder.spans
    finest = max(columns, key=lambda name: len(np.unique(column_values(x, columns[name]))))
    by_time = setting(record, "data.time")
    return finding("duplicates", message, {} if by_time else {"data.group": finest})


@computed_once
def _count_copies(dataset: Dataset) -> dict[str, int]:
    """For each held-out split with more copies than chance explains, how many."""
    held_out = {name: rows for name, rows in dataset.splits.items() if rows is not dataset.train}
    if not held_out or dataset.forecasts:  # a series may well pass through the same values again
        return {}
    seen, counts = np.sort(_fingerprints(dataset.train_as_new or dataset.train)), {}
    for split, rows in held_out.items():
        own = _fingerprints(rows)
        copied = np.flatnonzero(seen[np.searchsorted(seen, own) % len(seen)] == own)
        enough = max(_FEWEST_COPIES, _LEAST_SHARE * len(rows))
        if len(copied) >= enough and _beyond_chance(dataset, rows, copied) >= enough:
            counts[split] = len(copied)
    return counts


def _fingerprints(rows: Split) -> np.ndarray:
    """A 64-bit hash of each row's inputs and target."""
    sizes = [math.prod(rows.input_shape), rows.targets[0].size]
    factors = np.random.default_rng(0).integers(2**64, size=sum(sizes), dtype=np.uint64)

    def hashed(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        flat = values.reshape(len(values), -1).astype(np.float32) + 0  # which makes -0 plain 0
        return flat.view(np.uint32) @ factors

    of_x, of_y = np.split(factors, sizes[:1])
    return np.concatenate([hashed(b.x, of_x) + hashed(b.y, of_y) for b in rows.batches()])


def _beyond_chance(dataset: Dataset, rows: Split, copied: np.ndarray) -> float:
    """About how many of the copies hold a mix of values too rare to come twice by chance."""
    if not dataset.encoder.spans:
        return len(copied)
    x = _sampled(dataset.train)
    copies = rows.take(copied[sample(len(copied), len(x))]).x
    log_expected = np.full(len(copies), np.log(len(dataset.train)))
    for span in dataset.encoder.spans.values():
        known, values = np.sort(column_values(x, span)), column_values(copies, span)
        alike = np.searchsorted(known, values, "right") - np.searchsorted(known, values)
        log_expected += np.log(np.maximum(alike, 1) / len(x))
    # Real columns go together, which makes repeats far likelier than this product says.
    rare = float(np.mean(log_expected < np.log(0.01)))
    # If most of the copies are everyday mixes, the rest are the tail of the same chance.
    return rare * len(copied) if rare >= 0.5 else 0.0


def _sampled(rows: Split) -> np.ndarray:
    return rows.sample(max(200, min(20_000, _MOST_VALUES // rows.input_shape[0]))).x
