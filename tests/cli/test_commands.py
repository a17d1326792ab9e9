"""The commands, and the Python API that does the same."""

import os
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import trainkit
from trainkit.records.run import read_run

SHORT = "trainer.max_epochs=2"


@pytest.fixture(autouse=True)
def samples(in_a_scratch_folder, cli):
    cli("samples", ".")


@pytest.mark.parametrize(
    ("shorthand", "overrides"),
    [
        ("fit fit.csv", "task=fit data.path=fit.csv"),
        ("table iris.csv --target species", "task=table data.path=iris.csv data.target=species"),
        ("images digits", "task=images data.path=digits"),
        (
            "sequence sine.csv --target y --window 4",
            "task=sequence data.path=sine.csv data.target=y data.window=4",
        ),
    ],
)
def test_a_shorthand_is_its_overrides(shorthand, overrides, cli):
    assert cli(*shorthand.split(), SHORT, "--output", "short", "seed=1").status == 0
    assert cli("run", *overrides.split(), SHORT, "seed=1", "out=long").status == 0
    assert read_run(Path("short")).history == read_run(Path("long")).history


def test_awkward_names_go_through_and_stay_text(cli):
    name, target = "R&D (1), ${seed} é.csv", "kind[\x1b[31m],${out}"
    pd.read_csv("iris.csv").rename(columns={"species": target}).to_csv(name, index=False)
    printed = cli("table", name, "--target", target, SHORT, "-m", "seed=0,1", "--output", "s")
    assert printed.status == 0, printed.err
    assert "\x1b" not in printed.out
    record = read_run(Path("s/0_seed=0"))
    assert record.data.target == target
    assert cli("run", *record.overrides, "out=again").status == 0
    assert cli("reproduce", "again").status == 0


def test_a_frame_trains_as_its_file_does_and_can_be_reproduced(cli):
    from_file = trainkit.train(SHORT, data="iris.csv", target="species", quiet=True)
    from_frame = trainkit.train(SHORT, data=pd.read_csv("iris.csv"), target="species", quiet=True)
    assert from_frame.final == from_file.final
    assert cli("reproduce", from_frame.folder).status == 0
    assert cli(*shlex.split(from_frame.record.command)[1:], "out=again").status == 0
    assert read_run(Path("again")).final == from_frame.final
    assert isinstance(trainkit.load(from_frame).predict(pd.read_csv("iris.csv")), pd.DataFrame)


def test_quiet_prints_nothing(capsys):
    capsys.readouterr()
    trainkit.sweep(SHORT, grid={"optim.lr": [0.1, 1e30]}, model__hidden=(4,), quiet=True)
    assert capsys.readouterr() == ("", "")


def test_predict_takes_the_reading_flags_that_its_errors_advise(cli):
    cli("table", "iris.csv", "--target", "species", SHORT, "--output", "run")
    Path("new.csv").write_text(Path("iris.csv").read_text().replace("setosa", "sétosa"), "cp1252")
    assert "--encoding" in cli("predict", "run", "new.csv").err
    assert cli("predict", "run", "new.csv", "--encoding=cp1252", "--header=true").status == 0


def test_cfg_job_shows_the_composed_config(cli):
    config = yaml.safe_load(cli("run", "--cfg", "job", "task=synthetic", "optim=sgd").out)
    assert (config["optim"]["_target_"], config["optim"]["lr"]) == ("torch.optim.SGD", 3e-4)


def test_a_primary_config_of_the_users(cli):
    Path("mine.yaml").write_text(
        "defaults: [config, {override task: house}, _self_]\nseed: 7\ntrainer: {max_epochs: 1}"
    )
    assert cli("run", "--config-dir", ".", "--config-name", "mine", "out=run").status == 0
    record = read_run(Path("run"))
    assert (record.config["seed"], record.data.target) == (7, "price")
    assert cli("run", "--config-dir", ".", *record.overrides, "out=again").status == 0
    assert read_run(Path("again")).final == record.final


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("trainkit run task=dig", "task=digits"),
        ("python run.py optim.weight", "optim.weight_decay="),
    ],
)
def test_shell_completion(line, offered, cli, monkeypatch):
    monkeypatch.setenv("COMP_LINE", line)
    assert cli("-sc", "query=bash").out.split() == [offered]


def test_a_missing_extra_gives_one_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    printed = cli("run", "-m", "optim.lr=interval(0.1,0.2)")
    assert (printed.status, len(printed.err.splitlines())) == (2, 1)
    assert 'pip install ".[search]"' in printed.err


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_lines_that_fit(cli, monkeypatch):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    monkeypatch.setenv("COLUMNS", "80")
    with open(theirs, "w") as terminal, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setattr(sys, "stdout", terminal)
        trainkit.train("task=house", SHORT)
        shown = os.read(ours, 2**16).decode()
    os.close(ours)
    assert "0%|" in shown
    assert max(map(len, shown.splitlines())) <= 80
