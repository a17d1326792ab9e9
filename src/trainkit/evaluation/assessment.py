"""From a trained network's outputs to the figures, verdict and findings of its record."""

import math
from collections.abc import Sequence

import numpy as np

from trainkit.evaluation.backtest import backtest_evidence
from trainkit.evaluation.baselines import baselines_of
from trainkit.evaluation.findings.diagnosis import diagnose
from trainkit.evaluation.thresholds import settle_threshold
from trainkit.evaluation.verdict import verdict_on
from trainkit.inputs.dataset import Dataset
from trainkit.runs.record import RunRecord
from trainkit.targets.metric import Metric, figure_name
from trainkit.targets.target import Target


@np.errstate(over="ignore", invalid="ignore")  # weights on their way to diverging are scored too
def assess(
    record: RunRecord,
    dataset: Dataset,
    outputs: dict[str, np.ndarray],
    target: Target,
    metrics: Sequence[Metric],
    in_detail: bool = True,
) -> Target:
    """Fill in `record` from the raw outputs on each split.

    `target` is as it was trained. Returns it with any threshold that was to be chosen.
    """
    final, on_val = settle_threshold(record, target, outputs["val"], dataset.val, in_detail)
    val, training = dataset.val, (outputs["train"], dataset.train.targets, dataset.train.weights)
    record.final, record.intervals = {}, {}
    for side, split in dataset.splits.items():
        target = on_val if side == "val" else final
        wanted = [metric for metric in metrics if side != "train" or metric.on_training_rows]
        scored = outputs[side], split.targets, split.weights
        for name, value in target.measure(wanted, *scored).items():
            record.final[figure_name(side, name)] = value if math.isfinite(value) else None
        if split is not dataset.train:  # training rows say nothing of other rows
            found = target.intervals(scored, training, split.dependence)
            record.intervals |= {figure_name(side, name): v for name, v in found.items() if v}

    baselines = baselines_of(dataset)
    record.baseline = baselines.best.entry
    record.other_baselines = baselines.other_entries
    if record.has_validation:
        record.verdict = verdict_on(dataset.val, baselines, on_val, outputs["val"])
        record.beats_baseline = record.verdict.beats
    else:
        for metric in metrics:
            record.final[metric.name] = record.final[figure_name("val", metric.name)]
    if dataset.backtest:
        calibrated = final.with_spread(dataset, outputs)
        record.evidence |= backtest_evidence(dataset, calibrated, outputs["val"])
    else:
        record.evidence |= on_val.evidence(outputs["val"], val.targets, val.names)
    record.findings = diagnose(record, dataset)
    return final
