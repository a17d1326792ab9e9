"""The scikit-learn estimators, under scikit-learn's own checks and in its tools."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import trainkit
from trainkit import Classifier, Regressor

QUICK = {"model": "linear", "trainer__max_epochs": 3, "optim__lr": 0.2}
OTHER_ROWS = "copies make another split, other batches and another scaling"
NOT_APPLICABLE = {
    "check_sample_weight_equivalence_on_dense_data": OTHER_ROWS,
    "check_sample_weight_equivalence_on_sparse_data": OTHER_ROWS,
}


@parametrize_with_checks(
    [kind(trainer__max_epochs=5, optim__lr=0.03) for kind in (Classifier, Regressor)],
    expected_failed_checks=lambda _: NOT_APPLICABLE,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"size": rng.normal(size=300), "town": rng.choice(["Ayr", "Ely"], 300)})
    y = pd.Series(3 * x["size"] + 4 * (x["town"] == "Ely") + rng.normal(size=300), name="size")
    x.loc[::50] = None
    return x.rename_axis("id"), y


def test_it_is_the_model_that_train_gives_and_leaves_nothing(rows, tmp_path, monkeypatch):
    x, y = rows
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = pickle.loads(pickle.dumps(Regressor(**QUICK, random_state=3).fit(x, y)))
    assert [each for each in tmp_path.iterdir() if "torch" not in each.name] == []
    frame = x.reset_index(drop=True).assign(y=y)
    run = trainkit.train(data=frame, target="y", quiet=True, seed=3, data__seed=3, **QUICK)
    expected = run.predict(frame, interval=0.8)[["prediction", "lower", "upper"]]
    np.testing.assert_array_equal(model.predict(x, interval=0.8), expected.T)
    assert model.record_.final == run.final
    as_polars = pl.DataFrame({"size": x["size"].to_numpy(), "town": x["town"].fillna("").tolist()})
    np.testing.assert_allclose(model.predict(as_polars), expected["prediction"])


def test_settings_are_searched_inside_a_pipeline(rows):
    x, y = rows[0][["size"]].to_numpy(), rows[1]
    pipeline = make_pipeline(StandardScaler(), Regressor("model=linear", trainer__max_epochs=3))
    search = GridSearchCV(pipeline, {"regressor__optim__lr": [1e-6, 0.1]}, cv=2).fit(x, y)
    assert search.best_estimator_[-1].record_.config["optim"]["lr"] == 0.1
    assert "optim__lr" not in pipeline[-1].get_params()


def test_a_preset_is_cross_validated(rows):
    model = Classifier(preset="best", trainer__max_epochs=2)
    assert min(cross_val_score(model, rows[0], rows[1] > 2, cv=2, scoring="roc_auc")) > 0.9


def test_a_grid_keeps_its_winner_over_folds(rows):
    model = Regressor(**QUICK, grid={"optim__lr": [1e-6, 0.1]}, data__folds=2, out="kept")
    model = pickle.loads(pickle.dumps(clone(model).fit(*rows)))
    assert model.score(*rows) > 0.8
    assert len(list(Path("kept").glob("*/model.json"))) == 4


@pytest.mark.parametrize(
    "classes", [["NA", "", "None"], ["a", "A", " a"], [0, 1, 999], [False, True], ["01", "1"]]
)
def test_any_labels_come_back_as_they_were(classes):
    codes = np.arange(120) % len(classes)
    x, y = np.eye(3)[codes], np.array(classes)[codes]
    model = Classifier(**QUICK).fit(x, y)
    np.testing.assert_array_equal(model.predict(x), y, strict=True)
    np.testing.assert_array_equal(model.classes_[model.predict_proba(x).argmax(1)], y)


def test_sample_weights_and_a_threshold_act():
    x = np.random.default_rng(0).normal(size=(400, 1))
    y = np.where(np.arange(400) % 2, -1, 1)
    model = Classifier(**QUICK, data__positive=-1, threshold=0.02)
    model.fit(x, y, sample_weight=np.where(y == 1, 9, 1))
    assert model.predict_proba(x).mean(0) == pytest.approx([0.1, 0.9], abs=0.05)
    assert (model.predict(x) == -1).all()


def test_mistakes_are_named(rows):
    with pytest.raises(trainkit.UserError, match=r'no setting "optim\.rl"'):
        Regressor(optim__rl=0.1).fit(*rows)
    with pytest.raises(trainkit.UserError, match="takes no target"):
        Regressor(target="size").fit(*rows)
    with pytest.raises(trainkit.UserError, match="diverged"):
        Regressor(optim="sgd", optim__lr=1e9).fit(*rows)


def test_scikit_learn_is_an_extra():
    code = (
        "import sys; sys.modules['sklearn'] = None; import trainkit\n"
        "assert not {'torch', 'numpy'} & set(sys.modules); trainkit.Classifier"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[sklearn]"' in error
