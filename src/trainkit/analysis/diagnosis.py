"""What went wrong in a run, with the evidence and something to try."""

from trainkit.analysis.checks import curves
from trainkit.analysis.checks.copies import duplicates
from trainkit.analysis.checks.gradients import gradients
from trainkit.analysis.checks.leaks import leak
from trainkit.analysis.checks.outcome import imbalance, no_signal
from trainkit.analysis.checks.outliers import outlier
from trainkit.analysis.checks.scale import blame_scale
from trainkit.data.dataset import Dataset
from trainkit.records.run import Finding, RunRecord


def diagnose(record: RunRecord, dataset: Dataset) -> list[Finding]:
    """Faults in the data first, as they make every figure suspect; then causes; then effects."""
    swamped = outlier(record, dataset)
    in_data = [leak(record, dataset), duplicates(record, dataset), swamped]
    if record.status == "diverged":
        return [*blame_scale([curves.diverged(record)], record, dataset), *filter(None, in_data)]
    losses = curves.Curves.of(record, dataset)
    unstable = curves.unstable(record, losses)
    faults = list(filter(None, [unstable, gradients(record)]))
    # Those faults stall a run too, and a higher rate or more epochs is then the wrong advice.
    faults = faults or list(filter(None, [curves.slow(record, losses)]))
    causes = [*blame_scale(faults, record, dataset), imbalance(record)]
    remedy = next((cause.suggestion for cause in (swamped, *causes) if cause), None)
    # A loss that bounces has a lowest point too, but it is no turn.
    turn = None if unstable else curves.overfit(record, losses)
    return list(filter(None, [*in_data, *causes, no_signal(record, dataset, remedy), turn]))
