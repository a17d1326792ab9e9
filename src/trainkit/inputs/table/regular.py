"""The fast path for text files: Polars reads them, and we check that no row was short."""

import re
from collections.abc import Sequence

import polars as pl

from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.table import fold

_DECIMALS = re.compile(r"-?\d+(\.\d*)?([eE][-+]?\d+)?|")
_WHOLE = re.compile(r"-?[1-9]\d{0,14}|0|")
_BEFORE_EMPTY_LINE = re.compile(rb"\n(?=\r?\n)")

Types = dict[int, type[pl.DataType]]


def number_types(head: Sequence[Sequence[str]], names: list[str], config: DataConfig) -> Types:
    """The columns that can be parsed as they are read, which saves time and memory."""
    if config.decimal == "," or config.date_format:
        return {}
    # These may be labels, whose spelling matters.
    labels = {fold(name) for name in (config.target, config.group, *config.categories) if name}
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
) -> pl.DataFrame | None:
    """The rows from `first_line` on, or None: Polars pads short rows, and numbers no lines."""
    mark, has_quotes = separator.encode(), b'"' in content
    if len(mark) > 1 or separator == " ":
        return None
    if has_quotes and (mark + b' "' in content or b'\n "' in content or b'  "' in content):
        return None  # Polars would keep the quotes of a cell that starts with a space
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

    start, count = 0, len(cells)
    for _ in range(first_line - 1):
        start = content.find(b"\n", start) + 1
    if has_quotes and content.count(b"\n", start) + (not content.endswith(b"\n")) != count:
        return None
    if cells.to_series(-1).null_count():
        # Every line must be empty, or have all its separators.
        if cells.to_series(0).null_count():
            count -= len(_BEFORE_EMPTY_LINE.findall(content, start))
        marks = content.count(mark, start)
        if has_quotes and len(types) < width:
            quoted = pl.col(pl.String).str.count_matches(separator, literal=True).sum()
            marks -= sum(cells.select(quoted).row(0))
        if marks != count * (width - 1):
            return None
    return cells
