import itertools
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest

from trainkit.cli.main import main
from trainkit.runs.record import read_run

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]

os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # as the command does, since tests share the cores


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAINKIT_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@dataclass
class Printed:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a `trainkit` command in this process, which spares importing torch again."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Printed(status, *capsys.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start `python run.py` as a real process, in a process group of its own."""
    started = []

    def start(*arguments, program=(str(ROOT / "run.py"),), env=None, **options):
        process = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (env or {}),
            start_new_session=True,
            **options,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def run_py(spawn):
    def run(*arguments, **options):
        process = spawn(*arguments, **options)
        out, err = process.communicate(timeout=300)
        return Printed(process.returncode, out, err)

    return run


@pytest.fixture
def run(cli):
    return lambda text: cli("run", *text.split())


@pytest.fixture
def resumes_exactly(run, cli, monkeypatch):
    """Stop a command at its nth checkpoint, and compare its resumed figures with unbroken ones."""
    from trainkit.training.callbacks import checkpointer

    def check(text, nth):
        assert run(f"{text} out=unbroken").status == 0
        replace, count = Path.replace, itertools.count(1)

        def replace_and_stop(scratch, path):
            replace(scratch, path)
            if path.suffix == ".pt" and next(count) == nth:
                signal.raise_signal(signal.SIGTERM)

        with monkeypatch.context() as patch:
            patch.setattr(checkpointer, "SECONDS_BETWEEN_SAVES", -100.0)
            patch.setattr(checkpointer, "TRAINING_PER_SAVE", -1e9)
            patch.setattr(Path, "replace", replace_and_stop)
            assert run(f"{text} out=broken").status == 143
        printed = cli("resume", "broken")
        assert printed.status == 0, printed
        for file in Path("unbroken").rglob("run.json"):
            then, now = read_run(file.parent), read_run(Path("broken", *file.parent.parts[1:]))
            assert (now.history, now.final) == (then.history, then.final)

    return check
