"""The ranked table that closes a sweep, and what it concludes."""

import shutil
from pathlib import Path

from trainkit.common.terminal import heading, paragraph, say, table
from trainkit.common.text import abbreviated, figure
from trainkit.report.terminal.results import show_finding
from trainkit.runs.ranking import Comparison, Estimate, Group
from trainkit.runs.settings import as_text
from trainkit.targets.metric import figure_name, split_and_metric

MOST_ROWS = 20
_LONGEST_VALUE = 28
_LONGEST_LABEL = 200


def show_ranking(comparison: Comparison) -> None:
    if comparison.apart:
        say()
        paragraph(
            "Warning: These runs were scored on different data, so their losses do not compare. "
            "Each data set and target is ranked apart.",
            "",
        )
        for ranking in comparison.apart:
            heading(f"== {ranking.title}")
            show_ranking(ranking)
        return
    over = " and ".join(comparison.repeated_over)
    runs = f"{comparison.runs:,} run{'s' * (comparison.runs != 1)}"
    say()
    averaged = f", mean ± 95% over {over}" if over else ""
    paragraph(f"Ranking of {runs} by {comparison.ranked_by_words}{averaged}", "")
    shown = comparison.groups[:MOST_ROWS]
    if shown:
        _show_table(shown, comparison)
        _show_labels(shown)
    say()
    if comparison.lead:
        paragraph(comparison.lead.text, "")
    for note in comparison.notes:
        paragraph(note, "")
    for warning in comparison.warnings:
        paragraph(f"Warning: {warning}", "")
    if comparison.command is None:
        paragraph("No trial has a score, so there is no winner.", "")
        for finding in comparison.findings:
            show_finding(finding, finding.kind)
        return
    winner = comparison.groups[0]
    if winner.beats_baseline:  # or a warning has said that it does not
        wins = f"{winner.beats_baseline:,} of {len(winner.folders):,}"
        paragraph(f"The winner's runs beat the baseline: {wins}.", "")
    if comparison.test_score is not None:
        name = figure_name("test", split_and_metric(winner.metric)[1])
        score = figure(comparison.test_score)
        score += f", as the mean over its {len(winner.folders):,} runs" * (len(winner.folders) > 1)
        paragraph(f"Its {name}, on rows that took no part in the ranking, is {score}.", "")
    if comparison.findings:
        heading("Findings in the winner's runs")
    for finding in comparison.findings:
        count = f"{winner.findings[finding.kind]:,} of {len(winner.folders):,}"
        show_finding(finding, f"{finding.kind} ({count})")
    elsewhere = Path(winner.working_folder) != Path.cwd()
    heading(
        f"Rerun the winner, from {winner.working_folder}:" if elsewhere else "Rerun the winner:"
    )
    say(f"  {comparison.command}")


def _show_table(groups: list[Group], comparison: Comparison) -> None:
    settings = {key: _values(groups, key) for key in comparison.differing}
    shown = [comparison.columns(group) for group in groups]
    figures = {
        name: [
            (_with_margin if name == comparison.ranked_by else _mean)(row.get(name))
            for row in shown
        ]
        for name in shown[0]
    }
    baselines = [figure(group.baseline) if group.baseline is not None else "" for group in groups]
    runs = [_runs(group) for group in groups]
    # What is the same in every row is said once, below, to leave the width to the settings.
    shared = set(baselines) - {""}
    if len(shared) > 1:
        figures["baseline"] = baselines
    if set(runs) != {"1"}:
        figures["runs"] = runs
    ranks = ["#", *(str(group.rank) for group in groups)]
    left, right = ([[name, *cells] for name, cells in part.items()] for part in (settings, figures))
    if not _fits([ranks, *left, *right]):
        _shorten_names(left)
    # Settings that still do not fit go on below, under the same numbers.
    while True:
        taken = next((n for n in range(len(left), 0, -1) if _fits([ranks, *left[:n], *right])), 0)
        taken = taken if right else max(taken, 1)
        table(list(zip(ranks, *left[:taken], *right, strict=True)), ">" + "<" * taken + ">")
        left, right = left[taken:], []
        if not left:
            break
        say()
    if rest := comparison.groups[MOST_ROWS:]:
        say(f"  … and {len(rest):,} more")
    if len(shared) == 1:
        say(f"  The baseline's {groups[0].metric} is {shared.pop()}.")


def _show_labels(groups: list[Group]) -> None:
    """Tags and notes, each once with the rows that have it, and on a line that it cannot leave."""
    ranks: dict[str, list[str]] = {}
    for group in groups:
        tags = [f"tags: {', '.join(group.tags)}"] * bool(group.tags)
        for label in (*tags, *(f"notes: {note}" for note in group.notes)):
            ranks.setdefault(" ".join(label.split()), []).append(f"#{group.rank}")
    for label, rows in ranks.items():
        whose = "All" if len(rows) == len(groups) > 1 else ", ".join(rows)
        paragraph(f"{whose} {label[:_LONGEST_LABEL]}{'…' * (len(label) > _LONGEST_LABEL)}")


def _fits(columns: list[list[str]]) -> bool:
    width = sum(2 + max(map(len, column)) for column in columns)
    return width <= shutil.get_terminal_size().columns


def _shorten_names(columns: list[list[str]]) -> None:
    """Head each column with the last part of its key, where that is still unambiguous."""
    names = [column[0].rpartition(".")[2] for column in columns]
    for column, name in zip(columns, names, strict=True):
        if names.count(name) == 1:
            column[0] = name


def _values(groups: list[Group], key: str) -> list[str]:
    texts = (as_text(group.settings[key]) if key in group.settings else "-" for group in groups)
    return abbreviated(texts, _LONGEST_VALUE)


def _mean(estimate: Estimate | None) -> str:
    return figure(estimate.mean) if estimate else ""


def _with_margin(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    mean = figure(estimate.mean)
    if estimate.interval is None:
        return mean
    margin = estimate.interval[1] - estimate.mean
    return f"{mean} ± {margin:,.0f}" if 10 <= margin < 1e4 else f"{mean} ± {margin:.2g}"


def _runs(group: Group) -> str:
    """Such as "8", or "6, 2 diverged"."""
    ordered = sorted(group.statuses.items(), key=lambda item: item[0] != "finished")
    return ", ".join(str(n) if status == "finished" else f"{n} {status}" for status, n in ordered)
