"""Codes for "missing" act as blanks, wild values do no harm, and real extremes stay."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

import trainkit
from trainkit.common.errors import UserError
from trainkit.inputs import loading
from trainkit.inputs.outliers import missing_codes
from trainkit.inputs.settings import DataConfig

CODES = [-9999, -999.9, -200, -99, -1, 999, 9999.99, 7777, -32768, 1e30]


@given(st.integers(0, 1000), st.sampled_from([1, 60]), st.sets(st.sampled_from(CODES), max_size=2))
def test_planted_codes_are_found_exactly(seed, rows, codes):
    values = np.random.default_rng(seed).uniform(18, 90, 300).round(seed % 3)
    values[-1] = np.nan
    values[: rows * len(codes)] = np.repeat(list(codes), rows)
    assert missing_codes(values) == sorted(codes)


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_digits, load_wine])
def test_real_measurements_have_none(load):
    assert not any(missing_codes(column) for column in load().data.T)


@pytest.mark.parametrize("seed", range(10))
def test_caps_zeros_and_the_ends_of_scales_are_real(seed):
    random = np.random.default_rng(seed)
    gains = random.lognormal(8.5, 0.7, 3000).round() * (random.random(3000) < 0.08)
    gains[:15] = 99999
    columns = [
        gains,
        random.lognormal(6, 0.6, 3000).round().clip(max=999),
        random.normal(120, 5, 3000) * (random.random(3000) < 0.9),
        random.integers(-1, 2, 3000),
        random.integers(-1, 9, 3000),
        random.normal(8, 4, 3000).round().clip(min=-2),
        random.choice([-1, 1], 3000),
        np.full(30, np.nan),
    ]
    assert [missing_codes(column.astype(float)) for column in columns] == [[]] * len(columns)


def table(rows=400, seed=0):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return pl.DataFrame({"x": x, "z": z, "y": 2 * x + z + 0.2 * noise})


def planted(frame, column, value, rows=(5,)):
    return frame.with_columns(frame[column].clone().scatter(list(rows), value))


def load(frame, name="data.csv", **keys):
    frame.write_csv(name)
    return loading.load(DataConfig(path=name, target="y", **keys))


def encoded(data, frame):
    return data.encoder.encode(data.encoder.read(frame)).x


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("rows", [[5], range(0, 400, 5)])
def test_a_code_is_an_empty_cell_in_training_and_in_prediction(column, rows):
    coded, empty = (planted(table(), column, value, rows) for value in (-9999, None))
    ours, expected = load(coded), load(empty, "empty.csv")
    assert np.array_equal(ours.train.x, expected.train.x)
    assert np.array_equal(ours.val.y, expected.val.y)
    assert np.array_equal(encoded(ours, coded), encoded(expected, empty))
    assert f"(or data.outliers=keep): {column} (-9999)." in " ".join(ours.notes)
    assert ("x is blank" in ours.encoder.feature_names) == (column == "x" and len(rows) > 1)


def test_a_code_that_first_comes_in_new_rows_is_a_blank():
    planted(table(50), "y", -999).write_csv("val.csv")
    data = load(table(), val_path="val.csv")
    assert len(data.val) == 49
    coded, empty = (encoded(data, planted(table(), "x", value)) for value in (-999, None))
    assert np.array_equal(coded, empty)


def test_keep_leaves_every_number_as_it_is():
    frame = planted(table(), "x", -9999)
    data = load(frame, outliers="keep", val=0.0)
    x = frame["x"].to_numpy()
    assert data.train.x[:, 0] == pytest.approx((x - x.mean()) / x.std(), abs=1e-5)


@given(st.floats(50, 1e90), st.sampled_from([-1, 1]))
def test_no_new_value_is_far_out_once_encoded(value, sign):
    data = load(table())
    assert np.abs(encoded(data, planted(table(9), "x", sign * value))).max() < 4


def test_an_extreme_that_the_target_follows_keeps_its_scale():
    frame = planted(planted(table(), "x", 412.5), "y", 825.0)
    assert load(frame, val=0.0).encoder.inputs[0].high == 412.5
    amounts = table().with_columns(x=(2 * pl.col("x")).exp()).with_columns(y=pl.col("x") + 1)
    assert load(amounts, "amounts.csv").encoder.feature_names == ["x", "z"]


@pytest.mark.parametrize("preset", [["trainer.max_epochs=40"], ["preset=best", "model.hidden=[8]"]])
def test_a_wild_value_and_a_long_tail_spoil_no_model(preset):
    def spoiled(frame):
        return planted(frame.with_columns(x=(3 * pl.col("x")).exp()), "z", 123456.7)

    run = trainkit.train(*preset, data=spoiled(table()), target="y", quiet=True)
    new = spoiled(table(seed=1))
    with pytest.warns(UserWarning, match="far outside"):
        misses = run.predict(new)["prediction"] - new["y"]
    assert (misses**2).mean() ** 0.5 < 0.4  # the noise is 0.2, and the mean leaves 2.2


def test_the_stored_steps_and_their_words_give_the_features():
    frame = table().with_columns(x=(3 * pl.col("x")).exp())
    data = load(frame, val=0.0)
    stored = data.encoder.model_dump()["inputs"][0]
    logs = np.arcsinh((frame["x"].to_numpy() - stored["log"]["origin"]) / stored["log"]["unit"])
    assert data.train.x[:, 0] == pytest.approx((logs - stored["mean"]) / stored["scale"], abs=1e-5)
    assert "asinh((value - log.origin) / log.unit)" in data.encoder.describe_inputs()
    assert data.encoder.feature_at((0,)) == ("x (log)", None)


def with_target(marks, value, low=10, high=200):
    """`marks` picks the rows of `value`, given the features and a uniform number for each."""
    frame, random = table(600), np.random.default_rng(1)
    others = random.uniform(low, high, 600).round(2)
    is_marked = marks(frame["x"].to_numpy(), frame["z"].to_numpy(), random.random(600))
    return frame.with_columns(y=np.where(is_marked, value, others))


def rows_kept(frame, **keys):
    data = load(frame, **keys)
    return len(data.train) + len(data.val)


@pytest.mark.parametrize(
    "frame",
    [
        with_target(lambda x, z, u: x > 1, 5000),
        with_target(lambda x, z, u: u < 0.1, 5000),
        with_target(lambda x, z, u: x > 2.2, -500),
        with_target(lambda x, z, u: x + z > 1.5, -1),
        with_target(lambda x, z, u: abs(z) < 0.2, -100),
        with_target(lambda x, z, u: x < -0.5, -1, 0.5, 3),
        table(600).with_columns(y=np.resize([199, 299, 349, 999], 600)),
    ],
)
def test_a_real_extreme_of_the_target_is_kept(frame):
    assert rows_kept(frame) == 600
    assert "(or data.blanks=[" in " ".join(load(frame).notes)


@pytest.mark.parametrize("code", [-1, 999, 9999.99])
def test_a_code_that_nothing_predicts_leaves_the_target(code):
    scattered = with_target(lambda x, z, u: u < 0.15, code)
    together = scattered.with_columns(x=pl.when(pl.col("y") != code).then("x"))
    outage = planted(with_target(lambda x, z, u: u < 0, 0), "y", code, range(200, 290))
    for frame in (scattered, together, outage.with_columns(date=pl.int_range(600).cast(pl.Date))):
        assert rows_kept(frame) == (frame["y"] != code).sum()


def test_an_unmistakable_code_leaves_the_target_wherever_it_falls():
    frame = with_target(lambda x, z, u: x > 1, -9999)
    assert rows_kept(frame) == (frame["y"] > 0).sum()
    assert rows_kept(planted(table().with_columns(y=np.arange(400) % 3), "y", -999)) == 399


def test_a_target_that_could_be_either_stops_the_run():
    with pytest.raises(UserError, match=r"999, in .* may be real or a code"):
        load(with_target(lambda x, z, u: x > 1, 999))
    bets = with_target(lambda x, z, u: u < 0.5, -1, 0.5, 3)
    with pytest.raises(UserError, match=r'column "y": -1, .*blanks=\[-1\].*outliers=keep'):
        load(bets)
    assert rows_kept(bets, outliers="keep") == 600
    assert rows_kept(bets, blanks=[-1]) == (bets["y"] > 0).sum()
