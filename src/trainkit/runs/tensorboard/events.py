"""A trial's event file, from its start or its resume to its rank in a sweep."""

import time
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from trainkit.runs.ranking import Comparison
from trainkit.runs.record import RunRecord
from trainkit.runs.summaries import Summary
from trainkit.runs.tensorboard.curves import curve_events, shared_charts
from trainkit.runs.tensorboard.files import EVENT_FILES, append_events, event_of, read_events
from trainkit.runs.tensorboard.hparams import outcome_events, session_start, standing


class EventFile:
    def __init__(self, folder: Path, record: RunRecord, times: Sequence[float]) -> None:
        """Start a file with what the checkpoint has. `times` grows with the record's history."""
        # An open TensorBoard keeps a run's first settings for good, so a rerun needs a new name.
        (home := folder / (record.rerun or "")).mkdir(exist_ok=True)
        earlier = sorted(home.glob(EVENT_FILES))
        self.path = home / EVENT_FILES.replace("*", f"{time.time():.6f}")
        self.times, self.rows = times, 0
        self.waiting: list[Event] = []  # to be written with the curves, and so never ahead of them

        reached = (record.history[-1][record.clock] or 0) if record.history else 0
        histograms = [
            event
            for file in earlier
            for event in read_events(file)
            if event.step <= reached and any(v.HasField("histo") for v in event.summary.value)
        ]
        version = Event(wall_time=time.time(), file_version="brain.Event:2")
        # A second start makes the Python loader forget what it read before a resume.
        starts = [Event(wall_time=time.time(), session_log={"status": SessionLog.START})] * 2
        about = map(event_of, (session_start(record), shared_charts(record)))
        self.append([version, *starts, *about, *histograms])
        for file in earlier:
            file.write_bytes(b"")  # if it were gone, that loader would wait for it for ever
        if record.history:
            self.catch_up(record)

    def append(self, events: Iterable[Event]) -> None:
        append_events(self.path, events)

    def catch_up(self, record: RunRecord, *then: Event) -> None:
        curves = curve_events(record, self.rows, self.times)
        self.append(chain(curves, self.waiting, then))
        self.rows, self.waiting = len(record.history), []

    def close(self, record: RunRecord, in_sweep: bool) -> None:
        self.catch_up(record, *outcome_events(record, in_sweep))


def add_standings(ranked: Sequence[Summary], comparison: Comparison, rerun: str | None) -> None:
    """Give each trial of a sweep its rank, and the mean of its settings' trials."""
    # Where a trial was lost, the mean would be that of the lucky ones.
    whole = [group for group in comparison.groups if group.statuses.keys() == {"finished"}]
    means = {name: g.monitored.mean for g in whole if g.monitored for name in g.folders}
    for rank, trial in enumerate(ranked, 1):
        if file := max((trial.folder / (rerun or "")).glob(EVENT_FILES), default=None):
            append_events(file, [standing(rank, means.get(str(trial.folder)))])
