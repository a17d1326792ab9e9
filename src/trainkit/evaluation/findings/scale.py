"""Numbers left unscaled, which no learning rate makes up for."""

import numpy as np

from trainkit.common.text import figure
from trainkit.evaluation.findings.advice import finding
from trainkit.inputs.dataset import Dataset
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting

_LARGE = 100


def blame_scale(faults: list[Finding], record: RunRecord, dataset: Dataset) -> list[Finding]:
    """The same faults in training, with scaling as their cure if the data's numbers are large."""
    if not faults or setting(record, "data.scaling") != "none":
        return faults
    batch = next(dataset.train.batches())
    arrays = (batch.x, dataset.target.magnitudes(batch.y))
    largest = max(float(np.abs(array).max()) for array in arrays if array is not None)
    if largest < _LARGE:
        return faults
    cause = f"The likely cause is unscaled data, with values of {figure(largest)}."
    return [finding(f.kind, f"{f.message} {cause}", {"data.scaling": "standard"}) for f in faults]
