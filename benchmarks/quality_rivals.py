"""What `preset=best` is compared with. Each rival trains on one frame and predicts another.

Run as a script, it does so once, which lets the peers live in an environment of their own:

python benchmarks/quality_rivals.py RIVAL TRAIN.csv TEST.csv OBJECTIVE OUTPUT.npy

Each imports its own libraries, so that none is timed with another's.
"""

import os
import sys

import numpy as np
import pandas as pd

TARGET = "target"

Frame = pd.DataFrame


def linear(x: Frame, y: np.ndarray, test: Frame, is_class: bool) -> np.ndarray:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        sparse_threshold=0,
    )
    model = LogisticRegression(max_iter=2000) if is_class else RidgeCV(np.logspace(-3, 3, 13))
    return _answers(make_pipeline(encoder, model).fit(x, y), test, is_class)


def boosting(x: Frame, y: np.ndarray, test: Frame, is_class: bool) -> np.ndarray:
    """It takes categories and blanks as they are."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    model = HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor
    return _answers(model(random_state=0).fit(x, y), test, is_class)


def catboost(x: Frame, y: np.ndarray, test: Frame, is_class: bool) -> np.ndarray:
    """Its defaults. It is told which columns are categories, where it refuses a blank."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = list(x.select_dtypes("category"))
    x, test = (f.assign(**{name: f[name].cat.codes for name in categories}) for f in (x, test))
    model = (CatBoostClassifier if is_class else CatBoostRegressor)(
        cat_features=categories,
        thread_count=int(os.environ.get("OMP_NUM_THREADS", -1)),
        allow_writing_files=False,
        verbose=False,
    )
    return _answers(model.fit(x, y), test, is_class)


def realmlp(x: Frame, y: np.ndarray, test: Frame, is_class: bool) -> np.ndarray:
    import torch
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    options = {"device": "cpu", "random_state": 0, "n_threads": torch.get_num_threads()}
    if is_class:  # its defaults aim at accuracy; these two settings aim at log loss instead
        model = RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **options)
    else:
        model = RealMLP_TD_Regressor(**options)
    x, test = _filled(x, test)
    return _answers(model.fit(x, y), test, is_class)


def pytorch_tabular(x: Frame, y: np.ndarray, test: Frame, is_class: bool) -> np.ndarray:
    """Its standard network, given a scaled target and enough epochs for its early stopping."""
    from pytorch_tabular import TabularModel
    from pytorch_tabular.config import DataConfig, OptimizerConfig, TrainerConfig
    from pytorch_tabular.models import CategoryEmbeddingModelConfig

    x, test = _filled(x, test)
    numbers = list(x.select_dtypes("number"))
    categories = [name for name in x if name not in numbers]
    x, test = (frame.astype(dict.fromkeys(categories, object)) for frame in (x, test))
    mean, scale = (0, 1) if is_class else (y.mean(), y.std())
    model = TabularModel(
        data_config=DataConfig([TARGET], continuous_cols=numbers, categorical_cols=categories),
        model_config=CategoryEmbeddingModelConfig("classification" if is_class else "regression"),
        optimizer_config=OptimizerConfig(),
        trainer_config=TrainerConfig(max_epochs=100, accelerator="cpu", progress_bar="none"),
        verbose=False,
    )
    model.fit(x.assign(**{TARGET: y if is_class else (y - mean) / scale}))
    answers = model.predict(test)
    if is_class:
        return answers.filter(like="_probability").to_numpy()
    return answers[f"{TARGET}_prediction"].to_numpy() * scale + mean


RIVALS = {rival.__name__: rival for rival in (linear, boosting, catboost, realmlp, pytorch_tabular)}


def predict(rival: str, train: Frame, test: Frame, is_class: bool) -> np.ndarray:
    """Numbers, or a column of probabilities for each class in sorted order."""
    y = train[TARGET].to_numpy()
    y = np.unique(y, return_inverse=True)[1] if is_class else y.astype(float)
    both = pd.concat([train, test], ignore_index=True).drop(columns=TARGET)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    return RIVALS[rival](both[: len(train)], y, both[len(train) :], is_class)


def _answers(model, test: Frame, is_class: bool) -> np.ndarray:
    return model.predict_proba(test) if is_class else model.predict(test)


def _filled(x: Frame, test: Frame) -> list[Frame]:
    """Neither peer accepts a blank number."""
    return [frame.fillna(x.median(numeric_only=True)) for frame in (x, test)]


if __name__ == "__main__":
    rival, train, test, objective, output = sys.argv[1:]
    frames = pd.read_csv(train), pd.read_csv(test)
    np.save(output, predict(rival, *frames, objective == "classification"))
