"""The little of the data that the report needs, so that it can be drawn from the record alone."""

import base64
import io
from typing import Any

import numpy as np

from trainkit.analysis.sampling import sample
from trainkit.data.dataset import Dataset
from trainkit.models.line import Line
from trainkit.training.learner import Learner

_MOST_POINTS = 300
_THUMBNAIL = (32, 32)


def line_evidence(learner: Learner) -> dict[str, Any]:
    """For a traced line: where it starts, some points, and all that fixes the loss surface."""
    line, dataset = learner.network, learner.dataset
    if not (isinstance(line, Line) and learner.config.trace):
        return {}
    x, y = dataset.train.x[:, 0].astype(np.float64), dataset.train.y[:, 0]
    terms, shown = np.array([x, np.ones_like(x), y]), sample(len(x), _MOST_POINTS)
    names = [name for name, _ in line.named_parameters()]
    fields = {
        "names": names,
        "start": [learner.config.model.spec().get("start", 0.0), 0.0][: len(names)],
        "x_name": next(iter(dataset.encoder.feature_names), "x"),
        "x_scaling": next(iter(getattr(dataset.encoder, "scales", {}).values()), (0.0, 1.0)),
        "y_scaling": (dataset.target.mean, dataset.target.scale),
        "x": x[shown].tolist(),
        "y": y[shown].tolist(),
        "moments": (terms @ terms.T / len(x)).tolist(),
    }
    return {"line": fields}


def misread_pictures(dataset: Dataset, evidence: dict[str, Any]) -> dict[str, Any]:
    """A thumbnail of each misread image as the network saw it, as a PNG in Base64."""
    if dataset.encoder.kind != "images" or dataset.val_names is None:
        return {}
    from PIL import Image

    scaling = dataset.encoder.model_dump()
    pictures = []
    for mistake in evidence.get("misread", []):
        x = dataset.val.x[dataset.val_names.index(mistake["row"])].transpose(1, 2, 0)
        levels = ((x * scaling["scales"] + scaling["means"]) * 255).round().astype(np.uint8)
        image, file = Image.fromarray(levels if x.shape[2] == 3 else levels[..., 0]), io.BytesIO()
        image.thumbnail(_THUMBNAIL)
        image.save(file, "PNG")
        pictures.append(base64.b64encode(file.getvalue()).decode())
    return {"pictures": pictures}
