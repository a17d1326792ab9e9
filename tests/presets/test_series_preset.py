"""`preset=best` on series: accurate, and blind to whatever follows a forecast's origin."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import trainkit
from trainkit.models.autoregression import fit_autoregression

QUICK = "trainer.max_epochs=3"


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def train(frame, *overrides):
    words = ("task=sequence", "preset=best", *overrides)
    return trainkit.train(*words, data=frame, target="y", quiet=True)


def rolling(run, frame):
    return trainkit.load(run).predictions(frame, rolling=True).answers["prediction"].to_numpy()


def exported(run):
    """Without what held-out rows are meant to give: intervals, and where later history starts."""
    export = json.loads((run.folder / "model.json").read_text())
    del export["preprocessing"]["ending"], export["preprocessing"]["target"]["spread"]["margins"]
    return export


def linear_path(values, window, horizon=1, seasons=()):
    runs = sliding_window_view(values, window + horizon)
    weights, biases = fit_autoregression(runs[:, :window, None], runs[:, window:], seasons)
    return weights[..., 0].numpy(), biases.numpy()


def test_the_linear_path_finds_a_known_process_at_each_step_ahead():
    values = noise(20_000)
    for t in range(1, len(values)):
        values[t] += 0.7 * values[t - 1] + 0.3
    weights, biases = linear_path(values, window=12, horizon=3)
    decay = 0.7 ** np.arange(1, 4)
    np.testing.assert_allclose(weights[:, -1], decay, atol=0.03)
    np.testing.assert_allclose(weights[:, :-1], 0, atol=0.03)
    np.testing.assert_allclose(biases, 1 - decay, atol=0.05)


def test_the_linear_path_of_a_short_random_walk_is_the_last_value():
    [weights], _ = linear_path(noise(150).cumsum(), window=32)
    assert weights[-1] == pytest.approx(1, abs=0.1)
    assert np.abs(weights[:-1]).max() < 0.1


def test_the_linear_path_of_a_fixed_pattern_is_the_mean_of_earlier_seasons():
    values = np.tile(4 * noise(20, seed=1), 12) + noise(240)
    [weights], _ = linear_path(values, window=62, seasons=[20])
    np.testing.assert_allclose(weights, np.isin(np.arange(62, 0, -1), [20, 40, 60]) / 3, atol=0.06)


STEPS = np.arange(600)
SHAPES = {
    "trend": 0.2 * STEPS,
    "level shifts": np.repeat([0, 9, 3, -6, 5, 1, 12, 4, 60, 60], 60),
    "season": 0.05 * STEPS + np.tile(4 * noise(12, seed=1), 50),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_later_rows_are_forecast_nearly_down_to_their_noise(shape):
    frame = pl.DataFrame({"y": SHAPES[shape] + noise(600)})
    errors = rolling(train(frame[:480], "trainer.max_epochs=10"), frame) - frame["y"].to_numpy()
    # The noise is 1, which the last value makes 1.41. No one can foresee the shift at row 480.
    assert rmse(errors[520:]) < 1.3


def test_the_network_learns_what_no_line_can():
    values = 0.3 * noise(1000)
    for t in range(1, len(values)):
        values[t] += 1 - 0.9 * abs(values[t - 1])
    record = train(pl.DataFrame({"y": values}), "trainer.max_epochs=15").record
    [linear] = [each for each in record.other_baselines if each.kind == "linear"]
    assert record.final["val_rmse"] < 0.97 * linear.figures["rmse"]


def test_an_input_that_leads_the_target_serves_every_step_ahead():
    lead = noise(503, seed=1)
    frame = pl.DataFrame({"lead": lead[3:], "y": 2 * lead[:-3] + 0.1 * noise(500)})
    run = train(frame, QUICK, "data.inputs=[lead]", "data.horizon=3")
    assert run.final["val_rmse"] < 0.13
    np.testing.assert_allclose(run.predict(frame)["prediction"], 2 * lead[-3:], atol=0.15)


@pytest.mark.parametrize("values", [[5.0] * 40, list(range(40)), [3, 1, 4, 1, 5, 9, 2, 6]])
def test_constant_exact_and_very_short_series(values):
    frame = pl.DataFrame({"y": values})
    [forecast] = train(frame, QUICK).predict(frame)["prediction"]
    if len(values) == 40:
        assert forecast == pytest.approx(2 * values[-1] - values[-2], abs=0.01)
    else:
        assert 1 <= forecast <= 9


def test_nothing_after_a_forecasts_origin_influences_it():
    frame = pl.DataFrame({"y": noise(300).cumsum(), "other": noise(300, seed=1)})
    # Other test rows, with a season of their own, and after a blank that must not be bridged.
    frame[239, "other"] = None
    future = np.tile(100 * noise(10, seed=2), 6)
    changed = pl.concat([frame[:240], pl.DataFrame({"y": future, "other": future})])
    words = (QUICK, "data.test=0.2", "data.inputs=[other]", "data.horizon=2")
    run, rerun = train(frame, *words), train(changed, *words)
    assert exported(run) == exported(rerun)
    before, after = rolling(run, frame), rolling(run, changed)
    np.testing.assert_array_equal(before[:241], after[:241])
    assert (before[241:] != after[241:]).all()


def test_validation_rows_choose_only_the_epoch():
    values = noise(300).cumsum()
    changed = np.concatenate([values[:240], np.tile(100 * noise(10, seed=2), 6)])
    runs = [
        train(pl.DataFrame({"y": y}), QUICK, "early_stopping.patience=null")
        for y in (values, changed)
    ]
    assert exported(runs[0]) == exported(runs[1])


def test_the_window_covers_a_season_unless_the_user_names_one():
    frame = pl.DataFrame({"y": np.tile(4 * noise(70), 10) + noise(700, seed=1)})
    assert train(frame, "trainer.max_epochs=1").record.config["data"]["window"] > 70
    assert train(frame, "trainer.max_epochs=1", "data.window=1").record.shapes["val_x"][1] == 1


def test_it_reproduces_explains_and_exports(cli):
    run = trainkit.train("task=sine", "preset=best", QUICK, quiet=True)
    assert "bit for bit" in cli("reproduce", run.folder).out
    assert "linear.weight" in cli("explain", run.folder).out
    assert cli("export", run.folder, "--onnx", "sine.onnx").status == 0  # checked as it is written
