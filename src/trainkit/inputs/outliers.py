"""Finding codes for "missing", such as -9999, and wild values that swamp their column."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trainkit.common.text import listed

_FEWEST_ROWS, _ROWS_FOR_THE_BULK = 20, 1000
_MOST_VALUES = 5  # different ones on each side; more are a tail of the column's own
WILD_GAP = 5  # times the width of the values before it

# Spellings that no price or loss has: -99, -999.9, -7777, -200, and the limits of number types.
_SURE_CODE = re.compile(
    r"-9+[6-9]|-9{2,}\.9+|-([5-8])\1{2,}|-200"
    r"|-3276[78]|32767|65535|-?214748364[78]|4294967295|-?(1|3\.40\d*|9\.9\d*)e\+[23]\d"
)
# Those that a real value may have too: 99, 998, -1, 999.9, 7777, -100.
_CODE = re.compile(r"9+[6-9]|-9*[1-9]|9{2,}\.9+|-9\.99+|([5-8])\1{2,}|-77|-88|-[1-9]00|-1000+")
# Those two spelled out as float32 holds them, for ONNX, where numbers have no spelling.
USUAL_CODES = np.array(
    [f"{sign}{'9' * n}{last}" for sign in "+-" for n in range(7) for last in range(1, 10)]
    + [f"{sign}{str(digit) * n}" for sign in "+-" for n in range(2, 8) for digit in range(5, 9)]
    + [f"{sign}{'9' * n}.{'9' * m}" for sign in "+-" for n in range(1, 7) for m in range(1, 7)]
    + [f"{sign}1e{power}" for sign in "+-" for power in (*range(3, 11), *range(20, 39))]
    + [f"{sign}{end}" for sign in "+-" for end in (32767, 32768, 65535, 2**31, 9.96921e36, 3.4e38)]
    + [f"-{digit}00" for digit in range(1, 10)],
    dtype=np.float32,
).astype(float)
_MOST_CODES = 4  # on each side
_OFTEN = 5  # rows


def missing_codes(values: np.ndarray) -> list[float]:
    """The numbers in a column that stand for "missing", in order. Blanks are NaN.

    A code lies at one end of the column, apart from the rest. A cap has values that run up to it,
    and the extreme of a long tail is no further out than that tail would lead one to expect.
    """
    if not _may_have_codes(values):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low = _count_codes(-distinct[::-1], counts[::-1], sign=-1)
    high = _count_codes(distinct[low:], counts[low:], sign=1)
    if high:  # without those, the rest is narrower
        low = _count_codes(-distinct[:-high][::-1], counts[:-high][::-1], sign=-1)
    return [*distinct[:low].tolist(), *distinct[len(distinct) - high :].tolist()]


def codes_outside(values: np.ndarray, low: float, high: float) -> list[float]:
    """The codes among new values of a column that ran from `low` to `high` in training."""
    width = high - low
    # Among numbers that were never negative, a smaller distance will do.
    floor = max(min(low - width / 5, 0), -98) if low >= 0 else low - 2 * width
    outside = np.unique(values[(values < floor) | (values > high + 2 * width)]).tolist()
    return [v for v in outside if is_spelled_as_code(v) and (abs(v) > 9 or low > 0)]


def without_codes(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def codes_note(codes: Mapping[str, Sequence[float]]) -> list[str]:
    """A line that names each column's codes, unless there are none."""
    entries = [
        f"{name[:40]} ({', '.join(f'{code:.12g}' for code in own)})"
        for name, own in codes.items()
        if own
    ]
    heading = 'Codes for "missing", taken as blanks (or data.outliers=keep)'
    return [f"{heading}: {listed(entries, 12)}."] if entries else []


def is_spelled_as_code(value: float) -> bool:
    return is_surely_a_code(value) or bool(_CODE.fullmatch(_spelling(value)))


def is_surely_a_code(value: float) -> bool:
    return bool(_SURE_CODE.fullmatch(_spelling(value)))


def _spelling(value: float) -> str:
    # Seven digits, as float32 would spell -999.9 with more.
    return f"{value:.12g}" if value % 1 == 0 else f"{value:.7g}"


def _may_have_codes(values: np.ndarray) -> bool:
    """A quick look, which spares most columns a sort."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return any(
        is_spelled_as_code(end) or (abs(end) > 99 and np.count_nonzero(values == end) >= _OFTEN)
        for end in ends
        if np.isfinite(end)
    )


def _count_codes(distinct: np.ndarray, counts: np.ndarray, sign: int) -> int:
    """How many of the largest values are codes. They have been multiplied by `sign`."""
    for size in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        rest, rows, first = distinct[:-size], counts[:-size], distinct[-size]
        gap, reach = first - rest[-1], rest[-1] - np.median(rest)
        if first <= 0 or rows.sum() < 10:  # zeros are real
            continue
        if not all(map(is_spelled_as_code, sign * distinct[-size:])):
            # Any number will do if it comes often, and very far from many others.
            is_often = counts[-size:].min() >= _OFTEN and len(rest) >= _FEWEST_ROWS
            if is_often and size == 1 and first > 99 and gap > 10 * (rest[-1] - rest[0]):
                return size
        elif sign < 0 and rest[-1] <= 0:
            count = counts[-1] if size == 1 else 0
            if _stands_apart_below_zero(first, count, -rest[::-1], rows[::-1]):
                return size
        elif first < 10:
            if gap > 10 * reach and len(rest) >= _FEWEST_ROWS:
                return size
        else:
            # A tail can hold a few rows far out, but not this many at one value.
            is_common = counts[-size:].sum() >= max(_OFTEN, 0.03 * counts.sum())
            needed = 1.5 if is_common or not _is_long_tailed(rest, rows) else 10
            if gap > max(needed, 3 if first < 100 else 0) * reach:
                return size
    return 0


def _stands_apart_below_zero(size: float, count: int, rest: np.ndarray, rows: np.ndarray) -> bool:
    """Whether -`size` is a code in a column whose other values, `rest`, are never negative."""
    if len(rest) < 3:  # as in -1, 0, 1
        return bool(size >= 9 and size > 2 * (rest[-1] - rest[0]))
    step = np.diff(rest[:6]).mean()
    if rest[0] + size > 1.9 * step and (rest[0] > 0 or size > 2 * step):
        return True
    # Next to the rest, it must break their pattern: they thin out before it, and it is common.
    return bool(count >= _OFTEN and count > 3 * rows[:2].min() and len(rest) > 5)


def _is_long_tailed(rest: np.ndarray, rows: np.ndarray) -> bool:
    """Whether half the rows lie in the first tenth of the range, as with amounts of money."""
    median = rest[np.searchsorted(rows.cumsum(), rows.sum() / 2)]
    return bool(median - rest[0] < (rest[-1] - rest[0]) / 10)


@dataclass(frozen=True)
class Outliers:
    column: str
    values: list[float]
    rows: int
    first: str  # "line 41"
    others: tuple[float, float]  # the range of the column without them


def find_outliers(
    column: str, values: np.ndarray, position: Callable[[int], str]
) -> Outliers | None:
    """A few values past a wide gap, if they at least double the variance. Blanks are NaN."""
    sample = np.sort(values[:: 1 + len(values) // _ROWS_FOR_THE_BULK])
    sample = sample[~np.isnan(sample)]
    if len(sample) < _FEWEST_ROWS:
        return None
    low, high = sample[len(sample) // 10], sample[-1 - len(sample) // 10]
    reach = WILD_GAP * (high - low)
    if not reach:  # in a column that is mostly one value, any other would be far
        return None
    far: list[float] = []
    if np.fmin.reduce(values) < low - reach:
        far += (-_past_a_gap(-values.compress(values < low), -high, -low)).tolist()
    if np.fmax.reduce(values) > high + reach:
        far += _past_a_gap(values.compress(values > high), low, high).tolist()
    if not far:
        return None
    is_far = np.isin(values, far)
    others = values[~is_far & ~np.isnan(values)]
    if np.nanvar(values) < 2 * others.var():
        return None
    return Outliers(
        column=column,
        values=sorted(far),
        rows=int(is_far.sum()),
        first=position(int(is_far.argmax())),
        others=(float(others.min()), float(others.max())),
    )


def _past_a_gap(tail: np.ndarray, low: float, high: float) -> np.ndarray:
    """Of the few largest values, those beyond a gap. Most values are from `low` to `high`."""
    top = np.unique(np.append(high, tail))[-_MOST_VALUES - 1 :]
    is_gap = np.diff(top) > WILD_GAP * (top[:-1] - low)
    return top[1:][is_gap.cumsum() > 0]
