"""The figures of a user's own step on the test rows."""

import torch

from trainkit.training.batches import held_out_batches
from trainkit.training.feed import make_feed
from trainkit.training.learner import Learner, ReportingLearner
from trainkit.training.stack import Stack
from trainkit.training.whole_step import StepHistory


@torch.no_grad()
def tested_by_step(learner: Learner) -> dict[str, float]:
    assert isinstance(learner, ReportingLearner)
    if (test := learner.dataset.test) is None:
        return {}
    plan = held_out_batches(learner.config, test, learner.batches, "test")
    stack, history = Stack([learner.network]).eval(), StepHistory(has_validation=True)
    for batch in make_feed([test], plan, learner.config, stacked=False):
        history.add("test", learner.whole_step.evaluate(stack, batch), batch)
    return {name: mean.item() for name, mean in history.figures(lambda mean, _: mean).items()}
