"""The column to predict: classes or a quantity."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Target
from trainkit.data.tables.columns import is_numeric
from trainkit.data.tables.dates import looks_like_dates
from trainkit.data.tables.labels import as_text, look_up, parse_labels, read_known, tally
from trainkit.data.tables.numbers import parse_numbers, shared_unit
from trainkit.data.tables.table import Table, listed, quoted
from trainkit.errors import UserError

MAX_CLASSES = 1000
MAX_CLASS_CODES = 10  # more whole numbers than this are taken for a quantity


@dataclass(frozen=True, eq=False)
class TargetColumn:
    target: Target  # not yet scaled
    values: np.ndarray  # class numbers, -1 where blank; or quantities, NaN where blank
    reason: str
    decimal: str | None = None
    codes: np.ndarray | None = None  # each class's number, where the labels are numbers

    @property
    def filled(self) -> np.ndarray:
        return self.values >= 0 if self.target.is_class else ~np.isnan(self.values)

    def where(self, keep: np.ndarray) -> "TargetColumn":
        return replace(self, values=self.values[keep])

    def read_alike(self, table: Table, name: str, config: DataConfig) -> "TargetColumn":
        """The same column of a separate file, with the same classes."""
        labels = self.target.labels
        if self.target.is_class and self.codes is None:
            values = read_known(table, name, labels, config.match_case)
        else:
            values = parse_numbers(
                table, name, config.decimal, usual_decimal=self.decimal, blanks=config.blanks
            ).values
        if self.codes is not None:
            values = _places(values, self.codes)
        if labels and (unknown := values == len(labels)).any():
            problem = (
                f"is not among the training file's classes ({listed(labels)}). Add it there, or "
                "remove its rows."
            )
            raise table.error(int(unknown.argmax()), name, problem)
        return replace(self, values=values)

    def scaled_on(self, rows: np.ndarray, config: DataConfig) -> Target:
        if self.target.is_class or config.scaling == "none":
            return self.target
        mean, scale = standardisation(self.values[rows])
        return self.target.model_copy(update={"mean": mean, "scale": scale})

    def encoded(self, target: Target, rows: np.ndarray | slice) -> np.ndarray:
        if target.is_class:
            return self.values[rows].astype(np.int64)
        return ((self.values[rows] - target.mean) / target.scale)[:, None].copy()


def standardisation(values: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation, which is taken as 1 when there is none."""
    if values.min() == values.max():  # rounding would leave a spread that is not quite 0
        return float(values[0]), 1.0
    return float(values.mean()), float(values.std()) or 1.0


def read_target(table: Table, name: str, config: DataConfig) -> TargetColumn:
    cells = table.column(name)
    if config.objective == "classification" and cells.dtype == pl.String:
        # Labels such as 1, 2 and 3+ are text.
        numeric = is_numeric(cells) and _are_all_numbers(table, name, config)
    else:
        numeric = config.objective == "regression" or is_numeric(cells)
    column = _numeric(table, name, config) if numeric else _text(table, name, config)
    if not column.filled.any():
        raise UserError(f"{table.source}: the target {quoted(name)} is blank in every row.")
    labels = column.target.labels
    if len(labels) == 1:
        raise UserError(
            f"{table.source}: the target {quoted(name)} is {quoted(labels[0])} in every row, so "
            "there is nothing to learn. Check data.target."
        )
    return column


def _are_all_numbers(table: Table, name: str, config: DataConfig) -> bool:
    try:
        parse_numbers(table, name, config.decimal)
    except UserError:
        return False
    return True


def _numeric(table: Table, name: str, config: DataConfig) -> TargetColumn:
    advice = "Correct the cell, or take the values as labels with data.objective=classification."
    numbers = parse_numbers(table, name, config.decimal, blanks=config.blanks, advice=advice)
    values = numbers.values
    is_class, reason = config.objective == "classification", "as set"
    if config.objective == "auto":
        is_class, reason = _guess_objective(values[~np.isnan(values)])
    if not is_class:
        target = Target(name=name, objective="regression")
        return TargetColumn(target, values, reason, numbers.decimal)

    filled = np.flatnonzero(~np.isnan(values))
    first = pl.Series(values[filled]).arg_unique().to_numpy()
    _check_count(table, name, len(first))
    examples = filled[first[np.argsort(values[filled[first]])]]
    labels = as_text(table, name).gather(examples).str.strip_chars().to_list()
    target = Target(name=name, objective="classification", labels=labels)
    codes = values[examples]
    return TargetColumn(target, _places(values, codes), reason, numbers.decimal, codes)


def _guess_objective(values: np.ndarray) -> tuple[bool, str]:
    """Whether the numbers stand for classes, and why."""
    if len(np.unique(values[:1000])) > MAX_CLASS_CODES:
        return False, "many different numbers"
    distinct = np.unique(values)
    if len(distinct) == 2 < len(values):
        return True, "two values"
    if len(distinct) > MAX_CLASS_CODES:
        return False, "many different numbers"
    if (distinct % 1).any():
        return False, "numbers with fractions"
    if len(distinct) < 2 or len(values) < 3 * len(distinct):
        return False, "numbers that seldom repeat" if len(distinct) > 1 else "one number"
    return True, "a few whole numbers"


def _places(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each value's place among the sorted codes: -1 if blank, and `len(codes)` if absent."""
    places = np.searchsorted(codes, values)
    places[np.append(codes, np.nan)[places] != values] = len(codes)
    places[np.isnan(values)] = -1
    return places


def _text(table: Table, name: str, config: DataConfig) -> TargetColumn:
    is_guessed = config.objective == "auto"
    if is_guessed and looks_like_dates(table.column(name)):
        raise UserError(
            f"{table.source}: the target {quoted(name)} holds dates. Check data.target, or take "
            "each date as a class with data.objective=classification."
        )
    labels = parse_labels(table, name)
    counts = tally(labels, slice(None), config.match_case)
    _check_count(table, name, len(counts))
    if is_guessed and len(counts) > 20 and 2 * len(counts) > sum(counts.values()):
        raise UserError(
            f"{table.source}: the target {quoted(name)} is text that seldom repeats "
            f"({listed(counts, 3)}). Check data.target, write quantities as plain numbers, or "
            "set data.objective=classification."
        )
    if is_guessed and len(counts) > MAX_CLASS_CODES and shared_unit(counts):
        raise UserError(
            f"{table.source}: the target {quoted(name)} holds numbers with a unit "
            f"({listed(counts, 3)}). Remove the unit, or set data.objective=classification."
        )
    target = Target(name=name, objective="classification", labels=list(counts))
    values = look_up(labels, target.labels, config.match_case)
    return TargetColumn(target, values, "text" if is_guessed else "as set")


def _check_count(table: Table, name: str, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise UserError(
            f"{table.source}: the target {quoted(name)} has {classes:,} classes, past the limit "
            f"of {MAX_CLASSES:,}. Check data.target; for a quantity, set data.objective=regression."
        )
