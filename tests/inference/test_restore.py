import json
import shutil
import sys
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import trainkit
from trainkit.common.errors import UserError
from trainkit.runs import export

OWN_MODULE = """
import torch

class Net(torch.nn.Linear):
    def __init__(self, in_features, out_features):
        super().__init__(in_features, out_features)

def pairs():
    x = torch.randn(40, 3)
    return torch.utils.data.TensorDataset(x, 100 * x[:, 1])
"""


def edited(run, folder, change):
    fields = json.loads((run.folder / "model.json").read_text())
    change(fields)
    (folder / "model.json").write_text(json.dumps(fields))
    return folder / "model.json"


@pytest.mark.parametrize(
    "architecture",
    [
        {"_target_": "os.mkdir", "path": "ran"},
        {
            "_target_": "trainkit.models.mlp.MLP",
            "hidden": [{"_target_": "os.mkdir", "path": "ran"}],
        },
    ],
)
def test_code_named_in_an_export_is_not_run(trained, tmp_path, architecture):
    path = edited(trained("numbers"), tmp_path, lambda f: f.update(architecture=architecture))
    with pytest.raises(UserError, match=r"os\.mkdir.*--trust-code"):
        trainkit.load(path)
    assert not (tmp_path / "ran").exists()


def test_the_users_own_model_and_dataset_work_once_trusted(cli, tmp_path, monkeypatch):
    for group, target in (("model", "Net"), ("data", "pairs")):
        (tmp_path / "mine" / group).mkdir(parents=True)
        (tmp_path / "mine" / group / "own.yaml").write_text(f"_target_: own_parts.{target}\n")
    (tmp_path / "mine" / "own_parts.py").write_text(OWN_MODULE)
    overrides = ["task=table", "model=own", "data=own", "optim.lr=0.1", "trainer.max_epochs=20"]
    trainkit.train(*overrides, config_dir="mine", out="run", quiet=True)
    monkeypatch.delitem(sys.modules, "own_parts")
    assert cli("explain", "run").status == 2 and "own_parts" not in sys.modules

    stored = json.loads((tmp_path / "run" / "model.json").read_text())
    weights, target = stored["weights"], stored["preprocessing"]["target"]
    np.save("x.npy", x := np.arange(6.0).reshape(2, 3))
    expected = (x @ weights["weight"][0] + weights["bias"][0]) * target["scale"] + target["mean"]
    model = trainkit.load("run", trust_code=True)
    for given_as in (x, "x.npy"):
        np.testing.assert_allclose(model.predict(given_as)["prediction"], expected, rtol=1e-4)
    with pytest.raises(UserError, match=r"shape \[3, 2\].*\[rows, 3\]"):
        model.predict(x.T)
    assert "spread\n  x[1]" in cli("explain", "run", "--trust-code").out


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f["architecture"].update(hidden=[10**6, 10**6]), r"needs \[1000000, "),
        (lambda f: f["architecture"].update(hidden=[1] * 10**5), "at most 2000 values"),
        (lambda f: f["weights"].pop("0.bias"), r"0\.bias.*the file has none"),
        (lambda f: f["weights"].update({"0.bias": [None]}), "finite numbers"),
        (lambda f: f["preprocessing"]["target"].update(scale=0), "scale: Input should be greater"),
        (lambda f: f.update(input_shape=[10**12]), "does not fit"),
        (lambda f: f.update(weights_file="model.safetensors"), r"model\.safetensors"),
        (lambda f: f.update(format="trainkit-model-v2"), "format"),
    ],
)
def test_an_inconsistent_export_is_refused_with_its_evidence(trained, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        trainkit.load(edited(trained("numbers"), tmp_path, change))


JUNK = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        1,
        3,
        10**9,
        10**30,
        1e-320,
        1e308,
        "",
        "x",
        "%",
        "*",
        [],
        [[]],
        [0],
        [10**9],
        {},
    ]
)


@pytest.mark.parametrize("name", ["classes", "line", "images", "horizon", "series"])
@settings(max_examples=60)
@given(st.data())
def test_a_damaged_export_predicts_or_is_refused(trained, tmp_path_factory, name, data):
    def damage(fields):
        parent, key = fields, data.draw(st.sampled_from([*fields, *["preprocessing"] * 6]))
        while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 5)):
            parent = parent[key]
            key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else [0, -1]))
        if data.draw(st.integers(0, 5)):
            parent[key] = data.draw(JUNK)
        else:
            del parent[key]

    run = trained(name)
    path = edited(run, tmp_path_factory.getbasetemp(), damage)
    try:
        with warnings.catch_warnings(action="ignore"):
            assert len(trainkit.load(path).predict(run.source)["prediction"])
    except UserError as error:
        assert len(str(error)) < 1000


def test_weights_in_a_safetensors_file_predict_the_same(trained, tmp_path, monkeypatch):
    run = trained("classes")
    stored = export.Export.model_validate_json((run.folder / "model.json").read_bytes())
    model = trainkit.load(run.folder)
    monkeypatch.setattr(export, "MAX_READABLE_WEIGHTS", 10)
    weights = {name: tensor.numpy() for name, tensor in model.network.state_dict().items()}
    export.write_export(tmp_path, stored, weights)
    assert (tmp_path / "model.safetensors").exists()
    assert trainkit.load(tmp_path).predict(run.source).equals(model.predict(run.source))


def test_loading_leaves_the_callers_random_numbers_alone(trained):
    folder = trained("numbers").folder
    state = torch.get_rng_state()
    trainkit.load(folder)
    assert torch.equal(torch.get_rng_state(), state)


def test_folders_without_a_model_are_explained(trained, tmp_path):
    with pytest.raises(UserError, match=r"has no model\.json"):
        trainkit.load(tmp_path)
    shutil.copytree(trained("numbers").folder, tmp_path / "0")
    with pytest.raises(UserError, match="Name one of them"):
        trainkit.load(tmp_path)
