"""Under the defaults, a score holds for new rows and a verdict is earned either way."""

import re
import signal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, recall_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import trainkit
from trainkit.common.statistics import error_interval
from trainkit.report.terminal.results import show_results
from trainkit.runs.record import read_run
from trainkit.training.callbacks import checkpointer

TABLE = ("task=table", "data.path=rows.csv", "data.target=y")


def rows(count, seed, offset=0.0, signal=1.0, columns=20):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, columns))
    odds = np.exp(offset + signal * (x[:, 0] - x[:, 1]))
    y = np.where(rng.random(count) < odds / (1 + odds), "yes", "no")
    return pl.DataFrame(x).with_columns(y=y)


def loss_on(new, run):
    return log_loss(new["y"] == "yes", run.predict(new)["probability_yes"])


def test_training_on_all_rows_is_at_least_as_good_as_holding_some_out():
    def bent(frame):  # something that takes a network some epochs to learn
        return frame.with_columns(column_0=pl.col("column_0") * pl.col("column_2").sign())

    bent(rows(600, seed=0, signal=2, columns=6)).write_csv("rows.csv")
    new, losses = bent(rows(4000, seed=1, signal=2, columns=6)), {}
    for val in (0.2, 0):
        sweep = trainkit.sweep(*TABLE, f"data.val={val}", grid={"seed": range(4)}, quiet=True)
        losses[val] = np.mean([loss_on(new, run) for run in sweep.runs])
    assert losses[0] <= losses[0.2]
    for run in sweep.runs:
        assert (run.record.verdict, run.record.shapes["train_x"][0]) == (None, 600)
    alone = trainkit.train(*TABLE, "data.val=0", "seed=3", quiet=True)
    assert alone.final == pytest.approx(sweep.runs[3].final, rel=1e-3)


def test_training_rows_are_never_called_validation_rows(cli):
    rows(200, seed=0).write_csv("rows.csv")
    settings = (*TABLE, "data.val=0", "monitor=val_f1", "trainer.max_epochs=5")
    shown = (
        cli("run", *settings, "out=run").out
        + cli("run", "-m", *settings, "seed=0,1", "out=sweep").out
    )
    assert "beats baseline" not in shown
    assert "by training F1" in shown
    shown += Path("sweep/summary.csv").read_text()
    shown += " ".join(EventAccumulator("run").Reload().Tags()["scalars"])
    for folder in ("run", "sweep"):
        page = Path(cli("report", folder).out.strip()).read_text()
        shown += re.sub(r"(?s)<(script|details)[^>]*>.*?</\1>", "", page)
    assert not re.findall(r"(?i)validation|(?<!=)\bval[_/]", shown)


def test_rows_too_few_to_rehearse_on_still_train(cli):
    Path("rows.csv").write_text("x,y\n1.5,a\n2.5,b\n")
    assert cli("run", *TABLE, "data.val=0", "trainer.max_epochs=3", "out=run").status == 0
    assert read_run(Path("run")).verdict is None


def test_a_rare_class_is_judged_on_its_probabilities_and_they_stay_calibrated():
    rows(5000, seed=0, offset=-3.6, signal=0.8, columns=4).write_csv("rows.csv")
    new = rows(20_000, seed=1, offset=-3.6, signal=0.8, columns=4)
    plain, balanced = (
        trainkit.train(*TABLE, f"loss.class_weights={weights}", quiet=True)
        for weights in ("none", "balanced")
    )
    for run in (plain, balanced):
        assert re.fullmatch(r"yes \(by [\d.]+%\) on log loss", run.record.verdict.text)
        assert not any(finding.suggestion for finding in run.record.findings)
        rate = run.predict(new)["probability_yes"].mean()
        assert rate == pytest.approx((new["y"] == "yes").mean(), rel=0.25)
    recalls = [
        recall_score(new["y"], run.predict(new)["prediction"], pos_label="yes")
        for run in (plain, balanced)
    ]
    assert recalls[0] < 0.2 < 0.5 < recalls[1]


def test_each_fold_of_a_stack_is_calibrated_by_its_own_class_weights():
    rows(203, seed=0, offset=-2).write_csv("rows.csv")
    settings = ("loss.class_weights=balanced", "data.folds=7", "trainer.max_epochs=3")
    for run in trainkit.sweep(*TABLE, *settings, quiet=True).runs:
        kept = run.record.history[run.record.kept_epoch - 1]
        assert kept["val_loss"] == pytest.approx(run.final["val_loss"], rel=1e-5)


@pytest.mark.parametrize("offset", [0, -3])
def test_noise_earns_no_yes_on_labels_or_probabilities(offset):
    rows(1000, seed=0, offset=offset, signal=0, columns=4).write_csv("rows.csv")
    grid = {"data.seed": range(8), "seed": range(3)}
    sweep = trainkit.sweep(*TABLE, "trainer.max_epochs=15", grid=grid, quiet=True)
    assert not any(run.record.beats_baseline for run in sweep.runs)


@pytest.mark.parametrize("patience", ["null", "20"])
def test_a_loss_that_stays_finite_but_huge_has_diverged(patience, cli):
    settings = ("optim=sgd", "optim.lr=1000", f"early_stopping.patience={patience}")
    printed = cli("run", "task=iris", *settings, "out=run")
    assert (printed.status, read_run(Path("run")).status) == (1, "diverged")
    assert "yes" not in printed.out


def test_a_loss_that_unscaled_inputs_make_huge_has_not_diverged():
    frame = rows(200, seed=0, columns=2).with_columns(pl.exclude("y") * 1e4)
    settings = ("data.scaling=none", "model=linear", "optim.lr=1e-7", "trainer.max_epochs=2")
    record = trainkit.train(*settings, data=frame, target="y", quiet=True).record
    assert (record.status, record.final["loss"] > 100) == ("finished", True)


def test_exporting_weights_with_many_times_the_best_loss_is_a_finding(make_dataset, assessed):
    y = np.arange(150) % 3
    logits = 9.0 * np.eye(3)[y]
    logits[-1] = logits[-2]  # one confident mistake makes the whole rise
    history = [
        {"epoch": epoch, "lr": 0.01, "loss": 0.5 / epoch, "val_loss": loss}
        for epoch, loss in enumerate([0.5, 0.1, 0.023, 0.1, 0.2, 0.3, 0.3, 0.3], 1)
    ]
    record = assessed(make_dataset(np.zeros((150, 1)), y), logits, history=history)
    assert [finding.kind for finding in record.findings] == ["overfit"]


@pytest.mark.parametrize(("sigma", "rows_held_out"), [(0.5, 100), (1, 40), (1, 400), (1.5, 200)])
def test_the_interval_of_a_squared_error_covers_under_log_normal_noise(sigma, rows_held_out):
    noise = np.random.default_rng(0).lognormal(sigma=sigma, size=(400, 5 * rows_held_out))
    truth = np.expm1(sigma**2) * np.exp(sigma**2)
    errors = (noise - np.exp(sigma**2 / 2)) ** 2
    found = [error_interval(e[:rows_held_out], others=e[rows_held_out:]) for e in errors]
    assert np.mean([low <= truth <= high for low, high in found]) > 0.88


def test_normal_noise_keeps_its_narrow_interval():
    for errors in np.random.default_rng(0).normal(size=(20, 1000)) ** 2:
        plain, pooled = (error_interval(errors[:200], others=e) for e in (None, errors[200:]))
        assert pooled == pytest.approx(plain, rel=0.06)


def test_a_tail_too_heavy_to_tell_is_named(make_dataset, assessed, capsys):
    y = np.random.default_rng(0).lognormal(sigma=0.5, size=500)
    y[3] = 300
    show_results(assessed(make_dataset(np.zeros((500, 1)), y), np.ones(500)))
    assert "tail is too heavy" in capsys.readouterr().out


def test_a_stack_of_planned_lengths_resumes_to_the_same_figures(cli, monkeypatch):
    rows(200, seed=0, columns=3).write_csv("rows.csv")
    sweep = ("run", "-m", *TABLE, "data.val=0", "optim.lr=0.003,0.03", "trainer.max_epochs=12")
    cli(*sweep, "out=unbroken")
    save = checkpointer.save_checkpoint

    def save_and_stop(path, module, *rest):
        save(path, module, *rest)
        if module.learners and module.average.total is not None and module.average.total[0].any():
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(checkpointer, "SECONDS_BETWEEN_SAVES", -1.0)
        patch.setattr(checkpointer, "TRAINING_PER_SAVE", -1000)
        patch.setattr(checkpointer, "save_checkpoint", save_and_stop)
        assert cli(*sweep, "out=broken").status == 143
    assert cli("resume", "broken").status == 0
    for file in Path("unbroken").glob("*/run.json"):
        assert read_run(Path("broken", file.parent.name)).final == read_run(file.parent).final


def test_a_loss_that_bounces_above_that_of_guessing_is_a_finding(make_dataset, assessed):
    y = np.arange(150) % 3
    history = [{"epoch": n, "lr": 1, "loss": 1.5 + n % 2, "val_loss": 2} for n in range(1, 11)]
    record = assessed(make_dataset(np.zeros((150, 1)), y), np.zeros((150, 3)), history=history)
    assert "does not settle" in record.findings[0].message
