"""Removing the rows and columns of a file that are not data."""

from dataclasses import replace

import numpy as np
import polars as pl

from trainkit.common.text import counted
from trainkit.inputs.table.layout import is_value
from trainkit.inputs.table.table import Table, fold

_TOTALS = {"total", "totals", "grand total", "sum"}
# These are ordinary labels too, so they count only beside a total.
_SUMMARIES = _TOTALS | {"subtotal", "average", "mean", "median", "min", "max", "count"}


def tidied(table: Table, keep_columns: bool) -> Table:
    table = _without_empty_rows(table)
    if len(table) and not keep_columns:
        table = _without_empty_columns(table)
    return _without_totals(_without_repeated_headers(table))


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
    for cells, name in zip(table.cells, map(str.strip, table.header), strict=False):
        is_name = (cells.str.strip_chars("\ufeff ").fill_null("") == name).to_numpy()
        is_header &= is_name
        if not is_header.any():
            return table
        if not is_value(name):
            counts.append(is_name.sum())
    # If every name also occurs in other rows of its column, these rows are data.
    return _skipping(table, is_header, "like the header") if is_header.sum() in counts else table


def _without_totals(table: Table) -> Table:
    words: list[str] = []
    while len(table) - len(words) > 2 and (word := _summary_word(table, -1 - len(words))):
        words.append(word)
    if _TOTALS.isdisjoint(words):
        return table
    return _skipping(table, np.arange(len(table)) >= len(table) - len(words), "of totals")


def _summary_word(table: Table, row: int) -> str | None:
    """The word such as "total" that a row starts with, if no other row has it there."""
    for cells in map(table.column, table.names):
        if cells[row] is not None and (word := fold(str(cells[row])).removesuffix(":")):
            return word if word in _SUMMARIES and (cells == cells[row]).sum() == 1 else None
    return None


def _skipping(table: Table, skipped: np.ndarray, what: str) -> Table:
    first = table.position(int(skipped.argmax()))
    note = f"Skipped {counted(int(skipped.sum()), 'row')} {what}, from {first}."
    return replace(table.where(~skipped), notes=[*table.notes, note])


def _is_empty(cells: pl.Series) -> np.ndarray:
    if cells.dtype != pl.String:
        return cells.is_null().to_numpy()
    return (cells.str.strip_chars() == "").fill_null(True).to_numpy()
