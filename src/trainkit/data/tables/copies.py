"""Finding rows that are copies of each other, which would flatter a model if split apart."""

import numpy as np
import polars as pl

# Repeats are put down to chance when about this share of rows would have a twin anyway.
_CHANCE_OF_A_TWIN = 0.1


def copy_groups(features: list[np.ndarray], target: np.ndarray) -> tuple[np.ndarray | None, int]:
    """A number that copies share, and how many rows repeat an earlier one.

    There are no numbers when no row repeats, or the columns are so coarse that some must.
    """
    # A column without repeats settles it at once, and measurements often give one.
    fine = (values for values in features if len(np.unique(values[:200])) == len(values[:200]))
    if (values := next(fine, None)) is not None and pl.Series(values).n_unique() == len(values):
        return None, 0
    frame = pl.DataFrame({str(n): values for n, values in enumerate([*features, target])})
    hashes = frame.hash_rows()
    first = hashes.arg_unique().to_numpy()
    repeats = len(hashes) - len(first)
    if not repeats or _are_coarse(features, first, len(hashes)):
        return None, repeats
    return hashes.to_numpy(), repeats


def _are_coarse(features: list[np.ndarray], distinct_rows: np.ndarray, rows: int) -> bool:
    if len(distinct_rows) < rows / 20 or len(distinct_rows) < 2:
        return True
    # The twins that a row would expect if each column were shuffled on its own.
    sample = distinct_rows[:: len(distinct_rows) // 20_000 + 1]
    twins = float(rows)
    for values in features:
        counts = np.unique(values[sample], return_counts=True)[1]
        twins *= (counts * (counts - 1)).sum() / (len(sample) * (len(sample) - 1))
        if twins < _CHANCE_OF_A_TWIN:
            return False
    return True
