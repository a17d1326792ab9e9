"""A network as ONNX, checked against onnxruntime."""

import copy
import logging
import warnings
from typing import Any

import numpy as np
import orjson
import torch
from torch import nn

from trainkit.common.errors import UserError, import_extra
from trainkit.inference.onnx_gru import for_tracing
from trainkit.inference.predictor import Average, Predictor
from trainkit.inputs.encoder import stored_preprocessing
from trainkit.models.network import outputs_of
from trainkit.models.own import LOOKUPS

TOLERANCE = 1e-4  # of the largest output, or of 1 if that is more
METADATA_KEY = "trainkit.preprocessing"
Exported = tuple[bytes, list[str]]  # a file's content, and what to tell its user


def traced(predictor: Predictor, opset: int | None = None) -> tuple[Any, nn.Module, np.ndarray]:
    """The network as an ONNX model and in float32, with some random rows that it takes."""
    for name in ("onnx", "onnxscript"):
        import_extra(name, "onnx")
    own = copy.deepcopy(predictor.network).float().eval()
    network, shape = predictor.encoder.standalone(own, predictor.input_shape)
    x = np.random.default_rng(0).standard_normal((7, *shape), np.float32)
    if any(isinstance(layer, LOOKUPS) for layer in network.modules()):
        x = (x > 0).astype(np.float32)  # indices that any embedding has
    program = _program(for_tracing(network), torch.tensor(x[:2]), opset)
    # The exporter labels each node with a stack trace, which holds this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    return program.model_proto, network, x


def network_alone(predictor: Predictor) -> Exported:
    runtime = import_extra("onnxruntime", "onnx")
    if isinstance(predictor, Average):
        raise UserError(
            f"This sweep predicts with an average of {len(predictor.members)} networks, each with "
            "its own scaling. For a table, add --end-to-end. Otherwise train with refit=true, or "
            f"name one trial, such as {predictor.path.parent}."
        )
    model, network, x = traced(predictor)
    preprocessing = stored_preprocessing(predictor.encoder, predictor.target)
    model.metadata_props.add(key=METADATA_KEY, value=orjson.dumps(preprocessing).decode())
    remarks = _instructions(predictor)
    model.doc_string = "\n".join(remarks)
    content = model.SerializeToString()

    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    expected = outputs_of(network, x)

    def largest_miss(rows: int) -> float:
        outputs = session.run(None, {"input": x[:rows]})[0]
        return float(np.abs(outputs.reshape(rows, -1) - expected[:rows]).max())

    difference = max(largest_miss(1), largest_miss(len(x)))
    if not difference <= TOLERANCE * max(1.0, np.abs(expected).max()):
        raise UserError(
            f"Under onnxruntime, this network's outputs differ from PyTorch's by {difference:.2g}, "
            "so nothing was written. Check its forward method for steps that depend on the data."
        )
    return content, [f"Under onnxruntime it is within {difference:.1e} of PyTorch.", *remarks]


def _instructions(predictor: Predictor) -> list[str]:
    """How to prepare the inputs and read the outputs, which the file leaves to its user."""
    encoder = predictor.encoder
    shape = ", ".join(map(str, encoder.standalone(predictor.network, predictor.input_shape)[1]))
    outputs = predictor.out_features if predictor.target.is_scored else "…"
    return [
        f'"input" is float32 [batch, {shape}]: {encoder.describe_inputs()}.',
        f'"output" is [batch, {outputs}]: {predictor.target.describe_outputs()}.',
        f'All names, means and scales are in the metadata, as JSON under "{METADATA_KEY}".',
    ]


def _program(
    network: nn.Module, example: torch.Tensor, opset: int | None
) -> "torch.onnx.ONNXProgram":
    # The exporter warns about its internals, and about packages that we do not need.
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network,
                (example,),
                input_names=["input"],
                output_names=["output"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=opset,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise UserError(f"PyTorch cannot write this network as ONNX: {cause}") from error
    finally:
        logger.setLevel(level)
    assert program is not None
    return program
