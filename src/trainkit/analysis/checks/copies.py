"""Held-out rows that are copies of training rows."""

import numpy as np

from trainkit.analysis.checks.advice import finding
from trainkit.analysis.checks.columns import column_values, source_columns
from trainkit.analysis.sampling import flat_chunks, once_per_dataset, sample
from trainkit.analysis.settings import setting
from trainkit.data.dataset import Dataset, Rows
from trainkit.records.run import Finding, RunRecord

_FEWEST_COPIES, _LEAST_SHARE = 3, 0.02
_MOST_VALUES = 2**21


def duplicates(record: RunRecord, dataset: Dataset) -> Finding | None:
    if not (copies := _count_copies(dataset)):
        return None
    words = {"val": "validation", "test": "test"}
    shares = " and ".join(
        f"{count:,} of the {len(dataset.splits[split]):,} {words[split]} rows"
        for split, count in copies.items()
    )
    message = f"{shares} are exact copies of training rows, so their scores partly measure memory."
    # A split made here keeps copies on one side, which separate files cannot.
    apart = {key: None for split in copies if setting(record, key := f"data.{split}_path")}
    if apart or dataset.encoder.kind != "table":
        return finding("duplicates", message, apart)
    # Copies agree in every column, so grouping by any keeps them together; the finest costs least.
    x, columns = _sampled(dataset.train), source_columns(dataset)
    finest = max(columns, key=lambda name: len(np.unique(column_values(x, columns[name]))))
    by_time = setting(record, "data.time")
    return finding("duplicates", message, {} if by_time else {"data.group": finest})


@once_per_dataset
def _count_copies(dataset: Dataset) -> dict[str, int]:
    """For each held-out split with more copies than chance explains, how many."""
    held_out = {name: rows for name, rows in dataset.splits.items() if rows is not dataset.train}
    if not held_out or dataset.forecasts:  # a series may well pass through the same values again
        return {}
    seen, counts = np.sort(_fingerprints(dataset.train)), {}
    for split, rows in held_out.items():
        own = _fingerprints(rows)
        copied = np.flatnonzero(seen[np.searchsorted(seen, own) % len(seen)] == own)
        enough = max(_FEWEST_COPIES, _LEAST_SHARE * len(rows))
        if len(copied) >= enough and _beyond_chance(dataset, rows, copied) >= enough:
            counts[split] = len(copied)
    return counts


def _fingerprints(rows: Rows) -> np.ndarray:
    """A 64-bit hash of each row's inputs and target."""
    prints = np.zeros(len(rows), dtype=np.uint64)
    for seed, values in enumerate((rows.x, rows.y)):
        factors = np.random.default_rng(seed).integers(2**64, size=values[0].size, dtype=np.uint64)
        prints += np.concatenate(
            [
                (chunk.astype(np.float32) + 0).view(np.uint32) @ factors
                for chunk in flat_chunks(values)
            ]
        )
    return prints


def _beyond_chance(dataset: Dataset, rows: Rows, copied: np.ndarray) -> float:
    """About how many of the copies hold a mix of values too rare to come twice by chance."""
    if dataset.encoder.kind != "table":
        return len(copied)
    x = _sampled(dataset.train)
    copies = rows.x[copied[sample(len(copied), len(x))]]
    log_expected = np.full(len(copies), np.log(len(dataset.train)))
    for features in source_columns(dataset).values():
        known, values = np.sort(column_values(x, features)), column_values(copies, features)
        alike = np.searchsorted(known, values, "right") - np.searchsorted(known, values)
        log_expected += np.log(np.maximum(alike, 1) / len(x))
    # Real columns go together, which makes repeats far likelier than this product says.
    rare = float(np.mean(log_expected < np.log(0.01)))
    # If most of the copies are everyday mixes, the rest are the tail of the same chance.
    return rare * len(copied) if rare >= 0.5 else 0.0


def _sampled(rows: Rows) -> np.ndarray:
    return rows.x[sample(len(rows), max(200, min(20_000, _MOST_VALUES // rows.x[0].size)))]
