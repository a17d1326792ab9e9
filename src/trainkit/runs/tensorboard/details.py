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

from trainkit.runs.record import RunRecord
from trainkit.runs.tensorboard.events import event_of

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
    with warnings.catch_warnings(action="ignore"):
        # Traced here, because `graph` prints when its own attempt fails.
        return graph(torch.jit.trace(network.eval(), example), example)[0].SerializeToString()


def histogram_event(tensors: Mapping[str, Tensor], epoch: int) -> Event:
    summary = Summary()
    for tag, tensor in tensors.items():
        values = tensor.detach().cpu().double().flatten()
        if not values.isfinite().all():
            continue
        counts, edges = torch.histogram(values, _BINS)
        histogram = summary.value.add(tag=tag).histo
        histogram.min, histogram.max, histogram.num = edges[0].item(), edges[-1].item(), len(values)
        histogram.sum, histogram.sum_squares = values.sum().item(), values.dot(values).item()
        histogram.bucket_limit.extend(edges[1:].tolist())
        histogram.bucket.extend(counts.tolist())
    return event_of(summary, epoch)


def text_events(record: RunRecord) -> list[Event]:
    # Indented lines are a code block, in which Markdown leaves everything as it is.
    lines = yaml.safe_dump(record.config, sort_keys=False, allow_unicode=True).splitlines()
    summaries = [text_pb("config", "\n".join(f"    {line}" for line in lines))]
    if confusion := record.evidence.get("confusion"):
        names, counts = [_inert(label) for label in confusion["labels"]], confusion["counts"]
        cells = [["actual ↓ predicted →", *names]]
        cells += [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
        side = "val" if record.has_validation else "train"
        summaries.append(text_pb(f"{side}/confusion_matrix", np.array(cells)))
    return [event_of(summary) for summary in summaries]


def _inert(text: str) -> str:
    """Spell punctuation as character references, which Markdown and HTML show but do not obey."""
    return re.sub(r"[\W_]", lambda match: f"&#{ord(match[0])};", text)
