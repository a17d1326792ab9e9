"""Handing a plan's stacks to a launcher, and reporting how each ended."""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from trainkit.common.errors import OUT_OF_MEMORY, USE_LESS_MEMORY, is_out_of_memory
from trainkit.common.process import hid_extras
from trainkit.common.terminal import paragraph, say
from trainkit.launch.job import Job
from trainkit.launch.launchers import Here, Outcomes
from trainkit.launch.plan import Plan, StackPlan
from trainkit.runs.record import has_record, read_run


def jobs_of(plan: Plan, stacks: Sequence[StackPlan], folder: Path) -> list[Job]:
    return [
        Job(
            name=stack.name,
            trials=[plan.trial(number) for number in stack.points],
            folder=folder,
            origin=plan.origin,
            threads=stack.threads,
            seconds=stack.seconds,
            prune_against=stack.prune_against,
            prune_by=plan.monitor,
            hides_extras=hid_extras(),
            digests=plan.digests,
        )
        for stack in stacks
    ]


def dispatch(
    plan: Plan,
    stacks: Sequence[StackPlan],
    folder: Path,
    launcher: Here,
    after_each: Callable[[Job], None] = lambda job: None,
) -> None:
    """If `after_each` raises, the stacks that are running or waiting are cancelled."""
    if jobs := [job for job in jobs_of(plan, stacks, folder) if job.unsettled()]:
        with closing(launcher.launch(jobs)) as outcomes:
            _follow(plan, jobs, outcomes, type(launcher) is not Here, after_each)


def _follow(
    plan: Plan,
    jobs: Sequence[Job],
    outcomes: Outcomes,
    in_workers: bool,
    after_each: Callable[[Job], None],
) -> None:
    started = last_shown = time.time()
    for done, (job, error) in enumerate(outcomes, 1):
        if error:
            paragraph(f"{job.name} lost its worker: {_cause(error)}")
            paragraph("`trainkit resume` tries it again.")
        if in_workers:
            _show_errors(job)
        is_due = len(jobs) <= 20 or done == len(jobs) or time.time() > last_shown + 5
        if plan.is_sweep and is_due and not error:
            last_shown = time.time()
            count = f"{len(job.trials)} trial{'s' * (len(job.trials) > 1)}"
            say(f"  {job.name} ({count}) done: {done} of {len(jobs)}, {last_shown - started:.1f} s")
        after_each(job)
        if done < len(jobs):
            gc.collect(1)  # a Trainer and its module refer to each other, and hold the stack


def _cause(error: BaseException) -> str:
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, TimeoutError):
        return str(error)
    # A killed process leaves no reason, and each launcher words its loss in its own way.
    cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
    hint = f"The system kills a process when it runs out of memory. If so: {USE_LESS_MEMORY}"
    return f"{cause} {hint}"


def _show_errors(job: Job) -> None:
    """Remote workers cannot print to this terminal."""
    for trial in job.trials:
        folder = job.folder / trial.name
        if has_record(folder) and (record := read_run(folder)).error:
            paragraph(f"{trial.name} {record.status}: {record.error}")


def show_stacks(plan: Plan) -> None:
    if plan.is_search:
        say(f"A search of {plan.size:,} trials. Each batch of suggestions is stacked as it comes.")
        for key in dict.fromkeys(key for block in plan.blocks for key in block.settings):
            options = dict.fromkeys(block.settings.get(key) for block in plan.blocks)
            say(f"  {key}: {list(options)}")
        ranges = (f"  {key}: {axis}" for block in plan.blocks for key, axis in block.axes.items())
        say("\n".join(dict.fromkeys(ranges)))
    for stack in plan.stacks:
        threads = f"{stack.threads} thread{'s' * (stack.threads > 1)}"
        say(f"{stack.name}: {len(stack.points)} of {plan.size:,} trials, {threads}")
        for number in stack.points:
            say(f"  {plan.name(number) or 'the run'}")
    say("This was a dry run: nothing was trained or written.")
