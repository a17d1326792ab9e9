"""Predictions as CSV that a spreadsheet opens without running any of it."""

import csv
import io
from typing import BinaryIO

import orjson
import polars as pl

from trainkit.common.text import FORMULA, SIGNED_NUMBER, spreadsheet_safe
from trainkit.inputs.table.labels import is_plain


def write_csv(frame: pl.DataFrame, file: BinaryIO) -> None:
    header = io.StringIO()
    # The usual line end makes the writer quote a name that holds either of its characters.
    csv.writer(header).writerow(map(spreadsheet_safe, frame.columns))
    file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    # By number, because Polars takes names such as "*" for patterns.
    cells = pl.DataFrame([_safe(column.alias(str(n))) for n, column in enumerate(frame)])
    cells.write_csv(file, include_header=False, datetime_format="%Y-%m-%d %H:%M:%S%.f")


def _safe(column: pl.Series) -> pl.Series:
    if not is_plain(column):  # Parquet has types that CSV lacks
        texts = [None if cell is None else _spelled(cell) for cell in column.to_list()]
        column = pl.Series(column.name, texts, pl.String)
    if column.dtype == pl.Datetime and column.dtype.time_zone:  # type: ignore[attr-defined]
        return column.cast(pl.String)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = pl.first().cast(pl.String)
    is_formula = text.str.contains(FORMULA) & ~text.str.contains(SIGNED_NUMBER)
    escaped = pl.when(is_formula).then("'" + text).otherwise(text)
    return column.to_frame().select(escaped.alias(column.name)).to_series()


def _spelled(cell: object) -> str:
    return orjson.dumps(cell, default=str).decode() if isinstance(cell, list | dict) else str(cell)
