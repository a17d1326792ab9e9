import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from trainkit.evaluation.verdict import judge
from trainkit.report.terminal.results import show_results
from trainkit.runs.record import read_run, write_run

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)


@quick
@given(st.integers(0, 1000), st.integers(2, 5))
def test_classification_figures_match_scikit_learn(make_dataset, assessed, seed, classes):
    rng = np.random.default_rng(seed)
    y = np.where(np.arange(200) % 3, np.arange(200) // 3 % classes, 0)
    logits = (np.eye(classes)[y] + rng.normal(size=(200, classes))).astype(np.float32)
    record = assessed(make_dataset(rng.normal(size=(200, 2)), y), logits)
    chances, actual = softmax(logits[160:].astype(float), 1), y[160:]
    predicted = chances.argmax(1)
    ranked = chances[:, 1] if classes == 2 else chances
    expected = {
        "accuracy": metrics.accuracy_score(y[:160], logits[:160].argmax(1)),
        "val_loss": metrics.log_loss(actual, chances),
        "val_accuracy": metrics.accuracy_score(actual, predicted),
        "val_balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted),
        "val_f1": metrics.f1_score(actual, predicted, average="macro"),
        "val_roc_auc": metrics.roc_auc_score(actual, ranked, multi_class="ovr"),
    }
    assert {name: record.final[name] for name in expected} == pytest.approx(expected, rel=1e-6)
    assert record.baseline.kind == "majority"
    assert record.baseline.accuracy == np.mean(actual == 0)
    counts = metrics.confusion_matrix(actual, predicted).tolist()
    assert record.evidence["confusion"]["counts"] == counts
    for miss in record.evidence["misread"]:
        assert miss["actual"] == f"c{y[miss['row'] - 1]}" != miss["predicted"]
        assert miss["probability"] == pytest.approx(chances[miss["row"] - 161].max())


@pytest.mark.parametrize(("mean", "scale"), [(0, 1), (311_000, 5), (1, 5e-4), (4e5, 1.35e5)])
def test_regression_figures_are_in_the_targets_units(make_dataset, assessed, mean, scale):
    scaled, outputs = np.random.default_rng(0).normal(size=(2, 100))
    y, predicted = scaled * scale + mean, outputs * scale + mean
    record = assessed(make_dataset(outputs[:, None], y, mean=mean, scale=scale), outputs)
    mse = metrics.mean_squared_error(y[80:], predicted[80:])
    naive = np.mean((y[80:] - y[:80].mean()) ** 2)
    expected = {
        "val_loss": mse,
        "val_rmse": mse**0.5,
        "val_mae": metrics.mean_absolute_error(y[80:], predicted[80:]),
        "val_r2": metrics.r2_score(y[80:], predicted[80:]),
    }
    assert {name: record.final[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert record.baseline.mse == pytest.approx(naive)
    assert record.verdict.gain == pytest.approx(100 * (1 - mse / naive), rel=1e-5)
    assert record.verdict.text.startswith("no (by -")
    assert record.evidence["predictions"]["actual"] == pytest.approx(y[80:])
    low, high = record.intervals["val_rmse"]
    assert low < mse**0.5 < high


def test_a_constant_target_has_no_r2_and_cannot_be_beaten(make_dataset, assessed):
    record = assessed(make_dataset(np.arange(50)[:, None], np.full(50, 0.1)), np.full(50, 0.1))
    assert record.final["val_r2"] is None
    assert not record.beats_baseline
    assert record.verdict.gain is None
    assert "%" not in record.verdict.text


def test_twelve_points_on_a_line_earn_a_yes(make_dataset, assessed, capsys):
    x, line = np.linspace(-1, 1, 12), {"a": 1.9854612, "b": 0.9999984}
    record = assessed(
        make_dataset(x[:, None], 2 * x + 1, val=0),
        line["a"] * x + line["b"],
        line=line,
        config={"data": {"source": "fit"}},
    )
    show_results(record)
    printed = capsys.readouterr().out
    assert "\nbeats baseline: yes (by 99.99%)\n" in printed
    assert "a=1.98546, b=0.999998" in printed
    assert "Scored on the training rows" in printed
    assert not record.intervals


def test_guessing_random_labels_never_earns_a_yes(make_dataset, assessed):
    rng = np.random.default_rng(0)
    data = make_dataset(rng.normal(size=(1250, 2)), rng.integers(10, size=1250), val=0.8)
    records = [assessed(data, rng.normal(size=(1250, 10))) for _ in range(60)]
    lucky = [record.verdict for record in records if record.verdict.gain > 0]
    assert len(lucky) > 5
    assert all(verdict.text == f"no (by {verdict.gain:.2f}%, within noise)" for verdict in lucky)
    assert all("no_signal" in [found.kind for found in record.findings] for record in records)


def test_a_series_is_judged_against_its_best_naive_forecast(make_dataset, assessed):
    walk = np.cumsum(np.random.default_rng(0).normal(size=2001))
    last, y = walk[:-1], walk[1:]
    forecasts = {"last value": last[1600:, None], "seasonal (12)": y[1588:-12, None]}
    data = make_dataset(last[:, None, None], y, kind="series", forecasts=forecasts)
    record = assessed(data, last + 0.5)
    assert record.baseline.mse == pytest.approx(np.mean(np.diff(walk)[1600:] ** 2))
    assert [entry.kind for entry in record.other_baselines] == ["mean", "seasonal (12)", "linear"]
    assert not record.beats_baseline
    assert record.verdict.text.endswith("against the last value forecast")


def test_a_linear_model_is_as_good_only_where_the_truth_is_linear(make_dataset, assessed):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    for truth, as_good in ((2 * x, True), (x**2, False)):
        record = assessed(make_dataset(x[:, None], truth + noise), truth)
        assert record.beats_baseline
        assert record.verdict.linear_is_as_good == as_good


def test_a_linear_model_that_is_far_ahead_is_called_better(make_dataset, assessed, capsys):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    data = make_dataset(x[:, None], 4 * x + noise)
    assert not assessed(data, 4 * x).verdict.linear_is_better
    show_results(assessed(data, 2 * x))
    assert "does better than the network" in capsys.readouterr().out


def test_a_modest_gain_is_believed_once_the_linear_model_shows_a_signal():
    def wrong_in(rows):
        return 1.0 * np.isin(np.arange(200), rows)

    baseline, model = wrong_in(range(100)), wrong_in(range(35, 118))  # 35 wins, 18 losses: p=0.014
    assert judge(model, baseline, linear=baseline).text == "no (by 17.00%, within noise)"
    assert judge(model, baseline, linear=wrong_in(range(70))).text == "yes (by 17.00%)"
    lucky = wrong_in(range(35, 130))
    assert not judge(lucky, baseline, linear=wrong_in(range(70))).beats


def test_a_test_split_is_scored_shown_and_recorded(make_dataset, assessed, tmp_path, capsys):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    y = 1e6 * (x + noise)
    data = make_dataset(x[:, None], y, scale=1e6)
    data = dataclasses.replace(data, test=make_dataset(x[:, None], y, 0.1, scale=1e6).val)
    record = assessed(data, x, chosen_on_validation=True, evidence={"layers": []})
    assert record.final["test_mae"] == pytest.approx(1e6 * np.abs(noise[90:]).mean())
    assert "layers" in record.evidence
    write_run(tmp_path, record)
    assert read_run(tmp_path) == record
    show_results(record)
    printed = capsys.readouterr().out
    assert "chose this epoch" in printed
    assert max(len(line) for line in printed.split("Findings")[0].splitlines()) <= 80


@pytest.mark.parametrize("bad", [np.inf, np.nan, 3e38])
@pytest.mark.parametrize("y", [np.arange(40) % 2, np.arange(40.0)])
def test_outputs_that_overflow_still_give_a_record(make_dataset, assessed, tmp_path, bad, y):
    data = make_dataset(np.zeros((40, 1)), y)
    outputs = np.zeros((40, data.out_features))
    outputs[-1, 0] = bad
    record = assessed(data, outputs)
    write_run(tmp_path, record)
    assert not read_run(tmp_path).beats_baseline
