import json
import shutil
from pathlib import Path

import pytest

SWEEP = ("run", "-m", "optim.lr=0.01,0.03", "seed=0,1", "model.dropout=0.1", "trainer.max_epochs=8")


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def edit(folder, change):
    record = json.loads(Path(folder, "run.json").read_text())
    change(record)
    Path(folder, "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize("part", ["", "2_optim.lr=0.03,seed=0"], ids=["sweep", "trial"])
def test_a_sweep_or_one_trial_matches_bit_for_bit(part, cli):
    cli(*SWEEP, "out=sweep")
    before = contents(".")
    printed = cli("reproduce", Path("sweep", part))
    assert (printed.status, "bit for bit" in printed.out) == (0, True)
    assert contents(".") == before


def test_a_trial_of_a_search_is_pruned_again_as_it_was(cli):
    cli(
        "run",
        "-m",
        "optim.lr=interval(0.0001,0.01)",
        "sweep.trials=12",
        "sweep.batch=6",
        "trainer.max_epochs=12",
        "out=s",
    )
    pruned = [
        file.parent for file in Path("s").glob("*/run.json") if '"pruned"' in file.read_text()
    ]
    assert cli("reproduce", max(pruned)).status == 0


def test_a_trial_away_from_its_sweep_matches_within_a_stated_tolerance(cli):
    cli(*SWEEP, "out=sweep")
    Path("alone").mkdir()
    shutil.copy("sweep/1_optim.lr=0.01,seed=1/run.json", "alone")
    printed = cli("reproduce", "alone")
    assert printed.status == 0
    assert "stack: 4 trials then, 1 now" in printed.out


def test_from_another_folder_and_then_on_changed_data(cli, monkeypatch):
    cli("samples", ".")
    cli(
        "sequence",
        "sine.csv",
        "--target",
        "y",
        "--window",
        "5",
        "--output",
        "run",
        "trainer.max_epochs=1",
    )
    monkeypatch.chdir("digits")
    assert cli("reproduce", "../run").status == 0
    Path("../sine.csv").write_text("\n".join(Path("../sine.csv").read_text().splitlines()[:-1]))
    printed = cli("reproduce", "../run")
    assert (printed.status, "data digest" in printed.err) == (2, True)


def test_a_mismatch_names_what_differs(cli):
    cli("run", "trainer.max_epochs=2", "out=run")
    edit("run", lambda record: record["final"].update(val_loss=record["final"]["val_loss"] + 1e-9))
    assert cli("reproduce", "run").status == 1  # nothing differs, so nothing is tolerated

    edit("run", lambda record: record["environment"].update(device="abacus", code_digest="0"))
    edit("run", lambda record: record["environment"]["versions"].update(torch="0.1"))
    assert "within 0.1%" in cli("reproduce", "run").out
    edit("run", lambda record: record["final"].update(val_loss=9.0))
    printed = cli("reproduce", "run")
    assert printed.status == 1
    for named in ("val_loss was 9.0", "device: abacus", "code digest", "version of torch: 0.1"):
        assert named in printed.out
