"""Finding, from a table's first rows, where it starts and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from trainkit.data.tables.labels import BOOLEANS
from trainkit.data.tables.numbers import NO_NUMBER
from trainkit.data.tables.table import counted, fold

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
    """Lay out `rows`, none of them empty. `expected` are names that a header would hold."""
    width = usual_length(rows)
    fullest = max(_filled(row) for row in rows if len(row) == width)
    titles = next(n for n, row in enumerate(rows) if not _is_title(row, width, fullest))
    reason = "as set"
    if header is None:
        header, reason = _guess_header(rows[titles], rows[titles + 1 :], expected)
    if not header:
        # With no header to mark the start, a sparse row is more likely data than a title.
        titles = next((n for n in range(titles) if len(rows[n]) == width), titles)

    notes = [f"Skipped {counted(titles, 'title row')} above the table."] if titles else []
    if not header:
        if reason != "as set":
            notes.append(f"No header ({reason}): columns go by number from 0 (data.header).")
        return Layout(titles, None, width, notes)
    if reason not in ("", "as set"):
        notes.append(f"Took a header: {reason} (data.header).")
    names, body = list(rows[titles]), rows[titles + 1 :]
    # A separator at the end of the header alone, or of every other row, is only untidy.
    width = usual_length(body) if body else len(names)
    if _filled(names[width:]) or any(_filled(row[len(names) : width]) for row in body):
        width = len(names)
    return Layout(titles + 1, (names + [""] * width)[:width], width, notes)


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


def _guess_header(first: Row, body: Sequence[Row], expected: Collection[str]) -> tuple[bool, str]:
    """The guess and its reason, which is empty when there is no doubt."""
    cells = [fold(cell) for cell in first]
    # A small number may be a column's position, and says nothing about a header.
    positions = [str(number) for number in range(len(cells))]
    numbers = map(str, range(max(len(cells), len(expected)) + 1))
    if {fold(name) for name in expected}.difference(numbers).intersection(cells):
        return True, ""
    if len(cells) > 2 and positions in (cells, [*cells[1:], positions[-1]]):
        below = {cell.strip() for row in body for cell in row}
        if not below <= set(positions):
            return True, "the first row numbers the columns"
    recurs = False
    for number, cell in enumerate(cells):
        if cell in NO_NUMBER or is_value(cell):
            continue
        column = [fold(row[number]) for row in body if number < len(row)]
        column = [other for other in column if other not in NO_NUMBER]
        if 2 * sum(map(is_value, column)) > len(column):
            sure = not any(map(is_value, cells))
            return True, "" if sure else "the first row has text above numbers"
        recurs = recurs or cell in column or cell in BOOLEANS
    if any(map(is_value, cells)):
        return False, "row 1 holds numbers"
    return (False, "row 1 recurs below") if recurs else (True, "the first row is all text")
