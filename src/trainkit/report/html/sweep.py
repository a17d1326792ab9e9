"""What the page of a sweep, or of any folder of runs, says."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from trainkit.common.text import capitalised, figure
from trainkit.evaluation.ranking.comparison import compare
from trainkit.report.html.bands import overlay
from trainkit.report.html.influence import influence_charts
from trainkit.report.html.rows import row_details
from trainkit.report.html.run import Tile, interval_text
from trainkit.report.html.settings import setting_charts
from trainkit.runs.folders import SWEEP_FILE
from trainkit.runs.json_files import read_json
from trainkit.runs.ranking import Comparison
from trainkit.runs.settings import as_text
from trainkit.runs.summaries import Summary, by_data
from trainkit.targets.metric import SPLIT_WORDS, split_and_metric
from trainkit.targets.target import Target

_MOST_RANKINGS_CHARTED = 12


class PlanHead(BaseModel):
    """The part of sweep.json that the trials' own records do not tell."""

    origin: dict[str, Any]
    size: int


def sweep_page(folder: Path, trials: list[Summary]) -> dict[str, Any]:
    rankings = [
        _ranking(folder, on_one_data, len(trials), charted=place < _MOST_RANKINGS_CHARTED)
        for place, on_one_data in enumerate(by_data(trials))
    ]
    statuses: Counter[str] = Counter(trial.status for trial in trials)
    plan = read_json(folder / SWEEP_FILE, PlanHead) if (folder / SWEEP_FILE).is_file() else None
    if plan and plan.size > len(trials):
        statuses["not started"] = plan.size - len(trials)
    return {
        "title": rankings[0]["title"] if len(rankings) == 1 else f"{len(rankings):,} data sets",
        "folder": folder.resolve().name,
        "command": plan and plan.origin["command"],
        "working_folder": plan and plan.origin.get("working_folder"),
        "statuses": statuses,
        "rankings": rankings,
        "as_text": as_text,
    }


def _ranking(folder: Path, trials: list[Summary], runs: int, charted: bool) -> dict[str, Any]:
    comparison = compare(trials)
    by_folder = {str(trial.folder): trial for trial in trials}
    ranked = [(g, by_folder[name]) for g in comparison.groups for name in g.folders]
    kind = trials[0].target_kind
    keys = comparison.differing if charted else []
    return {
        "title": comparison.title,
        "comparison": comparison,
        "headings": [kind.label_of(name) for name in comparison.columns(comparison.groups[0])],
        "statuses": {trial.status for trial in trials},
        "tiles": _tiles(comparison, kind),
        "folders": [str(Path(g.folders[0]).relative_to(folder)) for g in comparison.groups],
        "overlay": overlay(comparison, trials[0].target) if charted else None,
        "influence": influence_charts(ranked, keys),
        "rows": (
            row_details(comparison, group, [by_folder[f] for f in group.folders], folder, runs)
            for group in comparison.groups
        ),
        "settings": setting_charts(ranked, keys),
    }


def _tiles(comparison: Comparison, kind: type[Target]) -> list[Tile]:
    winner, metric = comparison.groups[0], kind.headline.label
    if winner.monitored is None:
        return []
    estimates = {
        capitalised(kind.words_for(n)): e for n, e in comparison.columns(winner).items() if e
    }
    test = Tile(f"Test {metric}", figure(comparison.test_score), "took no part in the ranking")
    over = " over seeds" if comparison.repeated_over == ["seed"] else " over splits"
    side = split_and_metric(winner.metric)[0]
    wins = f"{winner.beats_baseline:,} of {len(winner.folders):,}"
    return [
        *(Tile(n, figure(e.mean), interval_text(e.interval, over)) for n, e in estimates.items()),
        *[test] * (comparison.test_score is not None),
        *[Tile(f"Baseline {metric}", figure(winner.baseline), f"on the {SPLIT_WORDS[side]} rows")]
        * kind.is_scored,
        *[Tile("Beat the baseline", wins, "of the winner’s runs")]
        * (side == "val" and kind.is_scored),
    ]
