"""The model that a folder stands for: a refit, or a sweep's winner over its folds."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trainkit
from trainkit.launch import refit
from trainkit.runs.record import read_run

QUICK = ("trainer.max_epochs=12", "early_stopping.patience=2", "optim.lr=0.05")


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(120, 2)).round(3), columns=["a", "b"])
    frame["day"] = pd.date_range("2020-01-01", periods=120)
    frame["size"] = (50 + 10 * frame.a + random.normal(size=120)).round(2)
    frame["kind"] = np.where(frame.b + random.normal(size=120) > 0.5, "rare", "usual")
    frame.to_csv("rows.csv", index=False)
    return frame


def train(*overrides, target="size", launch=trainkit.train, **settings):
    return launch(*QUICK, *overrides, data="rows.csv", target=target, quiet=True, **settings)


def test_a_refit_is_the_run_on_all_rows_and_leaves_its_scores_alone(rows, cli):
    plain, run = train(out="plain"), train("refit=true", out="run")
    assert run.final == plain.final
    assert read_run(Path("run/refit")).shapes["train_x"][0] == len(rows)
    # With data.val=0, a rehearsal on the same split finds the same epoch.
    by_hand = train("data.val=0", out="by_hand")
    assert run.predict(rows).equals(by_hand.predict(rows))
    assert not run.predict(rows).equals(plain.predict(rows))
    assert json.loads(cli("compare", "run", "--json").out)["runs"] == 1
    assert "bit for bit" in cli("reproduce", "run").out


def test_a_refit_takes_a_validation_file_and_leaves_the_test_rows(rows):
    rows.assign(a=rows.a + 0.01)[:30].to_csv("more.csv", index=False)
    run = train("refit=true", "data.val_path=more.csv", "data.test=0.25", out="run")
    again = read_run(run.folder / "refit")
    assert (again.shapes["train_x"][0], again.shapes["test_x"][0]) == (90 + 30, 30)


def test_an_unfinished_refit_is_refused_until_it_is_resumed(rows, cli, monkeypatch):
    expected = train("refit=true", out="whole").predict(rows)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(refit, "dispatch", lambda *_: (_ for _ in ()).throw(OSError("full")))
        train("refit=true", out="run")
    assert "trainkit resume run" in cli("predict", "run", "rows.csv").err
    assert cli("resume", "run").status == 0
    written = Path("run/refit/run.json").stat().st_mtime_ns
    assert cli("resume", "run/refit").status == 0
    assert Path("run/refit/run.json").stat().st_mtime_ns == written
    for _ in range(2):
        assert cli("resume", "run").status == 0
        assert trainkit.load("run").predict(rows).equals(expected)
        Path("run/refit/model.json").unlink()


def test_overwriting_takes_the_refit_but_not_a_run_of_that_name(rows):
    train("refit=true", out="run")
    train("overwrite=true", out="run")
    assert not Path("run/refit").exists()
    train(out="run/refit")
    with pytest.raises(trainkit.UserError, match="is in the way"):
        train("refit=true", "overwrite=true", out="run")


def test_a_split_in_time_points_to_refit(rows, cli):
    command = ("table", "rows.csv", "--target", "size", *QUICK)
    assert "add refit=true" in cli(*command, "data.time=day").out
    assert "add refit=true" not in cli(*command, "data.time=day", "refit=true").out
    assert "add refit=true" not in cli(*command).out


@pytest.mark.parametrize(
    ("target", "column"), [("size", "prediction"), ("kind", "probability_rare")]
)
def test_a_sweep_predicts_with_its_winner_averaged_over_folds(rows, cli, target, column):
    grid = {"optim.lr": [1e-6, 0.05]}
    sweep = train("data.folds=3", target=target, launch=trainkit.sweep, grid=grid, out="sweep")
    folds = [run for run in sweep.runs if run.record.settings["optim.lr"] == 0.05]
    expected = np.mean([run.predict(rows)[column] for run in folds], axis=0)
    shutil.move("sweep", "moved")
    np.testing.assert_allclose(trainkit.load("moved").predict(rows)[column], expected)
    assert cli("explain", "moved").status == 0
    assert "refit=true" in cli("export", "moved", "--onnx", "model.onnx").err


def test_a_sweep_refits_only_its_winner(rows, cli):
    grid = {"optim.lr": [1e-6, 0.05]}
    sweep = train("data.folds=3", "refit=true", launch=trainkit.sweep, grid=grid, out="sweep")
    again = read_run(sweep.folder / "refit")
    epochs = [run.record.kept_epoch for run in sweep.runs[3:]]
    assert (again.config["optim"]["lr"], again.kept_epoch) == (0.05, np.median(epochs))
    assert len(sweep.runs) == 6
    assert trainkit.load(sweep).path == sweep.folder / "refit/model.json"
    assert trainkit.load(sweep.best).path == sweep.best.folder / "model.json"
    assert cli("explain", "sweep").status == 0


def test_of_folds_in_time_only_the_last_predicts(rows):
    sweep = train("data.folds=3", "data.time=day", launch=trainkit.sweep, out="sweep")
    assert trainkit.load(sweep).path == sweep.runs[-1].folder / "model.json"
