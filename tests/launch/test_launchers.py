"""Each launcher gives the records of a local sweep, up to rounding."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from trainkit.runs.record import read_run

SWEEP = ("-m", "optim.lr=0.003,0.01", "seed=0,1", "model.dropout=0.1", "trainer.precision=64")


def assert_same_records(folder, expected):
    names = sorted(file.parent.name for file in Path(expected).glob("*/run.json")) or [""]
    for name in names:
        ours, theirs = read_run(Path(folder, name)), read_run(Path(expected, name))
        assert (ours.status, ours.settings) == ("finished", theirs.settings)
        assert ours.final == pytest.approx(theirs.final, rel=1e-5)
        for row, other in zip(ours.history, theirs.history, strict=True):
            assert row == pytest.approx(other, rel=1e-5)


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_workers_on_this_machine(launcher, cli, run_py):
    arguments = (*SWEEP, "trainer.max_epochs=5")
    printed = run_py(*arguments, *f"hydra/launcher={launcher}".split(), "out=launched")
    assert printed.status == 0, printed.err
    assert "in 2 stacks" in printed.out
    cli("run", *arguments, "out=local")
    assert_same_records("launched", "local")
    assert Path("launched/summary.csv").exists()


def test_slurm_gets_a_job_array_with_the_users_options(run_py, tmp_path):
    """A stand-in for sbatch keeps the script that it is given, and refuses it."""
    Path("bin").mkdir()
    for name in ("sbatch", "srun"):
        Path("bin", name).write_text(
            f'#!/bin/sh\ncp "$1" {tmp_path}/submitted\necho full >&2\nexit 1\n'
        )
        Path("bin", name).chmod(0o755)
    options = (
        "hydra/launcher=submitit_slurm",
        "hydra.launcher.partition=short",
        "+hydra.launcher.qos=low",
    )
    printed = run_py(
        *SWEEP, *options, env={"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    )
    assert (printed.status, "Traceback" in printed.err) == (2, False), printed.err
    script = Path("submitted").read_text()
    for line in ("--array=0-3", "--partition=short", "--qos=low", "--mem=4GB"):
        assert f"#SBATCH {line}" in script


# Ray looks for outside addresses when it starts, so it gets a network with nothing but loopback.
ISOLATED = (
    "unshare",
    "--net",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
)
KILL_A_WORKER = """
import os, pathlib, signal, subprocess, sys, time
sweep = subprocess.Popen([sys.executable, "-m", "trainkit", "run", *sys.argv[1:]])
while not list(pathlib.Path("launched").glob("checkpoints/*.pt")):
    assert sweep.poll() is None
    time.sleep(0.02)
commands = pathlib.Path("/proc").glob("[0-9]*/cmdline")
worker = next(file for file in commands if file.read_bytes().startswith(b"ray::work"))
os.kill(int(worker.parent.name), signal.SIGKILL)
print("killed with", len(list(pathlib.Path("launched").glob("*/model.json"))), "finished")
sys.exit(sweep.wait())
"""


def can_isolate():
    return shutil.which("unshare") and subprocess.run([*ISOLATED, "true"]).returncode == 0


def test_ray_finishes_though_a_worker_is_killed(cli):
    if not can_isolate():
        pytest.skip("needs unshare, ip, and the right to make a network namespace")
    arguments = (*SWEEP, "trainer.max_epochs=900", "optim=sgd")
    command = [*ISOLATED, sys.executable, "-c", KILL_A_WORKER, *arguments]
    ray = subprocess.run(
        [*command, "hydra/launcher=ray", "+hydra.launcher.init.num_cpus=2", "out=launched"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ray.returncode == 0, ray.stdout + ray.stderr
    assert "killed with 0 finished" in ray.stdout
    cli("run", *arguments, "out=local")
    assert_same_records("launched", "local")


def test_ray_stops_when_the_data_changes(cli):
    if not can_isolate():
        pytest.skip("needs unshare, ip, and the right to make a network namespace")
    cli("samples", ".")
    Path("editing.py").write_text(
        "import os, torch\n"
        "def sgd(params, lr, **_):\n"
        "    if os.path.exists('launched'):\n"
        "        with open('iris.csv', 'a') as file: file.write('5,3,1,1,setosa\\n')\n"
        "    return torch.optim.SGD(params, lr)\n"
    )
    words = "table iris.csv --target species -m data.seed=0,1 optim._target_=editing.sgd"
    words += " trainer.max_epochs=2 hydra/launcher=ray +hydra.launcher.init.num_cpus=1 out=launched"
    command = [*ISOLATED, sys.executable, "-m", "trainkit", *words.split()]
    ray = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (ray.returncode, "data has changed" in ray.stderr) == (2, True), ray.stdout + ray.stderr


def test_ddp_on_two_processes_writes_one_record_equal_to_one_processs(cli, run_py):
    arguments = ("task=house", "data.batch_size=45", "trainer.max_epochs=4", "trainer.precision=64")
    printed = run_py(*arguments, "trainer.gradient_clip_val=0.5", "trainer.devices=2", "out=two")
    assert printed.status == 0, printed.out + printed.err
    assert printed.out.count("beats baseline") == printed.out.count("epoch 4/4") == 1
    cli("run", *arguments, "trainer.gradient_clip_val=0.5", "out=one")
    assert_same_records("two", "one")
    assert len(list(Path("two").glob("events.*"))) == 1
    assert not Path("runs").exists()
