"""Fitting each column's encoding, on the training rows alone."""

import numpy as np

from trainkit.common.statistics import standardisation
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Column
from trainkit.inputs.table.inputs import CYCLE_DAYS, CategoryInput, Cycle, NumberInput
from trainkit.inputs.table.labels import Labels, tally
from trainkit.inputs.table.threads import each

MOST_CATEGORIES = 256
FEWEST_CATEGORIES = 16
_CATEGORY_VALUES = 100_000_000  # rows × features that categories may take by default: 400 MB
_BLANKS_WORTH_MARKING = 0.05  # a blank this common may mean something


def fit_inputs(
    columns: list[Column], rows: np.ndarray, config: DataConfig
) -> tuple[list[NumberInput | CategoryInput | None], dict[str, int]]:
    """An input for each column, None if it is constant; and how many categories each had."""
    tallies = {
        column.name: tally(column.values, rows, config.match_case)
        for column in columns
        if isinstance(column.values, Labels)
    }
    sizes = {name: len(counts) for name, counts in tallies.items()}
    most = config.max_categories or _most_categories(list(sizes.values()), len(rows))

    def fit(column: Column) -> NumberInput | CategoryInput | None:
        if column.name in tallies:
            return _fit_categories(column.name, tallies[column.name], len(rows), most, config)
        return _fit_numbers(column, rows, config)

    return each(fit, columns, len(rows)), sizes


def _most_categories(sizes: list[int], rows: int) -> int:
    most = MOST_CATEGORIES
    while most > FEWEST_CATEGORIES and np.minimum(sizes, most).sum() * rows > _CATEGORY_VALUES:
        most -= 1
    return most


def _fit_categories(
    name: str, counts: dict[str, int], rows: int, most: int, config: DataConfig
) -> CategoryInput | None:
    marks_blanks = 1 - sum(counts.values()) / rows >= _BLANKS_WORTH_MARKING
    if len(counts) + marks_blanks < 2:
        return None
    commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:most]
    kept = set(commonest)
    return CategoryInput(
        kind="category",
        column=name,
        categories=[category for category in counts if category in kept],
        fill=commonest[0],
        marks_blanks=marks_blanks,
        match_case=config.match_case,
    )


def _fit_numbers(column: Column, rows: np.ndarray, config: DataConfig) -> NumberInput | None:
    values = column.numbers[rows]
    blank = np.isnan(values)
    filled = values[~blank] if blank.any() else values
    if not len(filled):
        return None
    marks_blanks = 1 - len(filled) / len(values) >= _BLANKS_WORTH_MARKING
    ordered = np.sort(filled)
    if ordered[0] == ordered[-1] and not marks_blanks:
        return None
    fill = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    values[blank] = fill
    # Days since 1970 are no use unscaled.
    is_scaled = config.scaling == "standard" or column.kind == "date"
    mean, scale = standardisation(values) if is_scaled else (0.0, 1.0)
    has_cycles = column.kind == "date" and config.source != "fit"  # a line has one input
    return NumberInput(
        kind=column.kind,
        column=column.name,
        mean=mean,
        scale=scale,
        fill=fill,
        low=ordered[0],
        high=ordered[-1],
        marks_blanks=marks_blanks,
        convention=column.convention,
        unit=column.unit,
        cycles=_cycles(ordered) if has_cycles else [],
    )


def _cycles(ordered_days: np.ndarray) -> list[Cycle]:
    """The cycles that the dates go all the way round, in steps fine enough to show them."""
    steps = np.diff(ordered_days)
    step, span = steps[steps > 0].min(initial=np.inf), ordered_days[-1] - ordered_days[0]
    return [cycle for cycle, days in CYCLE_DAYS.items() if 2 * step < days <= span + step]
