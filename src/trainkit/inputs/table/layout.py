"""Finding, from a table's first rows, where it starts and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from trainkit.common.text import counted, listed
from trainkit.inputs.table.labels import BOOLEANS
from trainkit.inputs.table.numbers import NO_NUMBER
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import fold

HEAD_ROWS = 100

# Loose on purpose: numbers in any convention, dates and times.
_VALUE = re.compile(r"[-+−(]?[$€£¥]? ?[-+]?[.,]?\d[-+\d.,:/'eETZ\s]*[%$€£¥)]?")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    start: int  # rows above the first row of data
    header: list[str] | None
    width: int
    notes: list[str]


def find_layout(rows: Sequence[Row], header: bool | None, expected: Collection[str]) -> Layout:
    """Find the header among non-empty `rows`. `expected` are names that a header would hold."""
    width = usual_length(rows)
    fullest = max(_filled(row) for row in rows if len(row) == width)
    titles = next(n for n, row in enumerate(rows) if not _is_title(row, width, fullest))
    if header is not False:
        titles = _row_of_names(rows, titles, expected)
    reason = "as set"
    if header is None:
        header, reason = _guess_header(rows[titles], rows[titles + 1 :], expected)
    if not header:
        # With no header to mark the start, a sparse row is more likely data than a title.
        titles = next((n for n in range(titles) if len(rows[n]) == width), titles)

    notes = [f"Skipped {counted(titles, 'title row')} above the table."] if titles else []
    if not header:
        if reason != "as set":
            notes.append(f"No header ({reason}): columns go by number from 0 ({option('header')}).")
        return Layout(titles, None, width, notes)
    if reason not in ("", "as set"):
        notes.append(f"Took a header: {reason} ({option('header')}).")
    names, body = list(rows[titles]), rows[titles + 1 :]
    # A separator at the end of the header alone, or of every other row, adds no column.
    width = usual_length(body) if body else len(names)
    if _filled(names[width:]) or any(_filled(row[len(names) : width]) for row in body):
        width = len(names)
    start = titles + 1
    if body and _are_units(body[0], body[1:]):
        notes.append(f"Skipped a row of units: {listed(filter(str.strip, body[0]))}.")
        start += 1
    return Layout(start, (names + [""] * width)[:width], width, notes)


def usual_length(rows: Sequence[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: (counts[length], length))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_title(row: Row, width: int, fullest: int) -> bool:
    filled = _filled(row)
    if len(row) != width:
        return filled <= max(2, fullest // 2) and not (filled == fullest or is_value(row[0]))
    is_indexed_header = not row[0].strip() and filled == width - 1
    return 2 * filled <= fullest and not is_indexed_header and not is_value(row[0])


def _names_any(row: Row, expected: Collection[str]) -> bool:
    # A small number may be a column's position, and says nothing about a header.
    numbers = map(str, range(max(len(row), len(expected)) + 1))
    return not {fold(name) for name in expected}.difference(numbers).isdisjoint(map(fold, row))


def _row_of_names(rows: Sequence[Row], first: int, expected: Collection[str]) -> int:
    """`first`, unless it is a comment or names groups of columns, above the expected names."""
    below = range(first, len(rows))
    data = next((n for n in below if any(map(is_value, rows[n]))), first)
    return next((n for n in range(first, data) if _names_any(rows[n], expected)), first)


def _holds_values(body: Sequence[Row], number: int) -> bool:
    filled = _column(body, number)
    return 2 * sum(map(is_value, filled)) > len(filled)


def _column(body: Sequence[Row], number: int) -> list[str]:
    cells = (fold(row[number]) for row in body if number < len(row))
    return [cell for cell in cells if cell not in NO_NUMBER]


def _are_units(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has words above numbers, and nothing else that could be data."""
    if len(row) < 2 or any(map(is_value, row)):
        return False
    words = {number: cell for number, cell in enumerate(map(fold, row)) if cell not in NO_NUMBER}
    units = {number for number in words if _holds_values(body, number)}
    others = (words[number] for number in words.keys() - units)
    return bool(units) and all(word[0] + word[-1] in ("()", "[]") for word in others)


def _guess_header(first: Row, body: Sequence[Row], expected: Collection[str]) -> tuple[bool, str]:
    """The guess and its reason, which is empty when there is no doubt."""
    if _names_any(first, expected):
        return True, ""
    cells = [fold(cell) for cell in first]
    positions = [str(number) for number in range(len(cells))]
    if len(cells) > 2 and positions in (cells, [*cells[1:], positions[-1]]):
        below = {cell.strip() for row in body for cell in row}
        if not below <= set(positions):
            return True, "the first row numbers the columns"
    recurs = False
    for number, cell in enumerate(cells):
        if cell in NO_NUMBER or is_value(cell):
            continue
        if _holds_values(body, number):
            sure = not any(map(is_value, cells))
            return True, "" if sure else "the first row has text above numbers"
        recurs = recurs or cell in _column(body, number) or cell in BOOLEANS
    if any(map(is_value, cells)):
        return False, "row 1 holds numbers"
    return (False, "row 1 recurs below") if recurs else (True, "the first row is all text")
