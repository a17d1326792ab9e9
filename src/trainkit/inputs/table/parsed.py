"""A table parsed once into columns, ready for any number of splits."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.text import counted, quoted
from trainkit.inputs.outliers import Outliers, codes_note, find_outliers
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Column, LeftOut, RawColumn
from trainkit.inputs.table.copies import copy_groups, with_identities
from trainkit.inputs.table.dates import looks_like_dates
from trainkit.inputs.table.encoder import blank_error
from trainkit.inputs.table.kinds import PARSERS, category, date, guess_column, number
from trainkit.inputs.table.kinds.identifier import ROW_ID
from trainkit.inputs.table.splitting.guess import SplitBy, guess_split
from trainkit.inputs.table.splitting.times import is_event_time
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.target import TargetColumn, read_target
from trainkit.inputs.table.target_codes import Context
from trainkit.inputs.table.threads import in_threads
from trainkit.inputs.table.weights import read_weights, weights_note


@dataclass(frozen=True, eq=False)
class ParsedTable:
    source: str
    names: list[str]
    has_header: bool
    digest: str
    index: np.ndarray  # each row's place among the rows that were read
    target: TargetColumn
    features: list[Column]
    left_out: list[LeftOut]
    split_by: SplitBy | None
    copies: np.ndarray | None  # a number that equal rows share, if nothing else decides the split
    notes: list[str]
    outliers: list[Outliers]
    weight_column: str | None
    weights: np.ndarray | None


def parse_table(table: Table, config: DataConfig) -> ParsedTable:
    target_name = table.find(config.target) if config.target is not None else table.names[-1]
    target = read_target(table, target_name, config, partial(_context, table, target_name, config))
    keep, notes = target.filled, [*table.notes, *target.notes]
    if not keep.all():
        notes.append(f"Left out {counted(int((~keep).sum()), 'row')} with no target.")
    weight_column, weights = None, None
    if config.weight is not None:
        weight_column = table.find(config.weight, "data.weight")
        if weight_column == target_name:
            raise UserError("data.weight names the target. Name another column, or a copy of it.")
        weights = read_weights(table, weight_column, keep, config.decimal)
        notes.append(weights_note(weight_column, weights[keep]))
        keep = weights > 0
    labelled = table.where(keep)
    target = target.where(keep)
    columns, guessed = _parse_columns(labelled, target_name, config, rows_read=len(table))
    if config.source == "fit":
        columns = _for_a_line(labelled, columns, config)
    split_by = _as_set(labelled, config)
    # With a file of validation rows, the user has made the split.
    may_guess = config.split == "auto" and config.source == "table" and not config.val_path
    if not split_by and may_guess:
        split_by = guess_split(guessed, target)
    if split_by and split_by.note and split_by.groups is not None:
        left_out = LeftOut(split_by.column, "it makes the groups")
        columns = [left_out if column.name == left_out.name else column for column in columns]
    features = [column for column in columns if isinstance(column, Column)]
    if config.missing == "error":
        for column in features:
            if column.blank.any():
                raise blank_error(labelled, column.name, column.blank)

    numbers = [column for column in features if isinstance(column, number.NumberColumn)]
    notes += codes_note({target_name: target.missing} | {c.name: c.codes for c in numbers})

    copies = None
    if split_by:
        notes += filter(None, [split_by.note])
    else:
        copies, repeats = copy_groups([c.comparable() for c in features], target.values)
        if repeats:
            fate = "as chance would give" if copies is None else "kept on its side"
            notes.append(f"Rows that repeat an earlier one's values: {repeats:,}, {fate}.")
        for column in features:
            if (identities := column.identities()) is not None and identities.any():
                copies = with_identities(copies, identities)
                notes.append(f"Rows with the same long {quoted(column.name)} stay on one side.")
    return ParsedTable(
        source=table.source,
        names=table.names,
        has_header=table.header is not None,
        digest=table.digest,
        index=np.flatnonzero(keep),
        target=target,
        features=features,
        left_out=[column for column in columns if isinstance(column, LeftOut)],
        split_by=split_by,
        copies=copies,
        notes=notes,
        outliers=_outliers(labelled, target, [] if number.tames(config) else numbers),
        weight_column=weight_column,
        weights=None if weights is None else weights[keep],
    )


def _context(table: Table, target: str, config: DataConfig, rows: np.ndarray) -> Context:
    columns, _ = _parse_columns(table.where(rows), target, config, rows_read=len(table))
    features = [column for column in columns if isinstance(column, Column)]
    # A time would predict an outage too, so it is kept apart from the other columns.
    times = [column for column in features if is_event_time(column)]
    others = [np.where(c.blank, np.nan, c.comparable()) for c in features if c not in times]
    return Context(others, times[0].comparable() if times else None)


def _outliers(
    table: Table, target: TargetColumn, features: list[number.NumberColumn]
) -> list[Outliers]:
    sizes = target.target.magnitudes(target.values)
    numbers = [] if sizes is None else [(target.target.name, sizes)]
    numbers += [(column.name, column.values) for column in features]
    found = in_threads(lambda named: find_outliers(*named, table.position), numbers, len(table))
    return list(filter(None, found))


def _parse_columns(
    table: Table, target: str, config: DataConfig, rows_read: int
) -> tuple[list[Column | LeftOut], list[tuple[RawColumn, Column | LeftOut]]]:
    """Every column but the target; and those that no setting names, with their cells."""
    told: dict[str, str] = {}
    for setting in ("drop", *PARSERS):
        for given in getattr(config, setting):
            name = table.find(given, f"data.{setting}")
            if name == target:
                raise UserError(
                    f"data.{setting} names the target, {quoted(name)}. Remove it from there; "
                    "data.objective says how the target is taken."
                )
            if told.setdefault(name, setting) != setting:
                raise UserError(f"data.{told[name]} and data.{setting} both name {quoted(name)}.")
    if config.weight is not None:  # which new rows need not have
        told.setdefault(table.find(config.weight, "data.weight"), "weight")
    if config.group is not None:
        # No group is on both sides, so its name could only be memorised.
        told.setdefault(table.find(config.group, "data.group"), "group")

    time = None if config.time is None else table.find(config.time, "data.time")

    def parse(raw: RawColumn) -> Column | LeftOut:
        name = raw.name
        if setting := told.get(name):
            return PARSERS[setting](raw) if setting in PARSERS else LeftOut(name, f"data.{setting}")
        column = guess_column(raw)
        # A time may count the rows, as an id does.
        return number.parse(raw) if name == time and _is_row_id(column) else column

    raws = [RawColumn(table, name, config, rows_read) for name in table.names if name != target]
    columns = in_threads(parse, raws, len(table))
    return columns, [pair for pair in zip(raws, columns, strict=True) if pair[0].name not in told]


def _is_row_id(column: Column | LeftOut) -> bool:
    return isinstance(column, LeftOut) and column.reason == ROW_ID


def _for_a_line(
    table: Table, columns: list[Column | LeftOut], config: DataConfig
) -> list[Column | LeftOut]:
    """Keep x though it counts 1, 2, 3 as an id does, and refuse to invent a point's x."""
    axes = (number.NumberColumn, date.DateColumn)
    if not any(isinstance(column, axes) for column in columns):
        columns = [
            number.parse(RawColumn(table, c.name, config, len(table))) if _is_row_id(c) else c
            for c in columns
        ]
    for column in columns:
        if isinstance(column, axes):
            _refuse_blanks(table, column, "leaves its point without an x")
    return columns


def _as_set(table: Table, config: DataConfig) -> SplitBy | None:
    if config.time is not None:
        name = table.find(config.time, "data.time")
        return SplitBy(name, times=_times(table, name, config))
    if config.group is not None:
        name = table.find(config.group, "data.group")
        return SplitBy(name, groups=_groups(table, name, config))
    return None


def _times(table: Table, name: str, config: DataConfig) -> np.ndarray:
    raw = RawColumn(table, name, config, len(table))
    is_number = raw.is_numeric and not looks_like_dates(raw.cells, config.date_format)
    column = number.parse(raw) if is_number else date.parse(raw)
    _refuse_blanks(table, column, "gives its row no place in time")
    return column.values


def _groups(table: Table, name: str, config: DataConfig) -> np.ndarray:
    column = category.parse(RawColumn(table, name, config, len(table)))
    _refuse_blanks(table, column, "puts its row in no group")
    return column.comparable()


def _refuse_blanks(table: Table, column: Column, effect: str) -> None:
    if column.blank.any():
        problem = f"{effect}. Fill it in, or remove the line."
        raise table.error(int(column.blank.argmax()), column.name, problem)
