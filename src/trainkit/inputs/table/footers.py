"""Finding the notes and totals under a table."""

import re
from collections.abc import Sequence

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs.table.layout import Row, holds_values, is_any_value
from trainkit.inputs.table.numbers import is_blank, parse_numbers
from trainkit.inputs.table.table import Table, fold

TAIL_ROWS = 200

_NOTE = re.compile(
    r"(?i)(?:data )?(?:sources?|(?:foot)?notes?|quelle|fuente|fonte|last updated?)\s*:|"
    r"(?:©|copyright |[*†#]+ ?\w+ \w)|\(?\d+ rows?\b"
)
_TOTALS = {"total", "totals", "grand total", "sum"}
# These are ordinary labels too, so they count only beside a total.
_SUMMARIES = _TOTALS | {"subtotal", "average", "mean", "median", "min", "max", "count"}
# And these only where the numbers do add up.
_MAYBE_TOTAL = re.compile(
    r"\b(?:tota+l\w*|sum\w*|somm?[ae]|(?:ins)?gesamt\w*|all|overall)\b|合计|合計|^$"
)


def count_notes(rows: Sequence[Row], lines: Sequence[int], width: int) -> int:
    """How many of a table's last non-empty rows are notes. `lines` show where empty ones were."""
    start = len(rows)
    while start > 1 and could_be_note(rows[start - 1], width):
        start -= 1
    if start == len(rows):
        return 0
    is_under_values = holds_values(rows[:start], 0)
    longest = max(len(row[0]) for row in rows[:start])
    for number in range(start, len(rows)):
        row = rows[number]
        text, others = row[0].strip(), any(map(str.strip, row[1:]))
        is_apart = lines[number] > lines[number - 1] + 1 or _word(rows[number - 1][0]) in _TOTALS
        is_prose = len(text.split()) > 2 or ": " in text or text.endswith(":")
        is_sentence = len(text.split()) > 4 and len(text) > 1.5 * longest
        # A row with only its first cell filled can also be data, so the first note must stand out.
        if _NOTE.match(text) and (width > 1 or is_apart or is_under_values):
            return len(rows) - number
        if len(row) != width and is_prose and (is_apart or len(text.split()) > 3):
            return len(rows) - number
        stands_out = is_under_values or is_sentence or (is_apart and (is_prose or width > 2))
        if width > 1 and not others and stands_out:
            return len(rows) - number
    return 0


def could_be_note(row: Row, width: int) -> bool:
    first, filled = row[0].strip(), [cell for cell in row if cell.strip()]
    if not filled:
        return False
    if _NOTE.match(first) or first.endswith(":"):  # "Last updated:", and a date
        return len(filled) <= 2 or len(row) != width or not any(map(is_any_value, filled[1:-1]))
    if is_any_value(filled[0]) or _word(first) in _TOTALS:
        return False
    if len(row) != width and len(first.split()) > 2:  # a sentence with commas
        return 2 * sum(map(is_any_value, filled)) < len(filled)
    return (
        len(filled) <= 2
        and not any(map(is_any_value, filled))
        and not (is_blank(first) and len(filled) > 1)
    )


def count_totals(table: Table, by_arithmetic: bool) -> int:
    """How many of a table's last rows are totals, or averages and the like beside one."""
    words: list[str | None] = []
    while len(table) - len(words) > 2:
        if (word := _label(table, -1 - len(words))) not in _SUMMARIES:
            break
        words.append(word)
    if not _TOTALS.isdisjoint(words):
        return len(words)
    return int(by_arithmetic and len(table) > 5 and _adds_up(table))


def _word(cell: object) -> str:
    return "" if cell is None else fold(str(cell)).removesuffix(":")


def _label(table: Table, row: int) -> str | None:
    """A row's first filled cell, if no other row has the same there."""
    for cells in map(table.column, table.names):
        if word := _word(cells[row]):
            return word if word in _SUMMARIES and (cells == cells[row]).sum() == 1 else None
    return None


def _adds_up(table: Table) -> bool:
    """Whether the last row is named like a total or not at all, and is the sum of the others."""
    if not _MAYBE_TOTAL.search(_word(table.column(table.names[0])[-1])):
        return False
    for name in table.names[1:20]:
        if is_any_value(str(table.column(name)[-1])):
            try:
                values = parse_numbers(table, name).values
            except UserError:
                continue
            parts = np.nan_to_num(values[:-1])
            # Among numbers of both signs, or mostly zeros, the sum could match by chance.
            is_large = abs(values[-1]) > 2 * np.abs(parts).max()
            if is_large and np.isclose(values[-1], parts.sum(), rtol=1e-3, atol=0):
                return True
    return False
