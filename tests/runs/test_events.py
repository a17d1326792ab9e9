"""Event files, read back by TensorBoard's own loader."""

from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.plugins.hparams import metadata

from trainkit.models.gru import GRU
from trainkit.models.mlp import MLP
from trainkit.runs.record import read_run
from trainkit.runs.tensorboard.details import graph_events
from trainkit.runs.tensorboard.events import EventFile
from trainkit.runs.writer import RecordWriter


def load(folder):
    return EventAccumulator(str(folder), {"histograms": 0}).Reload()


def settings_of(folder):
    content = load(folder).PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    values = metadata.parse_session_start_info_plugin_data(content).hparams
    return {key: getattr(value, value.WhichOneof("kind")) for key, value in values.items()}


def test_a_run_logs_its_history_its_final_figures_and_its_extras(cli):
    cli("run", "task=iris", "trainer.max_epochs=11", "model.activation=relu", "out=run")
    record, events = read_run(Path("run")), load("run")
    for tag, column in {"train/loss_epoch": "loss", "val/accuracy": "val_accuracy"}.items():
        logged = {event.step: event.value for event in events.Scalars(tag)}
        assert logged == pytest.approx({row["epoch"]: row[column] for row in record.history})
    for name, value in record.final.items():
        assert events.Scalars(f"final/{name}")[0].value == pytest.approx(value)
    assert settings_of("run")["model.activation"] == "relu"

    assert events.Graph().node
    assert {"config", "val/confusion_matrix"} <= set(events.Tags()["tensors"])
    for kind in ("weights", "gradients"):
        histograms = events.Histograms(f"{kind}/0.weight")
        assert [each.step for each in histograms] == [*range(1, 9), 10, 11]
        assert sum(histograms[-1].histogram_value.bucket) == 16 * 4


@pytest.mark.parametrize("details", [False, True])
def test_a_sweep_has_the_extras_only_when_asked(cli, details):
    cli("run", "-m", "seed=0,1", "trainer.max_epochs=2", f"sweep.details={details}", "out=sweep")
    tags = load("sweep/1_seed=1").Tags()
    assert [tags["graph"], bool(tags["histograms"]), "config" in tags["tensors"]] == [details] * 3


def test_each_column_keeps_one_type_and_any_task_has_the_first_five_metrics(cli):
    swept = ["task=iris,house", "early_stopping.patience=null,5", "data.batch_size=full,64"]
    cli("run", "-m", *swept, "trainer.max_epochs=1", "out=sweep")
    trials = sorted(Path("sweep").glob("[0-9]*"))
    rows = [settings_of(trial) for trial in trials]
    assert {row["early_stopping.patience"] for row in rows} == {"null", "5"}
    assert {row["data.batch_size"] for row in rows} == {64, 120, 320}
    assert len({tuple(sorted(load(trial).Tags()["scalars"])[:5]) for trial in trials}) == 1


def test_curves_can_be_read_while_a_stack_trains(cli, monkeypatch):
    seen, catch_up = [], RecordWriter.catch_up

    def catch_up_and_look(writer):
        catch_up(writer)
        trial = Path("sweep/1_seed=1")
        seen.append((read_run(trial).status, len(load(trial).Scalars("val/loss"))))

    monkeypatch.setattr("trainkit.training.callbacks.checkpointer.SECONDS_BETWEEN_SAVES", -1.0)
    monkeypatch.setattr(RecordWriter, "catch_up", catch_up_and_look)
    cli("run", "-m", "seed=0,1", "trainer.max_epochs=3", "data.batch_size=full", "out=sweep")
    assert seen[0] == ("running", 1)


def test_a_resumed_file_drops_what_the_checkpoint_lacks(cli):
    cli("run", "task=fit", "trainer.max_epochs=5", "out=run")
    folder = Path("run")
    record, (file,) = read_run(folder), folder.glob("events.*")
    file.write_bytes(file.read_bytes()[:-7])  # as a kill would leave it
    EventFile(folder, record, rows_done=2).close(record)
    assert [event.step for event in load(folder).Scalars("val/loss")] == [1, 2, 3, 4, 5]
    assert len(list(folder.glob("events.*"))) == 1


def test_a_graph_does_not_grow_with_the_window():
    def nodes(model, window):
        (event,) = graph_events(model((window, 1), 1), np.zeros((2, window, 1)))
        return len(GraphDef.FromString(event.graph_def).node)

    assert nodes(GRU, 500) == nodes(GRU, 10)
    assert nodes(MLP, 500) > 0
