"""A table's whole model as ONNX, from its own columns to its answers, checked against `predict`."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import orjson
import polars as pl

from trainkit.common.errors import UserError, import_extra
from trainkit.common.graph import OPSET, Graph, Value
from trainkit.common.text import listed, quoted, shortened
from trainkit.inference.onnx_export import TOLERANCE, Exported, traced
from trainkit.inference.predictor import Average, Predictor
from trainkit.inputs.table.columns import Input
from trainkit.inputs.table.encoder import TableEncoder

_OUTPUTS = ("prediction", "probabilities")
_ROWS_CHECKED = 300


def end_to_end(predictor: Predictor) -> Exported:
    members = predictor.members if isinstance(predictor, Average) else (predictor,)
    encoders = [each.encoder for each in members if isinstance(each.encoder, TableEncoder)]
    if not encoders:
        raise UserError(
            f"--end-to-end is for tables, and this model takes {predictor.encoder.kind} data. "
            "Leave it out, to export the network alone."
        )
    inputs = [used for encoder in encoders for used in encoder.inputs]
    _refuse_unfit(inputs)

    graph, answers = Graph(), []
    for member, encoder in zip(members, encoders, strict=True):
        outputs = graph.call(traced(member, OPSET)[0], encoder.graph_features(graph))
        answers.append(member.target.graph_expected(outputs.cast()))
    mean = reduce(Value.__add__, answers) / float(len(answers))
    outputs_words = predictor.target.graph_answers(mean)
    model, remarks = graph.model(), [*_instructions(inputs), outputs_words]
    model.doc_string = "\n".join(remarks)
    labels = orjson.dumps(predictor.target.labels).decode()
    model.metadata_props.add(key="trainkit.labels", value=labels)
    content = model.SerializeToString()
    difference = _difference(content, predictor, inputs, encoders[0].missing == "impute")
    return content, [f"Under onnxruntime it is within {difference:.1e} of predict.", *remarks]


def _refuse_unfit(inputs: Sequence[Input]) -> None:
    clashing = [used.column for used in inputs if used.column in _OUTPUTS]
    reasons = dict.fromkeys(clashing, "has the name of an output")
    reasons |= {used.column: used.graph_obstacle for used in inputs if used.graph_obstacle}
    if reasons:
        why = "; ".join(f"{quoted(column)} {reason}" for column, reason in reasons.items())
        raise UserError(
            f"An end-to-end ONNX file cannot hold every column: {why}. Train with "
            f"data.drop=[{','.join(map(shortened, reasons))}], or leave out --end-to-end."
        )


def _instructions(inputs: Sequence[Input]) -> list[str]:
    forms: dict[str, dict[str, None]] = {}
    for used in inputs:
        forms.setdefault(used.graph_words, {})[used.column] = None
    return [
        "Each input is [rows, 1], under its column's name.",
        *(f"{words}: {listed(columns, 20)}." for words, columns in forms.items()),
    ]


def _difference(
    content: bytes, predictor: Predictor, inputs: Sequence[Input], with_blanks: bool
) -> float:
    """The most that the answers differ from `predict`'s, on rows of ordinary and awkward cells."""
    random, cells, feed = np.random.default_rng(0), {}, dict[str, np.ndarray]()
    for used in inputs:
        examples = used.examples(with_blanks)
        cells[used.column] = examples.gather(random.integers(len(examples), size=_ROWS_CHECKED))
        feed[used.column] = np.array(cells[used.column], used.graph_type)[:, None]
    # A column that no input reads keeps a row of blanks from being skipped as empty.
    frame = pl.DataFrame(cells | {predictor.target.name: np.arange(_ROWS_CHECKED)})
    expected = predictor.predictions(frame).answers
    runtime = import_extra("onnxruntime", "onnx")
    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    numbers = expected.select(pl.col(pl.Float64)).to_numpy()
    misses = np.abs(session.run(None, feed)[-1].reshape(numbers.shape) - numbers)
    difference = float((misses / np.maximum(np.abs(numbers), predictor.target.scale)).max())
    if not difference <= 10 * TOLERANCE:
        raise UserError(
            f"Under onnxruntime, the answers differ from predict's by {difference:.2g}, so nothing "
            "was written. Leave out --end-to-end, to export the network alone."
        )
    return difference
