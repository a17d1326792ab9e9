"""Search by Optuna's ask and tell. Each batch of suggestions trains as a stack."""

import statistics
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import TrialState

from trainkit.common.errors import UserError
from trainkit.common.files import replacing
from trainkit.common.terminal import say
from trainkit.common.text import figure
from trainkit.config.overrides import Interval, spell
from trainkit.launch.dispatch import dispatch
from trainkit.launch.job import Job
from trainkit.launch.launchers import Here
from trainkit.launch.plan import Plan, Point, StackPlan, write_plan
from trainkit.launch.stacking import plan_stacks
from trainkit.runs.folders import STUDY_FILE
from trainkit.runs.record import RunRecord, has_record, read_run
from trainkit.runs.summaries import REPEATS
from trainkit.targets.metric import Monitor
from trainkit.training.callbacks.pruner import rungs

_GROUPS = "config groups"


def search(plan: Plan, folder: Path, launcher: Here, after_each: Callable[[Job], None]) -> None:
    """Run the search, or run it again: suggestions and results on record are used as they are."""
    config = plan.first_config()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    monitor = plan.monitor
    direction = StudyDirection.MINIMIZE if monitor.mode == "min" else StudyDirection.MAXIMIZE
    study = optuna.create_study(study_name="trainkit", direction=direction)
    at_rungs: dict[int, list[float]] = defaultdict(list)
    # One fold's score says little about another's, so repeated settings are not pruned.
    prunes = config.sweep.prune and plan.size == config.sweep.trials
    first_point = 0
    for first in range(0, config.sweep.trials, config.sweep.batch):
        study.sampler = make_sampler(plan, config.seed, first)
        asked: list[tuple[optuna.Trial, range]] = []
        for _ in range(min(config.sweep.batch, config.sweep.trials - first)):
            asked.append(_ask(study, plan, first_point))
            first_point = asked[-1][1].stop
        numbers = range(asked[0][1].start, first_point)
        stacks = _stacks_of(plan, numbers, launcher, dict(at_rungs) if prunes else None)
        write_plan(folder, plan)
        dispatch(plan, stacks, folder, launcher, after_each)
        for suggestion, points in asked:
            records = [_ended_record(folder / plan.name(number)) for number in points]
            _tell(study, suggestion, records, monitor)
            for record in records:
                _note_rungs(record, monitor, at_rungs)
        _store(study, folder / STUDY_FILE)
        any_complete = any(trial.state == TrialState.COMPLETE for trial in study.trials)
        best = figure(study.best_value if any_complete else None)
        say(f"  {len(study.trials)} of {config.sweep.trials} tried, best {monitor.name} {best}")


def make_sampler(plan: Plan, seed: int, first: int) -> optuna.samplers.BaseSampler:
    """Each batch has its own, so that a resumed search suggests what an unbroken one would."""
    options = dict(plan.sampler or {})
    kind: Any = optuna.samplers.RandomSampler
    if options.pop("_target_", None) != "optuna.samplers.RandomSampler":
        kind = partial(optuna.samplers.TPESampler, multivariate=True, constant_liar=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            return kind(seed=(options.pop("seed", seed) + first) % 2**32, **options)
    except (TypeError, ValueError) as error:
        raise UserError(f"hydra.sweeper.sampler: {error}") from error


def _ask(study: optuna.Study, plan: Plan, first: int) -> tuple[optuna.Trial, range]:
    """The next suggestion, and the numbers of its points: one for each repeat."""
    on_record = first < len(plan.points)
    if on_record:
        point = plan.points[first]
        axes = plan.blocks[point.block].axes
        fixed = {
            _name(plan, point.block, k): v if isinstance(axes[k], Interval) else spell(k, v)
            for k, v in point.values.items()
        }
        study.enqueue_trial(fixed | {_GROUPS: point.block})
    suggestion = study.ask()
    number = 0
    if len(plan.blocks) > 1:
        number = suggestion.suggest_categorical(_GROUPS, range(len(plan.blocks)))
    block = plan.blocks[number]
    values = {
        key: _suggest(suggestion, _name(plan, number, key), key, axis)
        for key, axis in block.axes.items()
        if isinstance(axis, Interval) or key not in REPEATS
    }
    points = [Point(block=number, values=values | repeat) for repeat in block.repeats]
    if not on_record:
        plan.points += points
    return suggestion, range(first, first + len(points))


def _name(plan: Plan, block: int, key: str) -> str:
    """Optuna allows one range for each name, so a key is numbered if the grids give it several."""
    axes = [each.axes[key] for each in plan.blocks if key in each.axes]
    ranges = list(dict.fromkeys(map(repr, axes)))
    own = ranges.index(repr(plan.blocks[block].axes[key]))
    return key if len(ranges) == 1 else f"{key} (range {own + 1})"


def _suggest(suggestion: optuna.Trial, name: str, key: str, axis: list[Any] | Interval) -> Any:
    if isinstance(axis, list):
        by_spelling = {spell(key, value): value for value in axis}  # Optuna cannot store lists
        return by_spelling[suggestion.suggest_categorical(name, list(by_spelling))]
    if axis.whole:
        return suggestion.suggest_int(name, int(axis.low), int(axis.high), log=axis.log)
    return suggestion.suggest_float(name, axis.low, axis.high, log=axis.log)


def _stacks_of(
    plan: Plan, numbers: range, launcher: Here, at_rungs: dict[int, list[float]] | None
) -> list[StackPlan]:
    if on_record := [stack for stack in plan.stacks if stack.points[0] in numbers]:
        return on_record
    with plan.origin.entered():
        trials = {number: plan.trial(number) for number in numbers}
        stacks, _ = plan_stacks(trials, launcher.workers, first=len(plan.stacks))
    for stack in stacks:
        stack.prune_against = at_rungs and {epoch: list(each) for epoch, each in at_rungs.items()}
    plan.stacks += stacks
    return stacks


def _ended_record(folder: Path) -> RunRecord:
    """Later suggestions follow from every earlier result, so a search stops if one is missing."""
    if has_record(folder):
        record = read_run(folder)
        if record.is_settled or record.status == "failed":
            return record
    raise ChildProcessError(f"the search needs the result of {folder.name}, whose worker was lost.")


def _tell(
    study: optuna.Study, suggestion: optuna.Trial, records: list[RunRecord], monitor: Monitor
) -> None:
    if not all(record.is_settled for record in records):
        study.tell(suggestion, state=TrialState.FAIL)
        return
    # A diverged trial counts as the worst, so that the search learns to stay away.
    value = monitor.sign * statistics.fmean(monitor.cost(record.final) for record in records)
    if records[0].status == "pruned":
        suggestion.report(value, len(records[0].history))
        study.tell(suggestion, state=TrialState.PRUNED)
    else:
        study.tell(suggestion, value)


def _note_rungs(record: RunRecord, monitor: Monitor, at_rungs: dict[int, list[float]]) -> None:
    if record.status in ("finished", "pruned"):
        for epoch in rungs(record.config["trainer"]["max_epochs"]):
            # A trial that stopped early by itself still sets the bar for later ones.
            rows = [row for row in record.history if (row["epoch"] or 0) <= epoch]
            if rows and (record.status == "finished" or rows[-1]["epoch"] == epoch):
                cost = min(map(monitor.cost, rows))
                at_rungs[epoch].append(min(cost, sys.float_info.max))  # JSON has no infinity


def _store(study: optuna.Study, path: Path) -> None:
    """The study is rebuilt from the records, so the file is simply replaced."""
    with replacing(path) as scratch:
        backend = JournalFileBackend(str(scratch), JournalFileOpenLock(str(scratch)))
        stored = optuna.create_study(
            storage=JournalStorage(backend), study_name=study.study_name, direction=study.direction
        )
        stored.add_trials(study.trials)
