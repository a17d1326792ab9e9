"""The published figures of the eight tasks that ship."""

import json
import statistics

import numpy as np
import pytest

import trainkit
from trainkit.runs.record import read_run


def mean_over_seeds_and_splits(task, figure, seeds, splits):
    sweep = trainkit.sweep(
        f"task={task}", f"seed=range({seeds})", f"data.seed=range({splits})", quiet=True
    )
    return statistics.fmean(run.final[figure] for run in sweep.runs), sweep.runs[0].record


def test_fit_shows_the_four_steps_of_each_update(cli, tmp_path):
    printed = cli("run", "task=fit", "out=fit")
    first = printed.out.split("update 1 ")[1].split("update 2 ")[0]
    steps = [
        "predictions",
        "loss",
        "grad_a=-1.575758",
        "grad_b=-2.000000",
        "a=0.157576  b=0.200000",
    ]
    assert [first.index(step) for step in steps] == sorted(first.index(step) for step in steps)
    assert "a=1.98546, b=0.999998" in printed.out
    assert "training rows" in printed.out
    trace = read_run(tmp_path / "fit").trace
    y = 2 * np.linspace(-1, 1, 12) + 1
    assert len(trace) == 60
    assert trace[0]["loss"] == pytest.approx((y**2).mean())
    assert trace[0]["prediction_gradients"] == pytest.approx(-2 * y / 12, abs=1e-6)


@pytest.mark.parametrize("x", [np.arange(1, 11), np.arange(1990, 2024), np.linspace(0, 1e-3, 20)])
def test_fit_converges_in_the_files_units(x, cli, tmp_path):
    y = 3.5 * x - 40 + np.random.default_rng(0).normal(0, x.std(), len(x))
    np.savetxt("points.csv", np.c_[x, y], delimiter=",", header="x,y", comments="")
    assert cli("fit", "points.csv", "--output", "fit").status == 0
    line = read_run(tmp_path / "fit").line
    assert [line["a"], line["b"]] == pytest.approx(np.polyfit(x, y, 1), rel=1e-3)


def test_slope():
    record = trainkit.train("task=slope", quiet=True).record
    assert record.line == {"w": pytest.approx(10, abs=0.01)}
    assert [update["epoch"] for update in record.trace] == list(range(1, 51))


def test_line():
    record = trainkit.train("task=line", quiet=True).record
    assert record.line == pytest.approx({"w": 2.4708, "b": 1.0012}, abs=5e-5)
    assert record.final["loss"] == pytest.approx(0.0353, abs=5e-5)


def test_iris_prints_its_story_in_order(cli, tmp_path):
    out = cli("run", "task=iris", "out=iris").out
    story = ["Data", "X [120, 4]", "y [120]", "4 batches an epoch", "0.weight", "403 parameters"]
    story += ["step 600", "accuracy", "0.3333", "beats baseline: yes", "Files"]
    at = 0
    for part in story:
        at = out.index(part, at)
    first = json.loads((tmp_path / "iris/model.json").read_text())["parameters"][0]
    assert first == {"name": "0.weight", "shape": [16, 4]}


def test_iris_over_twenty_splits():
    assert mean_over_seeds_and_splits("iris", "val_accuracy", 2, 20)[0] > 0.93


def test_house():
    r2, record = mean_over_seeds_and_splits("house", "val_r2", 2, 2)
    assert r2 == pytest.approx(0.99, abs=0.007)
    assert (record.shapes["train_y"], record.parameter_count) == ([320, 1], 369)
    assert record.history[-1]["step"] == 1500
    assert 8_000 < record.final["val_rmse"] < 20_000


def test_digits():
    accuracy, record = mean_over_seeds_and_splits("digits", "val_accuracy", 2, 3)
    assert accuracy >= 0.9528
    assert (record.shapes["train_x"], record.parameter_count) == ([1437, 1, 8, 8], 666)
    assert record.baseline.figures["accuracy"] == pytest.approx(0.10, abs=0.01)


def test_sine():
    loss, record = mean_over_seeds_and_splits("sine", "val_loss", 3, 1)
    assert loss <= 0.005
    assert (record.shapes["train_x"], record.shapes["val_x"]) == ([780, 20, 1], [180, 20, 1])
    assert record.parameter_count == 273
    mean = next(b for b in (record.baseline, *record.other_baselines) if b.kind == "mean")
    assert mean.figures["mse"] == pytest.approx(0.5, abs=0.05)


def test_synthetic_has_nothing_to_learn_and_says_so():
    for run in trainkit.sweep("task=synthetic", "seed=0,1", "data.seed=0,1", quiet=True).runs:
        assert run.record.parameter_count == 26_634
        assert not run.record.beats_baseline
        assert "no_signal" in [finding.kind for finding in run.record.findings]
