"""The time of each step of one series, and how to write it."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from trainkit.inputs.series.calendars import Calendar
from trainkit.inputs.series.grids import as_dates
from trainkit.inputs.series.zones import on_clock

_SPARE_STEPS, _SPARE_STEPS_PER_ROW = 100_000, 4  # room for absent steps


@dataclass(frozen=True, eq=False)
class Times:
    """A column of times, as float64: plain numbers, or microseconds since 1970."""

    utc: np.ndarray
    local: np.ndarray
    dated: bool
    format: str | None = None
    zone: dt.tzinfo | None = None
    fiscal: str | None = None  # how a year that spans two is written, such as "{}-{:02}"


@dataclass(frozen=True, eq=False)
class Timeline:
    calendar: Calendar
    times: np.ndarray  # of each step, on the calendar's clock
    zone: dt.tzinfo | None = None
    fiscal: str | None = None

    def spell(self, times: np.ndarray) -> list[str]:
        """As text, no finer than they need."""
        if self.calendar.grid.unit == "number":
            return [f"{time:.15g}" for time in times.tolist()]
        if self.zone:
            return [time.isoformat(" ") for time in on_clock(times, self.zone, self.calendar.utc)]
        dates = as_dates(times)
        if self.fiscal:
            years = (dates.astype("M8[Y]").astype(int) + 1970).tolist()
            return [self.fiscal.format(year, (year + 1) % 100, year + 1) for year in years]
        unit = next(u for u in ("D", "s", "us") if (dates.astype(f"M8[{u}]") == dates).all())
        return [text.replace("T", " ") for text in dates.astype(f"M8[{unit}]").astype(str).tolist()]

    def labels(self, start: int, count: int) -> pl.Series:
        """The times of `count` steps from `start`, past the end too, in the plainest type."""
        times = np.concatenate([self.times, self.calendar.after(self.times[-1], count)])
        return self.typed(times, slice(start, start + count))

    def typed(self, times: np.ndarray, chosen: np.ndarray | slice) -> pl.Series:
        """Some of the times, in the plainest type that would hold them all."""
        if self.zone or self.fiscal:  # as text, since no type holds an offset such as +05:30
            return pl.Series(self.spell(times[chosen]))
        if self.calendar.grid.unit == "number":
            times = times.round(5 - int(np.log10(self.calendar.grid.step)))  # 2013.75, not .74999…
            plain = times.clip(-(2**53), 2**53).astype(np.int64)
        else:
            times = as_dates(times)
            plain = times.astype("M8[D]")
        return pl.Series((plain if (plain == times).all() else times)[chosen])


def lay_out(calendar: Calendar, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For ascending times: the place of each among the steps; whether it is the nearest to that
    step; and the time of every step, absent ones too.
    """
    steps = calendar.steps(times)
    jumps, is_nearest = np.diff(steps), np.ones(len(times), bool)
    if (jumps <= 0).any():
        order = np.lexsort((np.abs(times - calendar.times(steps)), steps))
        is_nearest[order[1:]] = np.diff(steps[order]) > 0
    # Outages that would fill the memory lose whole seasons, which keeps every step's phase.
    room = _SPARE_STEPS + _SPARE_STEPS_PER_ROW * len(times)
    if (jumps - 1).sum() > room:
        longest = max(2, room // int((jumps > 1).sum()))
        season = max((s for s in calendar.seasons[:2] if 2 * s <= longest), default=1)
        jumps = np.where(jumps > longest, longest - (longest - jumps) % season, jumps)
    places = np.append(0, jumps.cumsum()).astype(np.intp)
    places -= places.min()

    kept = np.flatnonzero(is_nearest)
    kept = kept[np.argsort(places[kept], kind="stable")]
    before = np.repeat(kept, np.diff(places[kept], append=places.max() + 1))  # for each step
    ahead = np.arange(len(before)) - places[before]
    if calendar.spacing == "fixed":
        absent = calendar.times(steps[before] + ahead)
    else:
        absent = times[before] + ahead * calendar.grid.step
    return places, is_nearest, np.where(ahead == 0, times[before], absent)
