"""A series' values to windows of history, the same way in training and prediction."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from trainkit.common.fields import Stored
from trainkit.common.text import listed
from trainkit.inputs.encoder import Encoder, Labelled, NewInputs, Parts, Scaling
from trainkit.inputs.series.blanks import SeasonalFill, bridges, count_in, filled
from trainkit.inputs.series.calendars import Calendar
from trainkit.inputs.series.columns import Columns
from trainkit.inputs.series.history import History
from trainkit.inputs.series.prediction import every_row, next_steps
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.reading import read_table
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Target

MAX_STEPS = 10_000  # in a window, and in a horizon
_LARGEST = 1e18  # so that an input and its square fit in float32


class Ending(Stored):
    """The last steps that training read, which later history is told from and may go on from."""

    steps: PositiveInt
    """How many there were in all."""
    values: list[list[float | None]] = Field(min_length=1)
    times: list[float] | None
    season: PositiveInt | None
    """That of the seasonal baseline."""

    @classmethod
    def of(cls, history: History, window: int, season: int | None) -> Self:
        end = int(history.known[-1]) + 1  # blank rows after it are still to come
        last = slice(max(0, end - max(window, season or 0)), end)
        values = np.where(np.isnan(history.values[last]), None, history.values[last])  # type: ignore[call-overload]
        times = history.timeline.times[last].tolist() if history.timeline else None
        return cls(steps=end, values=values.tolist(), times=times, season=season)


class HistoryEncoder(Encoder):
    """How the rows of one series, or of many, are read."""

    window: int = Field(ge=1, le=MAX_STEPS)
    horizon: int = Field(ge=1, le=MAX_STEPS)
    lowest: float
    highest: float
    """The range of the target in the training rows."""
    time: str | None = None
    """The column that orders the rows."""
    pace: str | None = None
    """Such as "every hour"."""
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    blanks: list[float | str] = Field(default_factory=list)
    """What stands for a missing value."""
    codes: dict[str, list[float]] | None = None
    """By column, the codes for a missing value that were found. None if none were sought."""
    on_calendar: bool = False
    """Whether absent steps are blanks."""
    calendar: Calendar | None = None
    zone: str | None = None
    nonnegative: bool = False
    """Whether forecasts stay at or above 0 until the history goes below it."""

    can_roll = True

    def columns_of(self, values: list[str], series: Sequence[str] = ()) -> Columns:
        return Columns(
            values,
            self.time,
            self.date_format,
            self.decimal,
            self.blanks,
            self.codes,
            (self.lowest, self.highest),
            self.on_calendar,
            self.calendar,
            self.zone,
            series,
        )


def reading_fields(columns: Columns, target: np.ndarray) -> dict[str, Any]:
    """Of a `HistoryEncoder`, from the columns as they were read and the target's training rows."""
    names = ("time", "date_format", "decimal", "codes", "on_calendar", "calendar", "zone")
    return {name: getattr(columns, name) for name in names} | {
        "lowest": np.nanmin(target),
        "highest": np.nanmax(target),
        "pace": columns.calendar and columns.calendar.pace,
        "blanks": list(columns.blanks),
    }


class SeriesEncoder(HistoryEncoder):
    """The first channel is the target. Each becomes (value - mean) / scale."""

    kind: Literal["series"] = "series"
    means: list[float] = Field(min_length=1)
    scales: list[PositiveFloat]
    seasons: list[int] = Field(default_factory=list)
    """Steps in each of the calendar's cycles, and in the one that the training rows show."""
    fills: dict[str, SeasonalFill] = Field(default_factory=dict)
    """By column. In any other, a blank takes the last value before it."""
    ending: Ending | None = None

    @model_validator(mode="after")
    def _one_entry_per_channel(self) -> Self:
        if not len(self.feature_names) == len(self.means) == len(self.scales):
            raise ValueError("names, means and scales differ in number")
        return self

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.window, len(self.means)

    @property
    def columns(self) -> Columns:
        return self.columns_of(self.feature_names)

    def model_arguments(self) -> dict[str, Any]:
        return {"seasons": self.seasons}

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """[steps, channels] in float64, with the blanks still in it."""
        return (values - np.array(self.means)) / np.array(self.scales)

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Scaled, and blank only before a channel's first value."""
        channels = zip(self.feature_names, self.scaled(values).T, strict=True)
        return np.column_stack([filled(steps, self.fills.get(name)) for name, steps in channels])

    def windows(self, values: np.ndarray) -> np.ndarray:
        """A view [steps - window + 1, window, channels]: window i forecasts step i + window."""
        steps = np.nan_to_num(self.filled(values)).clip(-_LARGEST, _LARGEST)
        return runs_of(steps.astype(np.float32, order="C"), self.window)

    def window_maker(self, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From steps to forecast to copies of their windows, with the outages before bridged."""
        windows = self.windows(values)
        channels = zip(self.feature_names, self.scaled(values).T, strict=True)
        bridged = [bridges(steps, self.fills.get(name)) for name, steps in channels]

        def before(firsts: np.ndarray) -> np.ndarray:
            x = windows[firsts - self.window]
            for channel, (shifts, known_at) in enumerate(bridged if self.on_calendar else ()):
                rows = np.flatnonzero(count_in(shifts != 0, firsts - self.window, self.window))
                steps = firsts[rows, None] + np.arange(-self.window, 0)
                is_known = known_at[steps] < firsts[rows, None]
                x[rows, :, channel] += (shifts[steps] * is_known).clip(-_LARGEST, _LARGEST)
            return x

        return before

    def fits(self, input_shape: tuple[int, ...], out_features: int, target: Target) -> bool:
        is_ours = (input_shape, out_features) == (self.input_shape, self.horizon)
        return is_ours and isinstance(target, Quantities)

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        table = read_table(data, reading, expected=self.feature_names)
        return (every_row if rolling else next_steps)(table, self, reading)

    def labelled(self, data: Any, reading: DataConfig, target: Target) -> Labelled:
        from trainkit.inputs.series.later import later_steps  # which imports this

        return later_steps(read_table(data, reading, expected=self.feature_names), self, reading)

    def as_output_rows(self, outputs: np.ndarray, rolling: bool) -> np.ndarray:
        """The first step of every forecast, or every step of the one forecast."""
        return outputs[:, :1] if rolling else outputs.T

    def describe_inputs(self) -> str:
        names = listed(self.feature_names)
        return f"steps, oldest first, of {names}; each as (value - mean) / scale"

    def parts(self, input_shape: tuple[int, ...]) -> Parts:
        """Each channel; or of one, the latest steps singly and earlier ones in longer stretches."""
        if len(self.feature_names) > 1:
            return {name: (slice(None), n) for n, name in enumerate(self.feature_names)}
        window = self.window
        lags = sorted({0, window, *(min(2**n, window) for n in range(window.bit_length()))})
        return {
            f"{self.feature_names[0]}[t-{far}{f' to t-{near + 1}' * (far > near + 1)}]": (
                slice(window - far, window - near),
            )
            for near, far in itertools.pairwise(lags)
        }

    def feature_at(self, place: tuple[int, ...]) -> tuple[str, Scaling | None]:
        step, channel = place
        name = f"{self.feature_names[channel]}[t-{self.window - step}]"
        return name, (self.means[channel], self.scales[channel])


def runs_of(steps: np.ndarray, length: int) -> np.ndarray:
    """Every run of consecutive steps, without a copy: [runs, length, channels]."""
    if len(steps) < length:
        return np.empty((0, length, steps.shape[1]), steps.dtype)
    # Nothing writes to it, but torch.from_numpy warns of an array that is read-only.
    return sliding_window_view(steps, length, axis=0, writeable=True).transpose(0, 2, 1)
