"""A flag or a setting acts, or is refused."""

import json
from pathlib import Path

import pytest

TABLE = "table iris.csv --target species"


@pytest.mark.parametrize(
    "command",
    [
        f"{TABLE} --target sepal_width",
        f"{TABLE} --target=sepal_width",
        f"{TABLE} data.target=sepal_width",
        f"{TABLE} --output a --output b",
        f"{TABLE} --output a out=b",
        "sequence s.csv --target y --window 3 --window 4",
        "predict run in.csv --header true --header false",
        "export run --onnx a --onnx b",
        "explain run --row 0 --row 1",
        "run -cn config --config-name other",
    ],
)
def test_two_values_for_one_flag(command, cli):
    printed = cli(*command.split())
    assert (printed.status, "given twice" in printed.err) == (2, True), printed.err


def test_a_repeated_value_and_a_swept_one_are_no_conflict(cli):
    cli("samples", ".")
    for more in ("--target species data.target=species", "-m data.target=species,petal_width"):
        assert cli(*f"{TABLE} {more} sweep.dry_run=true".split()).status == 0


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ("defaults:\n  - override /hydra/launcher: submitit_local", "hydra/launcher"),
        ("out: elsewhere", "out"),
        ("sweep: {dry_run: true}", "sweep.dry_run"),
        ("hydra: {sweeper: {params: {seed: '0,1'}}}", "hydra.sweeper.params"),
    ],
)
@pytest.mark.parametrize("order", ["plain,odd", "odd,plain"])
def test_swept_configs_must_agree_about_the_sweep(content, key, order, cli):
    Path("conf/experiment").mkdir(parents=True)
    for name, text in (("plain", "seed: 1"), ("odd", content)):
        Path(f"conf/experiment/{name}.yaml").write_text(f"# @package _global_\n{text}\n")
    printed = cli("run", "--config-dir", "conf", "-m", f"experiment={order}")
    assert (printed.status, printed.err.startswith(key)) == (2, True), printed.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "words",
    [
        "task=iris data.window=5",
        "task=digits data.drop=[a]",
        "task=sine data.image_size=8",
        "task=sine data.split=random",
        "task=iris -m data.horizon=1,2",
        "task=iris preset=best data.inputs=[a]",
        "data._target_=torch.utils.data.TensorDataset data.window=5",
    ],
)
def test_a_setting_of_another_kind_of_input(words, cli):
    printed = cli("run", *words.split())
    key = words.split()[-1].partition("=")[0]
    assert (printed.status, f"{key} is a setting for" in printed.err) == (2, True), printed.err


def test_a_stored_setting_of_another_kind_still_resumes(cli):
    cli("run", "trainer.max_epochs=2", "out=old")
    record = json.loads(Path("old/run.json").read_text())
    record["config"]["data"]["window"], record["status"] = 5, "interrupted"
    Path("old/run.json").write_text(json.dumps(record))
    assert [cli(command, "old").status for command in ("resume", "explain")] == [0, 0]
