"""Slurm, Ray and several devices, as their users meet them. GPUs and Slurm are stand-ins."""

import os
import signal
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from trainkit.runs.record import read_run

TEMPLATE = ("--config-dir", Path(__file__).parents[2] / "examples/template", "experiment=blobs")
SLURM = "hydra/launcher=submitit_slurm"
HEAVY = ("-m", "task=digits", "model=wide_mlp", "data.batch_size=1024", "seed=range(4)")
# Trains until the file `go` exists, however fast the machine is, and notes each epoch.
HELD = """
import os, time, pytorch_lightning

class Held(pytorch_lightning.Callback):
    def on_train_epoch_start(self, trainer, module):
        with open("epochs", "a") as file:
            print(os.getpid(), trainer.current_epoch, file=file)
        time.sleep(0 if os.path.exists("go") else 1)
"""
HOLDING = "+callbacks.held._target_=held.Held"


def wait_for(condition, process):
    deadline = time.time() + 200
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.time() < deadline
        time.sleep(0.05)


def epochs():
    """The process and the number of each epoch that has begun."""
    lines = Path("epochs").read_text().splitlines() if Path("epochs").exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def histories(folder):
    return [read_run(file.parent).history for file in sorted(Path(folder).rglob("run.json"))]


@pytest.fixture
def sbatch(tmp_path, monkeypatch):
    """Keeps each script that it is given, and runs nothing."""
    Path("bin").mkdir()
    for name in ("sbatch", "srun"):
        Path("bin", name).write_text(
            f'#!/bin/sh\ncat "$1" >> {tmp_path}/submitted\necho Submitted batch job $$\n'
        )
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("submitit.helpers.as_completed", lambda jobs, **_: jobs)
    monkeypatch.setattr("submitit.SlurmJob.exception", lambda _: RuntimeError("It never ran."))
    return Path("submitted")


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("trainer.accelerator=gpu", "--gpus-per-node=1"),
        ("trainer.accelerator=cuda trainer.devices=4", "--gpus-per-node=4"),
        ("trainer.accelerator=gpu hydra.launcher.gpus_per_node=2", "--gpus-per-node=2"),
        ("trainer.accelerator=gpu +hydra.launcher.gres=gpu:a100:1", "--gres=gpu:a100:1"),
    ],
)
def test_a_gpu_sweep_leaves_a_login_node_that_has_none(cli, sbatch, words, line):
    printed = cli("run", "-m", "seed=0,1", SLURM, *words.split())
    assert sbatch.exists(), printed.err
    asked = [each for each in sbatch.read_text().splitlines() if "--g" in each]
    assert asked == [f"#SBATCH {line}"]


def test_ray_is_asked_for_the_gpus_that_a_stack_needs(cli, monkeypatch):
    ray = MagicMock()
    ray.wait = lambda handles: (handles[:1], None)
    ray.get.return_value = None
    monkeypatch.setitem(sys.modules, "ray", ray)
    words = ("run", "-m", "seed=0", "hydra/launcher=ray", "trainer.accelerator=gpu")
    ray.cluster_resources.return_value = {"CPU": 2}
    assert "has 0 GPUs" in cli(*words).err
    ray.cluster_resources.return_value = {"GPU": 2}
    cli(*words, "trainer.devices=2")
    assert ray.remote.call_args.kwargs["num_gpus"] == 2


@pytest.mark.parametrize(
    "words",
    [
        f"{SLURM} hydra.launcher.cpus_per_task=7",
        "hydra/launcher=ray hydra.launcher.remote.num_cpus=7",
    ],
)
def test_threads_are_those_of_the_workers(cli, words):
    printed = cli("run", *HEAVY, *words.split(), "sweep.dry_run=true")
    assert "7 threads" in printed.out, printed


def test_no_array_is_larger_than_array_size(cli, sbatch):
    cli("run", "-m", "seed=range(5)", "sweep.stack=false", SLURM, "hydra.launcher.array_size=3")
    arrays = [line for line in sbatch.read_text().splitlines() if "--array" in line]
    assert arrays == ["#SBATCH --array=0-2%3", "#SBATCH --array=0-1%2"]


def test_submitit_requeues_and_the_last_timeout_leaves_records_that_resume(cli, spawn):
    Path("held.py").write_text(HELD)
    words = ("-m", "seed=0", "trainer.max_epochs=60", HOLDING)
    launcher = "hydra/launcher=submitit_local hydra.launcher.timeout_min=9"
    sweep = spawn(*words, *launcher.split(), "hydra.launcher.max_num_timeout=1", "out=sweep")
    wait_for(lambda: list(Path("sweep").glob("checkpoints/*.pt")), sweep)

    # Pre-emption is SIGTERM, and then the signal to requeue.
    first, _ = epochs()[-1]
    os.kill(first, signal.SIGTERM)
    time.sleep(1.5)
    os.kill(first, signal.SIGUSR2)
    wait_for(lambda: epochs()[-1][0] != first, sweep)
    second, epoch = epochs()[-1]
    assert epoch > 0

    os.kill(second, signal.SIGUSR2)
    out, _ = sweep.communicate(timeout=100)
    assert (sweep.returncode, "timeout_min" in out, "memory" in out) == (1, True, False), out
    assert read_run(next(Path("sweep").glob("0*"))).status == "interrupted"
    Path("go").touch()
    assert cli("resume", "sweep", "--here").status == 0
    assert [epoch for _, epoch in epochs()].count(0) == 1
    cli("run", *words, "out=unbroken")
    assert histories("sweep") == histories("unbroken")


@pytest.mark.parametrize("subject", [("task=iris",), TEMPLATE], ids=["stack", "module"])
def test_killing_the_command_stops_its_devices(spawn, run_py, subject):
    Path("held.py").write_text(HELD)
    run = spawn(*subject, "trainer.max_epochs=20", "trainer.devices=2", HOLDING, "out=run")
    wait_for(Path("run/checkpoint.pt").exists, run)
    run.terminate()
    assert run.wait(timeout=10) == 143
    assert not any(Path(f"/proc/{pid}").exists() for pid, _ in epochs())
    assert read_run(Path("run")).status == "interrupted"

    Path("go").touch()
    printed = run_py("resume", "run", program=("-m", "trainkit"))
    assert printed.status == 0, printed
    assert [epoch for _, epoch in epochs()].count(0) == 2  # once on each device
    assert [row["epoch"] for row in read_run(Path("run")).history][-20:] == list(range(1, 21))


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_workers_on_one_machine_take_different_gpus(run_py, launcher):
    """Only the command sees the stand-in GPUs, so `auto` trains on the CPU in its workers."""
    Path("noting.py").write_text(
        "import os, time, pytorch_lightning; from pathlib import Path\n"
        "class Note(pytorch_lightning.Callback):\n"
        "    def on_train_start(self, *_):\n"
        "        Path(f'{os.getpid()}.gpu').write_text(os.environ['CUDA_VISIBLE_DEVICES'])\n"
        "        while len(list(Path().glob('*.gpu'))) < 2: time.sleep(0.05)\n"
    )
    command = (
        "import sys; from trainkit.launch import launchers; from trainkit.cli.main import main;"
        "launchers.gpu_count = lambda: 2; sys.exit(main(sys.argv[1:]))"
    )
    words = "run -m seed=0,1 trainer.max_epochs=1 trainer.accelerator=auto"
    words += f" +callbacks.note._target_=noting.Note hydra/launcher={launcher}"
    printed = run_py(*words.split(), program=("-c", command), env={"CUDA_VISIBLE_DEVICES": "5,3"})
    assert printed.status == 0, printed
    assert sorted(file.read_text() for file in Path().glob("*.gpu")) == ["3", "5"]
