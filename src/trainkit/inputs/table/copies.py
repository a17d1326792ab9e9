"""Finding rows that are copies of each other, which would flatter a model if split apart."""

import numpy as np
import polars as pl

# Repeats are put down to chance when about this share of rows would have a twin anyway.
_CHANCE_OF_A_TWIN = 0.1


def copy_groups(features: list[np.ndarray], target: np.ndarray) -> tuple[np.ndarray | None, int]:
    """A number that copies share, and how many rows repeat an earlier one.

    There are no numbers when no row repeats, or the columns are so coarse that some must.
    """
    # A few columns of measurements usually show that no row repeats, at a fraction of the cost.
    glimpse = np.sort(_hashes([*features[:3], target]).to_numpy())
    if (glimpse[1:] != glimpse[:-1]).all():
        return None, 0
    hashes = _hashes([*features, target])
    first = hashes.arg_unique().to_numpy()
    repeats = len(hashes) - len(first)
    if not repeats or _are_coarse(features, first, len(hashes)):
        return None, repeats
    return hashes.to_numpy(), repeats


def _hashes(columns: list[np.ndarray]) -> pl.Series:
    return pl.DataFrame({str(number): values for number, values in enumerate(columns)}).hash_rows()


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


def with_identities(copies: np.ndarray | None, identities: np.ndarray) -> np.ndarray:
    """The groups of copies, joined where rows share an identity above 0."""
    rows = np.arange(len(identities)) if copies is None else np.unique_inverse(copies)[1]
    return np.where(identities > 0, -identities, rows)
