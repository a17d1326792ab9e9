"""Results that are worse than they look: no signal, or an accuracy that hides a rare class."""

from typing import Any

from trainkit.common.statistics import share_interval
from trainkit.common.text import counted, figure
from trainkit.evaluation.baselines import baselines_of
from trainkit.evaluation.findings.advice import applicable, finding, scaled_rate
from trainkit.evaluation.verdict import verdict_on
from trainkit.inputs.dataset import Dataset
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting
from trainkit.targets.metric import LOSS, figure_name

_FLATTERY = 0.12  # of accuracy over balanced accuracy


def no_signal(record: RunRecord, dataset: Dataset, remedy: str | None) -> Finding | None:
    """`remedy` is the suggestion of another finding that may be the cause of this one."""
    verdict, baseline = record.verdict, record.baseline
    if verdict is None or baseline is None or verdict.beats:
        return None
    baselines, dependence = baselines_of(dataset), dataset.val.dependence
    count = f"{len(dataset.val):,} rows"
    if dependence.groups is not None:
        groups = len(set(dependence.groups.tolist()))
        count = f"{counted(groups, 'group')} of rows"
    metric, name = dataset.target.headline.name, dataset.target.headline.label
    if verdict.measure and verdict.measure == dataset.target.second_verdict:
        metric, name = LOSS, verdict.measure
    score = record.final[figure_name("val", metric)]
    message = (
        f"The model is no better than the {baseline.kind} baseline beyond noise: {name} "
        f"{figure(score)} against {figure(baseline.figures[metric])} "
        f"on {count}. "
    )
    changes: dict[str, Any]
    if not baselines.best.errors.any():
        message += "The baseline is right on every one of them, so check the target."
        changes = {"data.seed": (setting(record, "data.seed") or 0) + 1}
    elif verdict.within_noise and (verdict.gain or 0) >= 20:
        message += "The gain may be real, but so few cannot show it."
        changes = {"data.val": 0.4} if 0 < (setting(record, "data.val") or 0) < 0.4 else {}
    elif verdict_on(dataset.val, baselines, dataset.target, baselines.linear.outputs).beats:
        message += "A linear model does beat it, so there is something to learn."
        changes = {"model": "linear"}
    else:
        if dataset.outliers:
            message += "Nor is a linear model, but outliers mislead both."
        else:
            message += "Nor is a linear model, so the inputs may hold nothing more to learn."
        wider = [4 * units for units in _hidden(record)]
        changes = applicable(record, {"model.hidden": wider}) or scaled_rate(record, 0.3)
    found = finding("no_signal", message, changes)
    found.suggestion = remedy or found.suggestion
    return found


def _hidden(record: RunRecord) -> list[int]:
    hidden = setting(record, "model.hidden") or [4]
    return hidden if isinstance(hidden, list) else [hidden]


def imbalance(record: RunRecord) -> Finding | None:
    accuracy, balanced = (record.final.get(f"val_{k}") for k in ("accuracy", "balanced_accuracy"))
    if accuracy is None or balanced is None or accuracy - balanced < _FLATTERY:
        return None
    confusion = record.evidence["confusion"]
    classes = zip(confusion["labels"], confusion["counts"], confusion["totals"], strict=True)
    # The class whose share of right answers is most surely below the accuracy.
    ceiling, label, right, rows = min(
        (share_interval(counts[i] / rows, rows)[1], label, counts[i], rows)
        for i, (label, counts, rows) in enumerate(classes)
        if rows
    )
    if ceiling >= accuracy:
        return None
    message = (
        f"Accuracy of {figure(accuracy)} flatters the model: counting each class alike it is "
        f'{figure(balanced)}, and of the {rows:,} rows of "{label}" it gets {right:,} right.'
    )
    if setting(record, "loss.class_weights") != "none" or record.threshold:
        return finding("imbalance", message, {})
    # It is a trade, and so no suggestion for a model that works.
    remedy = "threshold=f1 or " * bool(record.data.positive) + "loss.class_weights=balanced"
    message += f" {remedy} would find more of them, and more false ones too."
    is_lost = record.verdict is not None and not record.verdict.beats
    return finding("imbalance", message, {"loss.class_weights": "balanced"} if is_lost else {})
