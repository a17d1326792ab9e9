"""Training the learners of one stack, from wherever their checkpoint left them."""

from collections.abc import Sequence
from typing import Any

from pytorch_lightning import Callback

from trainkit.training.as_written import fit_as_written
from trainkit.training.callbacks.checkpointer import Checkpointer, Saving
from trainkit.training.callbacks.mid_epoch import MidEpochResume
from trainkit.training.callbacks.own import Reload, own_callbacks
from trainkit.training.checkpoint import Restored
from trainkit.training.module import TrainingModule
from trainkit.training.trainer import make_trainer, repeatable_cudnn


def fit(
    restored: Restored, watchers: Sequence[Callback] = (), saving: Saving | None = None
) -> None:
    """`watchers` are trainkit's own callbacks, such as the pruner."""
    learners = [learner for learner in restored.learners if learner.is_training]
    if not learners:
        return
    if learners[0].is_lightning:
        assert saving is not None
        with repeatable_cudnn(learners[0]):
            fit_as_written(restored, watchers, saving)
        return
    own = own_callbacks(learners[0].config)
    resuming: list[Callback] = [MidEpochResume(restored.mid_epoch)] if restored.mid_epoch else []
    resuming += [Reload(own, restored.callbacks)] if restored.callbacks else []
    callbacks = [*resuming, *own, *watchers, Checkpointer(saving, own)]
    module = TrainingModule(learners, restored)
    trainer = make_trainer(
        learners[0], callbacks, saving and saving.folder / learners[0].trial.name
    )

    # Lightning has no public way to set its counters but from a checkpoint of its own.
    loop: Any = trainer.fit_loop
    epochs, batches = loop.epoch_progress.current, loop.epoch_loop.batch_progress.total
    epochs.ready = epochs.started = epochs.processed = epochs.completed = restored.epochs
    batches.ready = restored.epochs * (module.plan.count or 0) + (restored.mid_epoch or {}).get(
        "batches_done", 0
    )
    loop.epoch_loop.manual_optimization.optim_step_progress.total.completed = module.steps_done
    with repeatable_cudnn(learners[0]):
        trainer.fit(module)
