"""Turning columns of money, durations and the like into numbers, before their kinds are guessed."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from trainkit.common.text import listed, shortened
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.dates import looks_like_dates
from trainkit.inputs.table.frames import whole_if_possible
from trainkit.inputs.table.notations import CURRENCY, NOTATIONS, find_notation, is_notated
from trainkit.inputs.table.numbers import (
    NO_NUMBER,
    holds_durations,
    is_blank,
    is_number,
    parse_numbers,
    shared_unit,
)
from trainkit.inputs.table.table import Table, sample_of

_FEW_AMOUNTS = 10  # as few as these, such as races of 5K and 10K, serve as categories
_FEW_TIMES = 100  # and so do the hours or quarter hours of a day
_MULTIPLE = re.compile(r"\d(?:[kKM]|bn)$")  # unlike "300 K", which may be kelvin


def with_notations_parsed(table: Table, config: DataConfig) -> Table:
    labels = [*config.drop, *config.categories, *config.text, config.group]
    if config.objective == "classification":
        labels.append(config.target)
    skipped = {table.lookup(name) for name in labels if name}
    target = table.lookup(config.target) if config.target else table.names[-1]

    converted, conventions, meanings = {}, {}, dict[str, list[str]]()
    for name, dtype in table.cells.schema.items():
        if name in skipped or dtype not in (pl.String, pl.Time, pl.Duration, pl.Datetime):
            continue
        cells, unit, meaning = table.column(name), None, "durations in seconds"
        if not holds_durations(cells):
            if dtype == pl.Datetime:
                continue
            cells = cells.cast(pl.String)
            unit = _notation_of(sample_of(cells), name == target)
            if not unit or (config.date_format and looks_like_dates(cells, config.date_format)):
                continue
            meaning = NOTATIONS[unit].meaning
        way_out = f"leave the column out with data.drop=[{shortened(name)}]"
        if name == target:
            way_out = "set data.objective=classification"
        advice = f"Correct the cell, name it in data.blanks, or {way_out}."
        numbers = parse_numbers(table, name, config.decimal, unit=unit, advice=advice)
        converted[name] = whole_if_possible(pl.Series(name, numbers.values, nan_to_null=True))
        conventions[name] = numbers.decimal, unit
        meanings.setdefault(meaning, []).append(name)
    if not converted:
        return table
    notes = [
        f"Read as {what}: {listed(names)} (data.categories)." for what, names in meanings.items()
    ]
    frame = pl.DataFrame([converted.get(column.name, column) for column in table.cells])
    return replace(table, cells=frame, conventions=conventions, notes=[*table.notes, *notes])


def _notation_of(sample: Counter[str], is_target: bool) -> str | None:
    """The notation of a column that is numbers, and that would not be read as numbers without."""
    total, odd, words = sample.total(), {}, 0
    for cell, count in sample.items():
        if cell.lower() in NO_NUMBER:
            total -= count
        elif not is_number(cell):
            odd[cell] = count
            words += 0 if is_notated(cell) or is_blank(cell) else count
        if 10 * words > sample.total():  # free text ends here, early
            return None
    if (name := find_notation(odd, sample)) is None:
        return None
    odd = {cell: count for cell, count in odd.items() if not is_blank(cell)}
    pattern = NOTATIONS[name].pattern
    faults = sum(count for cell, count in odd.items() if not re.match(pattern, cell))
    if faults > total / 10 or all(map(is_blank, sample)):
        return None
    unit = shared_unit(cell for cell in sample if not is_blank(cell))
    are_multiples = all(map(_MULTIPLE.search, odd))
    if unit and not are_multiples and not (is_target and re.match(CURRENCY, unit)):
        return None
    few = _FEW_TIMES if any(":" in cell for cell in odd) else _FEW_AMOUNTS
    are_labels = len(sample) <= min(few, total / 2) and 10 * sum(odd.values()) > total
    return None if are_labels else name
