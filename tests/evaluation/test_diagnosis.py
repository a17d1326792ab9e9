"""Each fault is brought about by real training, and the suggested override is then tried."""

import shlex

import numpy as np
import pytest

import trainkit


@pytest.fixture
def train(tmp_path_factory):
    def run(*overrides):
        return trainkit.train(*overrides, out=tmp_path_factory.mktemp("run"), quiet=True).record

    return run


def table(folder, x, y):
    header = ",".join([*(f"x{n}" for n in range(x.shape[1])), "y"])
    np.savetxt(folder / "t.csv", np.column_stack([x, y]), "%g", ",", header=header, comments="")
    return ["task=table", f"data.path={folder / 't.csv'}", "data.target=y"]


def check_found_and_cured(train, overrides, kind, words):
    found = {finding.kind: finding for finding in train(*overrides).findings}
    assert words in found[kind].message
    again = train(*overrides, *shlex.split(found[kind].suggestion))
    assert not [f for f in again.findings if f.kind == kind and words in f.message]


IRIS = ["task=iris", "trainer.max_epochs=25"]
FAULTS = {
    "blows up": (["task=line", "optim.lr=3"], "diverged", "too high"),
    "bounces": ([*IRIS, "optim=sgd", "optim.lr=10"], "diverged", "ended at"),
    "is thrown": (["task=house", "trainer.max_epochs=3", "optim.lr=1e6"], "diverged", "ended at"),
    "creeps": ([*IRIS, "optim.lr=1e-5"], "slow", "too low"),
    "stops early": (["task=line", "trainer.max_epochs=5"], "slow", "still falling"),
    "one epoch": (["task=iris", "trainer.max_epochs=1"], "slow", "only epoch"),
    "dies": ([*IRIS, "model.activation=relu", "optim.lr=2"], "gradients", "dead"),
    "vanishes": ([*IRIS, "optim=sgd", f"model.hidden={[8] * 20}"], "gradients", "vanish"),
}


@pytest.mark.parametrize(("overrides", "kind", "words"), FAULTS.values(), ids=FAULTS)
def test_faults_in_training(train, overrides, kind, words):
    check_found_and_cured(train, overrides, kind, words)


def test_overfitting_names_the_turn(train, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 10))
    overrides = table(tmp_path, x, x[:, 0] + rng.normal(size=200) > 0)
    record = train(*overrides, "early_stopping.patience=null", "trainer.max_epochs=50")
    found = next(finding for finding in record.findings if finding.kind == "overfit")
    turn = min(record.history, key=lambda row: row["val_loss"])["epoch"]
    assert f"turned at epoch {turn}," in found.message
    assert found.suggestion == "early_stopping.patience=20"


def test_imbalance(train, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    overrides = table(tmp_path, x, x[:, 0] + rng.normal(size=2000) > 2.2)
    plain = train(*overrides, "trainer.max_epochs=4")
    [found] = plain.findings
    assert (found.kind, found.suggestion, '"1"' in found.message) == ("imbalance", None, True)
    assert "loss.class_weights=balanced" in found.message
    balanced = train(*overrides, "trainer.max_epochs=4", "loss.class_weights=balanced")
    assert (balanced.beats_baseline, "imbalance" in [f.kind for f in balanced.findings]) == (
        True,
        False,
    )


def test_a_leak(train, tmp_path):
    x = np.random.default_rng(0).integers(100, size=(200, 4))
    overrides = [*table(tmp_path, x, x[:, 1] + x[:, 3]), "trainer.max_epochs=2"]
    check_found_and_cured(train, overrides, "leak", '"x1" and "x3"')


def test_validating_on_the_training_file(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 4))
    overrides = [*table(tmp_path, x[:, :3], x[:, 3]), f"data.val_path={tmp_path / 't.csv'}"]
    check_found_and_cured(train, [*overrides, "trainer.max_epochs=2"], "duplicates", "100 of")


def test_exploding_gradients(train):
    deep = ["task=house", f"model.hidden={[32] * 8}", "model.activation=relu", "model.init=kaiming"]
    overrides = [*deep, "optim.lr=0.3", "trainer.max_epochs=6"]
    record = train(*overrides)
    found = next(finding for finding in record.findings if finding.kind == "gradients")
    peak = max(record.history, key=lambda row: row["grad_norm"])
    assert f"{peak['grad_norm']:.3g} in epoch {peak['epoch']}." in found.message
    assert not record.beats_baseline
    assert train(*overrides, *shlex.split(found.suggestion)).beats_baseline


def test_a_bouncing_loss_is_not_taken_for_overfitting(train):
    wide = [f"model.hidden={[128] * 4}", "model.activation=relu"]
    record = train("task=iris", *wide, "optim.lr=1", "trainer.max_epochs=10")
    kinds = {finding.kind for finding in record.findings}
    assert kinds & {"diverged", "overfit"} == {"diverged"}


@pytest.mark.parametrize("optim", ["adam", "sgd"])
def test_unscaled_data_is_blamed_rather_than_the_rate(train, optim):
    record = train("task=house", "data.scaling=none", f"optim={optim}", "trainer.max_epochs=5")
    assert {finding.suggestion for finding in record.findings} == {"data.scaling=standard"}


@pytest.mark.parametrize("task", ["fit", "slope", "line", "iris"])
def test_healthy_runs_stay_quiet(train, task):
    record = train(f"task={task}")
    assert record.beats_baseline
    assert record.findings == []


def test_intervals_widen_for_rows_that_come_in_groups(train, tmp_path):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(30), 20)
    x = np.column_stack([group, rng.normal(size=600)])
    overrides = [*table(tmp_path, x, x[:, 1] + rng.normal(size=30)[group]), "trainer.max_epochs=2"]

    def width(how):
        low, high = train(*overrides, how).intervals["val_loss"]
        return np.log(high / low)

    assert width("data.group=x0") > 3 * width("data.drop=x0")
