"""What `trainkit evaluate` prints."""

from trainkit.common.terminal import heading, paragraph, say, table
from trainkit.common.text import counted, figure, listed, shortened
from trainkit.evaluation.drift import Move
from trainkit.evaluation.new_rows import Evaluation
from trainkit.report.terminal.results import (
    interval_cell,
    metric_label,
    show_baselines,
    show_verdict,
)
from trainkit.targets.kinds import TARGETS
from trainkit.targets.metric import LOSS

_MOST_MOVES = 8


def show_evaluation(found: Evaluation) -> None:
    kind = TARGETS[found.objective]
    say("Data")
    for note in found.notes:
        paragraph(note)
    heading(f"Results on {counted(found.rows, 'example')}")
    rows = [["", "now", f"recorded ({found.recorded_on})" if found.recorded else ""]]
    for name, value in found.figures.items():
        recorded = figure(found.recorded[name]) if found.recorded else ""
        rows.append([metric_label(kind, name), figure(value), recorded])
        if name != LOSS and name in found.intervals:
            rows.append(["  95% interval", interval_cell(found.intervals[name]), ""])
    table(rows, "<>")
    for text in filter(None, [found.comparison, *(f"Warning: {w}" for w in found.warnings)]):
        paragraph(text)
    heading("Baselines, on the same examples")
    show_baselines([found.baseline, *found.other_baselines], kind)
    show_verdict(found.verdict, any(each.kind == "linear" for each in found.other_baselines))
    if found.moved:
        _show_moves(found.moved)
    elif found.moved is not None:
        heading("No input has moved beyond noise since training.")


def _show_moves(moves: list[Move]) -> None:
    heading("Inputs that have moved most")
    rows = [
        [
            shortened(move.column),
            shortened(move.condition),
            f"{move.before:.0%}",
            f"{move.after:.0%}",
        ]
        for move in moves[:_MOST_MOVES]
    ]
    table([["", "share of rows", "in training", "now"], *rows], "<<>")
    if rest := [move.column for move in moves[_MOST_MOVES:]]:
        paragraph(f"These have moved less: {listed(rest)}.")
