"""Sources whose cells already have types: workbooks and data frames."""

import hashlib
import logging
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from trainkit.common.errors import UserError, did_you_mean
from trainkit.common.text import listed, quoted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.labels import is_plain
from trainkit.inputs.table.layout import HEAD_ROWS, find_layout
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table, check_size, column_names


def read_workbook(
    content: bytes, source: str, config: DataConfig, expected: Collection[str]
) -> Table:
    import fastexcel

    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column
    try:
        book = fastexcel.read_excel(content)
        sheets = book.sheet_names
        if config.sheet is not None and config.sheet not in sheets:
            hint = did_you_mean(config.sheet, sheets)
            raise UserError(f"{source} has no sheet {quoted(config.sheet)}. {hint}")
        top_of = partial(book.load_sheet, header_row=None, skip_rows=0, n_rows=HEAD_ROWS)
        candidates = [config.sheet] if config.sheet else sheets
        tops = {name: top_of(name, dtypes="string") for name in candidates}
        shown = [name for name in tops if config.plain_reading or tops[name].visible == "visible"]
        # The largest, since a cover or a page of notes often comes first.
        sheet = max(shown or tops, key=lambda name: tops[name].total_height * tops[name].width)
        check_size(source, tops[sheet].total_height, tops[sheet].width)
        rows = ([cell or "" for cell in row] for row in tops[sheet].to_polars().rows())
        head = [(number, row) for number, row in enumerate(rows) if any(map(str.strip, row))]
        if not head:
            raise UserError(f"{source}: the sheet {quoted(sheet)} is empty. Set {option('sheet')}.")
        layout = find_layout([row for _, row in head], config, expected)
        above = head[layout.start - 1][0] + 1 if layout.start else 0
        # Read again below the header, because numbers turned to text would lose digits.
        load = partial(book.load_sheet, sheet, header_row=None, skip_rows=above)
        try:
            columns = load(schema_sample_rows=None).to_polars().get_columns()
        except fastexcel.UnsupportedColumnTypeCombinationError:  # a word among durations
            columns = load(dtypes="string").to_polars().get_columns()
        if not config.plain_reading and any(map(_mixes_in_durations, columns)):
            columns = list(map(_with_durations, columns, load(dtypes="duration").to_polars()))
        if any(map(_mixes_in_numbers, columns)):
            columns = list(map(_with_all_digits, columns, load(dtypes="float").to_polars()))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{source} is not a readable workbook ({cause}). Save it again.") from error

    cells = pl.DataFrame([whole_if_possible(column) for column in columns])
    cells.columns = column_names(layout.header, cells.width)
    notes = layout.notes
    if len(tops) > 1:
        visible = " visible" if len(shown) < len(tops) else ""
        choice = f"Took the largest{visible} sheet, {quoted(sheet)}, of {listed(sheets)}"
        notes = [f"{choice} ({option('sheet')}).", *notes]
    return Table(cells, np.arange(len(cells)) + above + 1, source, layout.header, notes)


def _mixes_in_durations(column: pl.Series) -> bool:
    """As text, a workbook's duration is a date at the start of its calendar."""
    first_days = r"^(?:1899-12-31|1900-01-01) .*[1-9]"
    return column.dtype == pl.String and column.str.contains(first_days).any()


def _with_durations(column: pl.Series, spans: pl.Series) -> pl.Series:
    if not _mixes_in_durations(column):
        return column
    return spans.dt.to_string("iso").zip_with(spans.is_not_null(), column).alias(column.name)


def _mixes_in_numbers(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.cast(pl.Float64, strict=False).count() > 0


def _with_all_digits(column: pl.Series, exact: pl.Series) -> pl.Series:
    """One word, such as "-", makes a column text, whose numbers keep only nine decimals."""
    if column.dtype != pl.String:
        return column
    is_rounded = (column.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(is_rounded, column).alias(column.name)


def whole_if_possible(column: pl.Series) -> pl.Series:
    """A workbook holds every number as a float, but shows the id 7 and not 7.0."""
    if not column.dtype.is_float():
        return column
    whole = column.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.Float64).equals(column) else column


def as_categories(cells: pl.Series) -> pl.Series:
    """A pandas categorical. Only one of whole numbers needs a type that says so."""
    if not is_plain(cells):
        return cells
    text = whole_if_possible(cells).cast(pl.String)
    return text.cast(pl.Categorical) if text.alias("").str.contains(r"^-?\d+$").all() else cells


def read_frame(frame: Any, source: str = "the data frame") -> Table:
    """A Polars or pandas frame, a mapping of names to columns or to values, or a list of rows."""
    if isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        check_size(source, len(frame), len(names))
        frame = {name: [row.get(name) for row in frame] for name in names}
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        columns = frame.get_columns()
    elif isinstance(frame, Mapping):
        columns = [_series(str(name), values) for name, values in frame.items()]
    elif hasattr(frame, "reset_index") and hasattr(frame, "columns"):
        if frame.index.dtype.kind == "M" or any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [_series(str(name), values) for name, values in frame.items()]
    else:
        raise UserError(
            f"Cannot read a table from a {type(frame).__name__}. Give a path, a data frame, a "
            "dict of columns or a list of dicts."
        )
    return table_of(columns, source)


def _series(name: str, values: Any) -> pl.Series:
    if hasattr(values, "isna"):  # pandas, which Polars converts only with pyarrow installed
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return pl.Series(name, values.to_numpy())
        is_categorical = values.dtype.name == "category"
        values = values.astype(object).where(values.notna(), None).tolist()
        if is_categorical:
            return as_categories(_series(name, values))
    elif isinstance(values, str) or not isinstance(values, Collection):
        values = [values]
    elif isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    try:
        return pl.Series(name, values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        # Of mixed types. As text, each cell is judged as it would be in a file.
        texts = pl.Series(name, [None if value is None else str(value) for value in values])
        are_numbers = set(map(type, values)) - {type(None)} == {int, float}
        return texts.cast(pl.Float64) if are_numbers else texts


def table_of(columns: list[pl.Series], source: str) -> Table:
    if len(lengths := {len(column) for column in columns}) != 1:
        raise UserError(f"{source} needs columns of one length, and has {sorted(lengths)}.")
    check_size(source, len(columns[0]), len(columns))
    header = [column.name for column in columns]
    names = column_names(header, len(header))
    cells = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return Table(cells, np.arange(len(cells)) + 1, source, header)


def digest_of(cells: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for column in cells:
        digest.update(column.name.encode())
        if column.dtype.is_numeric():
            digest.update(column.cast(pl.Float64).to_numpy().tobytes())
        else:
            digest.update(repr(column.to_list()).encode())
    return digest.hexdigest()
