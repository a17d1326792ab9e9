"""A stack of trials in, a record for each out. A single run is a stack of one."""

import errno

from pytorch_lightning import Callback

from trainkit.data import sources
from trainkit.data.dataset import Dataset
from trainkit.display.progress import ProgressDisplay
from trainkit.display.setup import show_setup
from trainkit.display.trace import show_update
from trainkit.job import Job
from trainkit.process import Stopped, raise_if_stopped
from trainkit.recording.histograms import Histograms
from trainkit.recording.recorder import Recorder
from trainkit.training.checkpoint import DamagedCheckpoint, restore
from trainkit.training.learner import Learner, initial_network
from trainkit.training.pruning import Pruner
from trainkit.training.trace import Trace
from trainkit.training.trainer import borrowed_torch, fit

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EPIPE)


def load_datasets(job: Job) -> list[Dataset]:
    """One for each trial. Trials on the same rows get the same object."""
    with job.origin.entered():
        datasets = [sources.load(trial.config.data) for trial in job.trials]
    sources.release()
    return datasets


def train_stack(job: Job, datasets: list[Dataset]) -> None:
    """Train whatever is left of the job, from its checkpoint if it has one."""
    if not (unsettled := job.unsettled()):
        return
    with job.origin.entered(), borrowed_torch(job.threads):
        recorder = Recorder(job, datasets, unsettled)
        try:
            recorder.open()
            learners = [
                Learner(trial, dataset, initial_network(trial.config, dataset))
                for trial, dataset in zip(job.trials, datasets, strict=True)
            ]
            _train(job, learners, recorder)
        except (Stopped, KeyboardInterrupt, DamagedCheckpoint):
            recorder.interrupt()
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _CANNOT_WRITE:
                recorder.interrupt()
                raise
            raise_if_stopped()
            if len(job.trials) == 1:
                recorder.fail(error)

    # A stack that failed does not say which trial was the cause, so each goes on alone.
    for trial, dataset in zip(job.trials, datasets, strict=True):
        if len(job.trials) > 1 and trial.name in recorder.records:
            train_stack(job.alone(trial), [dataset])


def _train(job: Job, learners: list[Learner], recorder: Recorder) -> None:
    restored = restore(job.checkpoint, learners)
    recorder.follow(restored.learners)
    if not job.in_sweep:
        show_setup(recorder.record_of(learners[0]), learners[0].network)
    for learner in restored.learners:
        if not learner.is_training:
            recorder.conclude(learner)
    callbacks = _callbacks(job, recorder)
    fit(restored, job.folder, job.checkpoint, callbacks, recorder.catch_up, recorder.conclude)


def _callbacks(job: Job, recorder: Recorder) -> list[Callback]:
    config = job.trials[0].config
    callbacks: list[Callback] = []
    if job.prune_against is not None:
        callbacks.append(Pruner(job.prune_against))
    if config.trace:
        callbacks.append(Trace(show=None if job.in_sweep else show_update))
    prints_each_update = config.trace and not job.in_sweep
    if config.trainer.enable_progress_bar and job.shows_progress and not prints_each_update:
        callbacks.append(ProgressDisplay(job.name if job.in_sweep else None))
    if recorder.in_detail:
        callbacks.append(Histograms(recorder))
    return callbacks
