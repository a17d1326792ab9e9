"""The story of a run. A single run is a stack of one, so this trains every trial of a sweep too."""

import time
from functools import partial

from pytorch_lightning import Callback

from trainkit.inputs import loading
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.code import is_lightning_module
from trainkit.launch import failures
from trainkit.launch.closing import close_trial
from trainkit.launch.job import Job
from trainkit.launch.opening import describe_learner, opening_records
from trainkit.launch.rehearsal import plan_epochs, with_rehearsals
from trainkit.report.terminal.setup import show_setup
from trainkit.report.terminal.trace import show_update
from trainkit.runs.writer import RecordWriter
from trainkit.training.callbacks.checkpointer import Saving
from trainkit.training.callbacks.histograms import Histograms
from trainkit.training.callbacks.progress import ProgressDisplay
from trainkit.training.callbacks.pruner import Pruner
from trainkit.training.callbacks.trace import Trace
from trainkit.training.checkpoint import restore
from trainkit.training.fitting import fit
from trainkit.training.learner import make_learner
from trainkit.training.trainer import borrowed_torch


def load_datasets(job: Job) -> list[Dataset]:
    """One for each trial. Trials on the same rows get the same object."""
    with job.origin.entered():
        datasets = [loading.load(trial.config.data) for trial in job.trials]
        datasets = with_rehearsals(datasets, job.trials)
    loading.release()
    return datasets


def run_stack(job: Job, datasets: list[Dataset]) -> None:
    """Train whatever is left of the job, and leave a record of each trial however it ends."""
    if not (unsettled := job.unsettled()):
        return
    with job.origin.entered(), borrowed_torch(job.threads):
        writer = RecordWriter(job.folder, opening_records(job, datasets, unsettled))
        for trial in unsettled:
            for name, logger in trial.config.logger.items():
                writer.add_logger(trial.name, name, logger.spec())
        # Again, since a logger may have imported `lightning`, which turns its messages back on.
        with borrowed_torch(job.threads), failures.recorded(job, writer):
            _train(job, datasets, writer)
    for alone, dataset in failures.to_retry(job, datasets, writer):
        run_stack(alone, [dataset])


def _train(job: Job, datasets: list[Dataset], writer: RecordWriter) -> None:
    close = partial(close_trial, job, writer, time.time())

    # Build each trial's network, and put the trial on record as running.
    learners = list(map(make_learner, job.trials, datasets))
    for learner in learners:
        if record := writer.records.get(learner.trial.name):
            describe_learner(record, learner)
    writer.write(writer.records)
    if not job.in_sweep:
        show_setup(writer.records[""], learners[0].network)

    # Without validation rows, a rehearsal finds how long to train.
    if not job.checkpoint.exists():
        plan_epochs(learners, tell=not job.in_sweep)

    # Go on from the checkpoint, if there is one.
    restored = restore(job.checkpoint, learners)
    for learner in restored.learners:
        name, progress = learner.trial.name, learner.progress
        writer.follow(name, progress.history, progress.trace, progress.times)
        if job.in_detail:
            writer.add_config_and_graph(name, learner.network, learner.dataset.val)
        if not learner.is_training:
            close(learner)

    # Train. Each trial is scored, exported and closed as soon as it stops.
    saving = Saving(job.folder, job.checkpoint, on_save=writer.catch_up, on_stop=close)
    fit(restored, _callbacks(job, writer), saving)


def _callbacks(job: Job, writer: RecordWriter) -> list[Callback]:
    config = job.trials[0].config
    callbacks: list[Callback] = []
    if job.prune_against is not None:
        callbacks.append(Pruner(job.prune_by, job.prune_against))
    if config.trace:
        callbacks.append(Trace(show=None if job.in_sweep else show_update))
    prints_each_update = config.trace and not job.in_sweep
    if config.trainer.enable_progress_bar and job.shows_progress and not prints_each_update:
        callbacks.append(ProgressDisplay(job.name if job.in_sweep else None))
    if job.in_detail and not is_lightning_module(config.model.factory):
        callbacks.append(Histograms(writer.add_histograms))
    return callbacks
