"""summary.csv: a sweep's trials, one to a row, best first."""

import csv
import io
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from trainkit.analysis.settings import as_text
from trainkit.analysis.trials import Summary
from trainkit.files import write_atomically
from trainkit.text import spreadsheet_safe


def write_summary(path: Path, summaries: Iterable[Summary]) -> None:
    ranked = sorted(summaries, key=_standing)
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


def _standing(trial: Summary) -> tuple[bool, float]:
    return trial.status != "finished", math.inf if trial.val_loss is None else trial.val_loss


def _sections(trial: Summary, rank: int, home: Path) -> list[dict[str, Any]]:
    folder = os.path.relpath(trial.folder, home)
    figures = {name: value for name, value in trial.final.items() if value is not None}
    # A swept `loss` group would otherwise share its column with the figure of that name.
    settings = {f"{key}.choice" if key == "loss" else key: v for key, v in trial.settings.items()}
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


def _cell(value: Any) -> str:
    return repr(value) if type(value) is float else spreadsheet_safe(as_text(value))
