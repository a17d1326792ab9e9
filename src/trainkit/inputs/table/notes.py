"""Telling the user what was guessed about a table, and how to overrule it."""

from collections import defaultdict

import numpy as np

from trainkit.common.text import count_note, listed, shortened
from trainkit.inputs.table.columns import Fitted
from trainkit.inputs.table.kinds.number import DECIMAL_COMMA
from trainkit.inputs.table.parsed import ParsedTable


def target_notes(parsed: ParsedTable, train: np.ndarray) -> list[str]:
    column, target = parsed.target, parsed.target.target
    kind = f"Target {shortened(target.name)}: {target.objective} ({column.reason})."
    return [kind, *target.notes(column.values, train)]


def column_notes(parsed: ParsedTable, fitted: list[Fitted]) -> list[str]:
    """A line for each kind of column and each guess, naming the columns that share it."""
    notes = [each.notes[0] for each in fitted]
    notes += [note for each in fitted for note in each.notes[1:]]
    if parsed.target.decimal == ",":
        notes.append((DECIMAL_COMMA, parsed.target.target.name))
    blanks = {used.column: int(used.blank(values).sum()) for used, values, *_ in fitted}
    for unused in parsed.features:
        if unused.name not in blanks:
            notes.append((f"Left out ({unused.why_unused})", unused.name))
    for column in parsed.left_out:
        way_out = f"; or {column.setting}" if column.setting else ""
        notes.append((f"Left out ({column.reason}{way_out})", column.name))

    entries: dict[str, list[str]] = defaultdict(list)
    for heading, entry in notes:
        entries[heading].append(entry)
    lines = [f"{heading}: {listed(names, 12)}." for heading, names in entries.items()]
    return lines + count_note("Blanks filled from training rows (data.missing)", blanks)
