"""A trial's history as TensorBoard's curves."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.custom_scalar import layout_pb2, metadata
from tensorboard.util.tensor_util import make_tensor_proto

from trainkit.runs.record import RunRecord
from trainkit.runs.settings import setting
from trainkit.targets.metric import BOOKKEEPING, LOSS, split_and_metric

_TAGS = {LOSS: "train/loss_epoch", "lr": "lr"}
_FIRST_GROUPS = {"val": "1 validation", "train": "2 training"}


def data_name(record: RunRecord) -> str:
    path = setting(record, "data.path")
    return Path(str(path)).stem if path else str(setting(record, "task") or "run")


def curve_events(record: RunRecord, first: int, times: Sequence[float]) -> Iterator[Event]:
    """One event for each row from the first. It is the same object each time, refilled."""
    event, data, clock = Event(), data_name(record), record.clock
    columns: list[str] = []
    for row, when in zip(record.history[first:], times[first:], strict=False):
        if (present := [name for name, value in row.items() if value is not None]) != columns:
            columns, values = present, event.summary.value
            del values[:]
            shown = filter(record.shows, columns[2:])  # past epoch and step
            slots = [(name, values.add(tag=tag)) for name in shown for tag in _tags(name, data)]
        event.step, event.wall_time = int(row[clock] or 0), when
        for name, slot in slots:
            slot.simple_value = row[name]
        yield event


@cache
def _tags(column: str, data: str) -> list[str]:
    """The plain tag, and one on the first page, where each data set has charts of its own."""
    split, metric = split_and_metric(column)
    plain = column if "/" in column else _TAGS.get(column, f"{split}/{metric}")
    if column in BOOKKEEPING or split not in _FIRST_GROUPS:
        return [plain]
    return [plain, f"{_FIRST_GROUPS[split]}/{data}: {metric.removeprefix('train/')}"]


def shared_charts(record: RunRecord) -> Summary:
    """For the Custom Scalars tab, the only one that draws two tags of a run on one chart."""
    kind = record.data.target_kind
    return _layout(data_name(record), kind.headline.name if kind.is_scored else LOSS)


@cache
def _layout(data: str, score: str) -> Summary:
    layout, summary = layout_pb2.Layout(), Summary()
    charts = layout.category.add(title=data).chart
    for metric in dict.fromkeys((LOSS, score)):
        tags = rf"^\d \w+/{re.escape(data)}: (train_)?{metric}(_epoch)?$"
        charts.add(title=metric, multiline={"tag": [tags]})
    summary.value.add(
        tag=metadata.CONFIG_SUMMARY_TAG,
        metadata=metadata.create_summary_metadata(),
        tensor=make_tensor_proto(layout.SerializeToString()),
    )
    return summary
