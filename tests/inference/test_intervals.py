"""Prediction intervals, on rows whose noise is known."""

import io
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trainkit
from trainkit.inputs.split import ArraySplit
from trainkit.targets.spread import Spread

QUICK = ("model=linear", "optim.lr=0.05", "trainer.max_epochs=8")


def table(rows, seed=0):
    """The noise is four times as large where `rough` is set, which says nothing of the mean."""
    rng = np.random.default_rng(seed)
    a, noise = rng.normal(size=(2, rows))
    rough = rng.random(rows) < 0.5
    return pl.DataFrame({"a": a, "rough": rough, "y": 10 * a + np.where(rough, 4, 1) * noise})


def train(frame, *overrides, launch=trainkit.train):
    return launch(*QUICK, *overrides, data=frame, target="y", quiet=True)


def covered(answers):
    return answers["y"].is_between(answers["lower"], answers["upper"]).to_numpy()


def test_intervals_hold_their_share_and_widen_with_the_noise(cli):
    run, new = train(table(4000)), table(4000, seed=1)
    new.write_csv("new.csv")
    answers = pl.read_csv(io.StringIO(cli("predict", run.folder, "new.csv", "--interval", 0.8).out))
    assert answers.columns == ["a", "rough", "y", "prediction", "lower", "upper"]
    for rough, noise in ((False, 1), (True, 4)):
        part = answers.filter(rough=rough)
        assert covered(part).mean() == pytest.approx(0.8, abs=0.05)
        assert (part["upper"] - part["lower"]).mean() == pytest.approx(2.563 * noise, rel=0.12)
    for level in (0.1, 0.55, 0.97):
        assert covered(run.predict(new, interval=level)).mean() == pytest.approx(level, abs=0.04)
    assert run.predict(new)["prediction"].equals(run.predict(new, interval=0.8)["prediction"])


@pytest.mark.parametrize(
    "overrides", [["refit=true"], ["data.folds=3"], ["data.folds=3", "refit=true"]]
)
def test_final_models_have_intervals(overrides):
    launch = trainkit.sweep if "data.folds=3" in overrides else trainkit.train
    model = trainkit.load(train(table(3000), *overrides, launch=launch))
    if "refit=true" in overrides:
        model = trainkit.load(model.path)  # the export by itself
    answers = model.predict(table(3000, seed=1), interval=0.8)
    assert covered(answers).mean() == pytest.approx(0.8, abs=0.04)


def split(x, y, weights=None):
    return ArraySplit(x, y, np.arange(len(y)), weights=weights)


def test_a_few_held_out_rows_cover_as_often_on_average():
    rng, shares = np.random.default_rng(0), []
    for _ in range(300):
        x, y, outputs = rng.normal(size=(240, 2)), rng.standard_t(3, (240, 1)), np.zeros((240, 1))
        spread = Spread.fitted(split(x[:30], y[:30]), outputs[:30], False)
        spread = spread.calibrated(split(x[30:41], y[30:41]), outputs[30:41], 1.0)
        shares.append(np.mean(abs(y[41:]) <= spread.reach(x[41:], outputs[41:], 0.8)))
    assert np.mean(shares) == pytest.approx(0.8, abs=0.025)


def test_with_weights_they_hold_a_share_of_the_weight():
    rng = np.random.default_rng(0)
    weights = rng.choice([1.0, 9.0], 5000)
    x, y = np.zeros((5000, 1)), (rng.normal(size=5000) * weights)[:, None]
    spread = Spread.fitted(split(x, y), 0 * y, False).calibrated(split(x, y, weights), 0 * y, 1.0)
    inside = abs(y) <= spread.reach(x, 0 * y, 0.8)
    assert np.average(inside[:, 0], weights=weights) == pytest.approx(0.8, abs=0.002)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 20), st.sampled_from([0, 1e-9, 1e9])
)
def test_any_rows_give_finite_nested_intervals(seed, rows, features, noise):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 3, (rows, features)).astype(np.float32)
    outputs = rng.integers(0, 3, (rows, 2)).astype(np.float32)
    data = split(x, outputs + noise * rng.normal(size=outputs.shape))
    spread = Spread.fitted(data, outputs, False).calibrated(data, outputs, 1.0)
    spread = Spread.model_validate_json(spread.model_dump_json())
    reaches = [spread.reach(1e6 * x, outputs, level) for level in (0.1, 0.3, spread.levels[-1])]
    assert spread.fits(features, 2) and np.isfinite(reaches).all()
    assert (np.diff(reaches, axis=0, prepend=0) >= 0).all()


def test_a_target_that_is_never_negative_has_intervals_that_start_at_zero():
    frame = table(600).with_columns((pl.col("y") + 7.3).clip(0))
    answers = train(frame).predict(frame, interval=0.9)
    assert (answers["lower"] <= answers["prediction"]).all()
    assert answers.filter(pl.col("prediction") > 0)["lower"].min() == 0


def test_what_has_no_intervals_says_why(cli):
    frame = table(50)
    frame.write_csv("new.csv")

    def refusal(run, level):
        printed = cli("predict", run.folder, "new.csv", "--interval", level)
        assert printed.status != 0
        return printed.err

    run = train(frame)
    assert "between 0 and 1, such as 0.8" in refusal(run, 80)
    assert "takes about 99 held-out rows" in refusal(run, 0.99)
    assert "refit=true" in refusal(train(frame, "data.val=0"), 0.8)
    assert "is a class" in refusal(train(frame.with_columns(pl.col("y") > 0)), 0.8)

    export = json.loads((path := run.folder / "model.json").read_text())
    export["preprocessing"]["target"]["spread"]["curves"][1]["feature"] = 99
    path.write_text(json.dumps(export))
    assert "is damaged" in refusal(run, 0.8)
    del export["preprocessing"]["target"]["spread"]
    path.write_text(json.dumps(export))
    assert "Train it again" in refusal(run, 0.8)
    assert cli("predict", run.folder, "new.csv").status == 0
