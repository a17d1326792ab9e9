"""Loggers, tags and notes, and a failed trial's traceback. Nothing here leaves the machine."""

import csv
import json
import os
import signal
import struct
from pathlib import Path

import pytest
import yaml

from trainkit.common.process import Stopped
from trainkit.launch import runner
from trainkit.training.callbacks import checkpointer

SHORT = ("trainer.max_epochs=4",)
SWEEP = ("run", "-m", *SHORT, "optim.lr=0.01,0.1", "tags=[a,b]", "notes=first try", "out=sweep")


@pytest.fixture(autouse=True)
def kept_local(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "WANDB_"))]:
        monkeypatch.delenv(name)
    for name in ("MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb-home"))
    monkeypatch.setenv("WANDB_X_DISABLE_STATS", "true")
    monkeypatch.setenv("WANDB_X_DISABLE_META", "true")


def records(folder):
    files = sorted(Path(folder).rglob("run.json"))
    return {file.parent.name: json.loads(file.read_text()) for file in files}


def column(record, name="val_loss"):
    return [row[name] for row in record["history"]]


def csv_column(folder, name="val_loss"):
    with Path(folder, "metrics.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


def mlflow_runs():
    store = pytest.importorskip("mlflow").MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    return store, store.search_runs([store.get_experiment_by_name("trainkit").experiment_id])


def break_second_save(monkeypatch, error):
    monkeypatch.setattr(checkpointer, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpointer, "next_due", lambda started: 0)
    monkeypatch.setattr(checkpointer.Checkpointer, "_save_mid_epoch", lambda *_: None)
    catch_up = runner.RecordWriter.catch_up

    def failing(writer):
        catch_up(writer)
        if any(len(record.history) == 2 for record in writer.records.values()):
            raise error

    monkeypatch.setattr(runner.RecordWriter, "catch_up", failing)


def test_csv_holds_each_trial_of_a_stack(cli):
    assert cli(*SWEEP, "logger=csv").status == 0
    for name, record in records("sweep").items():
        folder = Path("sweep", name, "csv")
        assert record["stack"]["size"] == 2
        assert csv_column(folder) == column(record)
        assert csv_column(folder, "final/val_accuracy") == [record["final"]["val_accuracy"]]
        settings = yaml.safe_load((folder / "hparams.yaml").read_text())
        assert settings["optim.lr"] == record["settings"]["optim.lr"]
        assert (settings["status"], settings["tags"]) == ("finished", ["a", "b"])


def test_csv_in_the_runs_own_folder_needs_no_version_and_is_overwritten(cli):
    cli("run", *SHORT, "logger=csv", "logger.csv.save_dir=run", "logger.csv.name=csv/", "out=run")
    assert csv_column("run/csv") == column(records("run")["run"])
    cli("run", *SHORT, "out=run", "overwrite=true")
    assert not Path("run/csv").exists()


def test_mlflow_keeps_one_run_a_trial_through_resume_and_reproduce(cli, monkeypatch):
    pytest.importorskip("mlflow")
    with monkeypatch.context() as patch:
        break_second_save(patch, Stopped(signal.SIGTERM))
        assert cli(*SWEEP, "logger=mlflow").status != 0
    assert [run.info.status for run in mlflow_runs()[1]] == ["KILLED"] * 2
    assert cli("resume", "sweep").status == 0
    assert cli("reproduce", "sweep").status == 0
    store, runs = mlflow_runs()
    assert sorted(run.info.run_name for run in runs) == list(records("sweep"))
    for run in runs:
        record = records("sweep")[run.info.run_name]
        logged = store.get_metric_history(run.info.run_id, "val_loss")
        pairs = zip(column(record, "step"), column(record), strict=True)
        assert sorted((each.step, each.value) for each in logged) == list(pairs)
        assert run.data.metrics["final/val_loss"] == record["final"]["val_loss"]
        assert float(run.data.params["optim.lr"]) == record["settings"]["optim.lr"]
        assert (run.info.status, run.data.tags["a"]) == ("FINISHED", "true")
        assert run.data.tags["mlflow.note.content"] == "first try"


def wandb_entries(file):
    """The records of an offline run, which are framed as LevelDB's log is."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, pieces = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        if (left := -at % 2**15) and left < 7:
            at += left
            continue
        length, kind = struct.unpack_from("<HB", content, at + 4)
        pieces, at = pieces + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or its last piece
            yield Record.FromString(pieces)
            pieces = b""


def test_wandb_gets_a_run_for_each_trial_offline(spawn):
    pytest.importorskip("wandb")
    process = spawn(*SWEEP[1:], "logger=wandb", "logger.wandb.offline=true")
    _, errors = process.communicate()
    assert process.returncode == 0 and "Warning: logger" not in errors, errors
    for name, record in records("sweep").items():
        [file] = Path("wandb").glob(f"offline-*/run-{record['log_id']}.wandb")
        entries = list(wandb_entries(file))
        run = next(entry.run for entry in entries if entry.HasField("run"))
        assert (run.display_name, run.run_group, list(run.tags)) == (name, "sweep", ["a", "b"])

        def values(key, items):
            return [json.loads(i.value_json) for i in items if key in (i.key, *i.nested_key)]

        history = [item for entry in entries for item in entry.history.item]
        assert values("val_loss", history) == column(record)
        assert values("final/val_loss", history) == [record["final"]["val_loss"]]
        settings = [item for entry in entries for item in entry.config.update]
        assert values("optim.lr", settings) == [record["settings"]["optim.lr"]]
        assert values("status", [i for e in entries for i in e.summary.update]) == ["finished"]


def test_loggers_under_names_in_one_folder_keep_trials_apart(cli):
    spec = "{_target_:lightning.pytorch.loggers.csv_logs.CSVLogger,save_dir:logs,name:mine}"
    board = "{_target_:pytorch_lightning.loggers.TensorBoardLogger,save_dir:boards}"
    assert cli(*SWEEP, f"+logger={{one:{spec},two:{board}}}").status == 0
    logged = [csv_column(folder) for folder in sorted(Path("logs/mine").iterdir())]
    assert logged == [column(record) for record in records("sweep").values()]
    assert len(list(Path("boards/lightning_logs").iterdir())) == 2


def test_a_wrong_logger_is_refused_and_a_failing_one_costs_no_training(cli, monkeypatch):
    printed = cli("run", "logger=csv", "logger.csv.nmae=x")
    assert printed.status and '"name"' in printed.err
    monkeypatch.setattr("pytorch_lightning.loggers.CSVLogger.log_metrics", lambda *_: 1 / 0)
    printed = cli("run", *SHORT, "logger=csv")
    assert (printed.status, printed.err.count("logger.csv failed")) == (0, 1)


def test_a_failed_trial_keeps_its_traceback_until_it_is_resumed(cli, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    with monkeypatch.context() as patch:
        break_second_save(patch, ValueError("refused hunter2"))
        given = ("logger=csv", "logger.csv.flush_logs_every_n_steps=5", "monitor_mode=auto")
        secret = (
            "+callbacks.timer={_target_:pytorch_lightning.Callback,_convert_:'${oc.env:TOKEN}'}"
        )
        assert cli("run", *SHORT, *given, secret, "out=run").status == 1
    text = Path("run/traceback.txt").read_text()
    assert "in failing" in text and "in _train" in text and "refused ${oc.env:TOKEN}" in text
    assert yaml.safe_load(Path("run/csv/hparams.yaml").read_text())["status"] == "failed"
    assert not any(b"hunter2" in f.read_bytes() for f in Path("run").rglob("*") if f.is_file())
    assert cli("resume", "run").status == 0
    assert not Path("run/traceback.txt").exists()
    assert csv_column("run/csv") == column(records("run")["run"])


def test_tags_and_notes_are_shown_as_text_and_split_no_group(cli):
    note = "<script>alert(1)</script>\x1b[31m\nnext"
    cli("run", *SHORT, "tags=[<b>old]", f"notes={note}", "out=all/a")
    cli("run", *SHORT, "seed=1", "tags=new", "logger=csv", "out=all/b")
    cli("run", *SHORT, "seed=1", "tags=again", "out=all/c")
    [group] = json.loads(cli("compare", "all", "--json").out)["groups"]
    assert (group["tags"], group["notes"]) == (["<b>old", "new", "again"], [note])
    printed = cli("compare", "all").out
    assert "tags: <b>old, new, again" in printed and "\x1b" not in printed
    for folder in ("all", "all/a"):
        assert cli("report", folder).status == 0
        page = Path(folder, "report.html").read_text()
        assert '"tag">&lt;b&gt;old' in page and "<script>alert" not in page
    assert b"<b>old" in next(Path("all/a").glob("events.*")).read_bytes()
