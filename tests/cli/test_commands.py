"""The commands, and the Python API that does the same."""

import contextlib
import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

import trainkit
from trainkit.runs.record import read_run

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
        ("trainkit run -m 'seed=range(2)' optim=sgd,adam optim.mom", "optim.momentum="),
        ("trainkit table a.csv --target y optim.weight", "optim.weight_decay="),
        ("trainkit comp", "compare"),
        ("trainkit table d", ""),
        ("trainkit predict m", ""),
    ],
)
def test_shell_completion(line, offered, cli, monkeypatch):
    monkeypatch.setenv("COMP_LINE", line)
    assert cli("-sc", "query=bash").out.strip() == offered


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_run_py_completes_in_bash():
    script = """
        eval "$(python run.py -sc install=bash)"
        COMP_LINE="python run.py task=dig" COMP_POINT=22 COMP_CWORD=2 hydra_bash_completion
        echo "${COMPREPLY[@]}"
    """
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    root = Path(__file__).parents[2]
    assert subprocess.check_output(["bash", "-c", script], cwd=root, env=env) == b"task=digits\n"


@pytest.mark.parametrize(
    ("typed", "told"), [("compair", 'mean "compare"?'), ("task=iris", "trainkit run task=iris")]
)
def test_a_wrong_command(typed, told, cli):
    printed = cli(typed)
    assert (printed.status, told in printed.err) == (2, True)


def test_run_tells_its_version(cli):
    assert cli("run", "--version").out.strip() == importlib.metadata.version("trainkit")


def test_an_experiment_without_m_says_that_it_is_one_run(cli):
    assert "Without -m" in cli("run", "experiment=e1", "sweep.dry_run=true").out
    assert "Without -m" not in cli("run", "experiment=e1", "optim.lr=1", "sweep.dry_run=true").out


def test_a_comma_in_a_files_name_is_no_sweep(cli):
    Path("iris.csv").rename("a,b.csv")
    data = ["task=table", "data.path=a,b.csv", "data.target=species"]
    assert "2 of 2 trials" in cli("run", "-m", *data, "seed=0,1", "sweep.dry_run=true").out


def test_overwriting_a_sweep_takes_its_report_and_spares_other_runs(cli):
    cli("run", "-m", SHORT, "seed=0,1", "out=runs")
    other = trainkit.train(SHORT, quiet=True)
    cli("report", "runs")
    assert cli("run", "-m", SHORT, "seed=5,6", "out=runs", "overwrite=true").status == 0
    assert {f.parent.name for f in Path("runs").glob("*/run.json")} == {
        "0_seed=5",
        "1_seed=6",
        other.folder.name,
    }
    assert not Path("runs/report.html").exists()


def test_a_grid_takes_what_keywords_do():
    grid = {"optim__lr": [0.1, 0.2], "optim": "sgd", "seed": 3}
    runs = trainkit.sweep(SHORT, grid=grid, quiet=True).runs
    expected = [{"optim": "sgd", "optim.lr": rate, "seed": 3} for rate in (0.1, 0.2)]
    assert [run.record.settings for run in runs] == expected


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"grid": {"seed": []}}, "from 1 value"),
        ({"grid": {"seed": range(10**9)}}, "limit"),
        ({"model": object()}, "_target_"),
        ({"grid": {"optim.lr": [1e20]}, "task": "line"}, "has a score"),
        ({"grid": {"task": ["line", "slope"]}}, "different data"),
        ({"sweep__dry_run": True}, "dry run"),
    ],
)
def test_a_sweep_without_a_best_run(arguments, told):
    with pytest.raises(trainkit.UserError, match=told):
        _ = trainkit.sweep(SHORT, quiet=True, **arguments).best


def test_reproduce_names_a_variable_that_it_cannot_know(cli, monkeypatch):
    monkeypatch.setenv("INIT", "xavier")
    cli("run", SHORT, "model.init=${oc.env:INIT}", "out=run")
    monkeypatch.setenv("INIT", "kaiming")
    printed = cli("reproduce", "run")
    assert (printed.status, "$INIT" in printed.out) == (1, True)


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


def test_a_project_that_moved_is_reproduced_in_its_new_place(cli, monkeypatch):
    Path("old/mine/model").mkdir(parents=True)
    Path("old/mine/moved.py").write_text("from torch.nn import Linear")
    Path("old/mine/model/own.yaml").write_text("_target_: moved.Linear")
    Path("iris.csv").rename("old/iris.csv")
    with contextlib.chdir("old"):
        own = ["--config-dir=mine", "model=own", "out=run"]
        assert cli("table", "iris.csv", "--target", "species", SHORT, *own).status == 0
    Path("old").rename("new")
    monkeypatch.delitem(sys.modules, "moved")
    assert "which is gone" in cli("reproduce", "new/run").err
    monkeypatch.chdir("new")
    assert "bit for bit" in cli("reproduce", "run").out


def test_resume_tells_the_way_past_a_damaged_trial(cli):
    record = Path(trainkit.sweep(SHORT, "seed=0,1", out="sweep", quiet=True).best, "run.json")
    final = read_run(record.parent).final
    record.write_text("")
    assert "Delete that file" in cli("resume", "sweep").err
    record.unlink()
    assert cli("resume", "sweep").status == 0
    assert read_run(record.parent).final == final
