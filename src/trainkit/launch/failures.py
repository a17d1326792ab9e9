"""Updating a stack's records when it is interrupted or raises an error."""

import errno
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from trainkit.common.errors import OUT_OF_MEMORY, is_out_of_memory
from trainkit.common.files import write_atomically
from trainkit.common.process import Stopped, raise_if_stopped
from trainkit.config.validation import without_secrets
from trainkit.inputs.dataset import Dataset
from trainkit.launch.closing import close_record
from trainkit.launch.job import Job
from trainkit.runs.record import TRACEBACK_FILE
from trainkit.runs.writer import RecordWriter
from trainkit.training.checkpoint import DamagedCheckpoint

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EPIPE)


@contextmanager
def recorded(job: Job, writer: RecordWriter) -> Iterator[None]:
    """An interruption ends the command. A trial's own error ends only that trial."""
    try:
        yield
    except (Stopped, KeyboardInterrupt, DamagedCheckpoint):
        _mark_interrupted(job, writer)
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
            _mark_interrupted(job, writer)
            raise
        raise_if_stopped()
        if len(job.trials) == 1:
            _mark_failed(job, writer, error)
        else:
            _interrupt_logs(writer)  # each trial's retry goes on with its run


def to_retry(
    job: Job, datasets: Sequence[Dataset], writer: RecordWriter
) -> Iterator[tuple[Job, Dataset]]:
    """An error in a stack does not say which trial caused it, so each is retried alone."""
    for trial, dataset in zip(job.trials, datasets, strict=True):
        if len(job.trials) > 1 and trial.name in writer.records:
            yield job.alone(trial), dataset


def _mark_failed(job: Job, writer: RecordWriter, error: Exception) -> None:
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
    if is_out_of_memory(error):
        cause = OUT_OF_MEMORY
    for name, record in list(writer.records.items()):
        record.status, record.error = "failed", without_secrets(cause, record.config)
        writer.write([name])  # in case it failed before it had a folder
        whole = without_secrets("".join(traceback.format_exception(error)), record.config)
        content = whole.encode(errors="backslashreplace")
        write_atomically(job.folder / name / TRACEBACK_FILE, content)
        close_record(job, writer, name, record)


def _mark_interrupted(job: Job, writer: RecordWriter) -> None:
    with suppress(OSError):  # on a full disk the records stay "running", and can still be resumed
        # Read from disk, because under DDP another process closes the record.
        names = [trial.name for trial in job.unsettled() if trial.name in writer.records]
        for name in names:
            writer.records[name].status = "interrupted"
        writer.write(names)
    _interrupt_logs(writer)


def _interrupt_logs(writer: RecordWriter) -> None:
    for name, record in writer.records.items():
        writer.close_logs(name, record.model_copy(update={"status": "interrupted"}))
