"""What the page of a sweep, or of any folder of runs, says."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from trainkit.analysis.comparison import Comparison, compare
from trainkit.analysis.settings import as_text
from trainkit.analysis.trials import Summary, by_data, read_summaries
from trainkit.records.folders import SWEEP_FILE
from trainkit.records.json_files import read_json
from trainkit.report.bands import overlay
from trainkit.report.charts import NAMES
from trainkit.report.influence import influence_chart, setting_charts
from trainkit.report.run import Tile, interval_text
from trainkit.text import figure

_MOST_CONTESTS_CHARTED = 12


class Intent(BaseModel):
    """The part of sweep.json that the trials' own records do not tell."""

    origin: dict[str, Any]
    size: int


def sweep_page(folder: Path, runs: list[Path]) -> dict[str, Any]:
    trials = read_summaries(runs)
    contests = [
        _contest(folder, entrants, charted=place < _MOST_CONTESTS_CHARTED)
        for place, entrants in enumerate(by_data(trials))
    ]
    statuses: Counter[str] = Counter(trial.status for trial in trials)
    intent = read_json(folder / SWEEP_FILE, Intent) if (folder / SWEEP_FILE).is_file() else None
    if intent and intent.size > len(trials):
        statuses["not started"] = intent.size - len(trials)
    return {
        "title": contests[0]["title"] if len(contests) == 1 else f"{len(contests):,} data sets",
        "folder": folder.resolve().name,
        "command": intent and intent.origin["command"],
        "statuses": statuses,
        "contests": contests,
        "as_text": as_text,
    }


def _contest(folder: Path, trials: list[Summary], charted: bool) -> dict[str, Any]:
    comparison = compare(trials)
    by_folder = {str(trial.folder): trial for trial in trials}
    entrants = [(g, by_folder[name]) for g in comparison.groups for name in g.folders]
    metric = NAMES[comparison.groups[0].metric.removeprefix("val_")]
    keys = comparison.differing if charted else []
    return {
        "title": comparison.title,
        "comparison": comparison,
        "metric": metric,
        "statuses": {trial.status for trial in trials},
        "tiles": _tiles(comparison, metric),
        "folders": [str(Path(g.folders[0]).relative_to(folder)) for g in comparison.groups],
        "overlay": overlay(comparison) if charted else None,
        "influence": influence_chart(entrants, keys),
        "settings": setting_charts(entrants, keys),
    }


def _tiles(comparison: Comparison, metric: str) -> list[Tile]:
    winner = comparison.groups[0]
    if winner.val_loss is None or winner.score is None:
        return []
    estimates = {"Validation loss": winner.val_loss, f"Validation {metric}": winner.score}
    test = Tile(f"Test {metric}", figure(comparison.test_score), "took no part in the ranking")
    over = " over seeds" if comparison.repeated_over == ["seed"] else " over splits"
    wins = f"{winner.beats_baseline:,} of {len(winner.folders):,}"
    return [
        *(Tile(n, figure(e.mean), interval_text(e.interval, over)) for n, e in estimates.items()),
        *[test] * (comparison.test_score is not None),
        Tile(f"Baseline {metric}", figure(winner.baseline), "on the validation rows"),
        Tile("Beat the baseline", wins, "of the winner’s runs"),
    ]
