"""From a trained network's outputs to the figures, verdict and findings of its record."""

import math

import numpy as np

from trainkit.analysis.baselines import rivals
from trainkit.analysis.diagnosis import diagnose
from trainkit.analysis.evidence import gather_evidence
from trainkit.analysis.scores import intervals, score
from trainkit.analysis.verdict import dependence, judge
from trainkit.data.dataset import Dataset
from trainkit.records.run import RunRecord


@np.errstate(over="ignore", invalid="ignore")  # weights on their way to diverging are scored too
def assess(record: RunRecord, dataset: Dataset, outputs: dict[str, np.ndarray]) -> None:
    """Fill in `record` from each split's raw outputs: logits, or the scaled target."""
    record.final, record.intervals, errors = {}, {}, {}
    for split, rows in dataset.splits.items():
        prefix = "" if split == "train" else f"{split}_"
        result = score(outputs[split], rows.y, dataset.target, by_class=split != "train")
        errors[split] = result.errors
        for name, value in result.figures.items():
            record.final[prefix + name] = (
                None if value is None or not math.isfinite(value) else value
            )
        if rows is not dataset.train:  # training rows say nothing of other rows
            found = intervals(
                outputs[split], rows.y, dataset.target, dependence(record, dataset, rows)
            )
            record.intervals |= {prefix + name: interval for name, interval in found.items()}

    simple = rivals(dataset)
    record.baseline = simple.best.entry
    record.other_baselines = [rival.entry for rival in (*simple.others, simple.linear)]
    ties = dependence(record, dataset, dataset.val)
    record.verdict = judge(errors["val"], simple.best.errors, simple.linear.errors, ties)
    if dataset.forecasts:
        record.verdict.text += f" against the {record.baseline.kind} forecast"
    record.beats_baseline = record.verdict.beats
    record.evidence |= gather_evidence(dataset, outputs["val"])
    record.findings = diagnose(record, dataset)
