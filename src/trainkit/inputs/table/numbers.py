"""Cells as numbers, in the conventions that people write them in."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

import numpy as np
import polars as pl

from trainkit.inputs.table.labels import NO_LABEL, TRUTHS, as_text
from trainkit.inputs.table.notations import BLANK_MARK, NOTATIONS, find_notation
from trainkit.inputs.table.settings import option
from trainkit.inputs.table.table import Table, sample_of, spread, without_marks

NO_NUMBER = frozenset(
    {*map(str.lower, NO_LABEL), "none", "missing", "n.a.", ".", "-", "--", "–", "—"}
)
LARGEST = 1e100  # so that squares and their sums stay finite

_WORKBOOK_DAY_ZERO = datetime(1899, 12, 31)
_CURRENCY = "[$€£¥₹]"
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is about one, or about a thousand
_WITH_A_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s*([^\d\s.,]\D*)")


@dataclass(frozen=True, eq=False)
class Numbers:
    values: np.ndarray  # float64, NaN where blank
    decimal: str | None = None  # the decimal mark, if any cell has one
    unit: str | None = None  # as given, or else the name of the notation that was found


def parse_numbers(
    table: Table,
    name: str,
    decimal: str | None = None,
    *,
    usual_decimal: str | None = None,
    booleans: bool = False,
    blanks: Sequence[float | str] = (),
    unit: str | None = None,
    advice: str = "Correct the cell.",
) -> Numbers:
    """Parse a column, or raise an error that names its first malformed cell.

    The decimal mark is `decimal`, else what the column shows, else what the table shows, else
    `usual_decimal`. With `booleans`, a column of flags may say yes and no for 1 and 0. `blanks`
    are numbers and words that stand for a missing value. `unit` is a word that may follow each
    number, or one of `NOTATIONS`; by default the cells decide. `advice` ends the error.
    """
    cells = table.column(name)
    malformed = np.empty(0, dtype=int)
    if holds_durations(cells):
        spans = cells if cells.dtype == pl.Duration else cells - _WORKBOOK_DAY_ZERO
        values = spans.dt.total_seconds(fractional=True).to_numpy()
    elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        if name in table.conventions:
            decimal, unit = table.conventions[name]
        elif table.separator and cells.dtype.is_float():  # parsed as it was read
            decimal = "."
        values = cells.cast(pl.Float64).to_numpy()
    else:
        cells, given = without_marks(as_text(table, name), blanks), decimal
        if unit not in NOTATIONS:
            if unit:
                cells = cells.str.replace(rf"(\d)\s*{pl.escape_regex(unit)}\s*$", "${1}")
            decimal = given or _decimal_of(table, name, cells, usual_decimal)
            values, malformed = _parse_text(cells, decimal or ".", booleans)
            if len(malformed) and not unit:
                unit = find_notation(sample_of(cells.gather(malformed)), sample_of(cells))
        if unit in NOTATIONS:
            values, malformed, decimal = _parse_notation(
                table, name, cells, unit, given, usual_decimal
            )
    if len(malformed):
        others = np.count_nonzero(~np.isnan(values))
        unlike = f", unlike {others:,} other cells" if others > 1 else ""
        raise table.error(malformed[0], name, f"is not a number{unlike}. {advice}")
    if blanks:
        codes = pl.Series(list(map(str, blanks))).cast(pl.Float64, strict=False).to_numpy()
        values = np.where(np.isin(values, codes), np.nan, values)
    if (too_large := np.abs(values) > LARGEST).any():
        problem = f"is infinite or beyond {LARGEST:g}. Correct the cell, or leave it blank."
        raise table.error(int(too_large.argmax()), name, problem)
    return Numbers(values, decimal, unit)


def holds_durations(cells: pl.Series) -> bool:
    """Whether a column's type says so. A workbook keeps 2:01:31 as a time on its day zero."""
    if cells.dtype == pl.Datetime(time_unit="ms"):
        return cells.dt.date().drop_nulls().unique().to_list() == [_WORKBOOK_DAY_ZERO.date()]
    return cells.dtype == pl.Duration


def is_blank(cell: str) -> bool:
    """Whether a trimmed cell stands for a missing number."""
    return cell.lower() in NO_NUMBER or bool(re.fullmatch(BLANK_MARK, cell))


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number in either convention."""
    return bool(_any_number().fullmatch(cell))


def shared_unit(cells: Iterable[str]) -> str | None:
    """The "kg" of trimmed cells that are all blank or like "40 kg"."""
    unit = None
    for cell in cells:
        if cell.lower() not in NO_NUMBER:
            amount = _WITH_A_UNIT.fullmatch(cell)
            if not amount or is_number(cell) or unit not in (None, amount[1]):
                return None
            unit = amount[1]
    return unit


@cache
def _any_number() -> re.Pattern[str]:
    digits = "|".join(_pattern(mark)[1:-1] for mark in ".,")
    amount = rf"[-+−–(]?(?:{_CURRENCY}\s*)?(?:{digits})\s*(?:{_CURRENCY}|%)?[-)]?"
    return re.compile(rf"(?=.*\d){amount}|[+-]?inf(?:inity)?", re.IGNORECASE)


def _parse_notation(
    table: Table, name: str, cells: pl.Series, notation: str, decimal: str | None, usual: str | None
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """As `_parse_text`, and the decimal mark. Plain numbers may stand among the others."""
    text = pl.col("cell").str.strip_chars()
    number, factor = NOTATIONS[notation].rewrite(text)
    rewritten = (
        cells.to_frame("cell")
        .lazy()
        .select(
            number=pl.coalesce(number, text),
            factor=pl.when(number.is_not_null()).then(factor).otherwise(1.0),
        )
        .collect()
    )
    decimal = decimal or _decimal_of(table, name, rewritten["number"], usual)
    values, malformed = _parse_text(rewritten["number"], decimal or ".")
    factors = rewritten["factor"].to_numpy()
    # 66.26 * 1000 is not quite 66260.
    values = np.where(np.abs(factors) > 1, (values * factors).round(9), values * factors)
    return values, malformed, decimal


def _parse_text(
    cells: pl.Series, decimal: str, booleans: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The values, and the rows that are neither numbers nor blank."""
    plain = cells
    if decimal == ",":  # a point becomes a letter, so that cell fails the plain cast
        plain = cells.str.replace_many([".", ","], ["x", "."])
    quick = plain.cast(pl.Float64, strict=False)
    if quick.null_count() == cells.null_count():
        return quick.to_numpy(), np.empty(0, dtype=int)

    values = quick.to_numpy(writable=True)
    booleans = booleans and bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
    rows = np.flatnonzero((quick.is_null() & cells.is_not_null()).to_numpy())
    formatted = cells.gather(rows).to_frame("cell").select(_parse_formatted(decimal, booleans))
    values[rows] = formatted["value"].to_numpy()
    return values, rows[formatted["malformed"].to_numpy()]


@cache
def _parse_formatted(decimal: str, booleans: bool) -> list[pl.Expr]:
    text = pl.col("cell").str.strip_chars().str.to_lowercase()
    bare = _bare(text)
    digits = bare.str.replace_all(_separator(decimal), "").str.replace(",", ".", literal=True)
    is_well_formed = bare.str.contains(_pattern(decimal))
    value: pl.Expr = pl.when(is_well_formed).then(digits.cast(pl.Float64, strict=False))
    value = pl.when(text.str.ends_with("%")).then(value / 100).otherwise(value)
    # Amounts in two currencies are not on one scale.
    symbol = text.str.extract(f"({_CURRENCY})")
    value = pl.when((symbol == symbol.drop_nulls().first()).fill_null(True)).then(value)
    if booleans:
        value = value.fill_null(text.replace_strict(TRUTHS, default=None))
    is_mark = pl.col("cell").str.strip_chars().str.contains(f"^(?:{BLANK_MARK})$")
    malformed = value.is_null() & ~text.is_in(list(NO_NUMBER)) & ~is_mark
    return [value.alias("value"), malformed.alias("malformed")]


def _bare(text: pl.Expr) -> pl.Expr:
    """Without a currency or a percent sign, and with a plain minus in front for −1, 1- and (1)."""
    return (
        text.str.replace(rf"^([-+−(]?){_CURRENCY}\s*|\s*(?:{_CURRENCY}|%)$", "${1}")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^[−–](.*)$|^(\d.*)-$", "-${1}${2}")
    )


def _separator(decimal: str) -> str:
    """What may stand between thousands."""
    return r"[,'’\s]" if decimal == "." else r"[.'’\s]"


def _pattern(decimal: str) -> str:
    between = _separator(decimal)
    grouped = rf"[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return rf"^[+-]?(?:{grouped}|[0-9]*)(?:[{decimal}][0-9]*)?(?:e[+-]?[0-9]+)?$"


def _decimal_of(table: Table, name: str, cells: pl.Series, usual: str | None) -> str | None:
    head = cells.slice(0, 50)
    is_plain = head.cast(pl.Float64, strict=False).null_count() == head.null_count() < len(head)
    if is_plain and table.separator in (",", None) and usual != ",":
        return "."
    marked = cells.filter(cells.str.contains_any([".", ","]))
    if marked.is_empty():
        return None
    shown = _shown_decimal(spread(marked)) or _table_decimal(table) or usual
    if shown is None and table.separator != ",":
        ambiguous = cells.to_frame("cell").select(_bare(pl.col("cell").str.strip_chars()))["cell"]
        ambiguous = ambiguous.str.contains(_AMBIGUOUS)
        if table.separator != ";":  # only there is a point likely to stand between thousands
            ambiguous &= cells.str.contains(",", literal=True)
        if ambiguous.any():
            raise table.error(
                ambiguous.arg_max() or 0,
                name,
                "may have a decimal mark or a thousands separator. Name the decimal mark with "
                f"{option('decimal')}=. or {option('decimal')}=,",
            )
    return shown or "."


def _shown_decimal(cells: pl.Series) -> str | None:
    """The mark under which more cells are numbers."""
    bare = _bare(pl.col("cell").str.strip_chars().str.to_lowercase())
    counts = (bare.str.contains(_pattern(mark)).sum().alias(mark) for mark in ".,")
    point, comma = cells.to_frame("cell").select(counts).row(0)
    return None if point == comma else "." if point > comma else ","


def _table_decimal(table: Table) -> str | None:
    head = table.cells.head(100)[:, :200]
    texts = [column.alias("") for column in head if column.dtype == pl.String]
    if any(mark == "," for mark, _ in table.conventions.values()):
        return ","
    floats = {name for name, dtype in head.schema.items() if dtype.is_float()}
    if table.separator and floats.difference(table.conventions):  # parsed as they were read
        return "."
    return _shown_decimal(pl.concat(texts)) if texts else None
