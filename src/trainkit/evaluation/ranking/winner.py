"""The trials that stand for a sweep: those of its best settings, over their folds and seeds."""

from pathlib import Path

from trainkit.runs.ranking import Comparison
from trainkit.runs.record import read_run_head

MOST_TRIALS = 25  # past this an average gains little, and each trial adds to a prediction's time


def winning_trials(comparison: Comparison) -> list[Path]:
    """None if no trial has a score, or if the scores are of different data."""
    if comparison.command is None or comparison.apart:
        return []
    records = {Path(name): read_run_head(Path(name)) for name in comparison.groups[0].folders}
    scored = {folder: record for folder, record in records.items() if record.kept_epoch}
    # Each fold in time trains on all the rows of those before it, which would only dilute it.
    most = max(record.shapes["train_x"][0] for record in scored.values())
    winners = [
        folder
        for folder, record in scored.items()
        if not record.data.in_time_order or record.shapes["train_x"][0] == most
    ]
    return winners[:MOST_TRIALS]
