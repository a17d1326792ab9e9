"""Finding the notes and totals under a table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs.table.layout import Row, holds_values, is_any_value
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.table import Table, fold

TAIL_ROWS = 200

_NOTE = re.compile(
    r"(?i)(?:data )?(?:sources?|(?:foot)?notes?|quelle|fuente|fonte|last updated?)\s*:|"
    r"(?:©|copyright |[*†#]+ ?\w+ \w)|\(?\d+ rows?\b"
)
_TOTALS = {"total", "totals", "grand total", "sum"}
# These are ordinary labels too, so they count only beside a total.
_SUMMARIES = _TOTALS | {"subtotal", "average", "mean", "median", "min", "max", "count"}


def count_notes(rows: Sequence[Row], lines: Sequence[int], width: int) -> int:
    """How many of a table's last non-empty rows are notes. `lines` show where empty ones were."""
    start = len(rows)
    while start > 1 and could_be_note(rows[start - 1], width):
        start -= 1
    if start == len(rows):
        return 0
    spacing = min(np.diff(lines))
    # A row with little but its first cell can also be data, so the first note must stand out.
    for number in range(start, len(rows)):
        row, above = rows[number], rows[:number]
        column, text = next((n, cell.strip()) for n, cell in enumerate(row) if cell.strip())
        is_alone = not any(map(str.strip, row[column + 1 :]))
        is_under_values = holds_values(rows[:start], column)
        longest = max(len("".join(each[column : column + 1])) for each in above)
        is_apart = lines[number] - lines[number - 1] > spacing or _word(above[-1][0]) in _TOTALS
        is_long = len(text.split()) > 3 and len(text) > 1.5 * longest
        is_worded = bool(_NOTE.match(text))
        signs = is_worded + is_apart + (is_long or ": " in text)
        if len(row) != width:
            is_note = signs > 0
        elif is_alone and width > 1:
            is_note = is_worded or is_under_values or signs >= (1 if width > 2 else 2)
        else:
            is_note = is_worded and (is_apart or is_under_values or text.endswith(":"))
        if is_note:
            return len(rows) - number
    return 0


def could_be_note(row: Row, width: int) -> bool:
    if not (filled := [cell.strip() for cell in row if cell.strip()]):
        return False
    first = filled[0]
    if _NOTE.match(first) or first.endswith(":"):  # "Last updated:", and a date
        return len(filled) <= 2 or len(row) != width or not any(map(is_any_value, filled[1:-1]))
    if is_any_value(first) or _word(first) in _TOTALS:
        return False
    if len(row) != width and len(first.split()) > 2:  # a sentence with commas
        return 2 * sum(map(is_any_value, filled)) < len(filled)
    return len(filled) <= 2 and not any(map(is_any_value, filled))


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
    """Whether the last row is the sum of the others, whatever it is called."""
    last = ["" if cell is None else str(cell) for cell in table.cells[-1, :50].row(0)]
    names = [name for name, cell in zip(table.names, last, strict=False) if is_any_value(cell)]
    if len(names) == len(last):  # a total has a label, or a blank in place of one
        return False
    tail = replace(table, cells=table.cells.tail(10), lines=table.lines[-10:])
    for name in names[:5]:
        try:
            if not _ends_large(parse_numbers(tail, name).values):  # spares parsing the column
                continue
            values = parse_numbers(table, name).values
        except UserError:
            continue
        # Among numbers of both signs, or mostly zeros, the sum could match by chance.
        is_telling = _ends_large(values) and np.count_nonzero(np.nan_to_num(values)) > 5
        if is_telling and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3, atol=0):
            return True
    return False


def _ends_large(values: np.ndarray) -> bool:
    return bool(abs(values[-1]) > 1.5 * np.abs(np.nan_to_num(values[:-1])).max())
