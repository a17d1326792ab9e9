"""Reading a table from any file or data frame."""

import hashlib
import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainkit.common.errors import UserError
from trainkit.common.text import counted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import frames
from trainkit.inputs.table.conversion import with_notations_parsed
from trainkit.inputs.table.delimited import SEPARATORS, read_delimited
from trainkit.inputs.table.json_tables import read_json
from trainkit.inputs.table.packed import PARQUET, unpacked
from trainkit.inputs.table.parquet import read_parquet, read_parts
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.tidying import tidied

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
_UNREAD = (
    *(".gz", ".bz2", ".xz", ".zip"),  # inside another archive
    *(".zst", ".7z", ".rar", ".feather", ".pkl", ".npy", ".numbers"),
)


def read_table(
    source: Any, config: DataConfig, expected: Collection[str] = (), *, as_written: bool = True
) -> Table:
    """Read a path, a Polars or pandas frame, or a dict of columns.

    Of `config`, only the settings about the file's form matter. `expected` are column names that
    help to tell a header from data; data.target is always one. Unless `as_written`, text
    that holds numbers may come back parsed: plain numbers for speed, and notations such as 66K so
    that they are not taken for labels.
    """
    if isinstance(source, str | os.PathLike):
        names = [*expected, config.target] if config.target else expected
        table = _read_path(os.fspath(source), config, names, as_written)
        # Columns may be matched by position, so keep the empty ones.
        keep_columns = table.header is None and bool(expected)
        table = tidied(table, config.plain_reading, keep_columns)
    else:
        table = frames.read_frame(source)
        table = replace(table, digest=frames.digest_of(table.cells))
    if not len(table):
        raise UserError(f"{table.source} has no rows of data.")
    table = table.with_blanks(config.blanks)
    if not (as_written or config.plain_reading):
        table = with_notations_parsed(table, config)
    summary = f"Read {counted(len(table), 'row')} and {counted(len(table.names), 'column')}"
    if table.separator and table.separator != "," and len(table.names) > 1:
        between = SEPARATORS.get(table.separator, repr(table.separator))
        summary += f", separated by {between} ({option('separator')})"
    return replace(table, notes=[f"{summary}.", *table.notes])


def _read_path(
    source: str, config: DataConfig, expected: Collection[str], as_written: bool
) -> Table:
    try:
        if Path(source).expanduser().is_dir():
            return read_parts(source, config, expected)
        content, suffix, notes = unpacked(source)
    except OSError as error:
        raise UserError(f"Cannot read {source}: {error.strerror}.") from error
    if suffix in _UNREAD:
        raise UserError(
            f"{source}: {suffix} files are not read. Unpack it, or save it as CSV, Parquet or xlsx."
        )
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(hashlib.sha256, content)  # hash while parsing: both are slow
        if suffix in _WORKBOOKS:
            table = frames.read_workbook(content, source, config, expected)
        elif suffix in PARQUET:
            table = read_parquet(content, source, config, expected)
        elif suffix in _JSON:
            table = read_json(content, source)
        else:
            table = read_delimited(content, source, config, expected, as_written)
    return replace(table, digest=digest.result().hexdigest(), notes=[*notes, *table.notes])
