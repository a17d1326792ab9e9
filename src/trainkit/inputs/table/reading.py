"""Reading a table from any file or data frame."""

import hashlib
import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.text import counted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import frames
from trainkit.inputs.table.delimited import SEPARATORS, read_delimited
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import MAX_BYTES, Table
from trainkit.inputs.table.tidying import tidied

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_UNREAD = (".gz", ".bz2", ".xz", ".zip", ".json", ".jsonl", ".feather", ".pkl", ".npy", ".numbers")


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
        table = _read_file(os.fspath(source), config, names, as_written)
        # Columns may be matched by position, so keep the empty ones.
        table = tidied(table, keep_columns=table.header is None and bool(expected))
    else:
        table = frames.read_frame(source)
        table = replace(table, digest=frames.digest_of(table.cells))
    if not len(table):
        raise UserError(f"{table.source} has no rows of data.")
    summary = f"Read {counted(len(table), 'row')} and {counted(len(table.names), 'column')}"
    if table.separator and table.separator != "," and len(table.names) > 1:
        between = SEPARATORS.get(table.separator, repr(table.separator))
        summary += f", separated by {between} ({option('separator')})"
    return replace(table, notes=[f"{summary}.", *table.notes])


def _read_file(
    source: str, config: DataConfig, expected: Collection[str], as_written: bool
) -> Table:
    content = _read_bytes(source)
    suffix = Path(source).suffix.lower()
    if suffix in _UNREAD:
        raise UserError(
            f"{source}: {suffix} files are not read. Unpack it, or save it as CSV, Parquet or xlsx."
        )
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(hashlib.sha256, content)  # hash while parsing: both are slow
        if suffix in _WORKBOOKS:
            table = frames.read_workbook(content, source, config, expected)
        elif suffix in _PARQUET:
            table = frames.read_parquet(content, source)
        else:
            table = read_delimited(content, source, config, expected, as_written)
    return replace(table, digest=digest.result().hexdigest())


def _read_bytes(source: str) -> bytes:
    try:
        path = Path(source).expanduser()
        if path.is_dir():
            raise UserError(
                f"{source} is a folder, not a table. Name a file; images need task=images."
            )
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
