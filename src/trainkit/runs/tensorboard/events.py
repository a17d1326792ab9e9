"""A trial's TensorBoard event file.

Events are framed here rather than by a SummaryWriter, whose thread and per-scalar events would
take longer than a stacked trial takes to train.
"""

import struct
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from trainkit.common.files import write_atomically
from trainkit.runs.record import RunRecord
from trainkit.runs.tensorboard.hparams import final_figures, session_end, session_start
from trainkit.targets.metric import split_and_metric

EVENT_FILES = "events.out.tfevents.*.trainkit"

_TAGS = {"loss": "train/loss_epoch", "lr": "lr"}


class EventFile:
    def __init__(self, folder: Path, record: RunRecord, rows_done: int) -> None:
        """Start the file, keeping from an interrupted one only what the checkpoint also has."""
        earlier, self.clock, self.shows = (
            sorted(folder.glob(EVENT_FILES)),
            record.clock,
            record.shows,
        )
        reached = record.history[rows_done - 1][self.clock] if rows_done else 0
        kept = [e for file in earlier[-1:] for e in _read(file) if 0 < e.step <= (reached or 0)]
        self.path = folder / EVENT_FILES.replace("*", f"{time.time():.6f}")
        self.rows = sum(map(_is_history, kept))
        version = Event(wall_time=time.time(), file_version="brain.Event:2")
        write_atomically(self.path, _framed([version, event_of(session_start(record)), *kept]))
        for file in earlier:
            file.unlink()

    def append(self, events: Iterable[Event]) -> None:
        # TensorBoard follows an open file, and ignores a last record that was cut short.
        with self.path.open("ab") as file:
            file.write(_framed(events))

    def catch_up(self, history: Sequence[Mapping[str, Any]]) -> None:
        self.append(_history_events(history[self.rows :], self.clock, self.shows))
        self.rows = len(history)

    def close(self, record: RunRecord) -> None:
        self.catch_up(record.history)
        final = event_of(final_figures(record), record.kept_epoch or 0)
        self.append([final, event_of(session_end(record))])


def event_of(summary: Summary, step: int = 0) -> Event:
    return Event(wall_time=time.time(), step=step, summary=summary)


def _tag(column: str) -> str:
    return column if "/" in column else _TAGS.get(column) or "/".join(split_and_metric(column))


def _is_history(event: Event) -> bool:
    return any(value.tag == "lr" for value in event.summary.value)


def _history_events(
    rows: Sequence[Mapping[str, Any]], clock: str, shows: Callable[[str], bool]
) -> Iterator[Event]:
    """One event for each row. It is the same object each time, refilled."""
    event, slots = event_of(Summary()), {}
    columns: list[str] = []
    for row in rows:
        present = [name for name, value in row.items() if value is not None][2:]  # past epoch, step
        if present != columns:
            del event.summary.value[:]
            columns = present
            slots = {c: event.summary.value.add(tag=_tag(c)) for c in present if shows(c)}
        event.step = row[clock]
        for column, slot in slots.items():
            slot.simple_value = row[column]
        yield event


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
