import json
from pathlib import Path

import pytest

NET = """
import os, torch
class Net(torch.nn.Linear):
    calls = 0
    def __init__(self, in_features, out_features, k):
        super().__init__(in_features, out_features)
        self.k = k
    def forward(self, x):
        self.calls += 1
        if self.k == 1 and self.calls > 8 and not os.path.exists("mended"):
            raise RuntimeError("broken")
        return super().forward(x)
"""
SWEEP = "run -m -cd . model=brittle out=s trainer.max_epochs=12 sweep.stack=false"


def statuses():
    return [json.loads(f.read_text())["status"] for f in sorted(Path("s").glob("*/run.json"))]


@pytest.fixture(autouse=True)
def brittle(in_a_scratch_folder):
    Path("brittle.py").write_text(NET)
    Path("model").mkdir()
    Path("model/brittle.yaml").write_text("_target_: brittle.Net\nk: 1")


def test_a_sweep_stops_and_resumes(cli):
    printed = cli(*SWEEP.split(), "model.k=0,1,2", "sweep.fail_fast=true")
    assert (printed.status, statuses()) == (1, ["finished", "failed"]), printed.err
    assert "trainkit resume s" in printed.out
    assert (cli("resume", "s").status, statuses()) == (1, ["finished", "failed", "finished"])
    Path("mended").touch()
    assert (cli("resume", "s").status, statuses()) == (0, ["finished"] * 3)


def test_a_search_stops_and_resumes(cli):
    search = ["optim.lr=interval(0.01,0.1)", "sweep.trials=3", "sweep.batch=2", "sweep.prune=false"]
    printed = cli(*SWEEP.split(), *search, "sweep.fail_fast=true")
    assert (printed.status, statuses()) == (1, ["failed"]), printed.err
    Path("mended").touch()
    assert (cli("resume", "s").status, statuses()) == (0, ["finished"] * 3)
