"""A table's encoded features, seen again as the columns that the user knows."""

import numpy as np

from trainkit.data.dataset import Dataset


def source_columns(dataset: Dataset) -> dict[str, list[int]]:
    """The features that each column became."""
    encoder = dataset.encoder
    if spans := getattr(encoder, "spans", None):
        return {column: list(range(span.start, span.stop)) for column, span in spans.items()}
    return {name: [feature] for feature, name in enumerate(encoder.feature_names)}


def column_values(x: np.ndarray, features: list[int]) -> np.ndarray:
    """One number a row: the column itself, or a code that is equal where its features all are."""
    return (x[:, features] * np.sqrt(np.arange(2, len(features) + 2) + np.pi)).sum(1)
