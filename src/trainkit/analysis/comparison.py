"""Ranking runs by validation loss, and saying how far the ranking can be trusted."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from trainkit.analysis.groups import ATTEMPT, group_trials
from trainkit.analysis.settings import title
from trainkit.analysis.statistics import Interval, difference_interval, mean_interval
from trainkit.analysis.trials import REPEATS, Summary, by_data
from trainkit.records.run import Finding
from trainkit.text import figure


class Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Estimate(Part):
    mean: float
    interval: Interval | None
    """95%, over the group's splits, or over its seeds if it has one split."""


class Group(Part):
    """The trials of one configuration."""

    rank: int
    settings: dict[str, Any]
    folders: list[str]
    statuses: dict[str, int]
    val_loss: Estimate | None
    metric: str
    """`val_accuracy` or `val_rmse`, which `score` and `baseline` measure."""
    score: Estimate | None
    baseline: float | None
    beats_baseline: int
    """How many of its trials do."""
    findings: dict[str, int]
    """How many of its trials have each kind."""
    command: str
    """Reruns its first seed, rather than its luckiest, on every fold."""
    working_folder: str


class Lead(Part):
    """The runner-up's validation loss less the winner's."""

    difference: float
    interval: Interval | None
    paired: bool
    within_noise: bool | None
    """None when there are too few runs to tell."""
    text: str


class Comparison(Part):
    title: str
    ranked_by: str = "val_loss"
    runs: int
    differing: list[str]
    repeated_over: list[str]
    groups: list[Group]
    """Best first."""
    lead: Lead | None
    command: str | None
    """Reruns the winner. None if no trial has a score."""
    test_score: float | None
    """The winner's mean alone, so that the test rows choose nothing."""
    findings: list[Finding]
    """The winner's first of each kind."""
    notes: list[str]
    warnings: list[str]
    apart: list["Comparison"]
    """If the runs were scored on several data sets or targets, the ranking on each."""


def compare(summaries: Iterable[Summary]) -> Comparison:
    given = list(summaries)
    ranked = sorted(group_trials(given), key=lambda group: _standing(group[1]))
    groups = [_group(rank, *group) for rank, group in enumerate(ranked, 1)]
    members = [trials for _, trials in ranked]
    scored = [trials for trials in members if _mean(trials) is not None]
    contested = len(scored) > 1 and not _trouble(scored[1]) and _same_data(scored[0] + scored[1])
    differing = list(dict.fromkeys(key for settings, _ in ranked for key in settings))
    lead = _lead(scored[0], scored[1]) if contested else None
    contests = by_data(given)
    return Comparison(
        title=" and ".join(title(first.config, first.target) for first, *_ in contests),
        runs=sum(map(len, members)),
        differing=differing,
        repeated_over=[key for key in REPEATS if any(_varies(key, trials) for trials in members)],
        groups=groups,
        lead=lead,
        command=groups[0].command if scored else None,
        test_score=_mean(scored[0], groups[0].metric.replace("val", "test")) if scored else None,
        findings=list(_by_kind(scored[0]).values()) if scored else [],
        notes=_notes(members, scored, lead, repeats=len(given) - sum(map(len, members))),
        warnings=_warnings(scored, differing),
        apart=[*map(compare, contests)] if len(contests) > 1 else [],
    )


def _standing(trials: list[Summary]) -> tuple[bool, float, float]:
    """A group that lost trials ranks below every whole one: its survivors are the lucky ones."""
    loss = _mean(trials)
    return loss is None, _trouble(trials), math.inf if loss is None else loss


def _trouble(trials: list[Summary]) -> float:
    return fmean(trial.status != "finished" or trial.val_loss is None for trial in trials)


def _mean(trials: list[Summary], name: str = "val_loss") -> float | None:
    values = _independent(_figures(trials, name))
    return fmean(values) if values else None


def _figures(trials: list[Summary], name: str) -> dict[tuple[Any, ...], float]:
    return {t.repeat: value for t in trials if (value := t.final.get(name)) is not None}


def _independent(figures: dict[tuple[Any, ...], float]) -> list[float]:
    """One value a split, since seeds on a split share its luck. With one split, the seeds."""
    by_split = defaultdict(list)
    for (_, *split), value in figures.items():
        by_split[tuple(split)].append(value)
    return [*map(fmean, by_split.values())] if len(by_split) > 1 else [*figures.values()]


def _estimate(trials: list[Summary], name: str) -> Estimate | None:
    if not (values := _independent(_figures(trials, name))):
        return None
    interval = mean_interval(np.array(values))
    if interval:
        most = 1.0 if name == "val_accuracy" else math.inf
        interval = max(interval[0], 0.0), min(interval[1], most)
    return Estimate(mean=fmean(values), interval=interval)


def _group(rank: int, settings: dict[str, Any], trials: list[Summary]) -> Group:
    metric = "accuracy" if trials[0].objective == "classification" else "rmse"
    baselines = [trial.baseline.figures.get(metric) for trial in trials if trial.baseline]
    known = [value for value in baselines if value is not None]
    first = next((trial for trial in trials if trial.status == "finished"), trials[0])
    return Group(
        rank=rank,
        settings=settings,
        folders=[str(trial.folder) for trial in trials],
        statuses=dict(Counter(trial.status for trial in trials)),
        val_loss=_estimate(trials, "val_loss"),
        metric=f"val_{metric}",
        score=_estimate(trials, f"val_{metric}"),
        baseline=fmean(known) if known else None,
        beats_baseline=sum(trial.verdict.beats for trial in trials if trial.verdict),
        findings=dict(Counter(kind for trial in trials for kind in _by_kind([trial]))),
        command=first.command(every_fold=_varies("data.fold", trials)),
        working_folder=first.working_folder,
    )


def _by_kind(trials: list[Summary]) -> dict[str, Finding]:
    """The first finding of each kind."""
    found: dict[str, Finding] = {}
    for finding in (finding for trial in trials for finding in trial.findings):
        found.setdefault(finding.kind, finding)
    return found


def _lead(winner: list[Summary], runner_up: list[Summary]) -> Lead:
    best, second = _figures(winner, "val_loss"), _figures(runner_up, "val_loss")
    gaps = _independent({key: second[key] - best[key] for key in best if key in second})
    ours, theirs = np.array(_independent(best)), np.array(_independent(second))
    # Pairs that leave runs out could contradict the means that did the ranking.
    paired = len(gaps) > 1 and best.keys() == second.keys()
    difference = fmean(gaps) if paired else float(theirs.mean() - ours.mean())
    interval = mean_interval(np.array(gaps)) if paired else None
    if not paired and min(len(ours), len(theirs)) > 1:
        interval = difference_interval(theirs, ours)
    text = f"The winner leads by {figure(difference)} in validation loss"
    if interval is None:
        runs = "one run each" if len(best) == len(second) == 1 else "only one run on one side"
        text += f". With {runs}, that cannot be told from noise: add 'seed=range(5)' and -m."
    else:
        text += f" (95%: {figure(interval[0])} to {figure(interval[1])}, "
        text += "paired)" if paired else "unpaired)"
        text += ", which is beyond noise." if interval[0] > 0 else ", which is within noise."
    within_noise = None if interval is None else interval[0] <= 0
    return Lead(
        difference=difference,
        interval=interval,
        paired=paired,
        within_noise=within_noise,
        text=text,
    )


def _varies(key: str, trials: list[Summary]) -> bool:
    return len({repr(trial.config.get(key)) for trial in trials}) > 1


def _same_data(trials: list[Summary]) -> bool:
    return len(by_data(trials)) <= 1


def _splits(trials: list[Summary]) -> frozenset[str]:
    return frozenset(trial.split_digest for trial in trials)


def _notes(
    members: list[list[Summary]], scored: list[list[Summary]], lead: Lead | None, repeats: int
) -> list[str]:
    notes = []
    held_out = bool(scored) and not scored[0][0].scored_on_training_rows
    if lead and lead.within_noise is False and held_out and len(_splits(scored[0])) == 1:
        notes.append("That is the noise of seeds, on one split. data.folds=5 tries other rows.")
    if len(scored) > 1 and held_out:
        notes.append("The winner's validation score chose it, so it flatters it a little.")
    if any(map(_trouble, scored)) and len(members) > 1:
        notes.append("Settings with trials that did not finish rank below those with none.")
    if repeats:
        notes.append(f"Runs that repeat another exactly are counted once ({repeats} left out).")
    return notes


def _warnings(scored: list[list[Summary]], differing: list[str]) -> list[str]:
    warnings = []
    everything = [trial for trials in scored for trial in trials]
    if not _same_data(everything):
        warnings.append("These runs were scored on different data, so their losses do not compare.")
    elif len(set(map(_splits, scored))) > 1:
        warnings.append("These runs were scored on different splits, so part of each gap is luck.")
    if ATTEMPT in differing:
        warnings.append("Attempts share their settings, but the code or the environment changed.")
    if any(len({trial.code_digest for trial in trials}) > 1 for trials in scored):
        warnings.append("The code changed between runs that are averaged here.")
    if any(trial.scored_on_training_rows for trial in everything):
        warnings.append("Runs scored on their training rows are ranked by fit, not by prediction.")
    if scored and _trouble(scored[0]):
        warnings.append("Some of the winner's trials did not finish, so its mean may flatter it.")
    if scored and not any(trial.verdict and trial.verdict.beats for trial in scored[0]):
        warnings.append("Not even the winner beats the baseline.")
    return warnings
