"""A trial's TensorBoard event file.

Events are framed here rather than by a SummaryWriter, whose thread and per-scalar events would
take longer than a stacked trial takes to train.
"""

import struct
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2

from trainkit.files import write_atomically
from trainkit.records.run import RunRecord

EVENT_FILES = "events.out.tfevents.*.trainkit"

_TAGS = {"loss": "train/loss_epoch", "lr": "lr"}
_ALWAYS_SHOWN = {
    "optim": ("lr", "weight_decay"),
    "model": ("hidden", "dropout"),
    "data": ("seed",),
}


class EventFile:
    def __init__(self, folder: Path, record: RunRecord, epochs_done: int) -> None:
        """Start the file, keeping from an interrupted one only what the checkpoint also has."""
        earlier = sorted(folder.glob(EVENT_FILES))
        kept = [e for file in earlier[-1:] for e in _read(file) if 0 < e.step <= epochs_done]
        self.path = folder / EVENT_FILES.replace("*", f"{time.time():.6f}")
        self.epochs = max((e.step for e in kept if _is_history(e)), default=0)
        version = Event(wall_time=time.time(), file_version="brain.Event:2")
        write_atomically(self.path, _framed([version, event_of(_session_start(record)), *kept]))
        for file in earlier:
            file.unlink()

    def append(self, events: Iterable[Event]) -> None:
        # TensorBoard follows an open file, and ignores a last record that was cut short.
        with self.path.open("ab") as file:
            file.write(_framed(events))

    def catch_up(self, history: Sequence[Mapping[str, Any]]) -> None:
        self.append(_history_events(history[self.epochs :]))
        self.epochs = len(history)

    def close(self, record: RunRecord) -> None:
        self.catch_up(record.history)
        final = Summary()
        for name, value in record.final.items():
            if value is not None:
                final.value.add(tag=f"final/{name}", simple_value=value)
        failed = record.status in ("diverged", "failed")
        end = plugin_data_pb2.SessionEndInfo(
            status=api_pb2.STATUS_FAILURE if failed else api_pb2.STATUS_SUCCESS,
            end_time_secs=time.time(),
        )
        ending = _hparams(metadata.SESSION_END_INFO_TAG, session_end_info=end)
        self.append([event_of(final, record.kept_epoch or 0), event_of(ending)])


def event_of(summary: Summary, step: int = 0) -> Event:
    return Event(wall_time=time.time(), step=step, summary=summary)


def _tag(column: str) -> str:
    return _TAGS.get(column) or (
        f"val/{column[4:]}" if column.startswith("val_") else f"train/{column}"
    )


def _is_history(event: Event) -> bool:
    return any(value.tag == "lr" for value in event.summary.value)


def _history_events(rows: Sequence[Mapping[str, Any]]) -> Iterator[Event]:
    """One event for each epoch. It is the same object each time, refilled."""
    event, columns, slots = event_of(Summary()), [], []
    for row in rows:
        present = [name for name, value in row.items() if value is not None][2:]  # past epoch, step
        if present != columns:
            del event.summary.value[:]
            columns, slots = present, [event.summary.value.add(tag=_tag(c)) for c in present]
        event.step = row["epoch"]
        for slot, column in zip(slots, columns, strict=True):
            slot.simple_value = row[column]
        yield event


def _session_start(record: RunRecord) -> Summary:
    """With no experiment summary anywhere, the HParams tab finds every run's columns itself."""
    shown: dict[str, Any] = record.choices | {"seed": record.config["seed"]}
    for section, keys in _ALWAYS_SHOWN.items():
        values = record.config[section]
        shown |= {f"{section}.{key}": values[key] for key in keys if values.get(key) is not None}
    start = plugin_data_pb2.SessionStartInfo(start_time_secs=time.time())
    for key, value in (shown | record.settings).items():
        if type(value) in (int, float):
            start.hparams[key].number_value = value
        else:
            start.hparams[key].string_value = "null" if value is None else str(value)
    return _hparams(metadata.SESSION_START_INFO_TAG, session_start_info=start)


def _hparams(tag: str, **info: Any) -> Summary:
    summary = Summary()
    about = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(**info))
    summary.value.add(tag=tag, metadata=about, tensor=metadata.NULL_TENSOR)
    return summary


def _checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


def _framed(events: Iterable[Event]) -> bytes:
    pieces: list[bytes] = []
    for event in events:
        content = event.SerializeToString()
        length = struct.pack("<Q", len(content))
        pieces += (length, _checksum(length), content, _checksum(content))
    return b"".join(pieces)


def _read(file: Path) -> Iterator[Event]:
    """The whole records of a file, which a kill or a full disk may have cut short."""
    framed, at = file.read_bytes(), 0
    while at + 12 <= len(framed):
        end = at + 12 + struct.unpack_from("<Q", framed, at)[0]
        if framed[end : end + 4] != _checksum(framed[at + 12 : end]):
            return
        yield Event.FromString(framed[at + 12 : end])
        at = end + 4
