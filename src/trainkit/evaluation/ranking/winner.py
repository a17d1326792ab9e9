"""The trials that stand for a sweep: those of its best settings, over their folds and seeds."""

from pathlib import Path

from trainkit.runs.ranking import Comparison
from trainkit.runs.record import read_run_head

MOST_TRIALS = 25  # past this an average gains little, and each trial adds to a prediction's time


def winning_trials(comparison: Comparison) -> list[Path]:
    """None if no trial has a score, or if the scores are of different data."""
    if comparison.command is None or comparison.apart:
        return []
    scored = [
        folder
        for folder in map(Path, comparison.groups[0].folders)
        if read_run_head(folder).status in ("finished", "pruned")
    ]
    return scored[:MOST_TRIALS]
