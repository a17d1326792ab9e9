"""Reading CSV and other delimited text."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import counted, quoted, shortened
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.footers import TAIL_ROWS, count_notes
from trainkit.inputs.table.layout import HEAD_ROWS, Layout, find_layout, is_value, usual_length
from trainkit.inputs.table.numbers import is_number
from trainkit.inputs.table.regular import number_types, read_regular
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import MAX_CELLS, Table, check_size, column_names

# On a tie the earlier wins: commas also stand inside numbers and text.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_HEAD_CHARACTERS = 2**18
_CELLS_PER_CHUNK = 2**19

Record = tuple[int, list[str]]  # the line that it starts on, and its cells


@dataclass(frozen=True)
class _Text:
    content: bytes
    encoding: str
    source: str

    @contextmanager
    def opened(self) -> Iterator[io.TextIOWrapper]:
        """As text, in which every line ends in a line feed."""
        try:
            stream = io.TextIOWrapper(io.BytesIO(self.content), self.encoding)
        except (LookupError, ValueError) as error:
            raise UserError(
                f"{option('encoding')}={shortened(self.encoding)} is not a text encoding. "
                "Try cp1252 or utf-16."
            ) from error
        try:
            yield stream
        except UnicodeError as error:
            raise UserError(
                f"{self.source} is not {self.encoding} text. Name its encoding, such as "
                f"{option('encoding')}=cp1252 or {option('encoding')}=utf-16, or save it as UTF-8."
            ) from error

    def lines(self) -> Iterator[str]:
        with self.opened() as stream:
            yield stream.readline().removeprefix("\ufeff")
            yield from stream

    def for_polars(self) -> bytes:
        """As UTF-8, without bare carriage returns."""
        has_bare_returns = b"\r" in self.content and re.search(rb"\r(?!\n)", self.content)
        if self.encoding.lower() in ("utf-8", "utf8") and not has_bare_returns:
            return self.content
        with self.opened() as stream:
            return stream.read().encode()

    def records(self, separator: str) -> Iterator[Record]:
        """Every row that is not empty."""
        lines = self.lines()
        if separator == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        elif b'"' in self.content:
            padding = re.compile(f'" +(?={re.escape(separator)}|$)')
            lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{self.source}, line {line}: a quotation mark is unmatched, or a cell is too "
                f'long ({error}). Close the quote, and write " inside a quoted cell as "".'
            ) from error

    def head(self, separator: str) -> list[Record]:
        """The first rows, as far as they can be read with this separator."""
        records: list[Record] = []
        size = 0
        try:
            for record in itertools.islice(self.records(separator), HEAD_ROWS):
                records.append(record)
                size += sum(map(len, record[1])) + len(record[1])
                if size > _HEAD_CHARACTERS and len(records) > 5:
                    break
        except UserError as error:
            if not isinstance(error.__cause__, csv.Error):
                raise
        return records


def read_delimited(
    content: bytes, source: str, config: DataConfig, expected: Collection[str], as_written: bool
) -> Table:
    text = _Text(content, config.encoding, source)
    separator = _given_separator(config.separator) or _guess_separator(text, config.plain_reading)
    head = text.head(separator) or list(itertools.islice(text.records(separator), 1))
    if not head:
        raise UserError(f"{source} is empty.")
    layout = find_layout([cells for _, cells in head], config, expected)
    width, body = layout.width, head[layout.start :]
    check_size(source, 1, width)
    if len(content) > MAX_CELLS:  # a shorter file cannot hold too many
        check_size(source, content.count(separator.encode()) // max(width - 1, 1), width)

    names, found, notes = column_names(layout.header, width), None, layout.notes
    if body:
        text = _Text(text.for_polars(), "utf-8", source)
        if not config.plain_reading:
            text, skipped = _without_notes(text, separator, width, body[0][0])
            notes = [*notes, *skipped]
        rows = [row for _, row in body if len(row) == width]
        types = {} if as_written or separator != "," else number_types(rows, names, config)
        found = read_regular(text.content, separator, width, body[0][0], types)
    cells, lines = found or _read_rows(text, separator, layout)
    cells.columns = names
    return Table(cells, lines, source, layout.header, notes, separator)


def _without_notes(
    text: _Text, separator: str, width: int, first_line: int
) -> tuple[_Text, list[str]]:
    """Cut off the notes under a table, whose lines need not have the table's length."""
    content = text.content
    start = content.find(b"\n", max(len(content) - _HEAD_CHARACTERS, 0)) + 1
    tail = content[start:].split(b"\n")[-TAIL_ROWS:]

    def cells_of(line: bytes) -> list[str]:
        decoded = line.decode(errors="replace").replace("\r", "")[: csv.field_size_limit()]
        decoded = " ".join(decoded.split()) if separator == " " else decoded
        cells = next(csv.reader([decoded], delimiter=separator, skipinitialspace=True), [])
        is_sentence = separator == " " and not any(map(is_value, cells[:2])) and len(cells) != width
        return [decoded] if is_sentence else cells

    rows = {n: row for n, row in enumerate(map(cells_of, tail)) if any(map(str.strip, row))}
    if not (count := count_notes(list(rows.values()), list(rows), width)):
        return text, []
    footer = b"\n".join(tail[list(rows)[-count] :])
    kept = content[: -len(footer)]
    line = kept.count(b"\n") + 1
    if footer.count(b'"') % 2 or line <= first_line:  # inside a quoted cell, or not under any data
        return text, []
    note = f"Skipped {counted(count, 'row')} of notes, from line {line}."
    return replace(text, content=kept), [note]


def _given_separator(given: str | None) -> str | None:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(given or "", given)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise UserError(
            f"{option('separator')} is {quoted(separator)}. Give one character, or tab."
        )
    return separator


def _guess_separator(text: _Text, plain_reading: bool) -> str:
    """The separator that gives the most rows of one length."""
    heads = {each: [cells for _, cells in text.head(each)] for each in SEPARATORS}

    def rows_of_usual_length(separator: str) -> int:
        rows = heads[separator]
        if not rows or (width := usual_length(rows)) == 1:
            return 0
        if separator == " " and not _is_spaced_numbers(rows):
            return 0
        if separator == "," and _is_column_of_decimals(rows):
            return 0
        return sum(len(row) == width for row in rows)

    best = max(SEPARATORS, key=rows_of_usual_length)
    is_tie = best == "\t" and rows_of_usual_length(" ") == rows_of_usual_length(best) > 0
    have_several = (any(map(_is_several_numbers, row)) for row in heads[best][1:])
    if is_tie and not plain_reading and all(have_several):
        return " "
    if rows_of_usual_length(best) or not (rows := heads[","]):
        return best
    # The file has one column, so choose a separator that it does not contain.
    return ";" if _is_column_of_decimals(rows) and any(len(row) == 2 for row in rows) else ","


def _is_column_of_decimals(rows: list[list[str]]) -> bool:
    """Whether one name stands above cells such as 1,5."""
    body = (",".join(row) for row in rows[1:])
    return len(rows[0]) == 1 and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body)


def _is_several_numbers(cell: str) -> bool:
    words = cell.split()
    return len(words) > 1 and all(map(is_number, words)) and not is_number(cell.strip())


def _is_spaced_numbers(rows: list[list[str]]) -> bool:
    last = rows[-1]
    if any(mark in cell for cell in last for mark in ",;|:"):
        return False
    return 2 * sum(map(is_value, last)) > len(last)


def _read_rows(text: _Text, separator: str, layout: Layout) -> tuple[pl.DataFrame, np.ndarray]:
    """Read row by row. This is slow, but can name the line of a fault."""
    records = itertools.islice(text.records(separator), layout.start, None)
    schema = dict.fromkeys(map(str, range(layout.width)), pl.String)
    chunks, lines = [pl.DataFrame(schema=schema)], []
    while chunk := list(itertools.islice(records, _CELLS_PER_CHUNK // layout.width + 1)):
        for line, cells in chunk:
            if len(cells) != layout.width:
                raise UserError(
                    f"{text.source}, line {line}: {quoted(separator.join(cells))} has "
                    f"{counted(len(cells), 'cell')}, but the table has "
                    f"{counted(layout.width, 'column')}. Correct or remove the line, quote cells "
                    f"that hold {separator!r}, or set {option('separator')}."
                )
            lines.append(line)
        check_size(text.source, len(lines), layout.width)
        frame = pl.DataFrame([cells for _, cells in chunk], schema=schema, orient="row")
        chunks.append(frame.select(pl.all().replace("", None)))
    return pl.concat(chunks), np.array(lines, dtype=np.int64)
