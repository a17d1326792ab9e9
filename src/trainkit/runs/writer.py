"""Keeps the folders of one stack's trials up to date."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from trainkit.inputs.split import Split
from trainkit.runs.folders import write_hydra_files
from trainkit.runs.loggers.trial_log import TrialLog
from trainkit.runs.record import TRACEBACK_FILE, RunRecord, write_run
from trainkit.runs.replay import is_scratch
from trainkit.runs.tensorboard.details import (
    config_event,
    confusion_events,
    graph_events,
    histogram_event,
)
from trainkit.runs.tensorboard.events import EventFile


class RecordWriter:
    def __init__(self, folder: Path, records: dict[str, RunRecord]) -> None:
        self.folder = folder
        self.records = records  # by trial, until each is closed
        self.events: dict[str, EventFile] = {}
        self.logs: dict[str, list[TrialLog]] = {}

    def add_logger(self, name: str, logger: str, spec: Mapping[str, Any]) -> None:
        if not is_scratch(self.folder):
            log = TrialLog(logger, spec, self.folder, name, self.records[name])
            self.logs.setdefault(name, []).append(log)

    def close_logs(self, name: str, record: RunRecord) -> None:
        for log in self.logs.pop(name, ()):
            log.close(record)

    def write(self, names: Iterable[str]) -> None:
        """Write these records as they stand."""
        for name in names:
            folder, record = self.folder / name, self.records[name]
            folder.mkdir(exist_ok=True)
            write_run(folder, record)
            write_hydra_files(folder, record.config, record.overrides)

    def follow(self, name: str, history: list[dict], trace: list[dict], times: list[float]) -> None:
        """From here on, the trial's record shows these lists as they grow."""
        if record := self.records.get(name):
            record.history, record.trace = history, trace
            self.events[name] = EventFile(self.folder / name, record, times)

    def catch_up(self) -> None:
        for name, events in self.events.items():
            events.catch_up(self.records[name])
            for log in self.logs.get(name, ()):
                log.catch_up(self.records[name])

    def add_histograms(self, name: str, tensors: Mapping[str, Tensor], epoch: int) -> None:
        if events := self.events.get(name):
            events.waiting.append(histogram_event(tensors, epoch))

    def add_config_and_graph(self, name: str, network: nn.Module, rows: Split) -> None:
        if record := self.records.get(name):
            self.events[name].append([config_event(record)])
            if record.data.target_kind.is_scored:
                self.events[name].append(graph_events(network, rows.take(slice(2)).x))

    def add_confusion(self, name: str, record: RunRecord) -> None:
        self.events[name].waiting += confusion_events(record)

    def close(self, name: str, record: RunRecord) -> None:
        """run.json comes last, so that a trial which it calls finished has all its files."""
        if events := self.events.get(name):
            events.close(record, in_sweep=bool(name))
        self.close_logs(name, record)
        if record.status != "failed":
            (self.folder / name / TRACEBACK_FILE).unlink(missing_ok=True)
        write_run(self.folder / name, record)
        self.events.pop(name, None)
        del self.records[name]
