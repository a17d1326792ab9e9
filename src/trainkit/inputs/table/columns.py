"""Guessing what each column is, and parsing it as that."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from trainkit.common.text import shortened
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.date_numbers import format_of_numbers
from trainkit.inputs.table.dates import looks_like_dates, parse_dates
from trainkit.inputs.table.labels import TRUTHS, Labels, as_text, is_plain, parse_labels
from trainkit.inputs.table.numbers import NO_NUMBER, is_number, parse_numbers, shared_unit
from trainkit.inputs.table.table import Table, sample_of, spread

SECONDS_PER_DAY = 86_400

_FEW_AMOUNTS = 10  # as few as these, such as "36 months" and "60 months", serve as categories
_PADDED = re.compile(r"0\d\d+")
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])id|^(index|idx|row|no\.?|nr\.?|#|unnamed: \d+))$|[a-z](Id|ID)$"
)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Literal["number", "boolean", "date", "category", "left out"]
    values: np.ndarray | Labels | None = None  # numbers, or dates in days, are NaN where blank
    convention: str | None = None  # the decimal mark, or the date format
    reason: str = ""  # why it is left out, or is not the kind that it might seem
    unit: str | None = None  # that follows each number

    @property
    def blank(self) -> np.ndarray:
        return self.values.codes < 0 if isinstance(self.values, Labels) else np.isnan(self.numbers)

    @property
    def numbers(self) -> np.ndarray:
        assert isinstance(self.values, np.ndarray)
        return self.values

    @property
    def labels(self) -> Labels:
        assert isinstance(self.values, Labels)
        return self.values


def guess_column(table: Table, name: str, config: DataConfig, rows_read: int) -> Column:
    """Parse a feature column as the kind that its cells suggest."""
    cells = table.column(name)
    if not is_plain(cells):
        return Column(name, "left out", reason="not numbers, dates or text")
    if cells.dtype == pl.Boolean:
        return Column(name, "boolean", parse_numbers(table, name).values)
    if cells.dtype in (pl.Categorical, pl.Enum):
        return _text_column(table, name, config)
    if format_of_numbers(name, cells):
        return date_column(table, name, config)
    if config.date_format and cells.dtype == pl.String and is_numeric(cells):
        # Only a format of digits alone, such as %Y%m%d, can match numbers.
        is_date = looks_like_dates(cells, config.date_format)
        return date_column(table, name, config) if is_date else number_column(table, name, config)
    if is_numeric(cells):
        column = number_column(table, name, config)
        return _as_identifier(table, column, rows_read) or column
    if looks_like_dates(cells, config.date_format):
        return date_column(table, name, config)
    return _text_column(table, name, config)


def is_numeric(cells: pl.Series) -> bool:
    """Whether a column is numbers, perhaps with some faults, and not text that holds a few."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    sample = spread(cells)
    if len(sample) and not sample.cast(pl.Float64, strict=False).null_count():
        return True
    filled = {cell: n for cell, n in sample_of(sample).items() if cell.lower() not in NO_NUMBER}
    if not filled:  # a sparse column can hide from the sample
        distinct = sample_of(cells.unique(maintain_order=True))
        filled = {cell: n for cell, n in distinct.items() if cell.lower() not in NO_NUMBER}
    words = [count for cell, count in filled.items() if not is_number(cell)]
    numbers = sum(filled.values()) - sum(words)
    if sum(words) <= max(numbers / 9, min(2, numbers / 2)):
        return numbers > 0
    # One or two words among many different numbers, such as "unknown" or "<0.1".
    return len(words) <= 2 and len(filled) > 12


def number_column(table: Table, name: str, config: DataConfig, booleans: bool = False) -> Column:
    shown = shortened(name)
    advice = (
        f"Correct the cell, leave the column out with data.drop=[{shown}], or take it as text "
        f"with data.categories=[{shown}]."
    )
    cells = table.column(name)
    unit = shared_unit(sample_of(cells)) if cells.dtype == pl.String else None
    numbers = parse_numbers(
        table,
        name,
        config.decimal,
        booleans=booleans,
        blanks=config.blanks,
        unit=unit,
        advice=advice,
    )
    return Column(name, "number", numbers.values, numbers.decimal, unit=unit)


def date_column(table: Table, name: str, config: DataConfig) -> Column:
    dates = parse_dates(table, name, config.date_format)
    return Column(name, "date", dates.seconds / SECONDS_PER_DAY, dates.format)


def _text_column(table: Table, name: str, config: DataConfig) -> Column:
    cells = as_text(table, name)
    sample = sample_of(cells)
    is_text = table.column(name).dtype == pl.String  # a frame's own categories stay categories
    if is_text and len(sample) > _FEW_AMOUNTS and shared_unit(sample):
        return number_column(table, name, config)
    if 2 * len(sample) > sample.total():  # the sample spares most columns the full count
        filled = cells.drop_nulls()
        distinct = filled.n_unique()
        if (distinct > 20 and 2 * distinct > len(filled)) or distinct == len(cells) > 4:
            return Column(name, "left out", reason="text that seldom repeats")
    labels = parse_labels(table, name)
    truth = [TRUTHS.get(spelling.lower()) for spelling in labels.spellings]
    if truth and None not in truth:
        return Column(name, "boolean", np.array([*truth, np.nan])[labels.codes])
    holds_numbers = any(map(is_number, sample))
    return Column(name, "category", labels, reason="numbers mixed with text" * holds_numbers)


def _as_identifier(table: Table, column: Column, rows_read: int) -> Column | None:
    """What a column of whole numbers is, if they name things and do not measure them."""
    name, values = column.name, column.numbers
    if (values[:100] % 1 > 0).any():
        return None
    cells = table.column(name)
    is_padded = cells.dtype == pl.String and any(map(_PADDED.fullmatch, sample_of(cells)))
    is_unnamed = table.header is not None and name.isdecimal() and name not in table.header
    is_named_id = bool(_ID_NAME.search(name))
    low, span = values.min(), np.ptp(values)  # NaN if any is blank
    # Rows without a target have gone by now, and left gaps in the numbering.
    is_dense = len(values) - 1 <= span < rows_read
    if not (is_padded or is_named_id or is_unnamed or is_dense) or (values % 1 > 0).any():
        return None
    filled = pl.Series(values).drop_nans()
    distinct = filled.n_unique()
    if is_padded or is_named_id:
        if distinct > 0.9 * len(filled):
            return Column(name, "left out", reason="row id")
        reason = "named as an id" if is_named_id else "codes with leading zeros"
        return Column(name, "category", parse_labels(table, name), reason=reason)
    counts_rows = low in (0, 1) or (len(values) >= 50 and not 1500 <= low <= 2100)  # not years
    if distinct == len(values) > 4 and (is_unnamed or counts_rows):
        return Column(name, "left out", reason="row id")
    return None
