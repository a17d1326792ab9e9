"""Really kill processes, at many moments; nothing is lost, and the figures are as if unbroken."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from trainkit.runs.record import read_run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# The real command, except that it saves after every batch, and dies at its Nth atomic write, once
# the new content is on disk and before it takes the old one's place.
DYING = """
import os, pathlib, signal, sys
from trainkit.common import process
process.own_this_process()
process.import_lightning(hide_extras=True)
from trainkit.cli.main import main
from trainkit.training.callbacks import checkpointer
checkpointer.SECONDS_BETWEEN_SAVES = checkpointer.TRAINING_PER_SAVE = 0

replace = pathlib.Path.replace
def replace_or_die(scratch, path):
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(scratch, path)
pathlib.Path.replace = replace_or_die

for left in map(int, sys.argv[1].split(",")):
    if not os.fork():
        os._exit(main(["run", *sys.argv[2:], f"out=killed-{left}"]))
    assert os.wait()[1] == signal.SIGKILL, left
"""
HARD = "model.dropout=0.2 model.norm=batch schedule=warmup_cosine trainer.gradient_clip_val=1"


def figures(folder):
    """What must be the same to the last bit, for each trial."""
    runs = sorted(Path(folder).rglob("run.json"))
    return [
        (record.status, record.history, record.final, export.exists() and export.read_bytes())
        for record, export in ((read_run(run.parent), run.with_name("model.json")) for run in runs)
    ]


def finished_files(folder):
    runs = [run for run in Path(folder).rglob("run.json") if read_run(run.parent).is_settled]
    return {run: run.stat().st_mtime_ns for run in runs}


def assert_resumes(cli, folder, expected):
    for file in Path(folder).rglob("[!.]*.json"):
        json.loads(file.read_text())
    done = finished_files(folder)
    printed = cli("resume", folder)
    assert printed.status == 0, printed.err
    assert figures(folder) == expected, folder
    assert done.items() <= finished_files(folder).items()
    assert not list(Path(folder).rglob("*.partial"))
    return printed


@pytest.mark.parametrize(
    ("arguments", "moments"),
    [
        (f"{HARD} trainer.max_epochs=8 trace=true", range(2, 39, 5)),
        (
            f"-m {HARD} trainer.max_epochs=9 optim.lr=0.01,0.3,1e30 early_stopping.patience=1,null",
            range(2, 66, 7),
        ),
        (
            "-m optim.lr=interval(0.001,0.3) trainer.max_epochs=12 sweep.trials=12 sweep.batch=6",
            range(3, 150, 29),
        ),
        (
            "optim._target_=torch.optim.Adafactor optim.lr=0.9 trainer.max_epochs=9 "
            "schedule._target_=torch.optim.lr_scheduler.ReduceLROnPlateau schedule.patience=0",
            (16, 26),
        ),
    ],
    ids=["run", "sweep", "search", "own-optimiser"],
)
def test_killed_in_the_middle_of_a_write(arguments, moments, cli, run_py):
    killing = run_py(",".join(map(str, moments)), *arguments.split(), program=("-c", DYING))
    assert killing.status == 0, killing.err
    assert cli("run", *arguments.split(), "out=unbroken").status == 0
    for moment in moments:
        assert_resumes(cli, f"killed-{moment}", figures("unbroken"))


def wait_for(pattern, process):
    while not list(Path().glob(pattern)):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


LONG = f"{HARD} trainer.max_epochs=250"
SAVING_OFTEN = """
from trainkit.common import process
process.own_this_process()
process.import_lightning(hide_extras=True)
from trainkit.cli.main import console
from trainkit.training.callbacks import checkpointer
checkpointer.SECONDS_BETWEEN_SAVES = 0.05
console()
"""


@pytest.mark.parametrize(
    ("number", "arguments", "whole_group"),
    [
        (signal.SIGINT, LONG, True),
        (signal.SIGTERM, f"-m {LONG} model.hidden=[8],[9] seed=0,1", False),
        (signal.SIGKILL, f"-m {LONG} model.hidden=[8],[9] seed=0,1", False),
    ],
    ids=["SIGINT", "SIGTERM", "SIGKILL"],
)
def test_stopped_by_a_signal(number, arguments, whole_group, cli, spawn):
    process = spawn("run", *arguments.split(), "out=stopped", program=("-c", SAVING_OFTEN))
    wait_for("stopped/**/[!.]*.pt", process)
    (os.killpg if whole_group else os.kill)(process.pid, number)
    out, err = process.communicate(timeout=60)
    statuses = {status for status, *_ in figures("stopped")}
    if number == signal.SIGKILL:
        assert statuses == {"running"}
    else:
        assert (process.returncode, statuses, err) == (128 + number, {"interrupted"}, "")
        assert "trainkit resume stopped" in out
    cli("run", *arguments.split(), "out=unbroken")
    assert_resumes(cli, "stopped", figures("unbroken"))


@pytest.mark.parametrize("moment", ["runs.writer.write_hydra_files", "launch.runner.restore"])
def test_stopped_before_the_first_update(moment, cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(f"trainkit.{moment}", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert cli("run", "trainer.max_epochs=3", "out=early").status == 143
    assert read_run(Path("early")).status == "interrupted"
    cli("run", "trainer.max_epochs=3", "out=unbroken")
    assert_resumes(cli, "early", figures("unbroken"))


def test_a_full_disk(cli, run_py):
    """A limit on file size fails writes as a full disk does, part of the way through."""
    import resource

    arguments = ("-m", "seed=0,1,2", "trainer.max_epochs=80")
    printed = run_py(
        *arguments,
        "out=full",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
    )
    assert (printed.status, "Traceback" in printed.err) == (1, False), printed.err
    assert "trainkit resume full" in printed.out
    cli("run", *arguments, "out=unbroken")
    assert_resumes(cli, "full", figures("unbroken"))


def test_a_reader_that_leaves_interrupts_the_run_and_does_not_fail_it(spawn):
    process = spawn("out=piped")
    process.stdout.close()  # as `| head` does
    assert process.wait(timeout=120) == 141
    assert read_run(Path("piped")).status == "interrupted"


def interrupt_on_record(folder):
    file = Path(folder, "run.json")
    file.write_text(file.read_text().replace('"finished"', '"interrupted"'))


def test_changed_data_is_refused_and_any_working_folder_will_do(cli, monkeypatch, tmp_path):
    cli("samples", ".")
    cli("table", "iris.csv", "--target", "species", "--output", "here", "trainer.max_epochs=3")
    expected, original = figures("here"), Path("iris.csv").read_text()
    interrupt_on_record("here")
    Path("iris.csv").write_text(original.replace("5.1", "5.2", 1))
    monkeypatch.chdir("digits")
    printed = cli("resume", "../here")
    assert (printed.status, "data has changed" in printed.err) == (2, True)
    (tmp_path / "iris.csv").write_text(original)
    assert_resumes(cli, "../here", expected)


def test_changed_code_is_told(cli, monkeypatch):
    cli("run", "trainer.max_epochs=2", "out=here")
    interrupt_on_record("here")
    assert "changed" not in cli("resume", "here").out
    interrupt_on_record("here")
    monkeypatch.setattr("trainkit.runs.provenance._code_digest", lambda modules: "edited")
    assert "the code or its libraries have changed" in cli("resume", "here").out


def test_a_checkpoint_never_runs_code(cli):
    import torch

    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    cli("run", "trainer.max_epochs=2", "out=here")
    interrupt_on_record("here")
    torch.save({"format": Trap()}, "here/checkpoint.pt")
    printed = cli("resume", "here")
    assert (printed.status, "damaged" in printed.err) == (2, True)
    assert not Path("sprung").exists()
