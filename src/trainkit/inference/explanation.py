"""What a model learned: one unit's arithmetic on one row, and what the inputs are worth."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inference.arithmetic import Arithmetic, work_through
from trainkit.inference.importance import Importance, permutation_importance
from trainkit.inference.predictor import Predictor
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.encoder import Encoder
from trainkit.models.network import outputs_of


@dataclass(frozen=True)
class Explanation:
    row: str  # which one, in words
    outcome: str  # what the model predicts for it, beside the truth
    arithmetic: Arithmetic | None
    importance: Importance
    side: str  # "validation", or "training" when nothing was held out
    words: dict[str, dict[str, list[str]]]  # by column of text, and by what they are a sign of


def explain(predictor: Predictor, dataset: Dataset, unit: int | None, row: int) -> Explanation:
    rows, encoder, network = dataset.val, predictor.encoder, predictor.network
    target = predictor.target
    recorded = (dataset.input_shape, dataset.encoder.feature_names, dataset.target.labels)
    if recorded != (predictor.input_shape, encoder.feature_names, target.labels):
        raise UserError(f"{predictor.path} was not trained by the run that is recorded beside it.")
    side = "training" if rows is dataset.train else "validation"
    if not 0 <= row < len(rows):
        raise UserError(f"There is no {side} row {row}. Choose --row from 0 to {len(rows) - 1}.")
    x, y, _ = rows.take(np.array([row]))
    [known_as] = rows.names(np.array([row]))
    known_as = f"data row {known_as:,}" if isinstance(known_as, int) else known_as
    predicted, truth = target.describe_answer(outputs_of(network, x).astype(np.float64), y)
    return Explanation(
        row=f"{side} row {row} ({known_as})",
        outcome=f"The model predicts {target.name} = {predicted}; the truth is {truth}.",
        arithmetic=work_through(network, x[0], unit, partial(_name, encoder, x[0])),
        importance=permutation_importance(network, rows, target, encoder.parts(x.shape[1:])),
        side=side,
        words=encoder.telling_words(),
    )


def _name(encoder: Encoder, x: np.ndarray, place: tuple[int, ...]) -> str:
    """An input's name and, if it was scaled, the value that it had before."""
    name, scaling = encoder.feature_at(place)
    if scaling is None or scaling == (0, 1):
        return name
    mean, scale = scaling
    # Digits past those that float32 carries would show as noise.
    value = round(float(x[place]) * scale + mean, 5 - int(np.log10(scale))) + 0.0
    return f"{name} = {value:.6g}"
