"""Numbers left unscaled, which no learning rate makes up for."""

import numpy as np

from trainkit.analysis.checks.advice import finding
from trainkit.analysis.sampling import flat_chunks
from trainkit.analysis.settings import setting
from trainkit.data.dataset import Dataset
from trainkit.records.run import Finding, RunRecord
from trainkit.text import figure

_LARGE = 100


def blame_scale(faults: list[Finding], record: RunRecord, dataset: Dataset) -> list[Finding]:
    """The same faults in training, with scaling as their cure if the data's numbers are large."""
    if not faults or setting(record, "data.scaling") != "none":
        return faults
    arrays = [dataset.train.x] if dataset.target.is_class else [dataset.train.x, dataset.train.y]
    largest = max(float(np.abs(next(flat_chunks(array))).max()) for array in arrays)
    if largest < _LARGE:
        return faults
    cause = f"The likely cause is unscaled data, with values of {figure(largest)}."
    return [finding(f.kind, f"{f.message} {cause}", {"data.scaling": "standard"}) for f in faults]
