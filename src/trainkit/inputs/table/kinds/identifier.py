"""Whole numbers that name things and do not measure them: row ids, and codes such as 007."""

import re

import polars as pl

from trainkit.inputs.table.columns import Column, LeftOut, RawColumn
from trainkit.inputs.table.kinds import category, number

ROW_ID = "row id"
ID_NAME = re.compile(r"(?i:(^|[\W_])id|^(index|idx|row|no\.?|nr\.?|#|unnamed: \d+))$|[a-z](Id|ID)$")
_PADDED = re.compile(r"0\d\d+")


def guess(raw: RawColumn) -> Column | LeftOut | None:
    """Numbers have to be parsed to tell, so it also returns those that turn out to be plain."""
    if not raw.is_numeric:
        return None
    column = number.parse(raw)
    if raw.config.date_format and raw.cells.dtype == pl.String:
        return column
    name, values, header = raw.name, column.values, raw.table.header
    if (values[:100] % 1 > 0).any():
        return column
    is_padded = raw.cells.dtype == pl.String and any(map(_PADDED.fullmatch, raw.sample))
    is_unnamed = header is not None and name.isdecimal() and name not in header
    is_named_id = bool(ID_NAME.search(name))
    low, span = values.min(), values.max() - values.min()  # NaN if any is blank
    # Rows without a target have gone by now, and left gaps in the numbering.
    is_dense = len(values) - 1 <= span < raw.rows_read
    if not (is_padded or is_named_id or is_unnamed or is_dense) or (values % 1 > 0).any():
        return column
    filled = pl.Series(values).drop_nans()
    distinct = filled.n_unique()
    row_id = LeftOut(name, ROW_ID, "data.numbers")
    if is_padded or is_named_id:
        reason = "named as an id" if is_named_id else "codes with leading zeros"
        return row_id if distinct > 0.9 * len(filled) else category.parse(raw, reason)
    counts_rows = low in (0, 1) or (len(values) >= 50 and not 1500 <= low <= 2100)  # not years
    return row_id if distinct == len(values) > 4 and (is_unnamed or counts_rows) else column
