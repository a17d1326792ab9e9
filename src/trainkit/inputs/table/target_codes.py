"""Telling a target's codes for "missing" from its real extremes, such as a price of 999.

A code costs its rows, so a target needs more evidence than a feature does. A code falls where it
likes, whereas the other columns or the calendar predict a real value.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs.outliers import is_spelled_as_code, is_surely_a_code, missing_codes

_CLEAR = 0.3  # share of the variance that a column must predict
_MOST_MISSING = 0.25  # of the rows
_FEW_VALUES, _OFTEN = 10, 5
_MOST_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Context:
    """What else is known of each row."""

    columns: list[np.ndarray]  # NaN where blank
    times: np.ndarray | None = None


def target_codes(
    place: str,
    values: np.ndarray,
    context_of: Callable[[np.ndarray], Context],
    may_be_classes: bool = False,
) -> tuple[list[float], list[str]]:
    """The codes, and notes on like values that are kept. `context_of` takes a mask of rows."""
    found = missing_codes(values)
    codes = [value for value in found if is_surely_a_code(value)]
    if codes == found:
        return codes, []
    rows = ~np.isnan(values) & ~np.isin(values, codes)
    values, notes = values[rows], []
    has_few = len(np.unique(values)) <= _FEW_VALUES
    context = context_of(rows)
    for value in (value for value in found if not is_surely_a_code(value)):
        marks, spelled = values == value, f"{value:.12g}"
        share = _predicted_share(marks, context.columns)
        # Surveys write 99 or -9 for "not asked", which other answers predict too.
        is_plausible = has_few or value == -1 or value % 100 == 0
        if not is_spelled_as_code(value):
            reason = "since no code is spelled so"
        elif has_few and may_be_classes:
            reason = "since it is one of only a few"
        elif share >= _CLEAR and is_plausible:
            reason = "since other columns predict it"
        elif context.times is not None and _is_periodic(marks[np.argsort(context.times)]):
            reason = "since it comes at regular times"
        elif share or marks.mean() > _MOST_MISSING or (has_few and marks.sum() >= _OFTEN):
            raise UserError(
                f"{place}: {spelled}, in {marks.sum():,} of {len(marks):,} rows, lies apart from "
                'the other values, and may be real or a code for "missing". If it is a code, set '
                f"data.blanks=[{spelled}]; if it is real, set data.outliers=keep."
            )
        else:
            codes.append(value)
            continue
        notes.append(f"The target's {spelled} is kept, {reason} (or data.blanks=[{spelled}]).")
    return sorted(codes), notes


def _predicted_share(marks: np.ndarray, columns: list[np.ndarray]) -> float:
    """How well one column, or a line through them, tells the marked rows; 0 if chance could."""
    rows = np.random.default_rng(0).permutation(len(marks))[:_MOST_ROWS]  # also breaks ties
    marks, columns = marks[rows], [column[rows] for column in columns]
    if full := [column for column in columns if not np.isnan(column).any()][: len(rows) // 20]:
        ranks = np.stack([np.searchsorted(np.sort(column), column) for column in full], 1)
        x = ranks - ranks.mean(0)
        columns.append(x @ np.linalg.lstsq(x, marks - marks.mean())[0])
    # Blanks sort last and are cut off: that cells are missing together shows nothing real.
    orders = (np.argsort(c, kind="stable")[: np.count_nonzero(~np.isnan(c))] for c in columns)
    return max((_clustering(marks[order]) for order in orders), default=0.0)


def _clustering(marks: np.ndarray) -> float:
    """From 0 if marks follow each other no more than chance allows, to 1 if they always do."""
    if not 1 < (count := int(marks.sum())) < len(marks):
        return 0.0
    by_chance = count * (count - 1) / len(marks)
    excess = np.count_nonzero(marks[1:] & marks[:-1]) - by_chance
    is_sure = excess > 1.5 + 4 * by_chance**0.5 * (1 - count / len(marks))
    return float(excess / (count - 1 - by_chance)) if is_sure else 0.0


def _is_periodic(marks: np.ndarray) -> bool:
    """Whether runs of marks start at even spaces, once or twice in a cycle. An outage is a run."""
    starts = np.flatnonzero(np.diff(marks.astype(int), prepend=0) > 0)
    spaces = (starts[n:] - starts[:-n] for n in (1, 2) if len(starts) > 3 * n)
    # A tenth either way allows for the lengths of months.
    return any(np.isclose(each, np.median(each), rtol=0.1).mean() >= 0.75 for each in spaces)
