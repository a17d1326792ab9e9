"""Regular grids of times: evenly spaced, or on set days of the month.

Times are float64: plain numbers, or microseconds since 1970. A tick is a grid point's number.
"""

import calendar
import itertools
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from trainkit.common.fields import Count, Stored

DAY = 86_400_000_000
WEEKDAYS = "Mon Tue Wed Thu Fri"
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": DAY // 24, "minute": 60 * 10**6, "second": 10**6}
_DAY_NAMES = (*WEEKDAYS.split(), "Sat", "Sun")
_USUAL_DAYS = np.array(list(dict.fromkeys([31, 1, 15, 8, 22, *range(2, 31)])))  # these win ties
_COMMON = 0.05  # of the differences between times

Roll = Literal["forward", "backward"]


class EvenGrid(Stored):
    unit: Literal["number", "microsecond"]
    step: PositiveFloat
    origin: float

    def times(self, ticks: np.ndarray) -> np.ndarray:
        return self.origin + ticks * self.step

    def ticks(self, times: np.ndarray) -> np.ndarray:
        """Fractional for a time between two points."""
        return (times - self.origin) / self.step

    @property
    def cycles(self) -> list[int]:
        """The ticks in a day, a week and a year, where those are whole."""
        if self.unit == "number":
            return []
        if self.step == 7 * DAY:
            return [52]
        spans = (DAY, 7 * DAY, 365 * DAY)
        return [int(s // self.step) for s in spans if s > self.step and not s % self.step]

    @property
    def pace(self) -> str:
        if self.unit == "number":
            return f"in steps of {self.step:g}"
        unit = next((name for name, span in _UNITS.items() if not self.step % span), "second")
        return _every(self.step / _UNITS[unit], unit)


class MonthGrid(Stored):
    """A day moves by `roll` to one of `weekdays`: the third Friday is the 15th rolled forward."""

    unit: Literal["month"] = "month"
    step: Count = 1
    origin: int = 0  # in months since 1970
    days: list[Annotated[int, Field(ge=1, le=31)]] = Field(min_length=1)  # 31 is any month's last
    roll: Roll = "forward"
    weekdays: str = Field(" ".join(_DAY_NAMES), pattern=f"^(?:(?:{'|'.join(_DAY_NAMES)}) ?)+$")
    time_of_day: float = 0.0

    def times(self, ticks: np.ndarray) -> np.ndarray:
        cycle, slot = np.divmod(ticks.astype(np.int64), len(self.days))
        months = (self.origin + cycle * self.step).astype("M8[M]")
        dates = _dates(months, np.array(self.days)[slot], self.roll, self.weekdays)
        return dates.astype(np.float64) * DAY + self.time_of_day

    def ticks(self, times: np.ndarray) -> np.ndarray:
        months = as_dates(times[[0, -1]]).astype("M8[M]").astype(np.int64)
        first, last = (months - self.origin) // self.step
        around = np.arange((first - 2) * len(self.days), (last + 3) * len(self.days))
        return np.interp(times, self.times(around), around)

    @property
    def cycles(self) -> list[int]:
        """The ticks in a month and in a year."""
        year = 0 if 12 % self.step else 12 // self.step * len(self.days)
        return [cycle for cycle in (len(self.days), year) if cycle > 1]

    @property
    def pace(self) -> str:
        if len(self.days) > 1:
            return f"{len(self.days)} times a month"
        return _every(self.step, "month") if self.step % 12 else _every(self.step // 12, "year")


Grid = EvenGrid | MonthGrid


def as_dates(times: np.ndarray) -> np.ndarray:
    return times.astype(np.int64).astype("M8[us]")


def typical(values: np.ndarray) -> float:
    """The median, as one of the values; 1 if there are none."""
    return np.quantile(values, 0.5, method="lower").item() if len(values) else 1.0


def candidate_grids(times: np.ndarray, dated: bool) -> Iterator[Grid]:
    """The grids that two or more ascending times may lie on, the likeliest first."""
    spans = np.diff(times)
    usual = typical(spans)
    if dated and usual >= 9 * DAY:
        yield from _month_grids(times, per_month=max(1, round(30.4 * DAY / usual)))
    steps = _whole_steps(spans)
    if dated:  # a logger's times are a little off a round step
        rounded = (round(usual / unit) * unit for unit in _UNITS.values())
        steps[:0] = [step for step in rounded if abs(step - usual) < 0.05 * usual][:1]
    else:  # decimal years are rounded
        steps.append(spans[np.abs(spans - usual) < usual / 2].mean())
    for step in dict.fromkeys(steps):
        unit: Literal["number", "microsecond"] = "microsecond" if dated else "number"
        yield EvenGrid(unit=unit, step=step, origin=_in_phase(times, step))


def phase_names(grid: Grid, ticks: np.ndarray) -> tuple[list[str], list[str]]:
    """The weekdays or months that these ticks fall on, and their times of day, in order."""
    times = grid.times(ticks)
    if grid.unit == "month":
        months = np.unique(as_dates(times).astype("M8[M]").astype(np.int64) % 12)
        return [calendar.month_abbr[month + 1] for month in months], []
    days = np.unique((times // DAY + 3) % 7).astype(int)  # 1970 began on a Thursday
    clocks = np.datetime_as_string(as_dates(np.unique(times % DAY)), "m")
    return [_DAY_NAMES[day] for day in days], [clock[-5:] for clock in clocks]


def _every(count: float, unit: str) -> str:
    return f"every {unit}" if count == 1 else f"every {count:g} {unit}s"


def _whole_steps(spans: np.ndarray) -> list[float]:
    """The usual difference, and the largest step that divides all the common ones."""
    values, counts = np.unique(spans, return_counts=True)
    common = values[counts >= _COMMON * len(spans)]
    if not len(common) or (common % 1).any() or common.max() > 2**62:
        return [typical(spans)]
    return [typical(spans), float(np.gcd.reduce(common.astype(np.int64)))]


def _in_phase(times: np.ndarray, step: float) -> float:
    """The time whose offset from a grid of this step is the median, around the circle."""
    times = times[:: 1 + len(times) // 1000]
    turns = np.exp(2j * np.pi * ((times - times[0]) / step % 1))
    offsets = np.angle(turns * turns.mean().conjugate())
    return times[np.argsort(offsets, kind="stable")[len(times) // 2]].item()


def _dates(months: np.ndarray, days: np.ndarray, roll: Roll, weekdays: str) -> np.ndarray:
    ends = (months + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
    dates = np.minimum(months.astype("M8[D]") + (days - 1), ends)
    return np.busday_offset(dates, 0, roll, weekdays)


def _month_grids(times: np.ndarray, per_month: int) -> Iterator[MonthGrid]:
    """Grids on the days of the month that account for most of the latest times."""
    dates = as_dates(times[-100:]).astype("M8[D]")
    months = dates.astype("M8[M]") + np.arange(-1, 2)[:, None]  # a day can roll out of its month
    rolls: tuple[Roll, Roll] = ("backward", "forward")
    rules = []
    for weekdays, roll in itertools.product((" ".join(_DAY_NAMES), WEEKDAYS, *_DAY_NAMES), rolls):
        hits = (_dates(months, _USUAL_DAYS[:, None, None], roll, weekdays) == dates).any(1)
        days, missed = set(), np.ones(len(dates), bool)
        for _ in range(per_month):
            best = (hits & missed).sum(1).argmax()
            days.add(int(_USUAL_DAYS[best]))
            missed &= ~hits[best]
        rules.append((missed.sum(), MonthGrid(days=sorted(days), roll=roll, weekdays=weekdays)))
    grid = min(rules, key=lambda rule: rule[0])[1]
    grid = grid.model_copy(update={"time_of_day": typical(times % DAY)})
    if per_month > 1:
        yield grid
        return
    ticks = np.unique(grid.ticks(times).round())
    for step in dict.fromkeys(_whole_steps(np.diff(ticks))):
        yield grid.model_copy(update={"step": int(step), "origin": int(_in_phase(ticks, step))})
