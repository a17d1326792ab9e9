"""One run on several machines. Each gets the same command, and node 0 alone keeps the records."""

import os
import tempfile
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.common.process import stoppable
from trainkit.common.terminal import say
from trainkit.launch.dispatch import jobs_of
from trainkit.launch.plan import Plan

_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK")  # Lightning's names


def node_rank(plan: Plan) -> int:
    """This machine's number. Refuses what would wait for ever for the others."""
    nodes = max(plan.trial_at(point).config.trainer.num_nodes for point in plan.corners())
    if nodes == 1:
        return 0
    if plan.is_sweep or plan.launcher["name"] != "basic":
        raise UserError(
            "trainer.num_nodes is for one run, started on each machine. A sweep spreads over "
            "machines with hydra/launcher."
        )
    if not all(map(os.getenv, _VARIABLES)) or os.environ["NODE_RANK"] not in map(str, range(nodes)):
        raise UserError(
            f"With trainer.num_nodes={nodes}, run this on each machine. Set MASTER_ADDR and "
            f"MASTER_PORT to node 0's address and a free port, and NODE_RANK from 0 to {nodes - 1}."
        )
    return int(os.environ["NODE_RANK"])


def assist(plan: Plan, folder: Path | None = None) -> None:
    """Train this machine's share of each batch, going on from the checkpoint in `folder`."""
    plan.prepare_process()
    from trainkit.launch.rehearsal import plan_epochs
    from trainkit.launch.runner import load_datasets
    from trainkit.training.callbacks.checkpointer import Saving
    from trainkit.training.checkpoint import restore
    from trainkit.training.fitting import fit
    from trainkit.training.learner import make_learner
    from trainkit.training.trainer import borrowed_torch

    say(f"Training as node {node_rank(plan)}. Node 0 shows and keeps the results.")
    with tempfile.TemporaryDirectory() as scratch:
        [job] = jobs_of(plan, plan.stacks, (folder or Path(scratch)).resolve())
        if not job.unsettled():
            return
        with (
            stoppable(),
            job.origin.variables_set(),
            job.origin.entered(),
            borrowed_torch(job.threads),
        ):
            learners = list(map(make_learner, job.trials, job.confirmed(load_datasets(job))))
            if not job.checkpoint.exists():
                plan_epochs(learners, tell=False)
            fit(restore(job.checkpoint, learners), saving=Saving.thrown_away(scratch))
