"""A network as ONNX, checked against onnxruntime."""

import copy
import logging
import warnings

import numpy as np
import orjson
import torch
from torch import nn

from trainkit.common.errors import UserError, import_extra
from trainkit.inference.onnx_gru import for_tracing
from trainkit.inference.predictor import Predictor
from trainkit.inputs.encoder import stored_preprocessing
from trainkit.models.network import outputs_of
from trainkit.models.own import LOOKUPS

TOLERANCE = 1e-4  # of the largest output, or of 1 if that is more
METADATA_KEY = "trainkit.preprocessing"


def to_onnx(predictor: Predictor) -> tuple[bytes, float]:
    """The file's content, and the most that its outputs differ from PyTorch's on random rows."""
    runtime, *_ = (import_extra(name, "onnx") for name in ("onnxruntime", "onnx", "onnxscript"))
    own = copy.deepcopy(predictor.network).float().eval()
    network, shape = predictor.encoder.standalone(own, predictor.input_shape)
    x = np.random.default_rng(0).standard_normal((7, *shape), np.float32)
    if any(isinstance(layer, LOOKUPS) for layer in network.modules()):
        x = (x > 0).astype(np.float32)  # indices that any embedding has
    program = _traced(for_tracing(network), torch.tensor(x[:2]))
    preprocessing = stored_preprocessing(predictor.encoder, predictor.target)
    program.model.metadata_props[METADATA_KEY] = orjson.dumps(preprocessing).decode()
    program.model.doc_string = "\n".join(instructions(predictor))
    # The exporter labels each node with a stack trace, which holds this machine's paths.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    content = program.model_proto.SerializeToString()

    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    expected = outputs_of(network, x)
    difference = max(
        float(
            np.abs(
                session.run(None, {"input": x[:rows]})[0].reshape(rows, -1) - expected[:rows]
            ).max()
        )
        for rows in (1, len(x))
    )
    if not difference <= TOLERANCE * max(1.0, np.abs(expected).max()):
        raise UserError(
            f"Under onnxruntime, this network's outputs differ from PyTorch's by {difference:.2g}, "
            "so nothing was written. Check its forward method for steps that depend on the data."
        )
    return content, difference


def instructions(predictor: Predictor) -> list[str]:
    """How to prepare the inputs and read the outputs, which the file leaves to its user."""
    encoder = predictor.encoder
    shape = ", ".join(map(str, encoder.standalone(predictor.network, predictor.input_shape)[1]))
    outputs = predictor.out_features if predictor.target.is_scored else "…"
    return [
        f'"input" is float32 [batch, {shape}]: {encoder.describe_inputs()}.',
        f'"output" is [batch, {outputs}]: {predictor.target.describe_outputs()}.',
        f'All names, means and scales are in the metadata, as JSON under "{METADATA_KEY}".',
    ]


def _traced(network: nn.Module, example: torch.Tensor) -> "torch.onnx.ONNXProgram":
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
