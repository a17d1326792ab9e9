"""Commands replace and delete only their own files, and survive the loss of one."""

import json
from pathlib import Path

import pytest

QUICK = "trainer.max_epochs=2"
PREDICT = ("predict", "run", "new.csv", "--output")


@pytest.fixture
def trained(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TRAINKIT_CACHE", str(tmp_path / "cache"))
    cli("samples", ".")
    cli("table", "iris.csv", "--target", "species", "--output", "run", QUICK)
    Path("new.csv").write_bytes(Path("iris.csv").read_bytes())


def assert_kept(cli, file, *command):
    before = Path(file).read_bytes()
    printed = cli(*command, file)
    assert (printed.status, "--overwrite" in printed.err) == (2, True)
    assert Path(file).read_bytes() == before


def test_a_users_file_is_replaced_only_on_request(trained, cli):
    Path("link.csv").symlink_to("iris.csv")
    for file in ("iris.csv", "link.csv"):
        assert_kept(cli, file, *PREDICT)
    assert_kept(cli, "iris.csv", "export", "run", "--onnx")
    assert cli(*PREDICT, "iris.csv", "--overwrite").status == 0
    assert "prediction" in Path("iris.csv").read_text()
    for never in ("new.csv", "run/run.json"):
        assert cli(*PREDICT, never, "--overwrite").status == 2


def test_predictions_are_ours_until_edited_or_trained_on(trained, cli):
    Path("p.csv").touch()
    assert [cli(*PREDICT, "p.csv").status for _ in range(2)] == [0, 0]
    cli("table", "iris.csv", "--target", "petal_width", "--output", "other", QUICK)
    assert cli("predict", "other", "new.csv", "--output", "p.csv").status == 0

    Path("p.csv").write_text(Path("p.csv").read_text().replace("5.1", "5.2", 1))
    assert_kept(cli, "p.csv", *PREDICT)
    cli(*PREDICT, "p.csv", "--overwrite")
    assert cli("table", Path("p.csv").resolve(), "--target", "prediction", QUICK).status == 0
    assert_kept(cli, "p.csv", *PREDICT)


@pytest.mark.parametrize("sweep", [(), ("-m", "seed=0,1")], ids=["run", "sweep"])
def test_only_our_scratch_files_are_deleted(sweep, cli):
    command = ("run", *sweep, QUICK, "out=here", "overwrite=true")
    cli(*command)
    trial = Path("here", "0_seed=0" if sweep else "")
    names = "notes/.x.partial notes/.7.run.partial .x.partial .7.thesis.partial .a.partial.bak"
    names += " checkpoints/stack-best.pt checkpoints/.stack-notes checkpoints/.x.partial"
    users = [*(Path("here", name) for name in names.split()), trial / ".x.partial"]
    ours = [trial / ".7.model.partial", trial / ".hydra/.7.config.partial"]
    for again in (("resume", "here"), command):
        for file in users + ours:
            file.parent.mkdir(exist_ok=True)
            file.write_text("x")
        assert cli(*again).status == 0
        assert [file for file in users + ours if file.exists()] == users


@pytest.mark.parametrize("lost", ["model.json", "run.json"])
def test_resume_restores_a_trials_lost_file(lost, cli):
    """The first trial stops early, and so has left the checkpoint by the time the last one ends."""
    words = "-m early_stopping.patience=0,null optim.lr=0.3 model.dropout=0.2 trainer.max_epochs=12"
    cli("run", *words.split(), "out=here")
    trials = sorted(file.parent for file in Path("here").glob("*/run.json"))
    assert len(json.loads((trials[0] / "run.json").read_text())["history"]) < 12
    exports = [(trial / "model.json").read_bytes() for trial in trials]
    for trial, other in (trials, trials[::-1]):
        written = (other / "run.json").stat().st_mtime_ns
        (trial / lost).unlink()
        assert cli("resume", "here").status == 0
        assert [(trial / "model.json").read_bytes() for trial in trials] == exports
        assert (other / "run.json").stat().st_mtime_ns == written


@pytest.mark.parametrize("lost", ["model.json", "model.safetensors", "model.json checkpoint.pt"])
def test_resume_restores_a_runs_export(lost, cli, monkeypatch):
    monkeypatch.setattr("trainkit.runs.export.MAX_READABLE_WEIGHTS", 10)
    cli("run", QUICK, "out=here")
    before = {file: file.read_bytes() for file in Path("here").glob("model.*")}
    for name in lost.split():
        Path("here", name).unlink()
    assert cli("resume", "here").status == 0
    assert {file: file.read_bytes() for file in before} == before


def test_an_export_is_not_restored_under_another_models_figures(cli):
    cli("run", QUICK, "out=here")
    record = json.loads(Path("here/run.json").read_text())
    record["config"]["seed"] = 1
    Path("here/run.json").write_text(json.dumps(record))
    for name in ("model.json", "checkpoint.pt"):
        Path("here", name).unlink()
    assert "Cannot restore" in cli("resume", "here").err
    assert not Path("here/model.json").exists()


def test_a_damaged_record_is_named_and_skipped(cli):
    cli("run", "-m", "seed=0,1,2", QUICK, "out=here")
    file = Path("here/1_seed=1/run.json")
    whole = file.read_bytes()
    for damaged in (b"", b"\xff\0", b"[]\n}\n", b"{}", whole[:300], whole[:-20]):
        file.write_bytes(damaged)
        printed = cli("compare", "here", "--json")
        assert (json.loads(printed.out)["runs"], str(file) in printed.err) == (2, True)
        assert cli("compare", file.parent).status == 2
    file.write_bytes(whole.replace(b'{"epoch":2', b'{"ep'))
    assert str(file) in cli("report", "here").err
    page = Path("here/report.html").read_text()
    assert (str(file) in page, "1 damaged" in page, "not started" in page) == (True, True, False)
