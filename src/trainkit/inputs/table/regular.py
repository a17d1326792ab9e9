"""The fast path for text files: Polars reads them, and we check that no row was short."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.table import fold

_DECIMALS = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?|")
_WHOLE = re.compile(r"-?[1-9]\d{0,14}|0|")
_BEFORE_EMPTY_LINE = re.compile(rb"\n(?=\r?\n)")
# A quotation mark in the middle of a cell, as in 5" nail, would join lines that are separate rows.
_STRAY_QUOTE = re.compile(rb'"(?<=[^\n"]")[^\r\n"]')

Types = dict[int, type[pl.DataType]]


def number_types(head: Sequence[Sequence[str]], names: list[str], config: DataConfig) -> Types:
    """The columns that can be parsed as they are read, which saves time and memory."""
    if config.decimal == "," or config.date_format:
        return {}
    # These may be labels, whose spelling matters.
    named = (config.target, config.group, *config.categories, *config.text)
    labels = {fold(name) for name in named if name}
    types: Types = {}
    for number, cells in enumerate(zip(*head, strict=True)):
        if labels & {fold(names[number]), str(number)}:
            continue
        if all(map(_WHOLE.fullmatch, cells)):
            if len({len(cell) for cell in cells if cell}) > 1:  # codes have one length: 007, 123
                types[number] = pl.Int64
        elif "." in "".join(cells) and all(map(_DECIMALS.fullmatch, cells)):
            types[number] = pl.Float64
    return types


def read_regular(
    content: bytes, separator: str, width: int, first_line: int, types: Types
) -> tuple[pl.DataFrame, np.ndarray] | None:
    """The rows from `first_line` on and their lines, or None if only a slow reading can tell."""
    mark, has_quotes = separator.encode(), b'"' in content
    if len(mark) > 1 or (separator == " " and has_quotes):
        return None
    if has_quotes and (mark + b' "' in content or b'\n "' in content or b'  "' in content):
        return None  # Polars would keep the quotes of a cell that starts with a space
    if separator == " ":
        content = _with_single_spaces(content)
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            separator=separator,
            skip_lines=first_line - 1,
            schema={f"column_{n}": types.get(n, pl.String) for n in range(width)},
        )
    except pl.exceptions.PolarsError:
        return read_regular(content, separator, width, first_line, {}) if types else None

    def inside_cells(text: str) -> np.ndarray:
        if not has_quotes or len(types) == width:
            return np.zeros(len(cells), dtype=int)
        counts = pl.sum_horizontal(pl.col(pl.String).str.count_matches(text, literal=True))
        return cells.select(counts).to_series().to_numpy().astype(int)

    start, count = 0, len(cells)
    lines = np.arange(count) + first_line
    for _ in range(first_line - 1):
        start = content.find(b"\n", start) + 1
    extra = _line_count(content, start) - count if has_quotes else 0
    if extra:
        breaks = inside_cells("\n")
        if breaks.sum() != extra or _STRAY_QUOTE.search(content.replace(mark, b"\n"), start):
            return None
        lines += breaks.cumsum() - breaks
        cells = cells.with_columns(pl.col(pl.String).str.replace_all("\r\n", "\n", literal=True))
    # Polars pads short rows. Every line must be empty, or have all its separators.
    if cells.to_series(-1).null_count():
        if cells.to_series(0).null_count():
            count -= len(_BEFORE_EMPTY_LINE.findall(content, start))
        if content.count(mark, start) - inside_cells(separator).sum() != count * (width - 1):
            return None
    return cells, lines


def _line_count(content: bytes, start: int) -> int:
    return content.count(b"\n", start) + (not content.endswith(b"\n"))


def _with_single_spaces(content: bytes) -> bytes:
    content = content.removeprefix(b"\xef\xbb\xbf").translate(bytes.maketrans(b"\t\r", b"  "))
    while b"  " in content:  # several times faster than a regular expression
        content = content.replace(b"  ", b" ")
    return content.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
