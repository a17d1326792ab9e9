"""The column to predict: classes or a quantity."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.text import listed, quoted
from trainkit.inputs.outliers import without_codes
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import is_numeric
from trainkit.inputs.table.dates import looks_like_dates
from trainkit.inputs.table.labels import as_text, look_up, parse_labels, tally
from trainkit.inputs.table.numbers import parse_numbers, shared_unit
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.target_codes import Context, target_codes
from trainkit.inputs.table.target_form import TargetForm, places_among
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Target

MAX_CLASSES = 1000
MAX_CLASS_CODES = 10  # more whole numbers than this are taken for a quantity


@dataclass(frozen=True, eq=False)
class TargetColumn:
    target: Target  # not yet fitted
    values: np.ndarray  # class numbers or quantities, NaN where blank
    reason: str  # for its kind, with the setting that overrules it
    form: TargetForm
    decimal: str | None = None
    missing: list[float] = field(default_factory=list)  # the codes that were made blanks
    notes: list[str] = field(default_factory=list)

    @property
    def filled(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def where(self, keep: np.ndarray) -> "TargetColumn":
        return replace(self, values=self.values[keep])


def read_target(
    table: Table, name: str, config: DataConfig, context_of: Callable[[np.ndarray], Context]
) -> TargetColumn:
    cells = table.column(name)
    if config.objective == "classification" and cells.dtype == pl.String:
        # Labels such as 1, 2 and 3+ are text.
        numeric = is_numeric(cells) and _are_all_numbers(table, name, config)
    else:
        numeric = config.objective == "regression" or is_numeric(cells)
    column = _numeric(table, name, config, context_of) if numeric else _text(table, name, config)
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


def _numeric(
    table: Table, name: str, config: DataConfig, context_of: Callable[[np.ndarray], Context]
) -> TargetColumn:
    advice = "Correct the cell, or take the values as labels with data.objective=classification."
    numbers = parse_numbers(table, name, config.decimal, blanks=config.blanks, advice=advice)
    missing, notes = list[float](), list[str]()
    if config.outliers == "auto":
        place = f"{table.source}, column {quoted(name)}"
        may_be_classes = config.objective != "regression"
        missing, notes = target_codes(place, numbers.values, context_of, may_be_classes)
    values, decimal = without_codes(numbers.values, missing), numbers.decimal

    is_watched = config.outliers == "auto" and not np.isnan(values).all()
    span = (np.nanmin(values), np.nanmax(values)) if is_watched else None
    form = TargetForm(decimal=decimal, unit=numbers.unit, missing=missing, span=span)

    are_codes, reason = config.objective == "classification", "as set"
    if config.objective == "auto":
        are_codes, reason = _guess_objective(values[~np.isnan(values)])
        reason += f"; or data.objective={'regression' if are_codes else 'classification'}"
    if not are_codes:
        target = Quantities.of(name, config.positive)
        return TargetColumn(target, values, reason, form, decimal, missing, notes)

    filled = np.flatnonzero(~np.isnan(values))
    first = pl.Series(values[filled]).arg_unique().to_numpy()
    _check_count(table, name, len(first))
    examples = filled[first[np.argsort(values[filled[first]])]]
    labels = as_text(table, name).gather(examples).str.strip_chars().to_list()
    codes = values[examples]
    form = form.model_copy(update={"codes": codes.tolist()})
    column = _classes(name, labels, places_among(values, codes), reason, form, config)
    return replace(column, decimal=decimal, missing=missing, notes=notes)


def _classes(
    name: str,
    labels: list[str],
    places: np.ndarray,
    reason: str,
    form: TargetForm,
    config: DataConfig,
) -> TargetColumn:
    """A place in `labels` is -1 for a blank."""
    target = Classes.of(name, labels, places, config.positive)
    return TargetColumn(target, np.where(places < 0, np.nan, places), reason, form)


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
    known = list(counts)
    form = TargetForm(match_case=config.match_case)
    places = look_up(labels, known, config.match_case)
    return _classes(name, known, places, "text" if is_guessed else "as set", form, config)


def _check_count(table: Table, name: str, classes: int) -> None:
    if classes > MAX_CLASSES:
        raise UserError(
            f"{table.source}: the target {quoted(name)} has {classes:,} classes, past the limit "
            f"of {MAX_CLASSES:,}. Check data.target; for a quantity, set data.objective=regression."
        )
