"""Reading a Parquet file, or a folder of parts, with what pandas notes about its columns."""

import hashlib
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import orjson
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import counted, listed
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.frames import as_categories, table_of
from trainkit.inputs.table.packed import check_bytes, parquet_parts
from trainkit.inputs.table.table import Table, check_size


def read_parquet(
    content: bytes, source: str, config: DataConfig, expected: Collection[str]
) -> Table:
    cells = _read_part(content, source, config)
    return _without_index(cells, source, config, expected)


def read_parts(source: str, config: DataConfig, expected: Collection[str]) -> Table:
    folder = Path(source).expanduser()
    if not (parts := parquet_parts(folder)):
        raise UserError(
            f"{source} is a folder, not a table. Name a file, or a folder of only Parquet files; "
            "images need task=images."
        )
    check_bytes(source, sum(part.stat().st_size for part in parts))
    digest, frames, rows = hashlib.sha256(), list[pl.DataFrame](), 0
    for part in parts:
        content = part.read_bytes()
        cells = _read_part(content, str(part), config, rows)
        # A folder such as year=2024 holds a column that its files lack.
        keys = dict(n.split("=", 1) for n in part.relative_to(folder).parent.parts if "=" in n)
        for key, value in keys.items():
            if key not in cells:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                cells = cells.with_columns(pl.lit(cell, pl.String).alias(key))
        if frames and (differing := set(cells.columns) ^ set(frames[0].columns)):
            raise UserError(
                f"{part} and {parts[0]} differ in the columns {listed(sorted(differing))}, so "
                "they are not parts of one table. Name one file."
            )
        digest.update(repr(keys).encode() + hashlib.sha256(content).digest())
        frames.append(cells)
        rows += len(cells)
    with _readable(source):
        table = _without_index(pl.concat(frames, how="diagonal_relaxed"), source, config, expected)
    notes = [f"Joined {counted(len(parts), 'Parquet file')}.", *table.notes]
    return replace(table, notes=notes, digest=digest.hexdigest())


@contextmanager
def _readable(source: str) -> Iterator[None]:
    try:
        yield
    except (
        *(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError),
        *(ValueError, KeyError, TypeError),  # from damaged pandas metadata
    ) as error:
        raise UserError(f"{source} is not a readable Parquet file. Save it again.") from error


def _read_part(content: bytes, source: str, config: DataConfig, before: int = 0) -> pl.DataFrame:
    with _readable(source):
        scan = pl.scan_parquet(content)
        rows = before + scan.select(pl.len()).collect().item()
        check_size(source, rows, len(scan.collect_schema()))
        cells = scan.collect()
        pandas = pl.read_parquet_metadata(io.BytesIO(content)).get("pandas")
        if config.plain_reading or not pandas:
            return cells
        described = orjson.loads(pandas)["columns"]
        labels = {str(each["name"]) for each in described if each["pandas_type"] == "categorical"}
    return pl.DataFrame([as_categories(c) if c.name in labels else c for c in cells])


def _without_index(
    cells: pl.DataFrame, source: str, config: DataConfig, expected: Collection[str]
) -> Table:
    """As with a pandas frame itself, an index without a name is kept only if it is dates."""
    index = [
        name
        for name, dtype in cells.schema.items()
        if re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name)
        and not (config.plain_reading or dtype.is_temporal())
        and name not in (*expected, *config.drop, *config.numbers, config.time, config.group)
    ]
    notes = [f"Left out pandas' index: {listed(index)} (data.plain_reading)."] if index else []
    return replace(table_of(cells.drop(index).get_columns(), source), notes=notes)
