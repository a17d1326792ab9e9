"""The little of the data that the report needs, so that it can be drawn from the record alone."""

import base64
from typing import Any

import numpy as np

from trainkit.common.sampling import sample
from trainkit.inputs.dataset import Dataset
from trainkit.models.line import Line
from trainkit.training.learner import Learner

_MOST_POINTS = 300
_MOST_ROWS = 1_000_000


def line_evidence(learner: Learner) -> dict[str, Any]:
    """For a traced line: where it starts, some points, and all that fixes the loss surface."""
    line, dataset = learner.network, learner.dataset
    if not (isinstance(line, Line) and learner.config.trace):
        return {}
    rows = dataset.train.sample(_MOST_ROWS)
    x, y = rows.x[:, 0].astype(np.float64), rows.y[:, 0]
    terms, shown = np.array([x, np.ones_like(x), y]), sample(len(x), _MOST_POINTS)
    names = [name for name, _ in line.named_parameters()]
    fields = {
        "names": names,
        "start": [learner.config.model.spec().get("start", 0.0), 0.0][: len(names)],
        "x_name": next(iter(dataset.encoder.feature_names), "x"),
        "x_scaling": _x_scaling(dataset),
        "y_scaling": (dataset.target.mean, dataset.target.scale),
        "x": x[shown].tolist(),
        "y": y[shown].tolist(),
        "moments": (terms @ terms.T / len(x)).tolist(),
    }
    return {"line": fields}


def line_in_units(learner: Learner) -> dict[str, float] | None:
    """A fitted line's coefficients in the data's own units."""
    line, target = learner.network, learner.dataset.target
    if not isinstance(line, Line):
        return None
    x_mean, x_scale = _x_scaling(learner.dataset)
    slope = getattr(line, line.slope).item() * target.scale / x_scale
    bias = (0.0 if line.b is None else line.b.item()) * target.scale + target.mean - slope * x_mean
    return {line.slope: slope} | ({} if line.b is None and bias == 0 else {"b": bias})


def _x_scaling(dataset: Dataset) -> tuple[float, float]:
    return dataset.encoder.feature_at((0,))[1] or (0.0, 1.0)


def misread_pictures(dataset: Dataset, evidence: dict[str, Any]) -> dict[str, Any]:
    """A thumbnail of each misread row as the network saw it, as a PNG in Base64."""
    val, thumbnail = dataset.val, dataset.encoder.thumbnail
    if "misread" not in evidence or thumbnail(val.take(slice(1)).x[0]) is None:
        return {}
    names = val.names(np.arange(len(val)))
    rows = np.array([names.index(mistake["row"]) for mistake in evidence["misread"]], dtype=int)
    return {"pictures": [base64.b64encode(thumbnail(x) or b"").decode() for x in val.take(rows).x]}
