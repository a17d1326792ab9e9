import itertools
import shutil
import signal
import sys
from pathlib import Path

import pytest

import trainkit
from trainkit.runs.record import read_run
from trainkit.training.callbacks import checkpointer


@pytest.fixture(autouse=True)
def parts(in_a_scratch_folder, monkeypatch):
    """The user's code, as the module `parts`, with an empty config for each of its parts."""
    shutil.copy(Path(__file__).with_name("parts.py"), ".")
    for group in ("model", "loss"):
        Path("mine", group).mkdir(parents=True)
        Path("mine", group, "mine.yaml").write_text("{}")
    monkeypatch.syspath_prepend(".")
    sys.modules.pop("parts", None)
    return __import__("parts")


def words(text):
    """`model=Name` and the like are short for a `_target_` in `parts`."""
    for word in text.split():
        key, _, value = word.partition("=")
        if key in ("data", "model", "loss") and (value[0].isupper() or value.endswith("_step")):
            yield from [f"{key}=mine"] * (key != "data")
            yield f"{key}._target_=parts.{value}"
        else:
            yield word


@pytest.fixture
def train():
    def run(text):
        done = trainkit.train(*words(text), config_dir="mine", quiet=True)
        assert done.record.error is None
        return done

    return run


@pytest.fixture
def sweep():
    return lambda text: trainkit.sweep(*words(text), config_dir="mine", quiet=True)


@pytest.fixture
def run(cli):
    return lambda text: cli("run", "--config-dir", "mine", *words(text))


@pytest.fixture
def resumes_exactly(run, cli, monkeypatch):
    """Stop a command at its nth checkpoint, and compare its resumed figures with unbroken ones."""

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
