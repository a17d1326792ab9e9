"""Training a sweep's stacks side by side on this machine's cores.

A small stack spends its time in Python, which threads cannot share. A fork can, and it starts with
torch imported and the data in memory. Where forks are unsafe, long work gets new processes.
"""

import ctypes
import multiprocessing
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

import torch

from trainkit.common.exclusive import is_only_thread
from trainkit.common.process import Stopped
from trainkit.common.terminal import is_silent
from trainkit.config.nested import named_targets
from trainkit.config.trial import Trial
from trainkit.evaluation.baselines import baselines_of
from trainkit.inputs.dataset import Dataset
from trainkit.launch.job import Job
from trainkit.launch.runner import load_datasets, run_stack
from trainkit.launch.worker import work_beside
from trainkit.training.trainer import is_on_cpu

_MOST_PROCESSES = 8
_SECONDS_WORTH_A_PROCESS = 8  # about twice what its imports take
_PR_SET_PDEATHSIG = 1


def can_fork() -> bool:
    """Autograd refuses a fork once it has seen a GPU, and a thread's locks would stay held."""
    return sys.platform == "linux" and not torch.accelerator.is_available() and is_only_thread()


def processes_for(trials: Iterable[Trial], seconds: float) -> int:
    """How many may train these side by side, if that takes about so long on one core."""
    if multiprocessing.current_process().daemon or not all(map(_trains_apart, trials)):
        return 1
    worth = _MOST_PROCESSES if can_fork() else int(seconds // _SECONDS_WORTH_A_PROCESS)
    return max(1, min(worth, _MOST_PROCESSES, torch.get_num_threads()))


def _trains_apart(trial: Trial) -> bool:
    trainer = trial.config.trainer
    is_reachable = can_fork() or not _names_the_script(trial)
    return trial.config.sweep.stack and trainer.devices == 1 and is_on_cpu(trainer) and is_reachable


def _names_the_script(trial: Trial) -> bool:
    """A new process cannot import what a script or a notebook defines."""
    return any(target.startswith("__main__.") for target in named_targets(trial.recorded))


def side_by_side(jobs: Sequence[Job]) -> int:
    """How many at once. A fork keeps to one thread, as it inherits OpenMP's pool without them."""
    seconds = sum(job.seconds for job in jobs)
    is_long = 2 * seconds >= _SECONDS_WORTH_A_PROCESS * len(jobs)  # each starts a process
    if any(job.threads > 1 for job in jobs) or not (can_fork() or is_long):
        return 1
    return min(len(jobs), processes_for((job.trials[0] for job in jobs), seconds))


def train_side_by_side(
    jobs: Sequence[Job], count: int
) -> Iterator[tuple[Job, BaseException | None]]:
    start = _fork if can_fork() else _spawn
    waiting = list(reversed(jobs))
    running: dict[Any, tuple[Job, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < count:
                # One progress bar at a time: several would write over each other.
                free = not any(job.shows_progress for job, _ in running.values())
                job = replace(waiting.pop(), shows_progress=free)
                receiver, sender = multiprocessing.Pipe(duplex=False)
                with sender:
                    running[receiver] = job, start(job, sender)
            for ended in wait(list(running)):
                yield _outcome(ended, *running.pop(ended))
    finally:
        for _, process in running.values():
            process.terminate()
        for _, process in running.values():
            process.join()


def _fork(job: Job, sender: Connection) -> Any:
    datasets = job.confirmed(load_datasets(job))
    for dataset in datasets:
        if dataset.target.is_scored:
            baselines_of(dataset)  # fitted here, once, for all the forks
    context = multiprocessing.get_context("fork")
    process = context.Process(target=_train, args=(job, datasets, sender))
    with warnings.catch_warnings(action="ignore"):
        process.start()
    return process


def _spawn(job: Job, sender: Connection) -> Any:
    context = multiprocessing.get_context("spawn")
    process = context.Process(target=work_beside, args=(job, sender, is_silent()))
    # Python would run the caller's script again in the new process, unless it finds none.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        process.start()
    finally:
        sys.modules["__main__"] = script
    return process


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
