"""Training a sweep's stacks side by side on this machine's cores.

A small stack spends its time in Python, which threads cannot share. A fork can, and it starts with
torch imported and the data in memory.
"""

import ctypes
import multiprocessing
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from trainkit.common.exclusive import is_only_thread
from trainkit.common.process import Stopped
from trainkit.evaluation.baselines import baselines_of
from trainkit.inputs.dataset import Dataset
from trainkit.launch.job import Job
from trainkit.launch.runner import load_datasets, run_stack

_MAX_FORKS = 8
_PR_SET_PDEATHSIG = 1


def forks_available() -> int:
    # Elsewhere a fork is missing or unsafe, and autograd refuses one once it has seen a GPU.
    if sys.platform != "linux" or torch.accelerator.is_available():
        return 1
    return (
        1 if multiprocessing.current_process().daemon else min(_MAX_FORKS, torch.get_num_threads())
    )


def can_fork(jobs: Sequence[Job]) -> bool:
    """A fork must keep to one thread, since it inherits OpenMP's pool without its threads."""
    configs = [job.trials[0].config for job in jobs]
    return (
        len(jobs) > 1
        and forks_available() > 1
        and is_only_thread()  # a lock that another thread holds would never be released in a fork
        and all(job.threads == 1 for job in jobs)
        and all(config.sweep.stack and config.trainer.devices == 1 for config in configs)
    )


def train_in_forks(jobs: Sequence[Job]) -> Iterator[tuple[Job, BaseException | None]]:
    context = multiprocessing.get_context("fork")
    waiting = list(reversed(jobs))
    running: dict[Any, tuple[Job, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < forks_available():
                # One progress bar at a time: several would write over each other.
                free = not any(job.shows_progress for job, _ in running.values())
                job = replace(waiting.pop(), shows_progress=free)
                datasets = job.confirmed(load_datasets(job))
                for dataset in datasets:
                    if dataset.target.is_scored:
                        baselines_of(dataset)  # fitted here, once, for all the forks
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_train, args=(job, datasets, sender))
                with warnings.catch_warnings(action="ignore"), sender:
                    process.start()
                running[receiver] = job, process
            for ended in wait(list(running)):
                yield _outcome(ended, *running.pop(ended))
    finally:
        for _, process in running.values():
            process.terminate()
        for _, process in running.values():
            process.join()


def _train(job: Job, datasets: list[Dataset], sender: Connection) -> None:
    # A killed command must take its forks along, or they would race a resume.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    torch.set_num_threads(1)
    try:
        run_stack(job, datasets)
        sender.send(None)
    except (Stopped, Exception) as error:
        sender.send(error)


def _outcome(receiver: Any, job: Job, process: Any) -> tuple[Job, BaseException | None]:
    try:
        with receiver:
            error = receiver.recv()
    except EOFError:
        process.join()
        code = process.exitcode
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        return job, ChildProcessError(f"It {how}.")
    process.join()
    if error:
        raise error
    return job, None
