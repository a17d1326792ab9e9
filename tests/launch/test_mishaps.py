"""Data that changes, workers that die, memory that runs out, and a caller's other threads."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import trainkit
from trainkit.common.errors import is_out_of_memory
from trainkit.runs.record import read_run

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks and limits memory")

# An optimiser is built in whichever process trains, so it can make things go wrong there.
MISHAPS = """
import os, signal
from contextlib import suppress
from pathlib import Path
import torch

def swapping(params, lr, **_):
    if list(Path().glob("here/*/run.json")):
        with suppress(FileNotFoundError):
            Path("next.csv").replace("iris.csv")
    return torch.optim.SGD(params, lr)

def dying(params, lr, **_):
    if list(Path().glob("here/*/run.json")):
        with suppress(FileNotFoundError):
            Path("kill").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
    return torch.optim.SGD(params, lr)
"""


@pytest.fixture
def forking(monkeypatch):
    Path("mishaps.py").write_text(MISHAPS)
    monkeypatch.setattr("trainkit.launch.forks.processes_for", lambda *_: 2)
    monkeypatch.setattr("trainkit.launch.forks.can_fork", lambda: True)


def results(folder):
    records = [read_run(file.parent) for file in sorted(Path(folder).glob("*/run.json"))]
    return [(record.settings, record.status, record.final) for record in records]


@on_linux
@pytest.mark.parametrize(
    "where",
    [
        "sweep.stack=false",
        "threads=1",
        "hydra/launcher=joblib hydra.launcher.n_jobs=1",
        "hydra/launcher=submitit_local hydra.launcher.workers=1",
    ],
    ids=["here", "forks", "joblib", "submitit"],
)
def test_a_sweep_stops_when_its_data_changes(where, forking, cli, monkeypatch):
    monkeypatch.setattr("trainkit.inputs.loading._CACHE_VALUES", 0)  # as when the data is large
    cli("samples", ".")
    original = Path("iris.csv").read_text()
    Path("next.csv").write_text(original.replace("5.1", "5.2"))
    words = "table iris.csv --target species --output here -m data.seed=0,1,2 trainer.max_epochs=2"
    printed = cli(*f"{words} optim._target_=mishaps.swapping {where}".split())
    assert (printed.status, "data has changed" in printed.err) == (2, True), printed
    assert not Path("here/summary.csv").exists()

    Path("iris.csv").write_text(original)
    assert cli("resume", "here", "--here").status == 0
    assert len({read_run(run.parent).data.digest for run in Path("here").glob("*/run.json")}) == 1


def test_a_random_dataset_gives_a_whole_sweep_the_same_rows(cli):
    Path("drawn.py").write_text(
        "import random\n"
        "def rows(): return [([random.random()], random.random()) for _ in range(20)]"
    )
    words = "-m data._target_=drawn.rows model.hidden=[2],[3] trainer.max_epochs=1 out=here"
    assert cli("run", *words.split()).status == 0
    assert len({read_run(run.parent).data.digest for run in Path("here").glob("*/run.json")}) == 1


@on_linux
def test_a_search_that_lost_a_worker_resumes_to_the_unbroken_one(forking, cli):
    words = "run -m optim.lr=interval(0.001,0.5) optim._target_=mishaps.dying threads=1"
    words += " sweep.trials=15 sweep.batch=5 trainer.max_epochs=4"
    assert cli(*words.split(), "out=unbroken").status == 0
    Path("kill").touch()
    printed = cli(*words.split(), "out=here")
    assert printed.status == 1
    assert "signal 9" in printed.out and "memory" in printed.out
    assert cli("resume", "here").status == 0
    assert results("here") == results("unbroken")


def test_a_search_over_grids_with_different_ranges(cli):
    grids = [
        {"optim": "sgd", "optim.lr": "interval(0.1,0.5)", "model.hidden": "[2],[3]"},
        {"optim": "adam", "optim.lr": "tag(log,interval(0.001,0.01))", "model.hidden": "[4]"},
    ]
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/two.yaml").write_text(
        f"# @package _global_\nsweep: {json.dumps({'grids': grids, 'trials': 15, 'batch': 5})}"
    )
    words = "run -cd conf -m experiment=two trainer.max_epochs=2 out=here"
    assert cli(*words.split()).status == 0
    before = results("here")
    kinds = {(s["optim"], s["optim.lr"] >= 0.1, s["model.hidden"] < [4]) for s, *_ in before}
    assert kinds == {("sgd", True, True), ("adam", False, False)}
    study = [line for line in Path("here/study.log").read_text().splitlines() if "params" in line]
    assert (cli("resume", "here").status, results("here"), len(study)) == (0, before, 15)


LIMITED = """
import resource, sys
from trainkit.common import process
process.own_this_process()
process.import_lightning(hide_extras=True)
from trainkit.cli.main import main
main(["run", "trainer.max_epochs=1"])  # so that everything is imported
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28,) * 2)
for words in sys.argv[1:]:
    print("status", main(["run", "trainer.max_epochs=1", *words.split()]), flush=True)
"""


@on_linux
def test_running_out_of_memory_gets_a_message(run_py):
    Path("big.py").write_text("import numpy\ndef rows(): return numpy.empty(2**30)")
    building, training = "model.hidden=[10000,10000]", "model.hidden=[3500,3500]"
    printed = run_py(building, training, "data._target_=big.rows", program=("-c", LIMITED))
    said = printed.out + printed.err
    assert (said.count("status 1"), said.count("Ran out of memory.")) == (3, 3), said
    assert "Traceback" not in said


def test_a_users_words_are_not_taken_for_a_lack_of_memory():
    assert not is_out_of_memory(trainkit.UserError('There is no column "out of memory".'))


def figures(seed):
    run = trainkit.train("trainer.max_epochs=5", "model.dropout=0.2", seed=seed, quiet=True)
    flower = {"sepal_length": 6.1, "sepal_width": 2.8, "petal_length": 4.7, "petal_width": 1.2}
    return run.record.history, run.final, run.predict(flower).rows()


def test_threads_get_the_figures_that_each_would_alone(capsys):
    expected, stdout, path = [figures(seed) for seed in range(4)], sys.stdout, list(sys.path)
    done, lines = threading.Event(), 0
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(figures, seed) for seed in range(4)]
        while not all(future.done() for future in futures):
            print("mine")
            lines += 1
            done.wait(0.001)
    assert [future.result() for future in futures] == expected
    assert (sys.stdout, sys.path) == (stdout, path)
    assert capsys.readouterr().out == "mine\n" * lines


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_mode_of_torch_changes_nothing(mode):
    expected = figures(0)
    with mode():
        before = torch.is_grad_enabled()
        assert figures(0) == expected
        assert torch.is_grad_enabled() == before
