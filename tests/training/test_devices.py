"""An epoch on the meta device, whose tensors have no values and do not mix with the host's.

It shows without a GPU that all stays on the device, and that nothing is read back before the end.
"""

import pytest
import torch

import trainkit
from trainkit.launch.dispatch import jobs_of
from trainkit.launch.plan import read_plan
from trainkit.launch.runner import load_datasets
from trainkit.training.checkpoint import Restored
from trainkit.training.learner import make_learner
from trainkit.training.module import TrainingModule
from trainkit.training.step import State, step

META = torch.device("meta")


@pytest.mark.parametrize(
    "settings",
    [
        "task=iris model.dropout=0.1 loss.class_weights=balanced monitor=val_roc_auc",
        "task=digits model.norm=batch model.dropout=0.2 monitor=val_f1",
        "task=house data.folds=2 trainer.gradient_clip_val=1 optim.weight_decay=0.1",
        "task=house preset=best",
        "task=sine preset=best refit=false",
    ],
)
def test_an_epoch_stays_on_the_device(settings, monkeypatch):
    words = [*settings.split(), "seed=0,1", "trainer.max_epochs=1", "trainer.limit_train_batches=2"]
    words.append("threads=2")  # so that they stay one stack
    folder = trainkit.sweep(*words, quiet=True).folder
    plan = read_plan(folder)
    [job] = jobs_of(plan, plan.stacks[:1], folder)
    learners = list(map(make_learner, job.trials, load_datasets(job)))
    monkeypatch.setattr("trainkit.training.updates._FUSED", ())  # those have no meta kernels
    module = TrainingModule(learners, Restored(learners)).to(META)
    optimizer, stack, history = module.configure_optimizers(), module.stack, module.history
    stack.streams.reseed([(0, 0)] * len(stack), META)
    state = State(lambda batch: module.replay.differentiate(batch, 0), module.updater, optimizer)
    for side, feed in (("train", module.train_feed), ("val", module.val_feed)):
        feed.to(META)
        stack.train(side == "train")
        for batch in feed:
            if side == "train":
                history.add(side, step(state, batch).passes[0], batch)
            else:
                history.add(side, module.objective.validate(stack, batch), batch)
    figures = history.figures(lambda mean, rows: mean)
    kept = module.best.mark(0)
    module.best.copy_marked()
    assert {tensor.device for tensor in (*figures.values(), *kept.values())} == {META}
    assert {tensor.shape for tensor in figures.values()} == {(len(stack),)}
