"""Handing a plan's stacks to a launcher, and reporting how each ended."""

import gc
import time
from collections.abc import Sequence
from pathlib import Path

from trainkit.common.process import hid_extras
from trainkit.common.terminal import paragraph, say
from trainkit.launch.job import Job
from trainkit.launch.launchers import Here
from trainkit.launch.plan import Plan, StackPlan
from trainkit.runs.record import RUN_FILE, read_run


def dispatch(plan: Plan, stacks: Sequence[StackPlan], folder: Path, launcher: Here) -> None:
    jobs = [
        Job(
            name=stack.name,
            trials=[plan.trial(number) for number in stack.points],
            folder=folder,
            origin=plan.origin,
            threads=stack.threads,
            prune_against=stack.prune_against,
            prune_by=plan.monitor,
            hides_extras=hid_extras(),
        )
        for stack in stacks
    ]
    jobs = [job for job in jobs if job.unsettled()]
    started = last_shown = time.time()
    for done, (job, error) in enumerate(launcher.launch(jobs) if jobs else (), 1):
        if error:
            cause = str(error).strip().splitlines()[-1:] or [type(error).__name__]
            paragraph(f"{job.name} lost its worker: {cause[0]} `trainkit resume` tries it again.")
        if type(launcher) is not Here:
            _show_errors(job)
        if plan.is_sweep and (len(jobs) <= 20 or done == len(jobs) or time.time() > last_shown + 5):
            last_shown = time.time()
            count = f"{len(job.trials)} trial{'s' * (len(job.trials) > 1)}"
            say(f"  {job.name} ({count}) done: {done} of {len(jobs)}, {last_shown - started:.1f} s")
        if done < len(jobs):
            gc.collect(1)  # a Trainer and its module refer to each other, and hold the stack


def _show_errors(job: Job) -> None:
    """Remote workers cannot print to this terminal."""
    for trial in job.trials:
        folder = job.folder / trial.name
        if (folder / RUN_FILE).exists() and (record := read_run(folder)).error:
            paragraph(f"{trial.name} {record.status}: {record.error}")


def show_stacks(plan: Plan) -> None:
    if plan.is_search:
        say(f"A search of {plan.size:,} trials. Each batch of suggestions is stacked as it comes.")
        for key in dict.fromkeys(key for block in plan.blocks for key in block.settings):
            options = dict.fromkeys(block.settings.get(key) for block in plan.blocks)
            say(f"  {key}: {list(options)}")
        for key, axis in {k: a for block in plan.blocks for k, a in block.axes.items()}.items():
            say(f"  {key}: {axis}")
    for stack in plan.stacks:
        threads = f"{stack.threads} thread{'s' * (stack.threads > 1)}"
        say(f"{stack.name}: {len(stack.points)} of {plan.size:,} trials, {threads}")
        for number in stack.points:
            say(f"  {plan.name(number) or 'the run'}")
    say("This was a dry run: nothing was trained or written.")
