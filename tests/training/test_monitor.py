"""One figure picks the epoch, prunes, steers a search and ranks a sweep."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import optuna
import polars as pl
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn import metrics as reference

import trainkit
from trainkit.runs.record import read_run

TABLE = ("task=table", "data.path=loans.csv", "data.target=late")
SHORT = (*TABLE, "trainer.max_epochs=12")


@pytest.fixture(autouse=True)
def loans(in_a_scratch_folder):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4))
    late = np.where(x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=500) > 1.6, "yes", "no")
    frame = pl.DataFrame(x, schema=list("abcd")).with_columns(late=late)
    frame[:350].write_csv("loans.csv")
    frame[350:].write_csv("later.csv")


def column(record, name):
    return [row[name] for row in record.history]


@pytest.mark.parametrize(
    ("settings", "name", "pick"),
    [
        ("monitor=val_roc_auc", "val_roc_auc", np.argmax),
        ("monitor=val_average_precision", "val_average_precision", np.argmax),
        ("monitor=val_recall monitor_mode=min", "val_recall", np.argmin),
        ("loss.class_weights=balanced", "val_objective", np.argmin),
        ("loss.class_weights=balanced monitor=val_loss", "val_loss", np.argmin),
    ],
)
def test_it_picks_the_epoch_and_ranks_the_sweep(settings, name, pick):
    grid = {"optim.lr": [0.001, 0.01, 0.1], "seed": [0, 1]}
    sweep = trainkit.sweep(*SHORT, *settings.split(), grid=grid, quiet=True)
    records = [run.record for run in sweep.runs]
    for record in records:
        assert record.stack.size > 1
        assert record.kept_epoch == pick(column(record, name)) + 1
        assert record.final[name] == pytest.approx(
            record.history[record.kept_epoch - 1][name], 1e-5
        )
    finals = np.array([record.final[name] for record in records])
    assert sweep.comparison.ranked_by == name
    winner = grid["optim.lr"][pick(finals.reshape(3, 2).mean(1))]
    assert sweep.comparison.groups[0].settings == {"optim.lr": winner}
    with (sweep.folder / "summary.csv").open() as file:
        assert float(next(csv.DictReader(file))[name]) == finals[pick(finals)]


def test_a_trial_stops_at_the_same_epoch_in_a_stack_as_alone():
    settings = (*TABLE, "monitor=val_f1", "early_stopping.patience=2", "trainer.precision=64")
    for run in trainkit.sweep(*settings, grid={"seed": range(3)}, quiet=True).runs:
        alone = trainkit.train(*run.record.overrides, quiet=True).record
        assert column(alone, "val_f1") == pytest.approx(column(run.record, "val_f1"))
        assert len(alone.history) == alone.kept_epoch + 2


def test_it_prunes_and_steers_a_search(cli):
    search = ("optim.lr=tag(log,interval(0.00001,0.1))", "sweep.trials=8", "sweep.batch=8")
    printed = cli("run", "-m", *SHORT, *search, "monitor=val_roc_auc", "out=search")
    records = [read_run(file.parent) for file in sorted(Path("search").glob("*/run.json"))]
    at_the_rung = np.array([max(column(record, "val_roc_auc")[:5]) for record in records])
    pruned_there = [record.status == "pruned" and len(record.history) == 5 for record in records]
    assert pruned_there == list(at_the_rung < np.median(at_the_rung))
    storage = JournalStorage(JournalFileBackend("search/study.log"))
    best = max(record.final["val_roc_auc"] for record in records if record.status == "finished")
    assert optuna.load_study(study_name="trainkit", storage=storage).best_value == best
    assert f"best val_roc_auc {best:.4f}" in printed.out
    assert "by validation ROC AUC" in printed.out
    assert cli("report", "search").status == 0


def test_a_sweep_over_losses_monitors_the_one_that_they_share():
    sweep = trainkit.sweep(*SHORT, "loss.label_smoothing=0,0.3", quiet=True)
    assert {run.record.monitor.name for run in sweep.runs} == {"val_loss"}
    again = trainkit.train(*shlex.split(sweep.comparison.command)[2:], quiet=True)
    assert again.final == pytest.approx(sweep.best.final)


def test_runs_with_different_monitors_are_ranked_by_the_standard_loss(cli):
    for smoothing in (0.1, 0.3):
        cli("run", *SHORT, f"loss.label_smoothing={smoothing}", f"out=runs/{smoothing}")
    ranking = json.loads(cli("compare", "runs", "--json").out)
    assert ranking["ranked_by"] == "val_loss"
    assert any("monitored different figures" in warning for warning in ranking["warnings"])


@pytest.mark.parametrize(
    "target",
    [
        "torchmetrics.MatthewsCorrCoef",
        "torchmetrics.classification.BinaryMatthewsCorrCoef",
        "torchmetrics.classification.MulticlassMatthewsCorrCoef",
    ],
)
def test_a_metric_of_ones_own_is_recorded_and_monitored(target):
    own = (f"metrics.mcc._target_={target}", "monitor=val_mcc", "data.val_path=later.csv")
    for run in trainkit.sweep(*SHORT, *own, grid={"seed": [0, 1]}, quiet=True).runs:
        answers = run.predict("later.csv")
        expected = reference.matthews_corrcoef(answers["late"], answers["prediction"])
        assert run.final["val_mcc"] == pytest.approx(expected, abs=1e-6)
        assert run.final["val_mcc"] == pytest.approx(max(column(run.record, "val_mcc")))
        recall = reference.recall_score(answers["late"], answers["prediction"], pos_label="yes")
        assert run.final["val_recall"] == pytest.approx(recall)


def test_a_metric_of_quantities_gets_their_units(cli):
    own = "metrics.miss._target_=torchmetrics.functional.mean_absolute_error"
    printed = cli("run", "task=house", "trainer.max_epochs=2", own, "data.test=0.1", "out=run")
    final = read_run(Path("run")).final
    assert (final["val_miss"], final["test_miss"]) == pytest.approx(
        (final["val_mae"], final["test_mae"])
    )
    assert "  miss " in printed.out


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("monitor=val_auc_roc", "val_roc_auc"),
        ("monitor=test_loss", "would let the test rows choose"),
        ("task=house monitor=val_accuracy", "val_rmse"),
        ("task=iris monitor=val_recall", 'no figure "val_recall"'),
        ("task=house data.positive=1", "is a quantity"),
        ("metrics.f1._target_=torchmetrics.F1Score", "records val_f1 itself"),
        ("metrics.m._target_=torchmetrics.ConfusionMatrix", "one number"),
        ("task=iris metrics.m._target_=torchmetrics.classification.BinaryAUROC", "two classes"),
        ("metrics.m._target_=torchmetrics.functional.accuracy monitor=val_m", "monitor_mode=max"),
        ("data.val=0.002 monitor=val_roc_auc", "undefined on these validation rows"),
        ("-m optim.lr=interval(0.01,0.1) monitor=val_f1,val_loss", "steers by one figure"),
    ],
)
def test_what_cannot_be_monitored_is_refused_before_training(settings, told, cli):
    printed = cli("run", *([] if "task=" in settings else TABLE), *settings.split())
    assert (printed.status, told in printed.err) == (2, True), printed.err
    assert not Path("runs").exists()


def test_the_users_code_sees_all_of_torchmetrics(run_py):
    Path("mine.py").write_text(
        "from torchmetrics.utilities import imports\n"
        "def seen(predictions, targets):\n"
        "    return float(bool(imports._SCIPY_AVAILABLE) and bool(imports._MATPLOTLIB_AVAILABLE))\n"
    )
    printed = run_py("trainer.max_epochs=1", "metrics.seen._target_=mine.seen", "out=run")
    assert printed.status == 0, printed.err
    assert read_run(Path("run")).final["val_seen"] == 1
