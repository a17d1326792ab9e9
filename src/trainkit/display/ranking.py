"""The ranked table that closes a sweep, and what it concludes."""

from pathlib import Path

from trainkit.analysis.comparison import Comparison, Estimate, Group
from trainkit.analysis.settings import as_text
from trainkit.display.terminal import heading, paragraph, say, table
from trainkit.text import figure

MOST_ROWS = 20
_WIDTH = 80
_LONGEST_VALUE = 28


def show_ranking(comparison: Comparison) -> None:
    over = (
        f", mean ± 95% over {' and '.join(comparison.repeated_over)}"
        if comparison.repeated_over
        else ""
    )
    heading(
        f"Ranking of {comparison.runs:,} run{'s' * (comparison.runs != 1)} by validation loss{over}"
    )
    shown = comparison.groups[:MOST_ROWS]
    if shown:
        _show_table(shown, comparison.differing)
    if rest := comparison.groups[MOST_ROWS:]:
        say(f"  … and {len(rest):,} more")
    say()
    if comparison.lead:
        paragraph(comparison.lead.text, "")
    for note in comparison.notes:
        paragraph(note, "")
    for warning in comparison.warnings:
        paragraph(f"Warning: {warning}", "")
    if comparison.command is None:
        paragraph("No trial has a score, so there is no winner.", "")
        return
    winner = comparison.groups[0]
    if winner.findings:
        counts = (f"{kind} ({n} of {len(winner.folders)})" for kind, n in winner.findings.items())
        paragraph(f"Findings in the winner's runs: {', '.join(counts)}.", "")
    elsewhere = Path(winner.working_folder) != Path.cwd()
    heading(
        f"Rerun the winner, from {winner.working_folder}:" if elsewhere else "Rerun the winner:"
    )
    say(f"  {comparison.command}")


def _show_table(groups: list[Group], keys: list[str]) -> None:
    settings = {key: [_value(group, key) for group in groups] for key in keys}
    figures = {"val_loss": [_with_margin(group.val_loss) for group in groups]}
    for metric in dict.fromkeys(group.metric for group in groups):
        scores = [group.score if group.metric == metric else None for group in groups]
        figures[metric] = [figure(score.mean) if score else "" for score in scores]
    baselines = [figure(group.baseline) if group.baseline is not None else "" for group in groups]
    runs = [_runs(group) for group in groups]
    # What is the same in every row is said once, below, to leave the width to the settings.
    shared = set(baselines) - {""}
    if len(shared) > 1:
        figures["baseline"] = baselines
    if set(runs) != {"1"}:
        figures["runs"] = runs
    columns = [["#", *(str(group.rank) for group in groups)]]
    columns += [[name, *cells] for name, cells in [*settings.items(), *figures.items()]]
    if sum(2 + max(map(len, column)) for column in columns) > _WIDTH:
        _shorten_names(columns[1 : 1 + len(keys)])
    table(list(zip(*columns, strict=True)), ">" + "<" * len(keys) + ">")
    if len(shared) == 1:
        say(f"  The baseline's {groups[0].metric} is {shared.pop()}.")


def _shorten_names(columns: list[list[str]]) -> None:
    """Head each column with the last part of its key, where that is still unambiguous."""
    names = [column[0].rpartition(".")[2] for column in columns]
    for column, name in zip(columns, names, strict=True):
        if names.count(name) == 1:
            column[0] = name


def _value(group: Group, key: str) -> str:
    if key not in group.settings:
        return "-"
    text = as_text(group.settings[key])
    return text if len(text) <= _LONGEST_VALUE else "…" + text[1 - _LONGEST_VALUE :]


def _with_margin(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    # A loss in dollars squared would otherwise take a third of the line.
    mean = figure(estimate.mean) if estimate.mean < 1e6 else f"{estimate.mean:.3e}"
    if estimate.interval is None:
        return mean
    margin = estimate.interval[1] - estimate.mean
    return f"{mean} ± {margin:,.0f}" if 10 <= margin < 1e4 else f"{mean} ± {margin:.2g}"


def _runs(group: Group) -> str:
    """Such as "8", or "6, 2 diverged"."""
    ordered = sorted(group.statuses.items(), key=lambda item: item[0] != "finished")
    return ", ".join(str(n) if status == "finished" else f"{n} {status}" for status, n in ordered)
