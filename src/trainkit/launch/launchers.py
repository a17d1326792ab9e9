"""Where stacks train: here, on local cores, on Slurm or on Ray. All write to the same folder."""

import os
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from trainkit.common.errors import UserError, did_you_mean, import_extra
from trainkit.launch.job import Job
from trainkit.launch.worker import Requeued, work

Outcomes = Generator[tuple[Job, BaseException | None], None, None]


class Workers(NamedTuple):
    number: int = 1
    cores: int | None = None  # of each; None if they share this machine's
    are_remote: bool = False  # if so, this machine's devices say nothing of theirs


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def _sharing_gpus(jobs: Sequence[Job]) -> Sequence[Job]:
    """For workers on this machine, which would otherwise all take its first GPU."""
    trainers = [job.trials[0].config.trainer for job in jobs]
    each = max((one.devices for one in trainers if one.accelerator != "cpu"), default=0)
    if not each or (count := gpu_count()) < each:
        return jobs
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    names = visible.split(",")
    shares = tuple(",".join(names[n * each : (n + 1) * each]) for n in range(count // each))
    return [replace(job, gpu_shares=shares) for job in jobs]


def _raise_returned(error: UserError | None) -> None:
    if error:
        raise error


class Here:
    workers = Workers()

    def __init__(self, **_: Any) -> None:
        pass

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        """Yield each job as it ends, with the error if its worker died."""
        from trainkit.launch.forks import side_by_side, train_side_by_side
        from trainkit.launch.runner import load_datasets, run_stack

        if (count := side_by_side(jobs)) > 1:
            yield from train_side_by_side(jobs, count)
            return
        for job in jobs:
            run_stack(job, job.confirmed(load_datasets(job)))
            yield job, None


class Joblib(Here):
    def __init__(self, n_jobs: int) -> None:
        self.joblib = import_extra("joblib", "joblib")
        self.workers = Workers(self.joblib.effective_n_jobs(n_jobs))

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        from concurrent.futures.process import BrokenProcessPool

        jobs, number = _sharing_gpus(jobs), self.workers.number
        left = {job.name: job for job in jobs}
        # Two at least, or joblib would work in this process.
        parallel = self.joblib.Parallel(max(2, number), return_as="generator_unordered",
                                        pre_dispatch=number, batch_size=1)  # fmt: skip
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
    GPU_REQUESTS = ("gpus", "gres")  # how the names of sbatch's options for them begin

    def __init__(
        self,
        cluster: str,
        workers: int,
        max_num_timeout: int = 3,
        array_size: int = 1000,
        **parameters: Any,
    ) -> None:
        self.submitit = import_extra("submitit", "slurm")
        self.parameters = {key: value for key, value in parameters.items() if value is not None}
        self.cluster, self.timeouts = cluster, int(max_num_timeout)
        is_slurm = cluster == "slurm"
        cores = self.parameters.get("cpus_per_task", 1 if is_slurm else None)
        self.workers = Workers(workers, cores and int(cores), are_remote=is_slurm)
        # The local executor starts all that it is given at once, so it gets a few at a time.
        self.wave = array_size if is_slurm else workers
        if array_size < 1:
            raise ValueError("array_size must be 1 or more")

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        jobs = jobs if self.workers.are_remote else _sharing_gpus(jobs)
        for start in range(0, len(jobs), self.wave):
            yield from self._wait(self._submit(jobs[start : start + self.wave]))

    def _submit(self, jobs: Sequence[Job]) -> dict[Any, Job]:
        named = {k if k in self.GENERAL else f"slurm_{k}": v for k, v in self.parameters.items()}
        options = [*self.parameters, *self.parameters.get("additional_parameters", ())]
        gpus = max(job.gpus_needed for job in jobs)
        if gpus and not any(option.startswith(self.GPU_REQUESTS) for option in options):
            named["gpus_per_node"] = gpus
        timeouts = {f"{self.cluster}_max_num_timeout": self.timeouts}
        try:
            folder = jobs[0].folder / ".submitit"
            executor = self.submitit.AutoExecutor(folder, self.cluster, **timeouts)
            executor.update_parameters(**named)
            return dict(zip(executor.map_array(Requeued(), jobs), jobs, strict=True))
        except (RuntimeError, ValueError, NameError, AssertionError) as error:
            raise UserError(f"Cannot submit the stacks: {error}") from error

    def _wait(self, submitted: dict[Any, Job]) -> Outcomes:
        seconds = 5 if self.cluster == "slurm" else 0.2
        as_completed = self.submitit.helpers.as_completed
        try:
            for handle in as_completed(list(submitted), poll_frequency=seconds):
                job = submitted.pop(handle)
                if not (error := handle.exception()):
                    _raise_returned(handle.result())
                elif "timed-out too many times" in str(error):
                    error = TimeoutError(
                        "It ran out of time, and of requeues (hydra.launcher.timeout_min and "
                        "max_num_timeout)."
                    )
                yield job, error
        finally:
            for handle in submitted:
                handle.cancel(check=False)


class Ray(Here):
    def __init__(self, workers: int, init: dict[str, Any], remote: dict[str, Any]) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        self.ray = import_extra("ray", "ray")
        self.init, self.remote = init, remote
        self.workers = Workers(workers, max(1, int(remote.get("num_cpus") or 1)), are_remote=True)

    def launch(self, jobs: Sequence[Job]) -> Outcomes:
        if not self.ray.is_initialized():
            self.ray.init(**self.init)
        gpus = self.remote.get("num_gpus") or max(job.gpus_needed for job in jobs)
        if not self.init.get("address"):
            self._check_gpus(gpus)
        task = self.ray.remote(**self.remote | {"num_gpus": gpus})(work)
        pending = {task.remote(job): job for job in jobs}
        try:
            while pending:
                [done], _ = self.ray.wait(list(pending))
                yield pending.pop(done), self._error_of(done)
        finally:
            for handle in pending:
                self.ray.cancel(handle)

    def _check_gpus(self, needed: float) -> None:
        if needed > (found := self.ray.cluster_resources().get("GPU", 0)):
            raise UserError(
                f"Ray has {found:g} GPUs, and a stack needs {needed:g}. To wait for them on a "
                "cluster, name it with hydra.launcher.init.address (auto finds a running one)."
            )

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
        if launcher.workers.number < 1:
            raise ValueError("it needs one worker at least")
    except UserError:
        raise
    except (TypeError, ValueError) as error:
        raise UserError(f"The settings under hydra.launcher do not suit {name}: {error}") from error
    return launcher
