"""Finding the date of each row's own event, and whether the target drifts along it."""

from dataclasses import dataclass

import numpy as np

from trainkit.inputs.table.columns import Column, LeftOut, RawColumn
from trainkit.inputs.table.kinds import number
from trainkit.inputs.table.kinds.date import DateColumn
from trainkit.inputs.table.kinds.identifier import ROW_ID
from trainkit.inputs.table.kinds.number import NumberColumn
from trainkit.inputs.table.splitting.evidence import group_means, share_between, words_of

_TIME_WORDS = {"date", "time", "datetime", "timestamp", "ts", "year", "yr", "month", "day"}
_STEP_WORDS = _TIME_WORDS | {"t", "step", "timestep", "tick", "period", "week", "days", "quarter"}
_ORIGINS = ("birth", "born", "dob", "bday", "built", "founded", "geburt", "naissance", "nacimiento")
_A_GENERATION = 25 * 365  # days
_FEWEST_TIMES = 10
_MOST_BLANKS, _LARGEST_TIE = 0.1, 0.15  # of the rows
_LEAST_SHARE = 0.1  # of the target's variance
_MOST_ROWS, _MOST_FEATURES = 20_000, 50


@dataclass(frozen=True, eq=False)
class Drift:
    column: str
    times: np.ndarray  # a row without one comes first, and so trains
    share: float  # of the target's variance that goes with the time


def guess_drift(
    columns: list[tuple[RawColumn, Column | LeftOut]], y: np.ndarray, groups: np.ndarray | None
) -> Drift | None:
    """The strongest drift, leaving aside what the groups explain."""
    found = []
    features = [
        # A counter of days may have been taken for a row id.
        number.parse(raw) if isinstance(column, LeftOut) else column
        for raw, column in columns
        if isinstance(column, Column) or (column.reason == ROW_ID and _names_steps(column.name))
    ]
    for column in filter(is_event_time, features):
        times = np.nan_to_num(column.comparable(), nan=-np.inf, neginf=-np.inf)
        rows = np.flatnonzero(~column.blank)
        rows = rows[:: 1 + len(rows) // _MOST_ROWS]
        counts = np.unique(times[rows], return_counts=True)[1]
        if len(counts) < _FEWEST_TIMES or counts.max() > _LARGEST_TIE * len(rows):
            continue
        own = (y if groups is None else y - group_means(y, groups)[groups])[rows]
        others = [c for c in features if isinstance(c, NumberColumn) and not is_event_time(c)]
        # Strong features can hide a drift that is most of what they leave unexplained.
        for part in (own, _residuals(own, others[:_MOST_FEATURES], rows)):
            if (share := _share_in_time(part, times[rows])) >= _LEAST_SHARE:
                share *= part.var(0).sum() / y.var(0).sum()
                found.append(Drift(column.name, times, share))
    return max(found, key=lambda drift: drift.share, default=None)


def is_event_time(column: Column) -> bool:
    if not isinstance(column, DateColumn | NumberColumn):
        return False
    words = words_of(column.name)
    is_plainly_named = bool(words) and set(words) <= _TIME_WORDS
    if column.blank.mean() > _MOST_BLANKS or any(w in column.name.lower() for w in _ORIGINS):
        return False
    values = column.values[~column.blank]
    if isinstance(column, NumberColumn):
        # Years, or seconds since 1970, and not durations.
        low, high = values.min(), values.max()
        if is_plainly_named and (1700 <= low <= high <= 2100 or low > 1e8):
            return True
        if not _are_packed_dates(values, is_plainly_named):
            return _names_steps(column.name) and _count_steps(values)
        values = values * 365 / (10_000 if values[0] > 1e7 else 100)  # roughly, days
    # Dates of birth by another name: spread over generations, and in no order.
    steps = np.sign(np.diff(values))
    is_ordered = abs(steps.sum()) > 0.5 * np.abs(steps).sum()
    return bool(is_plainly_named or is_ordered or np.ptp(values) < _A_GENERATION)


def _are_packed_dates(values: np.ndarray, may_be_months: bool) -> bool:
    """Such as 20130225, or 201302."""
    sample = values[:: 1 + len(values) // 1000]
    if not may_be_months or sample[0] > 1e7:
        sample, days = np.divmod(sample, 100)
        if not np.isin(days, range(1, 32)).all():
            return False
    years, months = np.divmod(sample, 100)
    return bool(np.isin(months, range(1, 13)).all() and 1900 <= years.min() <= years.max() < 2100)


def _names_steps(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & _STEP_WORDS) and not words & {"age", "of", "per"}


def _count_steps(values: np.ndarray) -> bool:
    """Whether they are evenly spaced, unlike durations, and do not cycle as months do."""
    spaces, changes = np.diff(np.unique(values)), np.diff(values)
    is_even = len(spaces) > 0 and np.isclose(spaces, spaces.min(), rtol=0.01).mean() >= 0.7
    return bool(is_even and (len(spaces) == len(changes) or changes.min() * changes.max() >= 0))


def _residuals(y: np.ndarray, columns: list[NumberColumn], rows: np.ndarray) -> np.ndarray:
    if not 0 < len(columns) < len(rows) / 5:
        return y
    # Ranks, like the target's.
    x = np.stack([np.searchsorted(np.sort(c.values[rows]), c.values[rows]) for c in columns], 1)
    x, y = x - x.mean(0), y - y.mean(0)
    return y - x @ np.linalg.lstsq(x, y)[0]


def _share_in_time(y: np.ndarray, times: np.ndarray) -> float:
    """Between stretches of time: a few long ones show a trend, and many short ones a wander."""
    ranks = np.searchsorted(np.sort(times), times)
    stretches = (ranks * count // len(times) for count in (8, max(8, len(times) // 20)))
    return max(share_between(y, np.unique(each, return_inverse=True)[1]) for each in stretches)
