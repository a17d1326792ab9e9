"""The pace of a series' times: its usual step, its gaps, and the times that come next."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_DAY = 86_400_000_000  # in microseconds, like every span here
_UNITS = {"week": 7 * _DAY, "day": _DAY, "hour": _DAY // 24, "minute": 60 * 10**6, "second": 10**6}


@dataclass(frozen=True, eq=False)
class Timeline:
    """Distinct, ascending times: datetime64[us], or plain numbers."""

    times: np.ndarray
    unit: str  # "month", "weekday", "microsecond", or "" for plain numbers
    ticks: np.ndarray  # the times, counted in that unit
    step: float  # the usual difference between ticks

    @classmethod
    def of(cls, times: np.ndarray) -> Self:
        unit, ticks = "", times
        if times.dtype.kind == "M":
            unit, ticks = "microsecond", times.astype(np.int64)
            days = times.astype("M8[D]")
            if len(times) > 1 and np.diff(ticks).min() >= 27 * _DAY and _same_day_of_month(days):
                unit, ticks = "month", times.astype("M8[M]").astype(np.int64)
            elif _usual_step(ticks) == _DAY and len(days) > 10 and np.is_busday(days).all():
                unit, ticks = "weekday", np.busday_count(days[0], days)
        return cls(times, unit, ticks, _usual_step(ticks))

    @property
    def pace(self) -> str:
        """Such as "every 15 minutes"."""
        count, unit = self.step, self.unit
        if unit == "month" and count % 12 == 0:
            count, unit = count // 12, "year"
        elif unit == "microsecond":
            unit = next((name for name, span in _UNITS.items() if count % span == 0), "second")
            count /= _UNITS[unit]
        if not unit:
            return f"in steps of {count:g}"
        return f"every {unit}" if count == 1 else f"every {count:g} {unit}s"

    @property
    def seasons(self) -> list[int]:
        """The steps in each of the calendar's cycles."""
        cycles = {"month": [12], "weekday": [5], "microsecond": [_DAY, 7 * _DAY, 365 * _DAY]}
        if self.unit == "microsecond" and self.step == 7 * _DAY:
            return [52]
        spans = cycles.get(self.unit, [])
        return [
            int(span // self.step) for span in spans if span > self.step > span % self.step == 0
        ]

    @property
    def gaps(self) -> np.ndarray:
        """The places of the times that are followed by a gap."""
        return np.flatnonzero(np.diff(self.ticks) > 1.5 * self.step)

    def following(self, count: int) -> np.ndarray:
        """The next `count` times."""
        last, ahead = self.times[-1], np.arange(1, count + 1) * self.step
        if not self.unit:
            return last + ahead
        if self.unit == "microsecond":
            return last + ahead.astype("m8[us]")
        day = last.astype("M8[D]")
        if self.unit == "weekday":
            return np.busday_offset(day, ahead.astype(int)) + (last - day)
        months = last.astype("M8[M]") + ahead.astype("m8[M]")
        days = (months + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
        if not _ends_month(self.times.astype("M8[D]")).all():
            days = np.minimum(days, months + (day - day.astype("M8[M]")))
        return days + (last - day)


def spell(times: np.ndarray) -> list[str]:
    """Times as ISO text, no finer than they need."""
    if times.dtype.kind != "M":
        return [f"{time:.15g}" for time in times.tolist()]
    unit = next(u for u in ("D", "s", "us") if (times.astype(f"M8[{u}]") == times).all())
    return [text.replace("T", " ") for text in times.astype(f"M8[{unit}]").astype(str).tolist()]


def _usual_step(ticks: np.ndarray) -> float:
    return np.quantile(np.diff(ticks), 0.5, method="lower").item() if len(ticks) > 1 else 1


def _ends_month(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[M]") != (days + np.timedelta64(1, "D")).astype("M8[M]")


def _same_day_of_month(days: np.ndarray) -> bool:
    """Whether the dates are monthly, allowing for short months and for weekends."""
    into_month = (days - days.astype("M8[M]")).astype(np.int64)
    return bool(np.ptp(into_month) <= 6) and len(np.unique(days.astype("M8[M]"))) == len(days)
