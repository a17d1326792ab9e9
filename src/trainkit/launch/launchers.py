"""Where stacks train: here, on local cores, on Slurm or on Ray. All write to the same folder."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from filelock import FileLock
from omegaconf import OmegaConf

from trainkit.common.errors import UserError, did_you_mean, import_extra
from trainkit.common.process import import_lightning, own_this_process
from trainkit.common.terminal import silenced
from trainkit.inputs.loading import one_look_at_files
from trainkit.launch.job import Job

Outcomes = Iterator[tuple[Job, BaseException | None]]


def work(job: Job) -> UserError | None:
    """What a worker process runs. Returns an error that must stop the whole sweep."""
    own_this_process()
    import_lightning(job.hides_extras)
    from trainkit.launch.runner import load_datasets, run_stack

    # A worker can outlive a command that was killed; one that takes over must wait for it.
    job.checkpoint.parent.mkdir(exist_ok=True)
    with FileLock(job.checkpoint.with_name(f".{job.name}.lock")), silenced(), one_look_at_files():
        try:
            run_stack(job, job.confirmed(load_datasets(job)))
        except UserError as error:
            return error  # if raised, each launcher would wrap it as a lost worker
    return None


def _raise_returned(error: UserError | None) -> None:
    if error:
        raise error


class Here:
    workers = 1

    def __init__(self, **_: Any) -> None:
        pass

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        """Yield each job as it ends, with the error if its worker died."""
        from trainkit.launch.forks import can_fork, train_in_forks
        from trainkit.launch.runner import load_datasets, run_stack

        if can_fork(jobs):
            yield from train_in_forks(jobs)
            return
        for job in jobs:
            run_stack(job, job.confirmed(load_datasets(job)))
            yield job, None


class Joblib(Here):
    def __init__(self, n_jobs: int) -> None:
        self.joblib = import_extra("joblib", "joblib")
        self.workers = self.joblib.effective_n_jobs(n_jobs)

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        from concurrent.futures.process import BrokenProcessPool

        left = {job.name: job for job in jobs}
        # Two at least, or joblib would work in this process.
        parallel = self.joblib.Parallel(max(2, self.workers), return_as="generator_unordered",
                                        pre_dispatch=self.workers, batch_size=1)  # fmt: skip
        try:
            for name in parallel(self.joblib.delayed(_work_and_name)(job) for job in jobs):
                yield left.pop(name), None
        except BrokenProcessPool as error:
            yield from ((job, error) for job in left.values())


def _work_and_name(job: Job) -> str:
    _raise_returned(work(job))
    return job.name


class Submitit(Here):
    GENERAL = ("timeout_min", "cpus_per_task", "mem_gb", "gpus_per_node", "name")

    def __init__(self, cluster: str, workers: int, **parameters: Any) -> None:
        self.submitit = import_extra("submitit", "slurm")
        self.cluster, self.workers = cluster, workers
        self.parameters = {key: value for key, value in parameters.items() if value is not None}

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        # The local executor starts all that it is given at once, so it gets a few at a time.
        wave = len(jobs) if self.cluster == "slurm" else self.workers
        for start in range(0, len(jobs), wave):
            yield from self._wait(self._submit(jobs[start : start + wave]))

    def _submit(self, jobs: Sequence[Job]) -> dict[Any, Job]:
        named = {k if k in self.GENERAL else f"slurm_{k}": v for k, v in self.parameters.items()}
        try:
            executor = self.submitit.AutoExecutor(jobs[0].folder / ".submitit", self.cluster)
            executor.update_parameters(**named)
            return dict(zip(executor.map_array(_Requeued(), jobs), jobs, strict=True))
        except (RuntimeError, ValueError, NameError) as error:
            raise UserError(f"Cannot submit the stacks: {error}") from error

    def _wait(self, submitted: dict[Any, Job]) -> Outcomes:
        seconds = 5 if self.cluster == "slurm" else 0.2
        try:
            for handle in self.submitit.helpers.as_completed(
                list(submitted), poll_frequency=seconds
            ):
                job = submitted.pop(handle)
                if not (error := handle.exception()):
                    _raise_returned(handle.result())
                yield job, error
        finally:
            for handle in submitted:
                handle.cancel(check=False)


class _Requeued:
    """On a time limit or pre-emption, submitit queues it again, and it resumes its checkpoint."""

    def __call__(self, job: Job) -> UserError | None:
        return work(job)

    def checkpoint(self, job: Job) -> Any:
        return import_extra("submitit.helpers", "slurm").DelayedSubmission(self, job)


class Ray(Here):
    def __init__(self, workers: int, init: dict[str, Any], remote: dict[str, Any]) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        self.ray = import_extra("ray", "ray")
        self.workers, self.init, self.remote = workers, init, remote

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        if not self.ray.is_initialized():
            self.ray.init(**self.init)
        task = self.ray.remote(**self.remote)(work)
        pending = {task.remote(job): job for job in jobs}
        try:
            while pending:
                [done], _ = self.ray.wait(list(pending))
                yield pending.pop(done), self._error_of(done)
        finally:
            for handle in pending:
                self.ray.cancel(handle)

    def _error_of(self, handle: Any) -> BaseException | None:
        try:
            _raise_returned(self.ray.get(handle))
        except self.ray.exceptions.RayError as error:
            return error
        return None


_LAUNCHERS: dict[str, type[Here]] = {
    "basic": Here,
    "joblib": Joblib,
    "submitit_local": Submitit,
    "submitit_slurm": Submitit,
    "ray": Ray,
}


def make_launcher(settings: dict[str, Any]) -> Here:
    options: Any = dict(settings)
    if (name := str(options.pop("name", "basic"))) not in _LAUNCHERS:
        raise UserError(f'There is no launcher "{name}". {did_you_mean(name, _LAUNCHERS)}')
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(options), resolve=True)
        launcher = _LAUNCHERS[name](**resolved)
        if launcher.workers < 1:
            raise ValueError("it needs one worker at least")
    except UserError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"The settings under hydra.launcher do not suit {name}: {error}") from error
    return launcher
