"""The framing of an event file.

It is done here rather than by a SummaryWriter, whose thread and per-scalar events would take longer
than a stacked trial takes to train.
"""

import struct
import time
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

EVENT_FILES = "events.out.tfevents.*.trainkit"


def event_of(summary: Summary, step: int = 0) -> Event:
    return Event(wall_time=time.time(), step=step, summary=summary)


def append_events(file: Path, events: Iterable[Event]) -> None:
    """TensorBoard follows an open file, and ignores a last record that was cut short."""
    pieces: list[bytes] = []
    for event in events:
        content = event.SerializeToString()
        pieces += (_header(len(content)), content, _checksum(content))
    with file.open("ab") as opened:
        opened.write(b"".join(pieces))


def read_events(file: Path) -> Iterator[Event]:
    """The whole records of a file, which a kill or a full disk may have cut short."""
    framed, at = file.read_bytes(), 0
    while at + 12 <= len(framed):
        end = at + 12 + struct.unpack_from("<Q", framed, at)[0]
        if framed[end : end + 4] != _checksum(framed[at + 12 : end]):
            return
        yield Event.FromString(framed[at + 12 : end])
        at = end + 4


@cache
def _header(length: int) -> bytes:
    return (packed := struct.pack("<Q", length)) + _checksum(packed)


def _checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)
