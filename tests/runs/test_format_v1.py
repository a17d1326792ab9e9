"""Files of format v1, as the first release wrote them, must always open. Never rewrite them."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trainkit
from trainkit.config.nested import flatten
from trainkit.runs.record import read_run, write_run


@pytest.fixture(autouse=True)
def stored(in_a_scratch_folder):
    shutil.copytree(Path(__file__).with_name("v1"), ".", dirs_exist_ok=True)


def test_a_record_opens_whole(cli):
    original = json.loads(Path("finished/run.json").read_text())
    write_run(Path(), read_run(Path("finished")))
    assert flatten(original).items() <= flatten(json.loads(Path("run.json").read_text())).items()
    statuses = [cli(command, "finished").status for command in ("compare", "report", "explain")]
    assert statuses == [0, 0, 0]


def test_an_export_predicts_what_its_numbers_say():
    export = json.loads(Path("finished/model.json").read_text())
    flower = {"sepal_length": 6.1, "sepal_width": 2.8, "petal_length": 4.7, "petal_width": 1.2}
    x = [(flower[i["column"]] - i["mean"]) / i["scale"] for i in export["preprocessing"]["inputs"]]
    w = {name: np.array(values) for name, values in export["weights"].items()}
    odds = np.exp(w["2.weight"] @ np.tanh(w["0.weight"] @ x + w["0.bias"]) + w["2.bias"])
    predicted = trainkit.load("finished").predict(flower)
    assert predicted["probability_versicolor"][0] == pytest.approx(odds[1] / odds.sum(), rel=1e-5)


@pytest.mark.parametrize(("folder", "trial"), [("interrupted", ""), ("sweep", "0_seed=0")])
def test_a_checkpoint_resumes_to_the_stored_figures(folder, trial, cli):
    printed = cli("resume", folder)
    assert (printed.status, "resuming after epoch 2" in printed.out) == (0, True), printed.err
    expected = read_run(Path("finished")).final
    assert read_run(Path(folder, trial)).final == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", ["ensemble", "forecaster", "gru", "images"])
def test_each_kind_of_export_predicts_as_it_did(kind, cli, monkeypatch):
    monkeypatch.chdir(Path("exports", kind))
    [given] = Path().glob("input.*")
    assert cli("predict", "model.json", given, "--output", "now.csv").status == 0
    assert_frame_equal(pl.read_csv("now.csv"), pl.read_csv("predicted.csv"), rel_tol=1e-5)


def test_a_sweep_stopped_inside_an_epoch_ends_as_the_unbroken_one(cli):
    """It has dropout, label smoothing and early stopping, and half of its trials had finished."""
    assert cli("resume", "mid-epoch").status == 0
    for trial, final in json.loads(Path("mid-epoch/unbroken.json").read_text()).items():
        now = read_run(Path("mid-epoch", trial)).final
        assert {name: now[name] for name in final} == pytest.approx(final, rel=1e-4)
    ranking = json.loads(cli("compare", "mid-epoch", "--json").out)
    assert (ranking["differing"], ranking["ranked_by"]) == (["optim.lr"], "val_loss")
