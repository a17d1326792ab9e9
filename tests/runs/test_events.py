"""Event files, read back by TensorBoard's own loader."""

import csv
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.data_compat import migrate_value
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.util.tensor_util import make_ndarray

from trainkit.config.nested import flatten
from trainkit.models.gru import GRU
from trainkit.models.mlp import MLP
from trainkit.runs.record import read_run
from trainkit.runs.tensorboard.details import graph_events, histogram_event
from trainkit.runs.tensorboard.events import EventFile
from trainkit.runs.writer import RecordWriter


def load(folder):
    return EventAccumulator(str(folder), {"histograms": 0}).Reload()


def settings_of(folder):
    content = load(folder).PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    values = metadata.parse_session_start_info_plugin_data(content).hparams
    return {key: getattr(value, value.WhichOneof("kind")) for key, value in values.items()}


def last_values(folder):
    events = load(folder)
    return {tag: events.Scalars(tag)[-1].value for tag in events.Tags()["scalars"]}


def test_a_run_logs_its_history_its_final_figures_and_its_extras(cli):
    cli("run", "task=iris", "trainer.max_epochs=11", "model.activation=relu", "out=run")
    record, events = read_run(Path("run")), load("run")
    curves = {"train/loss_epoch": "loss", "val/accuracy": "val_accuracy"}
    curves |= {"2 training/iris: loss": "loss", "1 validation/iris: loss": "val_loss"}
    for tag, column in curves.items():
        logged = {event.step: event.value for event in events.Scalars(tag)}
        assert logged == pytest.approx({row["epoch"]: row[column] for row in record.history})
    for name, value in record.final.items():
        assert events.Scalars(f"final/{name}")[0].value == pytest.approx(value)
    assert settings_of("run")["model.activation"] == "relu"

    times = [event.wall_time for event in events.Scalars("val/loss")]
    assert times == sorted(set(times))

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
    del record.history[2:]
    EventFile(folder, record, [time.time()] * 2)
    events = load(folder)
    assert [event.step for event in events.Scalars("val/loss")] == [1, 2]
    assert [event.step for event in events.Histograms(events.Tags()["histograms"][0])] == [1, 2]
    assert not file.read_bytes()


def test_a_live_run_has_its_config_and_graph_and_no_histogram_before_its_curves(cli, monkeypatch):
    seen, add = [], RecordWriter.add_histograms

    def add_and_look(*arguments):
        add(*arguments)
        seen.append(load("run").Tags())

    monkeypatch.setattr("trainkit.training.callbacks.checkpointer.SECONDS_BETWEEN_SAVES", 1e6)
    monkeypatch.setattr(RecordWriter, "add_histograms", add_and_look)
    cli("run", "task=iris", "trainer.max_epochs=2", "out=run")
    assert seen[0]["graph"]
    assert "config" in seen[0]["tensors"]
    assert seen[0]["histograms"] == seen[0]["scalars"] == []


def test_no_setting_is_blank_or_changes_type(cli):
    changed = (
        "model.activation=relu optim.weight_decay=null trainer.limit_train_batches=2 data.fold=1 "
        "data.folds=3 data.drop=[] trainer.min_steps=1 trainer.deterministic=false notes=hello "
        "trainer.val_check_interval=1.0 early_stopping.at_epoch=1 threads=1 optim=adamw"
    )
    cli("run", "task=iris", "trainer.max_epochs=1", "out=plain")
    cli("run", "task=iris", "trainer.max_epochs=1", *changed.split(), "out=changed")
    plain, other = settings_of("plain"), settings_of("changed")
    assert {k: type(v) for k, v in plain.items()} == {k: type(v) for k, v in other.items()}
    assert (plain["model.activation"], plain["data.fold"]) == ("tanh", -1)
    assert (
        other["optim.weight_decay"] == torch.optim.AdamW([torch.ones(1)]).defaults["weight_decay"]
    )
    parts = ("data.", "model.", "optim.", "loss.", "trainer.")
    assert {k for k in flatten(read_run(Path("plain")).config) if k.startswith(parts)} <= set(plain)


def test_every_sort_of_a_search_puts_the_winner_before_the_pruned(cli):
    pytest.importorskip("optuna")
    swept = "optim.lr=tag(log,interval(0.0001,0.1))"
    cli("run", "-m", swept, "sweep.trials=16", "sweep.batch=8", "trainer.max_epochs=30", "out=all")
    rows = list(csv.DictReader(Path("all/summary.csv").read_text().splitlines()))
    logged = [last_values(Path("all", row["folder"])) for row in rows]
    assert {row["status"] for row in rows} == {"finished", "pruned"}
    for row, figures in zip(rows, logged, strict=True):
        assert figures["(key)/sweep_rank"] == int(row["rank"])
        assert figures["(key)/was_finished"] == (row["status"] == "finished")
        groups = {tag.partition("/")[0] for tag in figures if tag.endswith("/val_loss")}
        assert groups == (
            {"pruned"} if row["status"] == "pruned" else {"(key)", "compare", "final"}
        )
        content = load(Path("all", row["folder"])).PluginTagToContent("hparams")
        end = metadata.parse_session_end_info_plugin_data(content[metadata.SESSION_END_INFO_TAG])
        assert (end.status == api_pb2.STATUS_SUCCESS) == (row["status"] == "finished")


def test_the_mean_is_of_the_monitored_figure_over_a_settings_seeds(cli):
    swept = ("optim.lr=0.001,0.01", "seed=0,1", "monitor=val_accuracy")
    cli("run", "-m", *swept, "trainer.max_epochs=2", "out=sweep")
    trials = sorted(Path("sweep").glob("[0-9]*"))
    scores = np.array([read_run(trial).final["val_accuracy"] for trial in trials])
    logged = [last_values(trial) for trial in trials]
    assert [each["(key)/monitored"] for each in logged] == pytest.approx(scores)
    means = scores.reshape(2, 2).mean(1).repeat(2)
    assert [each["(key)/mean_of_seeds"] for each in logged] == pytest.approx(means)


def test_gradients_are_those_of_the_loss_whatever_the_decay(cli):
    swept = ("optim.weight_decay=0,10", "data.batch_size=full", "sweep.details=true")
    cli("run", "-m", *swept, "trainer.max_epochs=1", "out=sweep")
    plain, decayed = (
        load(trial).Histograms("gradients/0.weight")[0].histogram_value
        for trial in sorted(Path("sweep").glob("[0-9]*"))
    )
    assert decayed.sum_squares == pytest.approx(plain.sum_squares)


@pytest.mark.parametrize("values", [[2.0], [2.0, 2.0], [-1.0, 0.0, 4.0]])
def test_a_histogram_is_drawn_between_its_least_and_greatest_value(values):
    [value] = histogram_event({"bias": torch.tensor(values)}, 1).summary.value
    buckets = make_ndarray(migrate_value(value).tensor)  # as the page gets them
    assert (buckets[0, 0], buckets[-1, 1]) == (min(values), max(values))
    assert buckets[:, 2].sum() == len(values)


def test_a_confusion_matrix_says_that_it_is_cut_and_stands_at_the_kept_epoch(cli):
    rows = [f"{n % 7},{n % 13},kind {n % 50}" for n in range(500)]
    Path("many.csv").write_text("\n".join(["a,b,kind", *rows]))
    cli("table", "many.csv", "--target", "kind", "--output", "run", "trainer.max_epochs=2")
    [event], record = load("run").Tensors("val/confusion_matrix"), read_run(Path("run"))
    cells = make_ndarray(event.tensor_proto)
    assert event.step == record.kept_epoch
    assert b"40 of 50 classes" in cells[0, 0]
    assert cells[1:, 1:].astype(int).sum(1).tolist() == record.evidence["confusion"]["totals"]


def test_each_overwrite_logs_under_a_new_name_and_leaves_no_old_events(cli):
    for attempt in range(3):
        cli("run", "-m", "seed=0,1", f"trainer.max_epochs={3 - attempt}", "out=a", "overwrite=true")
    files = sorted(Path("a").rglob("events.*"))
    assert [file.parent.name for file in files] == [read_run(Path("a/0_seed=0")).rerun] * 2
    assert [event.step for event in load(files[0].parent).Scalars("val/loss")] == [1]
    assert {last_values(file.parent)["(key)/sweep_rank"] for file in files} == {1, 2}


def test_a_graph_does_not_grow_with_the_window():
    def nodes(model, window):
        (event,) = graph_events(model((window, 1), 1), np.zeros((2, window, 1)))
        return len(GraphDef.FromString(event.graph_def).node)

    assert nodes(GRU, 500) == nodes(GRU, 10)
    assert nodes(MLP, 500) > 0
