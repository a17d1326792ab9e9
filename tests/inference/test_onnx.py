import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import trainkit
from trainkit.inference.onnx_export import network_alone
from trainkit.models.gru import GRU
from trainkit.models.network import outputs_of


@pytest.mark.parametrize("name", ["classes", "line", "images", "series"])
def test_onnxruntime_matches_on_the_validation_rows(trained, cli, name):
    run = trained(name)
    printed = cli("export", run.folder, "--onnx", "model.onnx")
    assert (printed.status, printed.err) == (0, "")

    session = onnxruntime.InferenceSession("model.onnx")
    x = np.ascontiguousarray(run.dataset.val.x, np.float32)
    expected = outputs_of(trainkit.load(run.folder).network, x)
    np.testing.assert_allclose(session.run(None, {"input": x})[0], expected, atol=1e-4)
    metadata = session.get_modelmeta().custom_metadata_map["trainkit.preprocessing"]
    stored = json.loads((run.folder / "model.json").read_text())
    assert json.loads(metadata) == stored["preprocessing"]
    assert b"site-packages" not in Path("model.onnx").read_bytes()


def test_each_recurrent_layer_is_one_operator(trained):
    model = trainkit.load(trained("images").folder)
    network = GRU(model.input_shape, 2, hidden=[3, 4], activation="relu", norm="layer")
    content, remarks = network_alone(replace(model, network=network))
    assert [node.op_type for node in onnx.load_from_string(content).graph.node].count("GRU") == 2
    assert float(remarks[0].split()[5]) < 1e-5


def test_the_export_never_replaces_the_model(trained, cli):
    folder = trained("line").folder
    assert cli("export", folder, "--onnx", folder / "model.json").status == 2
