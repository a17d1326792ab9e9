"""Keeps the folders of one stack's trials up to date."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from trainkit.runs.folders import write_hydra_files
from trainkit.runs.record import RunRecord, write_run
from trainkit.runs.tensorboard.details import graph_events, histogram_event, text_events
from trainkit.runs.tensorboard.events import EventFile


class RecordWriter:
    def __init__(self, folder: Path, records: dict[str, RunRecord]) -> None:
        self.folder = folder
        self.records = records  # by trial, until each is closed
        self.events: dict[str, EventFile] = {}

    def write(self, names: Iterable[str]) -> None:
        """Write these records as they stand."""
        for name in names:
            folder, record = self.folder / name, self.records[name]
            folder.mkdir(exist_ok=True)
            write_run(folder, record)
            write_hydra_files(folder, record.config, record.overrides)

    def follow(self, name: str, history: list[dict], trace: list[dict]) -> None:
        """From here on, the trial's record shows these lists as they grow."""
        if record := self.records.get(name):
            record.history, record.trace = history, trace
            self.events[name] = EventFile(self.folder / name, record, len(history))

    def catch_up(self) -> None:
        for name, events in self.events.items():
            events.catch_up(self.records[name].history)

    def add_histograms(self, name: str, tensors: Mapping[str, Tensor], epoch: int) -> None:
        if events := self.events.get(name):
            events.append([histogram_event(tensors, epoch)])

    def add_details(
        self, name: str, record: RunRecord, network: nn.Module, example: np.ndarray
    ) -> None:
        graph = graph_events(network, example) if record.data.target_kind.is_scored else []
        self.events[name].append([*graph, *text_events(record)])

    def close(self, name: str, record: RunRecord) -> None:
        """run.json comes last, so that a trial which it calls finished has all its files."""
        if events := self.events.get(name):
            events.close(record)
        write_run(self.folder / name, record)
        self.events.pop(name, None)
        del self.records[name]
