"""Whether the weights that a trial kept are a model at all, or the wreck of one."""

import numpy as np
import torch

from trainkit.common.text import figure
from trainkit.models.network import outputs_of
from trainkit.targets.metric import LOSS, OBJECTIVE
from trainkit.training.learner import Learner
from trainkit.training.networks import initial_network

_TIMES_WORSE = 2  # noise alone leaves a loss a little above where it began
_ROWS = 2000


@np.errstate(over="ignore", invalid="ignore")
def divergence(learner: Learner, training_outputs: np.ndarray) -> str | None:
    """The cause, if they do far worse on their own training rows than no training would."""
    if not np.isfinite(training_outputs).all():
        return "The last update left outputs that are not finite."
    train, standard = learner.dataset.train, learner.metrics[LOSS]
    loss = learner.target.measure([standard], training_outputs, train.targets, train.weights)[LOSS]
    if loss <= _TIMES_WORSE * learner.untrained_loss:
        return None
    # Unscaled inputs make the loss large from the start, and another objective may not lower it.
    objective, (x, y, weights) = learner.metrics.get(OBJECTIVE, standard), train.sample(_ROWS)
    with torch.random.fork_rng(devices=[]):
        untrained = initial_network(learner.config, learner.dataset)
    before, after = (
        learner.target.measure([objective], outputs_of(network, x), y, weights)[objective.name]
        for network in (untrained, learner.network)
    )
    if after - before <= (_TIMES_WORSE - 1) * abs(before):
        return None
    return (
        f"The training loss ended at {figure(loss)}, where an untrained network has about "
        f"{figure(learner.untrained_loss)}."
    )
