"""A finished model judged on new labelled rows, as training judged it on its validation rows."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from trainkit.common.statistics import Interval
from trainkit.common.text import figure
from trainkit.evaluation.baselines import linear_answers, scored_baselines
from trainkit.evaluation.drift import Move
from trainkit.evaluation.reference import Reference
from trainkit.evaluation.verdict import verdict_on
from trainkit.inputs.encoder import Encoder, Labelled
from trainkit.runs.record import Baseline, Figures, RunRecord, Verdict
from trainkit.targets.metric import LOSS, SPLIT_WORDS, Metric, figure_name
from trainkit.targets.target import Target

_WORTH_A_WARNING = 0.05  # the share of rows that were also training rows


class Evaluation(BaseModel):
    """As `trainkit evaluate --json` prints it."""

    model_config = ConfigDict(defer_build=True)

    target: str
    objective: str
    rows: int
    figures: Figures
    """Named as in a record's `final`, without a prefix."""
    intervals: dict[str, Interval]
    baseline: Baseline
    other_baselines: list[Baseline]
    beats_baseline: bool
    verdict: Verdict
    recorded: Figures = {}
    """The run's own held-out figures: those of its test split, if it had one."""
    recorded_on: str | None = None
    below_recorded: bool | None = None
    """Whether the headline figure or the loss is worse than that, beyond the noise of both."""
    comparison: str = ""
    moved: list[Move] | None = None
    """The inputs that have moved beyond noise, most first. None if that cannot be told."""
    notes: list[str]
    warnings: list[str] = []

    def __getitem__(self, name: str) -> Any:
        return self.model_dump()[name]


@np.errstate(over="ignore", invalid="ignore")
def evaluate(
    labelled: Labelled,
    outputs: np.ndarray,
    target: Target,
    metrics: Sequence[Metric],
    encoder: Encoder,
    reference: Reference | None,
) -> Evaluation:
    rows, notes = labelled.rows, list(labelled.notes)
    scored = outputs, rows.targets, rows.weights
    if reference is None:
        notes.append("The training rows are unknown, so the baseline is fitted on these.")
    constant = reference.constant if reference else target.constant_guess(*scored[1:])
    linear = None
    if reference and reference.linear:
        linear = linear_answers(np.array(reference.linear), rows)
    baselines = scored_baselines(rows, target.unbiased(), constant | labelled.forecasts, linear)
    verdict = verdict_on(rows, baselines, target, outputs)
    found = Evaluation(
        target=target.name,
        objective=target.objective,
        rows=len(rows),
        figures={
            name: value if math.isfinite(value) else None
            for name, value in target.measure(metrics, *scored).items()
        },
        intervals={n: v for n, v in target.intervals(scored, scored, rows.dependence).items() if v},
        baseline=baselines.best.entry,
        other_baselines=baselines.other_entries,
        beats_baseline=verdict.beats,
        verdict=verdict,
        notes=notes,
    )
    share = reference.rows_in_common(rows) / len(rows) if reference else 0
    if labelled.is_old:
        found.warnings.append(
            "Training read these times. Unless the series are others, these are training rows, "
            "which flatters the figures."
        )
    elif share >= _WORTH_A_WARNING:
        many = "Nearly all" if share > 0.95 else f"About {share:.0%} or more"
        found.warnings.append(f"{many} of these are training rows, which flatters the figures.")
    found.moved = reference.distribution.moves(rows, encoder) if reference else None
    return found


def compare_with(found: Evaluation, records: Sequence[RunRecord], target: Target) -> None:
    """Set the figures beside those of a run, or the mean of those of a sweep's winner."""
    side = "test" if figure_name("test", LOSS) in records[0].final else "val"
    if side == "val" and records[0].data.scored_on_training_rows:
        return
    for name in found.figures:
        values = (record.final.get(figure_name(side, name)) for record in records)
        known = [value for value in values if value is not None]
        found.recorded[name] = fmean(known) if known else None
    found.recorded_on = SPLIT_WORDS[side]
    for metric in (target.headline, *(m for m in target.metrics if m.name == LOSS)):
        if (has_fallen := _has_fallen(metric, found, records, side)) is None:
            continue
        found.below_recorded = has_fallen
        found.comparison = "The score is no worse than the recorded one, within noise."
        if has_fallen:
            now, then = (figure(each[metric.name]) for each in (found.figures, found.recorded))
            change = f"{metric.label} {now} against {then}"
            found.comparison = f"The score is clearly below the recorded one: {change}."
            return


def _has_fallen(
    metric: Metric, found: Evaluation, records: Sequence[RunRecord], side: str
) -> bool | None:
    """By more than both intervals allow, each taken on the side that faces the other figure."""
    key, rises = figure_name(side, metric.name), bool(metric.higher_is_better)
    now, then = found.figures[metric.name], found.recorded[metric.name]
    with_interval = [record for record in records if key in record.intervals]
    theirs = [r.intervals[key][not rises] - (r.final[key] or 0) for r in with_interval]
    if now is None or then is None or not theirs or metric.name not in found.intervals:
        return None
    # Other folds are other rows, and so narrow the interval. Other seeds do not.
    folds = len({record.config["data"].get("fold") for record in records}) if side == "val" else 1
    noise = math.hypot(found.intervals[metric.name][rises] - now, fmean(theirs) / math.sqrt(folds))
    return (then - now if rises else now - then) > noise
