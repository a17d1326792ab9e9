"""What runs in a launcher's worker process."""

import itertools
import multiprocessing
import os
import signal
import threading
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from trainkit.common.errors import UserError, import_extra
from trainkit.common.process import Stopped, import_lightning, own_this_process, stoppable
from trainkit.common.terminal import silenced
from trainkit.inputs.loading import one_look_at_files
from trainkit.launch.job import Job


def work(job: Job, silent: bool = True) -> UserError | None:
    """Returns an error that must stop the whole sweep."""
    _prepare(job)
    from trainkit.launch.runner import load_datasets, run_stack

    # A worker can outlive a command that was killed; one that takes over must wait for it.
    lock = FileLock(job.checkpoint.with_name(f".{job.name}.lock"))
    with lock, silenced(silent), one_look_at_files():
        try:
            run_stack(job, job.confirmed(load_datasets(job)))
        except UserError as error:
            return error  # if raised, each launcher would wrap it as a lost worker
    return None


def work_beside(job: Job, sender: Connection, silent: bool) -> None:
    """In a new process on the command's machine, which must not outlive the command."""

    def end_with_the_command() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_the_command, daemon=True).start()
    try:
        with stoppable():
            sender.send(work(job, silent))
    except (Stopped, Exception) as error:
        sender.send(error)


def _prepare(job: Job) -> None:
    own_this_process()
    job.checkpoint.parent.mkdir(exist_ok=True)
    if job.gpu_shares:
        place, _ = _place_among_workers(job.checkpoint.parent)
        os.environ["CUDA_VISIBLE_DEVICES"] = job.gpu_shares[place % len(job.gpu_shares)]
    import_lightning(job.hides_extras)


@cache
def _place_among_workers(folder: Path) -> tuple[int, BaseFileLock]:
    """The first that is free. A worker holds it for life, since CUDA reads its variable once."""
    places = itertools.count()
    while True:
        lock = FileLock(folder / f".worker-{(place := next(places))}.lock")
        try:
            lock.acquire(blocking=False)
            return place, lock
        except Timeout:
            continue


class Requeued:
    """On a time limit or pre-emption, submitit queues it again, and it resumes its checkpoint."""

    def __call__(self, job: Job) -> UserError | None:
        requeue = signal.Signals[f"SIG{import_extra('submitit', 'slurm').JobEnvironment.USR_SIG}"]
        _prepare(job)
        while True:
            # submitit's handler may raise an error, which inside training would be the trial's.
            try:
                with stoppable(passed_on=[requeue]):
                    return work(job)
            except Stopped as stop:
                # Slurm's SIGTERM only announces the signal to requeue. It also ends the processes
                # of DDP and of loaders, so it cannot be ignored: go on from the checkpoint.
                if stop.signal_number != signal.SIGTERM:
                    raise

    def checkpoint(self, job: Job) -> Any:
        return import_extra("submitit.helpers", "slurm").DelayedSubmission(self, job)
