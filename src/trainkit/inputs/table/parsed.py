"""A table parsed once into columns, ready for any number of splits."""

from dataclasses import dataclass

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.text import counted, quoted
from trainkit.inputs.outliers import Outliers, find_outliers
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import (
    Column,
    date_column,
    guess_column,
    is_numeric,
    number_column,
)
from trainkit.inputs.table.copies import copy_groups
from trainkit.inputs.table.dates import looks_like_dates
from trainkit.inputs.table.encoder import blank_error
from trainkit.inputs.table.labels import Labels, look_up, parse_labels, tally
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.target import TargetColumn, read_target
from trainkit.inputs.table.threads import each


@dataclass(frozen=True, eq=False)
class ParsedTable:
    source: str
    names: list[str]
    has_header: bool
    digest: str
    index: np.ndarray  # each row's place among the rows that were read
    target: TargetColumn
    features: list[Column]
    left_out: list[Column]
    groups: np.ndarray | None
    times: np.ndarray | None
    notes: list[str]
    outliers: list[Outliers]


def parse_table(table: Table, config: DataConfig) -> ParsedTable:
    target_name = table.find(config.target) if config.target is not None else table.names[-1]
    target = read_target(table, target_name, config)
    keep, notes = target.filled, list(table.notes)
    if not keep.all():
        notes.append(f"Left out {counted(int((~keep).sum()), 'row')} with no target.")
    labelled = table.where(keep)
    columns = _parse_columns(labelled, target_name, config, rows_read=len(table))
    if config.source == "fit":
        columns = _for_a_line(labelled, columns, config)
    features = [column for column in columns if column.kind != "left out"]
    if config.missing == "error":
        for column in features:
            if column.blank.any():
                raise blank_error(labelled, column.name, column.blank)

    target = target.where(keep)
    times = groups = None
    if config.time is not None:
        times = _times(labelled, labelled.find(config.time, "data.time"), config)
    elif config.group is not None:
        groups = _groups(labelled, labelled.find(config.group, "data.group"), config)
    else:
        groups, repeats = copy_groups([_comparable(c, config) for c in features], target.values)
        if repeats:
            fate = "as chance would give" if groups is None else "kept on its side"
            notes.append(f"Rows that repeat an earlier one's values: {repeats:,}, {fate}.")
    return ParsedTable(
        source=table.source,
        names=table.names,
        has_header=table.header is not None,
        digest=table.digest,
        index=np.flatnonzero(keep),
        target=target,
        features=features,
        left_out=[column for column in columns if column.kind == "left out"],
        groups=groups,
        times=times,
        notes=notes,
        outliers=_outliers(labelled, target, features),
    )


def _outliers(table: Table, target: TargetColumn, features: list[Column]) -> list[Outliers]:
    sizes = target.target.magnitudes(target.values)
    numbers = [] if sizes is None else [(target.target.name, sizes)]
    numbers += [(column.name, column.numbers) for column in features if column.kind == "number"]
    found = each(lambda named: find_outliers(*named, table.position), numbers, len(table))
    return list(filter(None, found))


def _parse_columns(table: Table, target: str, config: DataConfig, rows_read: int) -> list[Column]:
    told: dict[str, str] = {}
    for setting in ("drop", "numbers", "categories"):
        for given in getattr(config, setting):
            name = table.find(given, f"data.{setting}")
            if name == target:
                raise UserError(
                    f"data.{setting} names the target, {quoted(name)}. Remove it from there; "
                    "data.objective says how the target is taken."
                )
            if told.setdefault(name, setting) != setting:
                raise UserError(f"data.{told[name]} and data.{setting} both name {quoted(name)}.")
    if config.group is not None:
        # No group is on both sides, so its name could only be memorised.
        told.setdefault(table.find(config.group, "data.group"), "group")

    time = None if config.time is None else table.find(config.time, "data.time")

    def parse(name: str) -> Column:
        match told.get(name):
            case None:
                column = guess_column(table, name, config, rows_read)
                is_clock = name == time and column.reason == "row id"  # it counts, as an id does
                return number_column(table, name, config) if is_clock else column
            case "numbers":
                return number_column(table, name, config, booleans=True)
            case "categories":
                return Column(name, "category", parse_labels(table, name))
            case setting:
                return Column(name, "left out", reason=f"data.{setting}")

    return each(parse, [name for name in table.names if name != target], len(table))


def _for_a_line(table: Table, columns: list[Column], config: DataConfig) -> list[Column]:
    """Keep x though it counts 1, 2, 3 as an id does, and refuse to invent a point's x."""
    if not any(column.kind in ("number", "date") for column in columns):
        columns = [
            number_column(table, column.name, config) if column.reason == "row id" else column
            for column in columns
        ]
    for column in columns:
        if column.kind in ("number", "date") and column.blank.any():
            problem = "leaves its point without an x. Fill it in, or remove the line."
            raise table.error(int(column.blank.argmax()), column.name, problem)
    return columns


def _comparable(column: Column, config: DataConfig) -> np.ndarray:
    """Values that are equal where the cells mean the same."""
    if not isinstance(column.values, Labels):
        return column.numbers
    known = list(tally(column.values, slice(None), config.match_case))
    if len(known) == len(column.values.spellings):
        return column.values.codes
    return look_up(column.values, known, config.match_case)


def _times(table: Table, name: str, config: DataConfig) -> np.ndarray:
    cells = table.column(name)
    is_number = is_numeric(cells) and not looks_like_dates(cells, config.date_format)
    column = (number_column if is_number else date_column)(table, name, config)
    if column.blank.any():
        problem = "gives its row no place in time. Fill it in, or remove the line."
        raise table.error(int(column.blank.argmax()), name, problem)
    return column.numbers


def _groups(table: Table, name: str, config: DataConfig) -> np.ndarray:
    column = Column(name, "category", parse_labels(table, name))
    if column.blank.any():
        problem = "puts its row in no group. Fill it in, or remove the line."
        raise table.error(int(column.blank.argmax()), name, problem)
    return _comparable(column, config)
