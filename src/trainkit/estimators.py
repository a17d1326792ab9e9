"""`trainkit.Classifier` and `trainkit.Regressor`: training as scikit-learn's estimators."""

import re
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from trainkit import api
from trainkit.common.errors import UserError
from trainkit.inference.predictor import load
from trainkit.inputs.table.frames import read_frame
from trainkit.inputs.table.numbers import NO_NUMBER
from trainkit.inputs.table.table import check_size

_GIVEN_TO_FIT = ("data", "target", "task", "data__path", "data__target", "data__objective")
# A label that no reader of tables takes for anything else, such as 999 for "missing".
_PLAIN_LABEL = re.compile(r"\d|[^\W\d_]([ -]?\w)*")


class _Estimator(BaseEstimator):
    def __init__(
        self,
        overrides: str | Sequence[str] = (),
        *,
        preset: str | None = None,
        grid: Mapping[str, Iterable[Any]] | None = None,
        random_state: Any = None,
        quiet: bool = True,
        **settings: Any,
    ) -> None:
        self.overrides = overrides
        self.preset = preset
        self.grid = grid
        self.random_state = random_state
        self.quiet = quiet
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep=False) | self._settings

    def set_params(self, **params: Any) -> Self:
        """Any other name is a setting, which `fit` checks."""
        own = {name: params.pop(name) for name in self._get_param_names() if name in params}
        self._settings = self._settings | params
        return super().set_params(**own)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _train(self, x: Any, y: pl.Series, sample_weight: Any, **settings: Any) -> Self:
        if taken := [name for name in _GIVEN_TO_FIT if name in self._settings]:
            raise UserError(f"An estimator takes no {taken[0]}: the X and y of fit stand for it.")
        self.__dict__.pop("model_", None)
        frame = self._frame(x, reset=True)
        check_consistent_length(frame, y, sample_weight)
        if len(frame) < 2:
            raise UserError("X has 1 sample, and training needs more.")
        target = _unused(y.name or "target", frame)
        frame = frame.hstack([y.alias(target)])
        settings = self._settings | settings
        if sample_weight is not None:
            if settings.get("data__weight") is not None:
                raise UserError("sample_weight and data__weight both weigh the rows. Keep one.")
            settings["data__weight"] = name = _unused("sample_weight", frame)
            frame = frame.hstack([pl.Series(name, _weights(sample_weight))])
        self._launch({"data": frame, "target": target, "quiet": self.quiet} | settings)
        return self

    def _launch(self, settings: dict[str, Any]) -> None:
        texts = [self.overrides] if isinstance(self.overrides, str) else list(self.overrides)
        if self.preset is not None:
            settings["preset"] = self.preset
        if (seed := self.random_state) is not None:
            seed = seed if isinstance(seed, int) else check_random_state(seed).randint(2**31)
            settings = {"seed": seed, "data__seed": seed} | settings
        has_folds = settings.get("data__folds") or any("data.folds" in text for text in texts)
        with tempfile.TemporaryDirectory(prefix="trainkit-") as scratch:
            if not any(text.startswith("out=") for text in texts):
                settings["out"] = settings.get("out") or scratch
            result: api.Run | api.Sweep
            if self.grid or has_folds:
                result = api.sweep(*texts, grid=self.grid, **settings)
                self.record_ = result.best.record
            else:
                result = api.train(*texts, **settings)
                self.record_ = result.record
            if self.record_.error:
                raise UserError(f"Training {self.record_.status}. {self.record_.error}")
            self.model_ = load(result.folder, trust_code=True)

    def _frame(self, x: Any, reset: bool) -> pl.DataFrame:
        """A frame keeps its columns' types. Columns go by position, as scikit-learn's do."""
        if not hasattr(x, "columns"):
            x = check_array(x, "csr", dtype=None, ensure_all_finite="allow-nan", estimator=self)
        elif 0 in x.shape:
            raise UserError(f"X is empty: its shape is {x.shape}.")
        validate_data(self, x, reset=reset, skip_check_array=True)
        check_size("X", *x.shape)
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(x.shape[1])])
        if hasattr(x, "iloc"):  # column by column, since a named index would be read as one more
            columns = [column for _, column in x.items()]
        elif isinstance(x, pl.DataFrame):
            columns = x.get_columns()
        else:
            columns = list((x.toarray() if hasattr(x, "toarray") else np.asarray(x)).T)
        return read_frame(dict(zip(names, columns, strict=True)), "X").cells

    def _answers(self, x: Any, interval: float | None = None) -> pl.DataFrame:
        check_is_fitted(self)
        predictions = self.model_.predictions(self._frame(x, reset=False), interval=interval)
        for caution in predictions.cautions:
            warnings.warn(caution, stacklevel=3)
        return predictions.answers


class Classifier(ClassifierMixin, _Estimator):
    """Predicts a class. It takes `preset` and other settings as `trainkit.train` does.

    `overrides` are as on the command line, and a `grid` is swept to keep its winner. After `fit`,
    `record_` has the held-out scores and `model_` is what `trainkit.load` would give.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        name, y = _named(y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise UserError("y has one class or none, so there is nothing to learn.")
        spelled = [str(each) for each in self.classes_]
        self._labels = _as_labels(spelled)
        settings = {"data__objective": "classification"}
        positive = self._settings.get("data__positive")
        if positive is not None and str(positive) in spelled:
            settings["data__positive"] = self._labels[spelled.index(str(positive))]
        labels = pl.Series(name, self._labels).gather(codes)
        return self._train(X, labels, sample_weight, **settings)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, unless a `threshold` or class weights say otherwise."""
        predicted = self._answers(X)["prediction"]
        return self.classes_[predicted.cast(pl.Enum(self._labels)).to_physical().to_numpy()]

    def predict_proba(self, X: Any) -> np.ndarray:
        answers = self._answers(X)
        return np.column_stack([answers[f"probability_{label}"] for label in self._labels])


class Regressor(RegressorMixin, _Estimator):
    """Predicts a quantity. Its arguments and attributes are as those of `Classifier`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        name, y = _named(y)
        values = pl.Series(name, check_array(y, ensure_2d=False, dtype=float, input_name="y"))
        return self._train(X, values, sample_weight, data__objective="regression")

    def predict(self, X: Any, interval: float | None = None) -> Any:
        """With `interval=0.8`, three arrays: the predictions, and their lower and upper bounds."""
        answers = self._answers(X, interval)
        if interval is None:
            return answers["prediction"].to_numpy(writable=True)
        return tuple(answers[n].to_numpy(writable=True) for n in ("prediction", "lower", "upper"))


def _named(y: Any) -> tuple[str, np.ndarray]:
    if y is None:
        raise UserError("Training requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    return name.strip() if isinstance(name, str) else "", column_or_1d(y, warn=True)


def _weights(given: Any) -> np.ndarray:
    weights = column_or_1d(check_array(given, ensure_2d=False, input_name="sample_weight"))
    if not weights.any():
        raise UserError("Every sample_weight is zero, so there is nothing to learn.")
    return weights.astype(float)


def _as_labels(classes: list[str]) -> list[str]:
    """The classes as they are, unless reading them could merge some or take one for a blank."""
    folded = {each.casefold() for each in classes} - NO_NUMBER
    if len(folded) == len(classes) and all(map(_PLAIN_LABEL.fullmatch, classes)):
        return classes
    return [f"class {n}: {' '.join(each.split())!a}" for n, each in enumerate(classes)]


def _unused(name: str, frame: pl.DataFrame) -> str:
    taken = {each.casefold() for each in frame.columns}
    while name.casefold() in taken:
        name += "_"
    return name
