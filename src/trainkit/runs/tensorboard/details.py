"""TensorBoard's extras for a single run: its graph, histograms, confusion matrix and config."""

import re
import time
import warnings
from collections.abc import Mapping

import numpy as np
import torch
import yaml
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb
from torch import Tensor, nn

from trainkit.common.generators import generators_kept
from trainkit.runs.record import RunRecord
from trainkit.runs.tensorboard.files import event_of

_BINS = 30
_STEPS_IN_A_GRAPH = 4


def graph_events(network: nn.Module, rows: np.ndarray) -> list[Event]:
    # Tracing unrolls a loop over a series, in a time that grows with the square of its length.
    examples = [rows[:, -_STEPS_IN_A_GRAPH:], rows] if rows.ndim == 3 else [rows]
    for example in examples:
        try:
            return [Event(wall_time=time.time(), graph_def=_traced(network, example))]
        except Exception as error:  # a network may need its whole window, or not trace at all
            cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    return [event_of(text_pb("graph", _inert(f"torch cannot trace this network. {cause}")))]


def _traced(network: nn.Module, rows: np.ndarray) -> bytes:
    from torch.utils.tensorboard._pytorch_graph import graph

    example = torch.tensor(rows, dtype=next(network.parameters()).dtype)
    modes = {module: module.training for module in network.modules()}
    try:
        with warnings.catch_warnings(action="ignore"), generators_kept():
            # Traced here, because `graph` prints when its own attempt fails.
            return graph(torch.jit.trace(network.eval(), example), example)[0].SerializeToString()
    finally:  # it is about to train
        for module, mode in modes.items():
            module.training = mode


def histogram_event(tensors: Mapping[str, Tensor], epoch: int) -> Event:
    summary = Summary()
    for tag, tensor in tensors.items():
        values = tensor.detach().cpu().double().flatten()
        if not (len(values) and values.isfinite().all()):
            continue
        histogram = summary.value.add(tag=tag).histo
        histogram.min, histogram.max = values.min().item(), values.max().item()
        if histogram.min < histogram.max:
            counts, edges = torch.histogram(values, _BINS)
        else:  # which torch would spread over a range of 1
            counts, edges = torch.tensor([len(values)]), values[[0, 0]]
        histogram.num = len(values)
        histogram.sum, histogram.sum_squares = values.sum().item(), values.dot(values).item()
        histogram.bucket_limit.extend(edges[1:].tolist())
        histogram.bucket.extend(counts.tolist())
    return event_of(summary, epoch)


def config_event(record: RunRecord) -> Event:
    # Indented lines are a code block, in which Markdown leaves everything as it is.
    lines = yaml.safe_dump(record.config, sort_keys=False, allow_unicode=True).splitlines()
    return event_of(text_pb("config", "\n".join(f"    {line}" for line in lines)))


def confusion_events(record: RunRecord) -> list[Event]:
    if not (confusion := record.evidence.get("confusion")):
        return []
    names, counts = [_inert(label) for label in confusion["labels"]], confusion["counts"]
    cells = [["actual ↓ predicted →", *names]]
    cells += [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    if len(names) < (classes := len(record.data.labels)):
        cells[0][0] += f" (the {len(names)} of {classes:,} classes in most mistakes)"
        rest = [total - sum(row) for total, row in zip(confusion["totals"], counts, strict=True)]
        for row, cell in zip(cells, ["other classes", *map(str, rest)], strict=True):
            row.append(cell)
    side = "val" if record.has_validation else "train"
    kept = record.kept_step if record.clock == "step" else record.kept_epoch
    return [event_of(text_pb(f"{side}/confusion_matrix", np.array(cells)), kept or 0)]


def _inert(text: str) -> str:
    """Spell punctuation as character references, which Markdown and HTML show but do not obey."""
    return re.sub(r"[\W_]", lambda match: f"&#{ord(match[0])};", text)
