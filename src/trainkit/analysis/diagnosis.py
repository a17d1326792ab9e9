"""What went wrong in a run, with the evidence and something to try."""

from trainkit.data.dataset import Dataset
from trainkit.records.run import Finding, RunRecord


def diagnose(record: RunRecord, dataset: Dataset) -> list[Finding]:
    return []
