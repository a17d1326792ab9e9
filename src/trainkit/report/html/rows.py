"""What opens under a row of the leaderboard: its runs, their curves and findings, its command."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from trainkit.common.text import capitalised
from trainkit.evaluation.ranking.comparison import causes
from trainkit.report.html.charts import PALETTE, Chart, by_epoch, curve, figure_axis, thinned
from trainkit.runs.ranking import Comparison, Group
from trainkit.runs.record import Finding, read_run
from trainkit.runs.summaries import REPEATS, Summary
from trainkit.targets.metric import split_and_metric

_MOST_EPOCHS, _FEWEST_EPOCHS = 200, 24
_EPOCHS_ON_A_PAGE = 100_000


class Run(NamedTuple):
    name: str
    colour: str
    figures: list[float | None]
    outcome: str
    folder: str


@dataclass
class Row:
    group: Group
    headings: list[str]
    runs: list[Run]
    curves: Chart | None
    findings: list[tuple[Finding, str]]
    """The first of each kind, and its label."""


def row_details(
    comparison: Comparison, group: Group, trials: list[Summary], folder: Path, runs_on_page: int
) -> Row:
    columns, kind = comparison.columns(group), trials[0].target_kind
    runs = [
        Run(
            ", ".join(f"{key}={trial.config.get(key)}" for key in comparison.repeated_over)
            or f"seed={trial.config.get(REPEATS[0])}",
            PALETTE[place] if place < len(PALETTE) else "none",
            [trial.final.get(name) for name in columns],
            trial.verdict.text if trial.verdict and trial.status == "finished" else trial.status,
            str(trial.folder.relative_to(folder)),
        )
        for place, trial in enumerate(trials)
    ]
    findings = [
        (found, f"{found.kind} in {group.findings[found.kind]} of {len(trials)}")
        if found.kind in group.findings and len(trials) > 1
        else (found, found.kind)
        for found in causes(trials)
    ]
    epochs = min(max(_EPOCHS_ON_A_PAGE // runs_on_page, _FEWEST_EPOCHS), _MOST_EPOCHS)
    curves = _curves(comparison.ranked_by, trials, runs, epochs)
    return Row(group, [*map(kind.label_of, columns)], runs, curves, findings)


def _curves(column: str, trials: list[Summary], runs: list[Run], most: int) -> Chart | None:
    kind, metric = trials[0].target_kind, split_and_metric(column)[1]
    data, caption = [], ""
    for trial, run, colour in zip(trials, runs, PALETTE, strict=False):
        record = read_run(trial.folder)
        rows = [record.history[place] for place in thinned(len(record.history), most)]
        if len(rows) < len(record.history):
            caption = f" Each curve is drawn through {most} of its points."
        for name, dash in ({metric: "dot"} | {column: "solid"}).items():
            y = [
                None if (value := row.get(name)) is None else float(f"{value:.4g}") for row in rows
            ]
            if any(value is not None for value in y):
                label = run.name + ", training" * (dash == "dot")
                data.append(curve(label, [row.get(record.clock) for row in rows], y, colour))
                data[-1]["line"] |= {"dash": dash, "width": 1 if dash == "dot" else 2}
    if not data:
        return None
    caption = (
        "Dotted: on the training rows." * any(d["line"]["dash"] == "dot" for d in data) + caption
    )
    caption += f" The first {len(PALETTE)} of {len(runs):,} runs." * (len(runs) > len(PALETTE))
    values = [value for trace in data for value in trace["y"]]
    last = max(trace["x"][-1] or 0 for trace in data)
    layout = by_epoch(last, figure_axis(kind, column, trials[0].target, values), record.clock)
    return Chart(
        capitalised(kind.words_for(column)), data, layout | {"hovermode": "closest"}, caption, 240
    )
