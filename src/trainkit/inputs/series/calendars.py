"""Which steps of a series exist: a grid of times, less those at which it is always closed.

A calendar numbers the steps and holds no data, so one can serve any series that lies on it.
"""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trainkit.common.fields import Count, Stored
from trainkit.inputs.series.grids import (
    DAY,
    WEEKDAYS,
    EvenGrid,
    Grid,
    as_dates,
    candidate_grids,
    phase_names,
    typical,
)

_TOLERANCE = 0.25  # of a step, for a time to count as on the grid
_MOST_STRAYS = 0.1  # of times: those that are off the calendar
_FEWEST_ADJACENT = 1 / 3  # of times; with fewer, these are events and not a series with gaps
_RARELY_OPEN = 0.15  # of cycles
_LONGEST_PERIOD = 100_000
_BITS_IF_INEXACT, _BITS_IF_STRAY = 2, 12


class Calendar(Stored):
    grid: Grid = Field(discriminator="unit")
    period: Count = 1
    open: list[int] = Field([0], min_length=1)
    """The ticks of each period that are steps, ascending."""
    spacing: Literal["fixed", "drifting", "irregular"] = "fixed"
    """Unless fixed, the grid gives only the usual distance from one time to the next."""
    utc: bool = False
    """Whether the grid is in UTC, and so moves on the local clock with daylight saving."""

    @model_validator(mode="after")
    def _open_ticks_ascend(self) -> Self:
        if (np.diff([-1, *self.open, self.period]) <= 0).any():
            raise ValueError("open must ascend from 0 to below the period")
        return self

    def steps(self, times: np.ndarray) -> np.ndarray:
        """The number of the step nearest to each of some ascending times, as float64."""
        if self.spacing == "irregular":
            return np.arange(len(times), dtype=np.float64)
        ticks = self.grid.ticks(times)
        if self.spacing == "drifting":
            return np.append(0, np.diff(ticks).round().clip(min=1).cumsum())
        cycle, phase = np.divmod(ticks, self.period)
        around = [self.open[-1] - self.period, *self.open, self.open[0] + self.period]
        place = np.interp(phase, around, np.arange(-1, len(self.open) + 1))
        return cycle * len(self.open) + place.round()

    def times(self, steps: np.ndarray) -> np.ndarray:
        cycle, place = np.divmod(steps, len(self.open))
        return self.grid.times(cycle * self.period + np.array(self.open)[place.astype(np.intp)])

    def after(self, time: float, count: int) -> np.ndarray:
        """The times of the `count` steps after that of `time`."""
        ahead = np.arange(1, count + 1)
        if self.spacing != "fixed":
            return time + ahead * self.grid.step
        return self.times(self.steps(np.array([time])) + ahead)

    def misfit(self, times: np.ndarray) -> float:
        """About how many bits it takes to say where these times depart from the calendar.

        Infinite if they are not on it at all.
        """
        ticks, steps = self.grid.ticks(times), self.steps(times)
        offsets, jumps = np.abs(ticks - ticks.round()), np.diff(steps)
        is_stray = (offsets > _TOLERANCE) | ~np.isin(ticks.round() % self.period, self.open)
        strays = max(is_stray.sum(), (jumps == 0).sum())
        if strays > _MOST_STRAYS * len(times) or (jumps == 1).sum() < _FEWEST_ADJACENT * len(jumps):
            return np.inf
        gaps = jumps[jumps > 1] - 1
        bits = np.log2(np.e * len(times) / max(len(gaps), 1) * gaps**2).sum()  # places and lengths
        return bits + _BITS_IF_INEXACT * (offsets > 1e-6).sum() + _BITS_IF_STRAY * strays

    @property
    def complexity(self) -> float:
        """The bits that it takes to say when it opens and closes."""
        ticks = np.array(self.open)
        opens = ticks[np.diff(ticks, prepend=ticks[-1] - self.period) > 1]
        closes = ticks[np.diff(ticks, append=ticks[0] + self.period) > 1]
        day = min([self.period, *self.grid.cycles])  # hours that recur count once
        changes = len(np.unique(opens % day)) + len(np.unique(closes % day))
        return changes * np.log2(day) + (self.period // day if day < self.period else 0)

    @property
    def seasons(self) -> list[int]:
        """The steps in each of its cycles, such as a day and a week."""
        if self.spacing == "irregular":
            return []
        seasons = []
        for cycle in self.grid.cycles:
            if not cycle % self.period:
                seasons.append(cycle // self.period * len(self.open))
            elif not self.period % cycle:  # a day counts if each open one has the same hours
                hours = np.unique(np.array(self.open) % cycle, return_counts=True)[1]
                seasons += [len(hours)] if np.ptp(hours) == 0 else []
        return sorted({season for season in seasons if season > 1})

    @property
    def pace(self) -> str:
        """Such as "every 15 minutes, 09:00 to 16:45, on weekdays"."""
        if self.spacing != "fixed":
            return (
                "at irregular times" if self.spacing == "irregular" else f"about {self.grid.pace}"
            )
        if self.period == 1:
            return self.grid.pace
        days, clocks = phase_names(self.grid, np.array(self.open))
        if self.grid.unit == "month":
            return f"{self.grid.pace}, in {' '.join(days)}"
        words = [self.grid.pace]
        if len(clocks) < min(DAY / self.grid.step, 24 * 60):
            hours = " ".join(clocks) if len(clocks) < 5 else f"{clocks[0]} to {clocks[-1]}"
            words.append(f"at {hours}" if len(clocks) < 5 else hours)
        if self.period * self.grid.step > DAY and len(days) < 7:
            words.append(
                f"on {' '.join(days)}".replace(WEEKDAYS, "weekdays" + " and" * (len(days) > 5))
            )
        return ", ".join(words).replace("every day, on weekdays", "every weekday")


def learn_calendar(
    local: np.ndarray, utc: np.ndarray, dated: bool, usual: Calendar | None = None
) -> Calendar:
    """The calendar that describes ascending times in the fewest bits.

    `usual` is the training rows', which stands if these are on it: a few rows say less.
    """
    # A series that never pauses for over an hour runs on through a change of the clocks.
    is_continuous = dated and np.diff(utc).max(initial=0) <= DAY / 24
    clocks = {False: local} | ({True: utc} if np.ptp(local - utc) else {})
    clocks = {True: utc} if is_continuous else clocks
    scored = [
        (calendar.misfit(times) + calendar.complexity, calendar.model_copy(update={"utc": is_utc}))
        for is_utc, times in clocks.items()
        for calendar in _candidates(times, dated)
    ]
    bits, best = min(scored, key=lambda pair: pair[0], default=(np.inf, None))
    if usual and (usual.grid.unit != "number") == dated:
        times = utc if usual.utc else local
        if usual.spacing != "fixed" or _is_on(usual, times, best if bits < np.inf else None):
            return usual
    if not dated and _is_packed(utc):
        return Calendar(grid=_usual_grid(utc, dated), spacing="irregular")
    if best and bits < np.inf:
        return best
    grid = _usual_grid(utc, dated)
    is_steady = np.isclose(np.diff(utc), grid.step, rtol=0.2, atol=0).sum() >= 0.8 * (len(utc) - 1)
    return Calendar(grid=grid, spacing="drifting" if is_steady else "irregular", utc=True)


def plain_calendar(times: np.ndarray, dated: bool) -> Calendar:
    """For data.calendar=false: months, weekdays or else the usual difference between times."""
    learned, even = learn_calendar(times, times, dated), _usual_grid(times, dated)
    if learned.grid.unit == "month" and len(learned.grid.days) == 1:
        return Calendar(grid=learned.grid)
    is_daily = dated and even.step == DAY and len(times) > 10
    if is_daily and np.is_busday(as_dates(times).astype("M8[D]")).all():
        week = np.is_busday(as_dates(even.times(np.arange(7))).astype("M8[D]"))
        return Calendar(grid=even, period=7, open=np.flatnonzero(week).tolist())
    return Calendar(grid=even)


def _usual_grid(times: np.ndarray, dated: bool) -> EvenGrid:
    step = typical(np.diff(times))
    return EvenGrid(unit="microsecond" if dated else "number", step=step, origin=times[-1])


def _is_packed(numbers: np.ndarray) -> bool:
    """Whether they leap again and again, as a year and week do from 201952 to 202001."""
    jumps = np.sort(np.diff(numbers))[:-1] / typical(np.diff(numbers))
    return bool(jumps[jumps > 4].sum() > len(numbers) / 2)


def _is_on(usual: Calendar, times: np.ndarray, own: Calendar | None) -> bool:
    """Weekly rows on another weekday fit within the tolerance, but have labels of their own."""

    def is_exact(calendar: Calendar) -> bool:
        return bool(np.mean(calendar.times(calendar.steps(times)) == times) > 0.5)

    return usual.misfit(times) < np.inf and (is_exact(usual) or not own or not is_exact(own))


def _candidates(times: np.ndarray, dated: bool) -> Iterator[Calendar]:
    times = times[np.append(True, np.diff(times) > 0)]  # a local hour repeats in autumn
    for grid in candidate_grids(times, dated) if len(times) > 1 else ():
        yield Calendar(grid=grid)
        ticks = grid.ticks(times).round()
        if (np.diff(ticks) <= 1).all():
            continue
        longest = 366 * DAY if grid.unit == "month" else 7 * DAY
        periods = [c for c in grid.cycles if c <= _LONGEST_PERIOD and c * grid.step <= longest]
        masks = [_open_phases(ticks, period) for period in periods]
        if len(masks) == 2 and grid.unit != "month":
            # The same hours on each open day, which takes fewer weeks to see than each day's own.
            days = (grid.times(np.arange(periods[1])) // DAY % 7).astype(np.intp)
            open_days = _open_phases(np.unique(times // DAY), 7)
            masks.append(np.tile(masks[0], 7) & open_days[days])
        for mask in masks:
            if mask.any() and not mask.all():
                yield Calendar(grid=grid, period=len(mask), open=np.flatnonzero(mask).tolist())


def _open_phases(ticks: np.ndarray, period: int) -> np.ndarray:
    """Closed is what was absent at least twice, nearly always, and lately too."""
    cycle, phase = np.divmod((ticks - ticks[0] // period * period).astype(np.int64), period)
    phases = np.arange(period)
    chances = len(np.unique(cycle)) - (phases < phase[0]).astype(int) - (phases > phase[-1])
    seen = np.bincount(phase, minlength=period)
    lately = np.bincount(phase[ticks > ticks[-1] - 4 * period], minlength=period)
    return (chances < 2) | (seen > _RARELY_OPEN * chances) | (lately >= 3)
