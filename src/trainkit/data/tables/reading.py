"""The one way in for a table, whatever holds it."""

import hashlib
import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trainkit.config.data import DataConfig
from trainkit.data.tables import frames
from trainkit.data.tables.delimited import SEPARATORS, read_delimited
from trainkit.data.tables.table import MAX_BYTES, Table, counted, fold
from trainkit.errors import UserError, did_you_mean

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_TOTALS = ("total", "totals", "total:", "grand total", "sum")


def read_table(
    source: Any, config: DataConfig, expected: Collection[str] = (), *, as_written: bool = True
) -> Table:
    """Read a path, a Polars or pandas frame, or a dict of columns.

    Of `config`, only the settings about the file's form matter. `expected` are column names that
    help to tell a header from data; data.target is always one. Unless `as_written`, plain
    numbers in a text file may come back parsed, which is faster.
    """
    if isinstance(source, str | os.PathLike):
        names = [*expected, config.target] if config.target else expected
        table = _without_empty_rows(_read_file(os.fspath(source), config, names, as_written))
        # Where known columns are matched by position, even an empty one holds its place.
        if len(table) and (table.header is not None or not expected):
            table = _without_empty_columns(table)
        table = _without_total(table)
    else:
        table = frames.read_frame(source)
        table = replace(table, digest=frames.digest_of(table.cells))
    if not len(table):
        raise UserError(f"{table.source} has no rows of data.")
    summary = f"Read {counted(len(table), 'row')} and {counted(len(table.names), 'column')}"
    if table.separator and table.separator != "," and len(table.names) > 1:
        between = SEPARATORS.get(table.separator, repr(table.separator))
        summary += f", separated by {between} (data.separator)"
    return replace(table, notes=[f"{summary}.", *table.notes])


def _read_file(
    source: str, config: DataConfig, expected: Collection[str], as_written: bool
) -> Table:
    content = _content(source)
    suffix = Path(source).suffix.lower()
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(hashlib.sha256, content)  # beside the parsing, as both are slow
        if suffix in _WORKBOOKS:
            table = frames.read_workbook(content, source, config, expected)
        elif suffix in _PARQUET:
            table = frames.read_parquet(content, source)
        else:
            table = read_delimited(content, source, config, expected, as_written)
    return replace(table, digest=digest.result().hexdigest())


def _content(source: str) -> bytes:
    try:
        path = Path(source).expanduser()
        if path.is_dir():
            raise UserError(f"{source} is a folder. Name a table, or use task=images.")
        if not path.exists():
            near = [other.name for other in path.parent.glob(f"*{path.suffix[-5:]}")]
            hint = did_you_mean(path.name, near) if near else "Check the path."
            raise UserError(f"{source} does not exist. {hint}")
        if path.stat().st_size > MAX_BYTES:
            raise UserError(
                f"{source} is past the limit of {MAX_BYTES >> 30} GB. Use a part of it."
            )
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror}.") from error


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
    if table.header is not None:  # without one, an inner column holds its place
        kept = [number for number in kept if not is_padding(number)]
    if len(kept) == len(table.names):
        return table
    header = table.header and [table.header[number] for number in kept]
    cells = pl.DataFrame([table.cells.to_series(number) for number in kept])
    return replace(table, cells=cells, header=header)


def _without_total(table: Table) -> Table:
    first = table.column(table.names[0])
    if len(table) > 2 and fold(str(first[-1])) in _TOTALS and (first == first[-1]).sum() == 1:
        note = f"Skipped the last row, a total (line {table.lines[-1]})."
        table = replace(table.where(table.lines < table.lines[-1]), notes=[*table.notes, note])
    return table


def _is_empty(cells: pl.Series) -> np.ndarray:
    if cells.dtype != pl.String:
        return cells.is_null().to_numpy()
    return (cells.str.strip_chars() == "").fill_null(True).to_numpy()
