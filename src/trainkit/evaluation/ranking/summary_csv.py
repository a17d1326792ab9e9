"""summary.csv: a sweep's trials, one to a row, best first."""

import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trainkit.common.files import write_atomically
from trainkit.common.text import spreadsheet_safe
from trainkit.evaluation.ranking.groups import held_out_side
from trainkit.runs.settings import as_text
from trainkit.runs.summaries import Summary, shared_monitor
from trainkit.targets.metric import LOSS, split_and_metric


def write_summary(path: Path, summaries: Sequence[Summary]) -> list[Summary]:
    """Returns the trials in the order of its rows."""
    monitor = shared_monitor(summaries)
    ranked = sorted(summaries, key=lambda t: (t.status != "finished", monitor.cost(t.final)))
    sections = [_sections(trial, rank, path.parent) for rank, trial in enumerate(ranked, 1)]
    # Section by section, so that a column which only some trials have stays beside its kin.
    columns = dict.fromkeys(
        name for section in zip(*sections, strict=True) for cells in section for name in cells
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    for parts in sections:
        row = {name: value for cells in parts for name, value in cells.items()}
        writer.writerow(_cell(row.get(name, "")) for name in columns)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))
    return ranked


def _sections(trial: Summary, rank: int, home: Path) -> list[dict[str, Any]]:
    folder = os.path.relpath(trial.folder, home)
    figures = {name: v for name, v in trial.final.items() if v is not None and _shows(trial, name)}
    # A swept `loss` group would otherwise share its column with the figure of that name.
    settings = {f"{key}.choice" if key == LOSS else key: v for key, v in trial.settings.items()}
    judged: dict[str, Any] = {}
    if trial.baseline and trial.verdict:
        judged = {"baseline": trial.baseline.kind}
        judged |= {f"baseline_{name}": value for name, value in trial.baseline.figures.items()}
        judged |= {"beats_baseline": trial.verdict.beats, "verdict": trial.verdict.text}
    return [
        {"rank": rank, "folder": folder, "status": trial.status},
        settings,
        figures,
        judged,
        {"findings": " ".join(finding.kind for finding in trial.findings)},
    ]


def _shows(trial: Summary, figure: str) -> bool:
    return held_out_side(trial) == "val" or split_and_metric(figure)[0] != "val"


def _cell(value: Any) -> str:
    return repr(value) if type(value) is float else spreadsheet_safe(as_text(value))
