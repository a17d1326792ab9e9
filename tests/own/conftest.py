import shutil
import sys
from pathlib import Path

import pytest

import trainkit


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
