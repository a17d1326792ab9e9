"""What a trial sends to a logger, and when."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainkit.common.building import blamed
from trainkit.common.errors import UserError
from trainkit.common.terminal import remark
from trainkit.config.nested import flatten
from trainkit.config.validation import without_secrets
from trainkit.runs.loggers.kinds import Identity, make_run
from trainkit.runs.record import RunRecord


class TrialLog:
    """The run starts with the first rows, and so in the process that trains."""

    def __init__(
        self, name: str, spec: Mapping[str, Any], folder: Path, trial: str, record: RunRecord
    ) -> None:
        self.key, self.is_broken = f"logger.{name}", False
        self.rows: int | None = None  # that the run has; None until it starts
        group = folder.name if trial else None
        identity = Identity(
            record.log_id or "",
            trial or folder.name,
            folder / trial,
            group,
            record.tags,
            record.notes,
        )
        try:
            with blamed(f"Cannot set up {self.key}"):
                self.run = make_run(spec, identity)
        except UserError as error:
            raise UserError(without_secrets(str(error), record.config)) from None

    def catch_up(self, record: RunRecord) -> None:
        if self.is_broken:
            return
        with self._guarded(record):
            if self.rows is None:
                self.rows = self.run.start(_settings(record))
            if rows := record.history[self.rows :]:
                self.run.log([(int(row["step"] or 0), _shown(row, record)) for row in rows])
                self.rows = len(record.history)

    def close(self, record: RunRecord) -> None:
        if record.status != "interrupted":  # whose last rows are in no checkpoint, and train again
            self.catch_up(record)
        if self.rows is None:
            return
        with self._guarded(record):
            if record.final and not self.is_broken:
                final = _shown(record.final | {"kept_epoch": record.kept_epoch}, record)
                last = int(record.history[-1]["step"] or 0)
                self.run.log([(last, {f"final/{name}": value for name, value in final.items()})])
            self.run.end(record.status)

    @contextmanager
    def _guarded(self, record: RunRecord) -> Iterator[None]:
        """A server that goes away must not cost the training, which run.json has in full."""
        try:
            yield
        except Exception as error:
            if not self.is_broken:
                cause = without_secrets(f"{type(error).__name__}: {error}", record.config)
                trial = self.run.trial.name
                remark(f"Warning: {self.key} failed, and gets no more of {trial}. {cause}")
            self.is_broken = True


def _settings(record: RunRecord) -> dict[str, Any]:
    """As on record, and so without what came from the environment. A logger's own may be keys."""
    settings = flatten({key: value for key, value in record.config.items() if key != "logger"})
    return settings | {f"choices.{group}": option for group, option in record.choices.items()}


def _shown(figures: Mapping[str, float | None], record: RunRecord) -> dict[str, float]:
    return {k: v for k, v in figures.items() if v is not None and k != "step" and record.shows(k)}
