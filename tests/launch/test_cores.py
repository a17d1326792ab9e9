"""How a sweep shares out this machine's cores."""

import re
import sys
from pathlib import Path

import pytest

import trainkit
from trainkit.launch import forks
from trainkit.runs.record import read_run
from trainkit.training.trainer import borrowed_torch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

TEMPLATE = ("--config-dir", Path(__file__).parents[2] / "examples/template", "experiment=blobs")
HEAVY = "task=digits model=wide_mlp data.batch_size=1024"


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(forks, "can_fork", lambda: True)  # pytest-xdist has a thread of its own
    with borrowed_torch(threads=2):
        yield


def trials_and_threads(printed):
    return [
        tuple(map(int, each)) for each in re.findall(r": (\d+) of .* (\d+) thread", printed.out)
    ]


@pytest.mark.parametrize(
    ("words", "stacks"),
    [
        ("task=iris seed=range(8)", [(8, 1)]),
        (f"{HEAVY} seed=range(8)", [(4, 1), (4, 1)]),
        (f"{HEAVY} seed=range(8) threads=2", [(8, 2)]),
        (f"{HEAVY} seed=0", [(1, 2)]),
    ],
)
def test_heavy_trials_are_cut_into_forks_and_light_ones_are_not(cli, words, stacks):
    assert trials_and_threads(cli("run", "-m", *words.split(), "sweep.dry_run=true")) == stacks


def test_one_lightning_module_takes_every_core(cli):
    assert trials_and_threads(cli("run", *TEMPLATE, "sweep.dry_run=true")) == [(1, 2)]


@pytest.mark.parametrize("loaders", [0, 2])
def test_lightning_modules_train_side_by_side(cli, monkeypatch, loaders):
    together, wait = [], forks.wait
    monkeypatch.setattr(forks, "wait", lambda each: together.append(len(each)) or wait(each))
    words = f"-m optim.lr=0.01,0.003 trainer.max_epochs=1 +data.num_workers={loaders}"
    assert cli("run", *TEMPLATE, *words.split()).status == 0
    assert together[0] == 2


@pytest.mark.parametrize(("epochs", "stacks"), [(1, [(8, 2)]), (5000, [(4, 1), (4, 1)])])
def test_without_forks_only_long_work_is_shared_out(epochs, stacks, cli, monkeypatch):
    monkeypatch.setattr(forks, "can_fork", lambda: False)
    words = ("-m", *HEAVY.split(), "seed=range(8)", f"trainer.max_epochs={epochs}")
    assert trials_and_threads(cli("run", *words, "sweep.dry_run=true")) == stacks


def test_new_processes_give_the_same_figures_and_do_not_run_the_script_again(run_py):
    Path("script.py").write_text(
        "import trainkit\n"
        "from trainkit.launch import forks\n"
        "forks.can_fork, forks._SECONDS_WORTH_A_PROCESS = (lambda: False), 1e-9\n"
        "spawn, forks._spawn = forks._spawn, lambda *job: print('spawned') or spawn(*job)\n"
        "print('began')\n"
        "trainkit.sweep('model.hidden=[4],[8]', 'trainer.max_epochs=60', out='apart')\n"
    )
    printed = run_py(program=["script.py"], env={"OMP_NUM_THREADS": "2"})
    assert (printed.status, *map(printed.out.count, ("began", "spawned"))) == (0, 1, 2), printed
    for run in trainkit.sweep("model.hidden=[4],[8]", "trainer.max_epochs=60", quiet=True).runs:
        assert read_run(Path("apart", run.folder.name)).final == run.final
