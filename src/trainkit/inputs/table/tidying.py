"""Removing the rows and columns of a file that are not data."""

from dataclasses import replace

import numpy as np
import polars as pl

from trainkit.common.text import counted
from trainkit.inputs.table.footers import TAIL_ROWS, could_be_note, count_notes, count_totals
from trainkit.inputs.table.layout import is_value
from trainkit.inputs.table.table import Table


def tidied(table: Table, plain_reading: bool, keep_columns: bool) -> Table:
    table = _without_empty_rows(table)
    if len(table) and not keep_columns:
        table = _without_empty_columns(table)
    table = _without_repeated_headers(table)
    if not plain_reading:
        table = _without_last(table, _count_notes(table), "of notes")
    return _without_last(table, count_totals(table, not plain_reading), "of totals")


def _without_empty_rows(table: Table) -> Table:
    empty_rows = np.ones(len(table), dtype=bool)
    for name in table.names:
        if not empty_rows.any():
            break
        empty_rows &= _is_empty(table.column(name))
    return table.where(~empty_rows)


def _without_empty_columns(table: Table) -> Table:
    def is_padding(number: int) -> bool:
        is_named = table.header is not None and table.header[number].strip()
        return not is_named and bool(_is_empty(table.column(table.names[number])).all())

    kept = list(range(len(table.names)))
    while is_padding(kept[-1]):
        kept.pop()
    if table.header is not None:  # without one, columns go by position
        kept = [number for number in kept if not is_padding(number)]
    if len(kept) == len(table.names):
        return table
    header = table.header and [table.header[number] for number in kept]
    cells = pl.DataFrame([table.cells.to_series(number) for number in kept])
    return replace(table, cells=cells, header=header)


def _without_repeated_headers(table: Table) -> Table:
    """Concatenated files repeat their header."""
    if table.header is None or any(dtype != pl.String for dtype in table.cells.dtypes):
        return table
    is_header, counts = np.ones(len(table), dtype=bool), []
    columns = map(table.column, table.names)
    for cells, name in zip(columns, map(str.strip, table.header), strict=False):
        is_name = (cells.str.strip_chars("\ufeff ").fill_null("") == name).to_numpy()
        is_header &= is_name
        if not is_header.any():
            return table
        if not is_value(name):
            counts.append(is_name.sum())
    # If every name also occurs in other rows of its column, these rows are data.
    return _skipping(table, is_header, "like the header") if is_header.sum() in counts else table


def _count_notes(table: Table) -> int:
    def texts(count: int) -> list[list[str]]:
        rows = table.cells.tail(count).rows()
        return [["" if cell is None else str(cell) for cell in row] for row in rows]

    if len(table) < 3 or not could_be_note(texts(1)[0], len(table.names)):
        return 0
    return count_notes(texts(TAIL_ROWS), table.lines[-TAIL_ROWS:].tolist(), len(table.names))


def _without_last(table: Table, count: int, what: str) -> Table:
    return _skipping(table, np.arange(len(table)) >= len(table) - count, what) if count else table


def _skipping(table: Table, skipped: np.ndarray, what: str) -> Table:
    first = table.position(int(skipped.argmax()))
    note = f"Skipped {counted(int(skipped.sum()), 'row')} {what}, from {first}."
    return replace(table.where(~skipped), notes=[*table.notes, note])


def _is_empty(cells: pl.Series) -> np.ndarray:
    if cells.dtype != pl.String:
        return cells.is_null().to_numpy()
    return (cells.str.strip_chars() == "").fill_null(True).to_numpy()
