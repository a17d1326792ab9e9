import csv
import json
import shlex
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import trainkit
from trainkit.runs.record import read_run


def test_a_sweep_ends_with_a_ranking_a_summary_and_a_command_that_works(cli):
    printed = cli(
        "run", "-m", "optim.lr=0.0001,0.01", "seed=range(3)", "trainer.max_epochs=10", "out=s"
    )
    assert printed.status == 0
    rows = list(csv.DictReader(Path("s/summary.csv").read_text().splitlines()))
    losses = [float(row["val_loss"]) for row in rows]
    assert (len(rows), losses) == (6, sorted(losses))

    [command] = [line for line in printed.out.splitlines() if "trainkit run" in line]
    assert cli(*shlex.split(command)[1:], "out=again").status == 0
    winner = read_run(Path("s/3_optim.lr=0.01,seed=0"))
    assert read_run(Path("again")).final == pytest.approx(winner.final, rel=1e-4)
    assert json.loads(cli("compare", "s", "--json").out)["command"] == command.strip()


def test_a_dry_run_lists_trials_and_stacks_and_writes_nothing(cli):
    printed = cli("run", "-m", "model.hidden=[4],[8]", "seed=0,1", "sweep.dry_run=true")
    assert printed.status == 0
    assert printed.out.count("stack-") == 2
    assert "3_model.hidden=8,seed=1" in printed.out
    assert not list(Path().iterdir())


def test_cross_validation_needs_no_flag_and_scores_each_row_once(cli):
    assert cli("run", "task=house", "data.folds=4", "trainer.max_epochs=1", "out=cv").status == 0
    rows = [
        read_run(f.parent).evidence["predictions"]["rows"] for f in Path("cv").glob("*/run.json")
    ]
    assert sorted(row for fold in rows for row in fold) == list(range(1, 401))


def test_stacks_trained_side_by_side_equal_those_trained_in_turn(monkeypatch):
    arguments = (
        "model.hidden=[4],[8],[5]",
        "seed=0,1",
        "trainer.max_epochs=4",
        "model.dropout=0.1",
    )
    together = trainkit.sweep(*arguments, quiet=True)
    monkeypatch.setattr("trainkit.launch.forks.side_by_side", lambda jobs: 1)
    in_turn = trainkit.sweep(*arguments, quiet=True)
    assert [run.record.history for run in together.runs] == [
        run.record.history for run in in_turn.runs
    ]


SEARCH = ("optim.lr=tag(log,interval(0.00001,0.1))", "trainer.max_epochs=20", "sweep.batch=8")


def test_a_search_prunes_learns_and_keeps_its_study():
    search = trainkit.sweep(
        *SEARCH, "optim=choice(adam,adamw)", "model.hidden=[8],[8,8]", "sweep.trials=32", quiet=True
    )
    records = [run.record for run in search.runs]
    pruned = [record for record in records if record.status == "pruned"]
    assert len(records) == 32
    assert pruned
    assert all(len(record.history) < 20 for record in pruned)
    assert max(record.stack.size for record in records) > 1
    assert search.best.record.settings["optim.lr"] > 0.003  # twenty epochs need a high rate

    storage = JournalStorage(JournalFileBackend(str(search.folder / "study.log")))
    study = optuna.load_study(study_name="trainkit", storage=storage)
    assert len(study.trials) == 32
    assert study.best_value == search.best.final["val_loss"]


def test_a_search_averages_over_folds_and_survives_divergence():
    arguments = (
        "task=house",
        "optim=sgd",
        "optim.lr=tag(log,interval(0.0001,1000.0))",
        "data.folds=2",
    )
    search = trainkit.sweep(*arguments, "sweep.trials=8", "trainer.max_epochs=6", quiet=True)
    assert {run.record.status for run in search.runs} == {"finished", "diverged"}
    assert [len(group.folders) for group in search.comparison.groups] == [2] * 8
    assert "data.folds=2" in search.comparison.command
    assert "data.fold=" not in search.comparison.command
