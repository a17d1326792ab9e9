"""Search by Optuna's ask and tell. Each batch of suggestions trains as a stack."""

import math
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from trainkit.analysis.trials import REPEATS
from trainkit.config.overrides import Interval, spell
from trainkit.display.terminal import say
from trainkit.files import replacing
from trainkit.records.folders import STUDY_FILE
from trainkit.records.run import RUN_FILE, RunRecord, read_run
from trainkit.sweeps.dispatch import dispatch
from trainkit.sweeps.expand import corners, repeats
from trainkit.sweeps.launchers import Here
from trainkit.sweeps.plan import Plan, Point, StackPlan, write_plan
from trainkit.sweeps.stacking import plan_stacks
from trainkit.text import figure
from trainkit.training.pruning import best_by, rungs

_GROUPS = "config groups"


def search(plan: Plan, folder: Path, launcher: Here) -> None:
    """Run the search, or run it again: suggestions and results on record are used as they are."""
    config = plan.trial_at(next(corners(plan))).config
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(study_name="trainkit")
    at_rungs: dict[int, list[float]] = defaultdict(list)
    # One fold's loss says little about another's, so repeated settings are not pruned.
    prunes = config.sweep.prune and plan.size == config.sweep.trials
    first_point = 0
    for first in range(0, config.sweep.trials, config.sweep.batch):
        with warnings.catch_warnings(action="ignore"):
            study.sampler = optuna.samplers.TPESampler(
                seed=(config.seed + first) % 2**32, multivariate=True, constant_liar=True
            )
        asked: list[tuple[optuna.Trial, range]] = []
        for _ in range(min(config.sweep.batch, config.sweep.trials - first)):
            asked.append(_ask(study, plan, first_point))
            first_point = asked[-1][1].stop
        numbers = range(asked[0][1].start, first_point)
        stacks = _stacks_of(plan, numbers, launcher, dict(at_rungs) if prunes else None)
        write_plan(folder, plan)
        dispatch(plan, stacks, folder, launcher)
        for suggestion, points in asked:
            records = list(_records(plan, points, folder))
            _tell(study, suggestion, records if len(records) == len(points) else [])
            for record in records:
                _note_rungs(record, at_rungs)
        _store(study, folder / STUDY_FILE)
        best = min((t.value for t in study.trials if t.state == TrialState.COMPLETE), default=None)  # type: ignore[type-var]
        say(f"  {len(study.trials)} of {config.sweep.trials} tried, best val_loss {figure(best)}")


def _ask(study: optuna.Study, plan: Plan, first: int) -> tuple[optuna.Trial, range]:
    """The next suggestion, and the numbers of its points: one for each repeat."""
    on_record = first < len(plan.points)
    if on_record:
        point = plan.points[first]
        axes = plan.blocks[point.block].axes
        fixed = {
            k: v if isinstance(axes[k], Interval) else spell(k, v) for k, v in point.values.items()
        }
        study.enqueue_trial(fixed | {_GROUPS: point.block})
    suggestion = study.ask()
    number = 0
    if len(plan.blocks) > 1:
        number = suggestion.suggest_categorical(_GROUPS, range(len(plan.blocks)))
    block = plan.blocks[number]
    values = {
        key: _suggest(suggestion, key, axis)
        for key, axis in block.axes.items()
        if isinstance(axis, Interval) or key not in REPEATS
    }
    points = [Point(block=number, values=values | repeat) for repeat in repeats(block)]
    if not on_record:
        plan.points += points
    return suggestion, range(first, first + len(points))


def _suggest(suggestion: optuna.Trial, key: str, axis: list[Any] | Interval) -> Any:
    if isinstance(axis, list):
        by_spelling = {spell(key, value): value for value in axis}  # Optuna cannot store lists
        return by_spelling[suggestion.suggest_categorical(key, list(by_spelling))]
    if axis.whole:
        return suggestion.suggest_int(key, int(axis.low), int(axis.high), log=axis.log)
    return suggestion.suggest_float(key, axis.low, axis.high, log=axis.log)


def _stacks_of(
    plan: Plan, numbers: range, launcher: Here, at_rungs: dict[int, list[float]] | None
) -> list[StackPlan]:
    if on_record := [stack for stack in plan.stacks if stack.points[0] in numbers]:
        return on_record
    with plan.origin.entered():
        trials = {number: plan.trial(number) for number in numbers}
        stacks = plan_stacks(trials, launcher.workers, first=len(plan.stacks))
    for stack in stacks:
        stack.prune_against = at_rungs and {epoch: list(each) for epoch, each in at_rungs.items()}
    plan.stacks += stacks
    return stacks


def _records(plan: Plan, numbers: range, folder: Path) -> Iterator[RunRecord]:
    for number in numbers:
        if (folder / plan.name(number) / RUN_FILE).exists():
            yield read_run(folder / plan.name(number))


def _tell(study: optuna.Study, suggestion: optuna.Trial, records: list[RunRecord]) -> None:
    if not records or not all(record.is_settled for record in records):
        study.tell(suggestion, state=TrialState.FAIL)
        return
    # A diverged trial counts as the worst, so that the search learns to stay away.
    losses = [record.final.get("val_loss") for record in records]
    loss = statistics.fmean(math.inf if each is None else each for each in losses)
    if records[0].status == "pruned":
        suggestion.report(loss, len(records[0].history))
        study.tell(suggestion, state=TrialState.PRUNED)
    else:
        study.tell(suggestion, loss)


def _note_rungs(record: RunRecord, at_rungs: dict[int, list[float]]) -> None:
    if record.status in ("finished", "pruned"):
        for epoch in rungs(record.config["trainer"]["max_epochs"]):
            # A trial that stopped early by itself still sets the bar for later ones.
            if record.status == "finished" or epoch <= len(record.history):
                at_rungs[epoch].append(best_by(record.history, epoch))


def _store(study: optuna.Study, path: Path) -> None:
    """The records are the truth, and the study is rebuilt from them, so it is simply replaced."""
    with replacing(path) as scratch:
        backend = JournalFileBackend(str(scratch), JournalFileOpenLock(str(scratch)))
        stored = optuna.create_study(storage=JournalStorage(backend), study_name=study.study_name)
        stored.add_trials(study.trials)
