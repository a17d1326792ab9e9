import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import trainkit
from trainkit.network import outputs_of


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


def test_the_export_never_replaces_the_model(trained, cli):
    folder = trained("line").folder
    assert cli("export", folder, "--onnx", folder / "model.json").status == 2
