"""The user's own module, optimiser, loss, Dataset and callback, named in their config folder."""

import sys
from pathlib import Path

import numpy as np
import pytest

import trainkit
from trainkit.runs.record import read_run

PARTS = """
import pytorch_lightning as pl
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, in_features, out_features, quirk=None):
        super().__init__()
        self.quirk = quirk
        self.first, self.last = nn.Linear(in_features, 6), nn.Linear(6, out_features)
        self.frozen = nn.Linear(6, 6).requires_grad_(False)
        self.recurrent = nn.LSTM(6, 6) if quirk == "lstm" else None
        self.unregistered = torch.rand(6) if quirk == "unregistered" else 1.0

    def forward(self, x):
        hidden = self.frozen(self.first(x).tanh()) * self.unregistered
        if self.quirk == "noise" and self.training:
            hidden = hidden + 0.1 * torch.randn_like(hidden)
        if self.quirk == "lstm":
            hidden = self.recurrent(hidden[None])[0][0]
        if self.quirk == "fails" and self.training and len(x) == 24:
            raise RuntimeError("a short batch")
        outputs = self.lats(hidden) if self.quirk == "typo" else self.last(hidden)
        odd = {"flat": outputs[:, 0], "pair": (outputs, x), "softmax": outputs.softmax(1)}
        return odd.get(self.quirk, outputs)


class Rings(torch.utils.data.Dataset):
    def __init__(self, count):
        self.points = torch.randn(count, 2)

    def __len__(self):
        return len(self.points)

    def __getitem__(self, i):
        return self.points[i], int(self.points[i].norm() > 1.2)


class Note(pl.Callback):
    def on_validation_end(self, trainer, module):
        with open("noted", "a") as file:
            print(trainer.callback_metrics["val_loss"].item(), file=file)


def fails_for_large(limit):
    def loss(outputs, y):
        if outputs.abs().max() > limit:
            raise OverflowError("too sure")
        return nn.functional.cross_entropy(outputs, y)
    return loss
"""
FILES = {
    "my_parts.py": PARTS,
    "model/mine.yaml": "_target_: my_parts.Net",
    "data/rings.yaml": "_target_: my_parts.Rings\ncount: 300",
    "loss/touchy.yaml": "_target_: my_parts.fails_for_large\nlimit: 50",
    "optim/lbfgs.yaml": "_target_: torch.optim.LBFGS\nlr: 0.5\nmax_iter: 3",
    "callbacks/mine.yaml": "note: {_target_: my_parts.Note}\n"
    "stop: {_target_: pytorch_lightning.callbacks.EarlyStopping, monitor: val_loss, min_delta: 9}",
}
MINE = {"config_dir": "mine", "quiet": True}


@pytest.fixture(autouse=True)
def config_folder(in_a_scratch_folder):
    for name, content in FILES.items():
        Path("mine", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", name).write_text(content)
    yield
    sys.modules.pop("my_parts", None)


@pytest.mark.parametrize(
    ("quirk", "size"), [("null", 2), ("noise", 1), ("lstm", 1), ("unregistered", 1)]
)
def test_a_module_stacks_where_it_can_and_equals_its_solo_run(quirk, size):
    arguments = ("model=mine", f"model.quirk={quirk}", "trainer.max_epochs=3")
    second = trainkit.sweep(*arguments, "seed=0,1", **MINE).runs[1].record
    alone = trainkit.train(*arguments, "seed=1", **MINE).record
    assert (second.status, second.stack.size, second.frozen_count) == ("finished", size, 42)
    assert second.final == pytest.approx(alone.final, rel=1e-4)


def test_predicting_with_it_takes_the_users_word(cli):
    cli("samples", ".")
    cli("run", "--config-dir", "mine", "model=mine", "trainer.max_epochs=1", "out=run")
    sys.modules.pop("my_parts")
    assert cli("predict", "run", "iris.csv").status == 2
    assert "my_parts" not in sys.modules
    printed = cli("predict", "run", "iris.csv", "--trust-code")
    assert (printed.status, len(printed.out.splitlines())) == (0, 151)


@pytest.mark.parametrize(
    ("override", "told"),
    [
        ("model.quirck=1", 'Did you mean "quirk"'),
        ("model.quirk=flat", "a logit for each class"),
        ("model.quirk=pair", "one tensor"),
        ("model.quirk=softmax", "Remove its softmax"),
        ("model.quirk=typo", r"'lats' \(.*my_parts.py, line \d+\)"),
    ],
)
def test_a_module_that_does_not_fit(override, told):
    with pytest.raises(trainkit.UserError, match=told):
        trainkit.train("model=mine", override, **MINE)


def test_a_dataset():
    run = trainkit.train("data=rings", "trainer.max_epochs=40", **MINE)
    assert run.record.shapes["train_x"] == [240, 2]
    predicted = run.predict(np.array([[0.0, 0.1], [2.0, -2.0]], np.float32))
    assert list(predicted["prediction"]) == [0, 1]


def test_an_optimiser_that_needs_a_closure():
    record = trainkit.train("task=line", "optim=lbfgs", "trainer.max_epochs=8", **MINE).record
    random = np.random.RandomState(42)
    x = random.randn(100)
    fitted = np.polyfit(x, 2.5 * x + 1 + 0.2 * random.randn(100), 1)
    assert list(record.line.values()) == pytest.approx(fitted, abs=1e-3)
    assert record.history[-1]["loss"] == pytest.approx(record.final["loss"], rel=1e-3)


def test_callbacks_see_the_metrics_and_can_stop_the_run():
    record = trainkit.train("callbacks=mine", **MINE).record
    assert (record.status, len(record.history)) == ("finished", 4)
    noted = [float(line) for line in Path("noted").read_text().split()]
    assert noted == pytest.approx([row["val_loss"] for row in record.history])


def test_a_run_that_is_out_of_time_at_once_closes_with_the_one_step_that_it_took():
    Path("mine/callbacks/timer.yaml").write_text(
        "timer: {_target_: pytorch_lightning.callbacks.Timer, duration: {seconds: 0}}"
    )
    record = trainkit.train("callbacks=timer", **MINE).record
    assert (record.status, [row["step"] for row in record.history]) == ("finished", [1])


def test_a_failed_trial_has_its_cause_on_record_and_the_others_finish(cli):
    arguments = ("--config-dir", "mine", "-m", "loss=touchy", "trainer.max_epochs=3", "out=sweep")
    printed = cli("run", *arguments, "optim.lr=0.01,100,0.02")
    records = [read_run(file.parent) for file in sorted(Path("sweep").glob("*/run.json"))]
    assert (printed.status, [r.status for r in records]) == (1, ["finished", "failed", "finished"])
    assert "OverflowError: too sure" in records[1].error
    assert printed.out.index("too sure") < printed.out.index("Ranking")
    assert cli("resume", "sweep").status == 1
