"""Carrying out a plan: check everything, claim a folder, train the stacks, show the result."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from trainkit.common.errors import UserError, import_extra
from trainkit.common.files import forget_output
from trainkit.common.process import Stopped, stoppable
from trainkit.common.terminal import heading, paragraph, say
from trainkit.common.text import counted
from trainkit.config.trial import Trial
from trainkit.evaluation.ranking.comparison import compare
from trainkit.evaluation.ranking.summary_csv import write_summary
from trainkit.evaluation.ranking.winner import winning_trials
from trainkit.inputs import loading
from trainkit.launch.dispatch import dispatch, show_stacks
from trainkit.launch.job import Job, source_key
from trainkit.launch.launchers import make_launcher
from trainkit.launch.nodes import assist, node_rank
from trainkit.launch.plan import Plan, write_plan
from trainkit.launch.refit import check_own_data, refit
from trainkit.report.terminal.ranking import show_ranking
from trainkit.report.terminal.results import show_results
from trainkit.runs import folders
from trainkit.runs.record import has_record, read_run, read_run_head
from trainkit.runs.replay import check_unchanged
from trainkit.runs.summaries import read_summaries


@dataclass(frozen=True)
class Outcome:
    folder: Path
    statuses: Sequence[str]

    @property
    def exit_status(self) -> int:
        broken = any(s in ("failed", "running", "interrupted") for s in self.statuses)
        return int(broken or set(self.statuses) == {"diverged"})


@loading.one_look_at_files()
def start(plan: Plan) -> Outcome | None:
    """Train a new plan. Nothing is written until all of it is checked.

    There is no outcome of a dry run, or on a machine that only assists another.
    """
    trials = dict(enumerate(_trials_to_check(plan)))
    config = trials[0].config
    inputs = {path for trial in trials.values() for path in trial.config.data.paths}
    refits = any(trial.config.refit for trial in trials.values())
    is_assistant = not config.sweep.dry_run and node_rank(plan) > 0
    if config.out and not (config.sweep.dry_run or is_assistant):
        folders.files_in_the_way(Path(config.out), plan.is_sweep, config.overwrite, inputs, refits)
    launcher = make_launcher(plan.launcher)
    if plan.is_search:
        import_extra("optuna", "search")
        from trainkit.launch.search import make_sampler

        make_sampler(plan, config.seed, 0)
    with plan.origin.entered():
        check_data(plan, trials.values())
        plan.prepare_process()
        from trainkit.launch.stacking import plan_stacks

        stacks, monitors = plan_stacks(trials, launcher.workers)
    if plan.is_search and len(monitors) > 1:
        raise UserError("A search steers by one figure, so monitor and monitor_mode cannot vary.")
    plan.monitor = monitors[0]
    plan.stacks = [] if plan.is_search else stacks
    if config.sweep.dry_run:
        show_stacks(plan)
        return None
    if is_assistant:
        assist(plan)
        return None

    folder = Path(config.out) if config.out else folders.new_folder(_folder_name(plan, trials[0]))
    with folders.claimed(folder):
        earlier = folders.files_in_the_way(folder, plan.is_sweep, config.overwrite, inputs, refits)
        folders.remove(earlier, within=folder)
        plan.origin.rerun = folders.rerun_folder(earlier)
        for path in inputs:  # predictions that are trained on have become data
            forget_output(Path(path))
        return carry_out(plan, folder)


def carry_out(plan: Plan, folder: Path) -> Outcome:
    """Train what is left of a plan in a folder that the caller holds."""
    plan.prepare_process()
    launcher = make_launcher(plan.launcher)
    if node_rank(plan) > 0:
        raise UserError("Only `trainkit run` and `trainkit resume` work across machines.")
    plan.place_in(folder)
    try:
        with stoppable(), plan.origin.variables_set():  # which workers inherit
            if plan.is_sweep:
                write_plan(folder, plan)
                _show_opening(plan)
            after_each = _fail_fast(plan, folder)
            if plan.is_search:
                from trainkit.launch.search import search

                search(plan, folder.resolve(), launcher, after_each)
            else:
                dispatch(plan, plan.stacks, folder.resolve(), launcher, after_each)
            if plan.is_sweep:
                statuses, best = _conclude_sweep(plan, folder)
            else:
                statuses, best = _conclude_run(folder)
            statuses += refit(plan, folder, best, launcher)
            _show_files(folder)
            return Outcome(folder, statuses)
    except _TrialFailed as failed:
        heading(f"{failed} failed, so sweep.fail_fast stopped the sweep")
        say(f"To try it again and go on, run: trainkit resume {shlex.quote(str(folder))}")
        return Outcome(folder, ["failed"])
    except (Stopped, OSError, MemoryError):
        say(f"\nStopped. To finish it, run: trainkit resume {shlex.quote(str(folder))}")
        raise


class _TrialFailed(Exception):
    pass


def _fail_fast(plan: Plan, folder: Path) -> Callable[[Job], None]:
    """A trial stops the sweep only once, or one that always fails would bar the rest for good."""
    if not (plan.is_sweep and plan.first_config().sweep.fail_fast):
        return lambda job: None

    begun = [name for name in plan.names() if has_record(folder / name)]
    known = {name for name in begun if read_run(folder / name).status == "failed"}

    def check(job: Job) -> None:
        for trial in job.unsettled():  # it failed, or lost its worker
            if trial.name not in known:
                raise _TrialFailed(trial.name)

    return check


def check_data(plan: Plan, trials: Iterable[Trial]) -> None:
    """Read each source, to report its errors early and to record or confirm its digest."""
    by_source = {source_key(trial): trial for trial in trials}
    for source, trial in by_source.items():
        dataset = loading.load(trial.config.data)
        check_unchanged(dataset, plan.digests.setdefault(source, dataset.digest))
        if trial.config.refit and dataset.train.source and dataset.val is not dataset.train:
            check_own_data(trial.config.data)


def _trials_to_check(plan: Plan) -> list[Trial]:
    if plan.is_search:
        return [plan.trial_at(point) for point in plan.corners()]
    return [plan.trial(number) for number in range(len(plan.points))]


def _folder_name(plan: Plan, first: Trial) -> str:
    path = first.recorded["data"]["path"]
    subject = first.config.experiment or (Path(path).stem if path else first.config.task) or "run"
    typed = dict(text.partition("=")[::2] for text in plan.blocks[0].overrides if "=" in text)
    in_subject = ("task", "experiment", "data.path", "data.target", *plan.blocks[0].settings)
    shown = [key for key in typed if key not in in_subject and not key.startswith(("hydra", "-"))]
    settings = {key: typed[key] for key in shown}
    stem = folders.short_label({"": subject}, 25)[1:] + "_sweep" * plan.is_sweep
    return f"{stem}_{folders.short_label(settings, 44 - len(stem))}".rstrip("_")


def _show_opening(plan: Plan) -> None:
    with plan.origin.entered():
        dataset = loading.load(plan.first_config().data)
    say("Data")
    for note in dataset.notes:
        paragraph(note)
    how = "suggested by Optuna" if plan.is_search else f"in {counted(len(plan.stacks), 'stack')}"
    heading(f"Training {counted(plan.size, 'trial')}, {how}")


def _conclude_run(folder: Path) -> tuple[list[str], list[Path]]:
    """Show the results. Returns the statuses, and the folders of the best settings' runs."""
    if not has_record(folder):
        return ["failed"], []
    record = read_run(folder)
    if record.error:
        heading(f"The run {record.status}")
        paragraph(record.error)
    show_results(record)
    return [record.status], [folder]


def _conclude_sweep(plan: Plan, folder: Path) -> tuple[list[str], list[Path]]:
    from trainkit.runs.tensorboard.events import add_standings

    trials = [folder / name for name in plan.names()]
    summaries = read_summaries(filter(has_record, trials))
    if not summaries:
        raise UserError(f"No trial started. To try again, run: trainkit resume {folder}")
    ranked = write_summary(folder / folders.SUMMARY_FILE, summaries)
    show_ranking(comparison := compare(summaries))
    add_standings(ranked, comparison, plan.origin.rerun)
    if (winners := winning_trials(comparison)) and not read_run_head(winners[0]).wants_refit:
        model = f", as the mean of {len(winners)} runs" if winners[1:] else ""
        say(f"Use the winner{model}:")
        say(f"  trainkit predict {shlex.quote(str(folder))} INPUT")
    missing = ["failed"] * (len(trials) - len(summaries))
    return [summary.status for summary in summaries] + missing, winners


def _show_files(folder: Path) -> None:
    heading("Files")
    say(f"  {folder}")
    paragraph("See them with `trainkit report FOLDER` or `tensorboard --logdir FOLDER`.")
