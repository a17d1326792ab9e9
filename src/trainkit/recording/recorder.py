"""Keeps the folders of one stack's trials up to date."""

import time
import traceback
from collections.abc import Sequence
from contextlib import suppress

from trainkit.analysis.diagnosis import diagnose
from trainkit.config.trial import Trial
from trainkit.config.validation import without_secrets
from trainkit.data.dataset import Dataset
from trainkit.display.terminal import paragraph
from trainkit.job import Job
from trainkit.recording.closing import export_weights, score_weights
from trainkit.recording.illustrations import line_evidence
from trainkit.recording.opening import opening_records
from trainkit.records.details import graph_events, text_events
from trainkit.records.events import EventFile
from trainkit.records.folders import write_hydra_files
from trainkit.records.run import RUN_FILE, RunRecord, write_run
from trainkit.training.learner import Learner


class Recorder:
    def __init__(self, job: Job, datasets: Sequence[Dataset], unsettled: Sequence[Trial]) -> None:
        self.job = job
        self.started = time.time()
        self.in_detail = not job.in_sweep or job.trials[0].config.sweep.details
        # After a resume, a settled trial may ride along for a few epochs, so that the stack's
        # arithmetic is what it was. It has no entry here, and so its files stay as they are.
        names = {trial.name for trial in unsettled}
        self.records = {n: r for n, r in opening_records(job, datasets).items() if n in names}
        self.events: dict[str, EventFile] = {}

    def open(self) -> None:
        for name, record in self.records.items():
            folder = self.job.folder / name
            folder.mkdir(exist_ok=True)
            write_run(folder, record)
            write_hydra_files(folder, record.config, record.overrides)

    def follow(self, learners: Sequence[Learner]) -> None:
        for learner in learners:
            if record := self.records.get(name := learner.trial.name):
                record.history, record.trace = learner.progress.history, learner.progress.trace
                record.evidence = line_evidence(learner)
                for parameter in learner.network.parameters():
                    record.parameter_count += parameter.numel()
                    record.frozen_count += 0 if parameter.requires_grad else parameter.numel()
                self.events[name] = EventFile(self.job.folder / name, record, len(record.history))

    def record_of(self, learner: Learner) -> RunRecord:
        return self.records[learner.trial.name]

    def catch_up(self, learners: Sequence[Learner]) -> None:
        for learner in learners:
            if events := self.events.get(learner.trial.name):
                events.catch_up(learner.progress.history)

    def conclude(self, learner: Learner) -> None:
        """Score and export a trial that has stopped. Its run.json is written last."""
        if not (record := self.records.get(name := learner.trial.name)):
            return
        progress, folder = learner.progress, self.job.folder / name
        record = record.model_copy(update={"status": progress.status, "error": progress.error})
        record.timings = {"training": time.time() - self.started}
        if record.status != "diverged":
            score_weights(record, learner, inspect=self.in_detail)
        if record.status == "diverged":
            record.findings = diagnose(record, learner.dataset)
        else:
            export_weights(folder, record, learner)
        if self.in_detail:
            graph = graph_events(learner.network, learner.dataset.val.x[:2])
            self.events[name].append([*graph, *text_events(record)])
        self._close(name, record)

    def fail(self, error: Exception) -> None:
        for name, record in list(self.records.items()):
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
            record.status, record.error = "failed", without_secrets(cause, record.config)
            self._close(name, record)

    def interrupt(self) -> None:
        with suppress(OSError):  # on a full disk the records stay as they are, and still open
            for trial in self.job.unsettled():
                folder = self.job.folder / trial.name
                if (record := self.records.get(trial.name)) and (folder / RUN_FILE).exists():
                    record.status = "interrupted"
                    write_run(folder, record)

    def _close(self, name: str, record: RunRecord) -> None:
        if events := self.events.get(name):
            events.close(record)
        write_run(self.job.folder / name, record)
        del self.records[name]
        self.events.pop(name, None)
        if record.error and self.job.in_sweep:
            paragraph(f"{name} {record.status}: {record.error}")
