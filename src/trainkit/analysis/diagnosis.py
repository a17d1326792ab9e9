"""What went wrong in a run, with the evidence and something to try."""

from trainkit.analysis.checks import curves
from trainkit.analysis.checks.copies import duplicates
from trainkit.analysis.checks.gradients import gradients
from trainkit.analysis.checks.leaks import leak
from trainkit.analysis.checks.outcome import imbalance, no_signal
from trainkit.data.dataset import Dataset
from trainkit.records.run import Finding, RunRecord


def diagnose(record: RunRecord, dataset: Dataset) -> list[Finding]:
    """Faults in the data first, as they make every figure suspect; then causes; then effects."""
    in_data = [leak(record, dataset), duplicates(record, dataset)]
    if record.status == "diverged":
        return [curves.diverged(record), *filter(None, in_data)]
    losses = curves.Curves.of(record, dataset)
    faults = list(filter(None, [curves.unstable(record, losses), gradients(record)]))
    # Those faults stall a run too, and a higher rate or more epochs is then the wrong advice.
    causes = [*faults, None if faults else curves.slow(record, losses), imbalance(record)]
    remedy = next((cause.suggestion for cause in causes if cause), None)
    effects = [no_signal(record, dataset, remedy), curves.overfit(record, losses)]
    return [found for found in (*in_data, *causes, *effects) if found]
