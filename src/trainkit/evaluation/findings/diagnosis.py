"""What went wrong in a run, with the evidence and something to try."""

from trainkit.evaluation.findings import curves
from trainkit.evaluation.findings.copies import duplicates
from trainkit.evaluation.findings.gradients import gradients
from trainkit.evaluation.findings.leaks import leak
from trainkit.evaluation.findings.outcome import imbalance, no_signal
from trainkit.evaluation.findings.outliers import outlier
from trainkit.evaluation.findings.scale import blame_scale
from trainkit.inputs.dataset import Dataset
from trainkit.runs.record import Finding, RunRecord


def diagnose(record: RunRecord, dataset: Dataset) -> list[Finding]:
    """Faults in the data first, as they make every figure suspect; then causes; then effects."""
    outliers = outlier(record, dataset)
    in_data = [leak(record, dataset), duplicates(record, dataset), outliers]
    if record.status == "diverged":
        return [*blame_scale([curves.diverged(record)], record, dataset), *filter(None, in_data)]
    losses = curves.Curves.of(record, dataset)
    unstable = curves.unstable(record, losses)
    faults = list(filter(None, [unstable, gradients(record)]))
    # Those faults stall a run too, and a higher rate or more epochs is then the wrong advice.
    faults = faults or list(filter(None, [curves.slow(record, losses)]))
    causes = [*blame_scale(faults, record, dataset), imbalance(record)]
    remedy = next((cause.suggestion for cause in (outliers, *causes) if cause), None)
    # A noisy loss has a minimum too, which is not overfitting.
    overfit = None if unstable else curves.overfit(record, losses)
    return list(filter(None, [*in_data, *causes, no_signal(record, dataset, remedy), overfit]))
