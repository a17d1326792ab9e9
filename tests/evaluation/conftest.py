import numpy as np
import pytest

from trainkit.common.statistics import Dependence
from trainkit.evaluation.assessment import assess
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.encoder import Encoder
from trainkit.inputs.split import ArraySplit
from trainkit.runs.record import RunRecord
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities


class PlainColumns(Encoder):
    @property
    def spans(self):
        return {name: slice(n, n + 1) for n, name in enumerate(self.feature_names)}


@pytest.fixture(scope="session")
def make_dataset():
    """Arrays as a data set whose last fifth is held out. Whole-number targets are classes."""

    def make(x, y, val=0.2, kind="table", names=None, mean=0.0, scale=1.0, **fields):
        x, y = np.asarray(x, dtype=np.float32), np.asarray(y)
        if y.dtype.kind == "i":
            labels = [f"c{label}" for label in range(y.max() + 1)]
            target = Classes(name="y", labels=labels)
        else:
            target = Quantities(name="y", mean=mean, scale=scale)
            y = (y.reshape(len(y), -1) - mean) / scale
        cut, index = len(y) - round(len(y) * val), np.arange(len(y))
        dependence = Dependence(in_time_order=kind == "series")
        train = ArraySplit(x[:cut], y[:cut], index[:cut], dependence)
        held_out = ArraySplit(x[cut:], y[cut:], index[cut:], dependence) if val else train
        encoder = (PlainColumns if kind == "table" else Encoder)(
            kind=kind, feature_names=names or [f"x{i}" for i in range(x.shape[1])]
        )
        return Dataset(train, held_out, None, target, encoder, "digest", "in order", **fields)

    return make


@pytest.fixture(scope="session")
def make_record():
    def make(config=None, data=None, **fields):
        summary = {
            "kind": "table", "digest": "digest", "split": "random", "split_digest": "split",
            "target": "y", "objective": "classification", "batch_size": 32, "batches_per_epoch": 4,
        }  # fmt: skip
        environment = {
            "versions": {}, "code_digest": "", "git_commit": None, "git_dirty": None,
            "machine": "", "device": "cpu", "threads": 1,
        }  # fmt: skip
        defaults = {
            "format": "trainkit-run-v1", "status": "finished", "command": "trainkit run",
            "working_folder": ".", "config": config or {}, "data": summary | (data or {}),
            "shapes": {}, "stack": {"name": "0", "size": 1, "position": 0},
            "environment": environment, "started": "",
        }  # fmt: skip
        return RunRecord.model_validate(defaults | fields)

    return make


@pytest.fixture(scope="session")
def assessed(make_record):
    """The record of a model that gives `outputs` for all the data set's rows, in order."""

    def make(dataset, outputs, **fields):
        data = {
            "objective": dataset.target.objective,
            "scored_on_training_rows": dataset.val is dataset.train,
        }
        record = make_record(data=data, **fields)
        outputs = np.asarray(outputs, dtype=np.float32).reshape(len(outputs), -1)
        by_split = {name: outputs[rows.index] for name, rows in dataset.splits.items()}
        assess(record, dataset, by_split, dataset.target, dataset.target.metrics)
        return record

    return make
