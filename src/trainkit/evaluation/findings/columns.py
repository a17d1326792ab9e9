"""A table's encoded features, seen again as the columns that the user knows."""

import numpy as np


def column_values(x: np.ndarray, span: slice) -> np.ndarray:
    """One number a row: the column itself, or a code that is equal where its features all are."""
    features = x[:, span]
    return (features * np.sqrt(np.arange(2, features.shape[1] + 2) + np.pi)).sum(1)
