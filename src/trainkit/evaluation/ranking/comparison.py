"""Ranking runs by their monitored figure, and saying how far the ranking can be trusted."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np

from trainkit.common.statistics import difference_interval, mean_interval
from trainkit.common.text import figure
from trainkit.evaluation.ranking.groups import ATTEMPT, group_trials, held_out_side, labels_of
from trainkit.runs.ranking import Comparison, Estimate, Group, Lead
from trainkit.runs.record import Finding
from trainkit.runs.settings import title
from trainkit.runs.summaries import REPEATS, Summary, by_data, shared_monitor
from trainkit.targets.metric import VALIDATION_LOSS, Monitor, figure_name, split_and_metric


def compare(summaries: Iterable[Summary]) -> Comparison:
    given = list(summaries)
    monitor = shared_monitor(given)
    ranked = sorted(group_trials(given), key=lambda group: _standing(group[1], monitor))
    groups = [_group(rank, *group, monitor) for rank, group in enumerate(ranked, 1)]
    members = [trials for _, trials in ranked]
    scored = [trials for trials in members if _mean(trials, monitor.name) is not None]
    has_runner_up = len(scored) > 1 and not _share_lost(scored[1])
    is_fair = has_runner_up and _same_data(scored[0] + scored[1])
    lead = _lead(scored[0], scored[1], monitor) if is_fair else None
    differing = list(dict.fromkeys(key for settings, _ in ranked for key in settings))
    on_each_data = by_data(given)
    test_figure = figure_name("test", members[0][0].target_kind.headline.name)
    return Comparison(
        title=" and ".join(title(first.config, first.target) for first, *_ in on_each_data),
        objective=members[0][0].objective,
        ranked_by=monitor.name,
        mode=monitor.mode,
        runs=sum(map(len, members)),
        differing=differing,
        repeated_over=[key for key in REPEATS if any(_varies(key, trials) for trials in members)],
        groups=groups,
        lead=lead,
        command=groups[0].command if scored else None,
        test_score=_mean(scored[0], test_figure) if scored else None,
        findings=list(_by_kind(scored[0]).values()) if scored else causes(given),
        notes=_notes(members, scored, lead, repeats=len(given) - sum(map(len, members))),
        warnings=_warnings(scored, differing),
        apart=[*map(compare, on_each_data)] if len(on_each_data) > 1 else [],
    )


def _standing(trials: list[Summary], monitor: Monitor) -> tuple[bool, float, float]:
    """A group that lost trials ranks below every whole one: its survivors are the lucky ones."""
    mean = _mean(trials, monitor.name)
    return mean is None, _share_lost(trials), monitor.cost({monitor.name: mean})


def _share_lost(trials: list[Summary]) -> float:
    return fmean(t.status != "finished" or t.monitor.cost(t.final) == math.inf for t in trials)


def _mean(trials: list[Summary], name: str) -> float | None:
    values = _independent(_figures(trials, name))
    return fmean(values) if values else None


def _figures(trials: list[Summary], name: str) -> dict[tuple[Any, ...], float]:
    is_validation = split_and_metric(name)[0] == "val"
    shown = (t for t in trials if not is_validation or held_out_side(t) == "val")
    return {t.repeat: value for t in shown if (value := t.final.get(name)) is not None}


def _independent(figures: dict[tuple[Any, ...], float]) -> list[float]:
    """Each split's mean, as seeds on a split are not independent. With one split, each seed."""
    by_split = defaultdict(list)
    for (_, *split), value in figures.items():
        by_split[tuple(split)].append(value)
    return [*map(fmean, by_split.values())] if len(by_split) > 1 else [*figures.values()]


def _estimate(trials: list[Summary], name: str) -> Estimate | None:
    if not (values := _independent(_figures(trials, name))):
        return None
    interval = mean_interval(np.array(values))
    if interval and (metric := trials[0].target_kind.metric_named(split_and_metric(name)[1])):
        interval = max(interval[0], metric.lowest), min(interval[1], metric.highest)
    return Estimate(mean=fmean(values), interval=interval)


def _group(rank: int, settings: dict[str, Any], trials: list[Summary], monitor: Monitor) -> Group:
    metric, side = trials[0].target_kind.headline.name, held_out_side(trials[0])
    # Among runs with validation rows, one without any has nothing to show.
    side, scored = ("val", []) if (side, monitor.split) == ("train", "val") else (side, trials)
    baselines = [trial.baseline.figures.get(metric) for trial in scored if trial.baseline]
    known = [value for value in baselines if value is not None]
    first = next((trial for trial in trials if trial.status == "finished"), trials[0])
    tags, notes = labels_of(trials)
    return Group(
        rank=rank,
        settings=settings,
        tags=tags,
        notes=notes,
        folders=[str(trial.folder) for trial in trials],
        statuses=dict(Counter(trial.status for trial in trials)),
        monitored=_estimate(scored, monitor.name),
        val_loss=_estimate(scored, VALIDATION_LOSS.name) if side == "val" else None,
        metric=figure_name(side, metric),
        score=_estimate(scored, figure_name(side, metric)),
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


def causes(trials: list[Summary]) -> list[Finding]:
    """Their findings and errors. The lowest rate speaks first, so that it advises one untried."""
    rates = [rate if type(rate := t.config.get("optim.lr")) in (int, float) else 0 for t in trials]
    ordered = [trials[place] for place in np.argsort(np.array(rates), kind="stable")]
    errors = {t.status: Finding(kind=t.status, message=t.error) for t in ordered[::-1] if t.error}
    return list((errors | _by_kind(ordered)).values())


def _lead(winner: list[Summary], runner_up: list[Summary], monitor: Monitor) -> Lead:
    best, second = (
        {repeat: monitor.sign * value for repeat, value in _figures(trials, monitor.name).items()}
        for trials in (winner, runner_up)
    )
    gaps = _independent({key: second[key] - best[key] for key in best if key in second})
    ours, theirs = np.array(_independent(best)), np.array(_independent(second))
    # Pairs that leave runs out could contradict the means that did the ranking.
    paired = len(gaps) > 1 and best.keys() == second.keys()
    difference = fmean(gaps) if paired else float(theirs.mean() - ours.mean())
    interval = mean_interval(np.array(gaps)) if paired else None
    if not paired and min(len(ours), len(theirs)) > 1:
        interval = difference_interval(theirs, ours)
    words = winner[0].target_kind.words_for(monitor.name)
    text = f"The winner leads by {figure(difference)} in {words}"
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


_BLIND_TO_THRESHOLDS = ("loss", "objective", "roc_auc", "average_precision")


def _notes(
    members: list[list[Summary]], scored: list[list[Summary]], lead: Lead | None, repeats: int
) -> list[str]:
    notes = []
    held_out = bool(scored) and not scored[0][0].scored_on_training_rows
    if lead and lead.within_noise is False and held_out and len(_splits(scored[0])) == 1:
        notes.append("That is the noise of seeds, on one split. data.folds=5 tries other rows.")
    if len(scored) > 1 and held_out and shared_monitor(scored[0]).split == "val":
        notes.append("The winner's validation score chose it, so it flatters it a little.")
    if any(map(_share_lost, scored)) and len(members) > 1:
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
    if len({trial.yardstick for trial in everything}) > 1:
        warnings.append("These runs monitored different figures, so the standard loss ranks them.")
    if "threshold" in differing and shared_monitor(everything).metric in _BLIND_TO_THRESHOLDS:
        warnings.append(
            "A threshold does not change this figure. Add monitor=val_f1 to choose one."
        )
    if ATTEMPT in differing:
        warnings.append("Attempts share their settings, but the code or the environment changed.")
    if any(len({trial.code_digest for trial in trials}) > 1 for trials in scored):
        warnings.append("The code changed between runs that are averaged here.")
    if any(trial.scored_on_training_rows for trial in everything):
        warnings.append("Runs scored on their training rows are ranked by fit, not by prediction.")
    if scored and _share_lost(scored[0]):
        warnings.append("Some of the winner's trials did not finish, so its mean may flatter it.")
    verdicts = [trial.verdict for trial in scored[0] if trial.verdict] if scored else []
    if verdicts and not any(verdict.beats for verdict in verdicts):
        warnings.append("Not even the winner beats the baseline.")
    return warnings
