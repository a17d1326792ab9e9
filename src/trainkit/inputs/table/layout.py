"""Finding, from a table's first rows, where it starts and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from trainkit.common.text import counted, listed
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.labels import BOOLEANS
from trainkit.inputs.table.notations import is_notated
from trainkit.inputs.table.numbers import is_blank
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import fold

HEAD_ROWS = 100
_MOST_HEADER_ROWS = 4
_UNDERLINE_OR_BLANK = re.compile(r"(:?[-–—=]+:?)?")  # a dash also stands for "no unit"
_SURVEY_WORDS = {"response", "open-ended response"}

# Loose on purpose: numbers in any convention, dates and times.
_VALUE = re.compile(r"[-+−(]?[$€£¥]? ?[-+]?[.,]?\d[-+\d.,:/'eETZ\s]*[%$€£¥)]?")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    start: int  # rows above the first row of data
    header: list[str] | None
    width: int
    notes: list[str]


def find_layout(rows: Sequence[Row], config: DataConfig, expected: Collection[str]) -> Layout:
    """Find the header among non-empty `rows`. `expected` are names that a header would hold."""
    header, width = config.header, usual_length(rows)
    fullest = max(_filled(row) for row in rows if len(row) == width)
    titles = next(n for n, row in enumerate(rows) if not _is_title(row, width, fullest))
    if header is not False:
        titles = _row_of_names(rows, titles, expected)
    top, reason = titles, "as set"
    may_be_several = header is not False and not config.plain_reading
    if may_be_several and titles and _is_upper_header(rows, titles, expected):
        header, titles = True, titles - 1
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
    names, body = list(rows[top]), rows[top + 1 :]
    # A separator at the end of the header alone, or of every other row, adds no column.
    width = usual_length(body) if body else len(names)
    if _filled(names[width:]) or any(_filled(row[len(names) : width]) for row in body):
        width = len(names)
    has_units = bool(body) and _are_units(body[0], body[1:])
    start = top + 1 + has_units
    while may_be_several and start < min(len(rows), top + _MOST_HEADER_ROWS):
        if not _is_lower_header(rows[start], names, rows[start + 1 :], start - top):
            break
        start += 1
    if start - titles > 1 + has_units:
        notes.append(f"Took {start - titles} rows as the header (data.plain_reading).")
    elif has_units:
        notes.append(f"Skipped a row of units: {listed(filter(str.strip, body[0]))}.")
    levels = [[*row, *[""] * width][:width] for row in rows[titles:start]]
    if config.plain_reading:
        return Layout(start, levels[0], width, notes)
    # A model knows its columns by the names that it was trained with.
    known = set(map(fold, expected))
    names = max([_joined(levels), *levels], key=lambda row: len(known & set(map(fold, row))))
    return Layout(start, names, width, notes)


def usual_length(rows: Sequence[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: (counts[length], length))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip()))


def is_any_value(cell: str) -> bool:
    """As `is_value`, but also 66K and the like, which can be a column's name too."""
    return is_value(cell) or is_notated(cell.strip())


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


def holds_values(body: Sequence[Row], number: int) -> bool:
    cells = (row[number].strip() for row in body if number < len(row))
    filled = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(is_any_value, filled)) > len(filled)


def _column(body: Sequence[Row], number: int) -> list[str]:
    cells = (fold(row[number]) for row in body if number < len(row))
    return [cell for cell in cells if not is_blank(cell)]


def _are_units(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has words above numbers, and nothing else that could be data."""
    if len(row) < 2 or any(map(is_any_value, row)):
        return False
    # A unit such as (m) looks like a mark for a blank.
    cells = enumerate(map(fold, row))
    words = {n: cell for n, cell in cells if not is_blank(cell) or cell.startswith(("(", "["))}
    units = {number for number in words if holds_values(body, number)}
    others = (words[number] for number in words.keys() - units)
    return bool(units) and all(word[0] + word[-1] in ("()", "[]") for word in others)


def _is_upper_header(rows: Sequence[Row], header: int, expected: Collection[str]) -> bool:
    """Whether the row above a header names columns too, and is not a title."""
    upper, lower = rows[header - 1], rows[header]
    if len(upper) != len(lower) or _filled(upper) < 2 or any(map(is_value, upper)):
        return False
    if any(cell.strip().endswith(":") for cell in upper):  # "Author:", and a name
        return False
    if _names_any(upper, expected):
        return not any(map(is_any_value, lower))
    if any(map(is_any_value, lower)) and not _names_any(lower, expected):
        return False
    pairs = zip(upper, lower, strict=True)
    return any(above.strip() and not below.strip() for above, below in pairs)


def _is_lower_header(row: Row, names: Row, body: Sequence[Row], depth: int) -> bool:
    """Whether a row under the header is more of it. A first row of data must never pass."""
    if len(row) < 2 or len(body) < 3 or any(map(is_any_value, row)):
        return False
    if all(_UNDERLINE_OR_BLANK.fullmatch(cell.strip()) for cell in row):
        return True
    words = {number: fold(cell) for number, cell in enumerate(row) if not is_blank(cell.strip())}
    # A survey's tick box has its label in the header, and in each row that ticks it.
    boxes = {n for n in words if 0 < n < len(names) and not names[n].strip()}
    if any(
        word in (below := _column(body, n)) and not (len(set(below)) == 1 and boxes)
        for n, word in words.items()
    ):
        return False
    if depth > 1 and list(words) == [0]:  # pandas names its index in a row of its own
        return True
    over_values = [n for n in words if holds_values(body, n)]
    if _SURVEY_WORDS.intersection(words.values()) or len(over_values) > 1:
        return True
    has_values = any(holds_values(body, n) for n in range(len(row)))
    is_repeated = len(set(words.values())) == 1 < len(words)
    looks_like_names = bool(boxes) or is_repeated or len(over_values) == len(words)
    return has_values and bool(words) and looks_like_names


def _joined(levels: list[list[str]]) -> list[str]:
    """One name for each column of several header rows: the upper one, where that is enough."""
    names = [cell.strip() for cell in levels[0]]
    for depth, level in enumerate(levels[1:], 1):
        lower = ["" if cell.strip() in ("-", "--") else cell.strip() for cell in level]
        if depth > 1 and _filled(lower) == 1 and lower[0]:  # pandas names its index last
            names[0] = lower[0]
            continue
        # A name spans the blank cells to its right.
        spans = names.copy()
        for number in range(1, len(spans)):
            spans[number] = spans[number] or spans[number - 1]
        columns = zip(spans, names, lower, strict=True)
        shared = Counter(span for span, name, cell in columns if name or cell)
        taken = Counter([*names, *lower])
        written = Counter(names)
        for number, (span, cell) in enumerate(zip(spans, lower, strict=True)):
            if cell and (shared[span] > 1 or not span):
                is_enough = taken[cell] == 1 and (written[span] == 1 or not span)
                names[number] = cell if is_enough else f"{span} {cell}".strip()
    return names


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
        if is_blank(cell) or is_any_value(first[number]):
            continue
        if holds_values(body, number):
            sure = not any(map(is_value, cells))
            return True, "" if sure else "the first row has text above numbers"
        recurs = recurs or cell in _column(body, number) or cell in BOOLEANS
    if any(map(is_value, cells)):
        return False, "row 1 holds numbers"
    return (False, "row 1 recurs below") if recurs else (True, "the first row is all text")
