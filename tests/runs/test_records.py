"""What a run leaves on disk, and what it leaves alone."""

import contextlib
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trainkit
from trainkit.common.errors import UserError
from trainkit.runs import folders
from trainkit.runs.record import read_run

SHORT = "trainer.max_epochs=3"


def strict_json(path):
    return json.loads(Path(path).read_text(), parse_constant=pytest.fail)


def test_a_run_folder(cli):
    assert cli("run", "task=house", SHORT, "data.test=0.1", "out=here").status == 0
    record = strict_json("here/run.json")
    assert (record["format"], record["status"]) == ("trainkit-run-v1", "finished")
    assert record["command"] == f"trainkit run task=house {SHORT} data.test=0.1 out=here"
    assert record["shapes"]["train_x"] == [280, 4]
    assert {"epoch", "step", "lr", "loss", "val_loss"} <= set(record["history"][0])
    assert {"loss", "val_loss", "rmse", "mae", "r2", "val_r2", "test_rmse"} <= set(record["final"])
    assert {"kind", "mse", "rmse", "mae"} <= set(record["baseline"])
    assert yaml.safe_load(Path("here/.hydra/config.yaml").read_text()) == record["config"]
    assert "task=house" in yaml.safe_load(Path("here/.hydra/overrides.yaml").read_text())
    assert strict_json("here/model.json")["format"] == "trainkit-model-v1"
    assert Path("here/checkpoint.pt").is_file()
    assert len(list(Path("here").glob("events.out.tfevents.*"))) == 1


def test_a_diverged_run_exits_1_with_a_record_that_says_why(cli):
    printed = cli("run", "task=line", "optim.lr=1e20", "out=here")
    record = strict_json("here/run.json")
    assert (printed.status, record["status"], record["beats_baseline"]) == (1, "diverged", False)
    assert record["error"] in printed.out
    assert record["findings"][0]["kind"] == "diverged"


def test_a_sweep_fails_only_if_all_diverge(cli):
    assert cli("run", "-m", "task=line", "optim.lr=0.1,5").status == 0
    assert cli("run", "-m", "task=line", "optim.lr=1.2,5").status == 1


def test_two_processes_give_the_same_bits(spawn):
    arguments = ("task=digits", "model.dropout=0.2", "trainer.max_epochs=2")
    # Slurm's variables must not be taken for a distributed job's.
    processes = [spawn(*arguments, env=env) for env in ({}, {"SLURM_NTASKS": "4"})]
    assert [process.wait(120) for process in processes] == [0, 0]
    first, second = Path("runs").iterdir()  # started together, yet in folders of their own
    assert read_run(first).history == read_run(second).history
    assert (first / "model.json").read_bytes() == (second / "model.json").read_bytes()


def test_folders_made_in_one_second_differ():
    assert len({folders.new_folder("iris") for _ in range(5)}) == 5


def test_a_folder_in_use_is_refused(cli):
    with folders.claimed(Path("here")):
        printed = cli("run", SHORT, "out=here", "overwrite=true")
    assert (printed.status, "Another trainkit command" in printed.err) == (2, True)


def test_overwrite_touches_only_what_trainkit_wrote(cli):
    cli("run", "-m", "seed=0,1", SHORT, "out=here")
    mine = [Path("here/notes.txt"), Path("here/1_seed=1/plot.png")]
    for file in mine:
        file.write_text("mine")
    refused = cli("run", SHORT, "out=here")
    assert (refused.status, "overwrite=true" in refused.err) == (2, True)
    assert Path("here/summary.csv").exists()

    assert cli("run", SHORT, "out=here", "overwrite=true").status == 0
    assert [file.read_text() for file in mine] == ["mine", "mine"]
    left = [Path("here", name).exists() for name in ("0_seed=0", "summary.csv", "checkpoints")]
    assert left == [False] * 3


def test_a_users_file_under_one_of_our_names_is_never_replaced(cli):
    Path("here").mkdir()
    Path("here/model.json").write_text("{}")
    assert cli("run", SHORT, "out=here", "overwrite=true").status == 2
    assert Path("here/model.json").read_text() == "{}"


def test_an_input_is_never_replaced(cli):
    cli("run", "-m", "seed=range(12)", SHORT, "out=here")
    printed = cli(
        "table", "here/summary.csv", "--target", "val_loss", "--output", "here", "overwrite=true"
    )
    assert (printed.status, "input" in printed.err) == (2, True)


def test_nothing_from_the_environment_reaches_a_record(cli, monkeypatch, tmp_path):
    cli("samples", "hunter2")
    monkeypatch.setenv("SECRET", "hunter2")
    path = "${oc.env:SECRET}/iris.csv"
    arguments = ("task=table", f"data.path={path}", "data.target=species", SHORT, "-m", "seed=0,1")
    assert cli("run", *arguments).status == 0
    [sweep] = Path("runs").iterdir()
    assert cli("report", sweep).status == 0
    for file in sweep.rglob("*"):
        assert "hunter2" not in str(file)
        assert file.is_dir() or b"hunter2" not in file.read_bytes(), file
    assert read_run(sweep / "0_seed=0").config["data"]["path"] == path
    assert cli("reproduce", sweep).status == 0


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def whole_record(tmp_path_factory):
    run = trainkit.train(SHORT, out=tmp_path_factory.mktemp("run"), quiet=True)
    return (run.folder / "run.json").read_text()


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_record_gives_a_message(whole_record, cli, data):
    record = place = json.loads(whole_record)
    while True:
        key = data.draw(
            st.sampled_from(list(place if isinstance(place, dict) else range(len(place))))
        )
        if not (place[key] and isinstance(place[key], dict | list) and data.draw(st.booleans())):
            break
        place = place[key]
    if data.draw(st.booleans()):
        place[key] = data.draw(JSON)
    else:
        del place[key]
    Path("run.json").write_text(json.dumps(record))
    assert cli("compare", ".").status in (0, 2)
    with contextlib.suppress(UserError):
        assert read_run(Path()).format == "trainkit-run-v1"


@pytest.mark.parametrize("content", ["", "[" * 100_000, '{"format": "trainkit-run-v9"}', "\udcff"])
def test_what_is_no_record_at_all(content, cli):
    Path("run.json").write_bytes(content.encode(errors="surrogateescape"))
    assert [
        cli(command, ".").status for command in ("compare", "resume", "reproduce", "report")
    ] == [2] * 4
