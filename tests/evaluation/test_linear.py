import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import shuffle

from trainkit.evaluation.baselines import baselines_of, linear_outputs
from trainkit.targets import linear, logistic
from trainkit.targets.logistic import log_softmax


@pytest.mark.parametrize("wide", [False, True])
def test_ridge_matches_scikit_learn(make_dataset, wide):
    x, y = load_diabetes(return_X_y=True)
    if wide:
        x, y = np.hstack([x @ np.random.default_rng(0).normal(size=(10, 600)), x])[:80], y[:80]
    data = make_dataset(x, y)
    reference = make_pipeline(StandardScaler(), RidgeCV(linear._RIDGE_PENALTIES))
    expected = reference.fit(data.train.x.astype(float), data.train.y).predict(data.val.x)
    np.testing.assert_allclose(linear_outputs(data).ravel(), expected.ravel(), rtol=1e-3)


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_logistic_matches_scikit_learn_at_the_same_penalty(make_dataset, monkeypatch, load):
    monkeypatch.setattr(logistic, "_PENALTIES", (10.0,))
    data = make_dataset(*shuffle(*load(return_X_y=True), random_state=0))
    reference = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-7, max_iter=999))
    expected = reference.fit(data.train.x.astype(float), data.train.y).predict_proba(data.val.x)
    np.testing.assert_allclose(np.exp(log_softmax(linear_outputs(data))), expected, atol=0.02)


def test_the_penalty_keeps_logistic_regression_from_fitting_noise(make_dataset):
    rng = np.random.default_rng(0)
    data = make_dataset(rng.normal(size=(300, 100)), rng.integers(2, size=300))
    assert log_loss(data.val.y, np.exp(log_softmax(linear_outputs(data)))) < 0.75


def test_validation_targets_play_no_part(make_dataset):
    x, y = shuffle(*load_iris(return_X_y=True), random_state=0)
    changed = np.concatenate([y[:120], (y[120:] + 1) % 3])
    first, second = (linear_outputs(make_dataset(x, labels)) for labels in (y, changed))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("y", [[0, 1, 2], [0, 0, 1], [1.0, 1.0, 2.0], [1.0, 2.0]])
def test_tiny_and_constant_data_give_finite_outputs(make_dataset, y):
    for x in (np.ones((len(y), 2)), np.arange(len(y))[:, None]):
        assert np.isfinite(linear_outputs(make_dataset(x, y, val=0.34))).all()


def test_a_window_view_is_never_copied_whole(make_dataset):
    series = np.sin(np.arange(1_000_100) / 8).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(series[:-1], 100)[:, :, None]
    data = make_dataset(windows, series[100:].astype(float), kind="series")
    tracemalloc.start()
    outputs = linear_outputs(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < windows.size * 4 / 2
    np.testing.assert_allclose(outputs, data.val.y, atol=1e-3)


def test_baselines_are_fitted_once_and_freed_with_their_data(make_dataset):
    data = make_dataset(np.arange(20)[:, None], np.arange(20.0))
    assert baselines_of(data) is baselines_of(data)
    alive = weakref.ref(data)
    del data
    gc.collect()
    assert alive() is None
