"""Telling the user what was guessed about a table, and how to overrule it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from trainkit.common.text import listed, shortened, with_counts
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.encoder import TableEncoder
from trainkit.inputs.table.inputs import CategoryInput
from trainkit.inputs.table.labels import Labels, tally
from trainkit.inputs.table.parsed import ParsedTable

_HEADINGS = {"number": "Numbers (or data.categories)", "boolean": "Yes or no", "date": "Dates"}
_OVERRIDES = {"row id": "data.numbers", "text that seldom repeats": "data.categories"}


def target_notes(parsed: ParsedTable, train: np.ndarray) -> list[str]:
    column, target = parsed.target, parsed.target.target
    kind = f"Target {shortened(target.name)}: {target.objective} ({column.reason})."
    return [kind, *target.notes(column.values, train)]


def column_notes(
    parsed: ParsedTable, encoder: TableEncoder, category_counts: dict[str, int], config: DataConfig
) -> list[str]:
    """A line for each kind of column and each guess, naming the columns that share it."""
    lines: dict[str, list[str]] = defaultdict(list)
    for used in encoder.inputs:
        if isinstance(used, CategoryInput):
            found, kept = category_counts[used.column], len(used.categories)
            lines["Categories"].append(f"{used.column} ({kept})")
            if kept < found:
                heading = "Kept the commonest categories (data.max_categories)"
                lines[heading].append(f"{used.column} ({kept} of {found:,})")
            continue
        lines[_HEADINGS[used.kind]].append(used.column + f" (in {used.unit})" * bool(used.unit))
        if used.convention == ",":
            lines["With a decimal comma (data.decimal)"].append(used.column)
        elif used.convention and used.kind == "date":
            lines[f"Dates read as {used.convention} (data.date_format)"].append(used.column)
    if parsed.target.decimal == ",":
        lines["With a decimal comma (data.decimal)"].append(parsed.target.target.name)

    used_columns = encoder.spans
    for column in parsed.features:
        if column.name not in used_columns:
            lines["Left out (constant in the training rows)"].append(column.name)
            continue
        if column.reason:
            lines[f"Taken as categories ({column.reason}; or data.numbers)"].append(column.name)
        if isinstance(column.values, Labels) and _merges_case(column.values, config):
            lines["Letter case ignored (data.match_case)"].append(column.name)
    for column in parsed.left_out:
        override = f"; or {_OVERRIDES[column.reason]}" if column.reason in _OVERRIDES else ""
        lines[f"Left out ({column.reason}{override})"].append(column.name)

    notes = [f"{heading}: {listed(names, 12)}." for heading, names in lines.items()]
    blanks = {
        column.name: int(np.count_nonzero(column.blank))
        for column in parsed.features
        if column.name in used_columns
    }
    return notes + count_note("Blanks filled from training rows (data.missing)", blanks)


def count_note(heading: str, counts: Mapping[str, int]) -> list[str]:
    """A line with each column's count of something, unless all are 0."""
    counts = {name: count for name, count in counts.items() if count}
    return [f"{heading}: {with_counts(counts)}."] if counts else []


def _merges_case(labels: Labels, config: DataConfig) -> bool:
    return len(tally(labels, slice(None), config.match_case)) < len(set(labels.spellings))
