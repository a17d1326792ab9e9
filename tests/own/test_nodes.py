"""One run as two commands, which stand for two machines."""

import socket
from pathlib import Path

import pytest

from trainkit.runs.record import read_run


@pytest.fixture
def on_two_nodes(spawn):
    def run(*words):
        with socket.create_server(("127.0.0.1", 0)) as free:
            meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
        nodes = [spawn(*words, env=meeting | {"NODE_RANK": rank}) for rank in "01"]
        printed = [node.communicate(timeout=90) for node in nodes]
        assert [node.returncode for node in nodes] == [0, 0], printed

    return run


@pytest.mark.parametrize(
    "settings",
    ["task=iris", "data._target_=parts.Module model=mine model._target_=parts.Lit"],
)
def test_two_nodes_give_the_figures_of_one(settings, on_two_nodes, train):
    settings += " trainer.max_epochs=3"
    on_two_nodes("--config-dir", "mine", *settings.split(), "trainer.num_nodes=2", "out=two")
    two, one = read_run(Path("two")).final, train(settings).final
    name = next(name for name in ("val_loss", "val/loss") if name in one)
    assert two[name] == pytest.approx(one[name], rel=1e-4)


@pytest.mark.parametrize(("more", "told"), [("", "NODE_RANK"), ("-m seed=0,1", "hydra/launcher")])
def test_what_would_wait_for_ever_is_refused(more, told, run):
    printed = run(f"{more} task=iris trainer.num_nodes=2")
    assert printed.status == 2 and told in printed.err
