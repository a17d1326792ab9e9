"""A series' values to windows of history, the same way in training and prediction."""

from typing import Any, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat, model_validator

from trainkit.data.dataset import Encoder
from trainkit.data.series.columns import Columns

MAX_STEPS = 10_000  # in a window, and in a horizon
_LARGEST = 1e18  # so that an input and its square fit in float32


class SeriesEncoder(Encoder):
    """The first channel is the target. Each becomes (value - mean) / scale."""

    kind: Literal["series"] = "series"
    window: int = Field(ge=1, le=MAX_STEPS)
    horizon: int = Field(ge=1, le=MAX_STEPS)
    means: list[float] = Field(min_length=1)
    scales: list[PositiveFloat]
    lowest: float
    highest: float
    """The range of the target in the training rows."""
    time: str | None = None
    """The column that orders the rows."""
    pace: str | None = None
    """Such as "every hour"."""
    seasons: list[int] = Field(default_factory=list)
    """Steps in each of the calendar's cycles, and in the one that the training rows show."""
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None
    blanks: list[float] = Field(default_factory=list)
    """Numbers that stand for a missing value."""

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
        return Columns(self.feature_names, self.time, self.date_format, self.decimal, self.blanks)

    def model_arguments(self) -> dict[str, Any]:
        return {"seasons": self.seasons}

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """[steps, channels] in float64, with the blanks still in it."""
        return (values - np.array(self.means)) / np.array(self.scales)

    def windows(self, values: np.ndarray) -> np.ndarray:
        """A view [steps - window + 1, window, channels]: window i forecasts step i + window."""
        steps = np.nan_to_num(filled(self.scaled(values))).clip(-_LARGEST, _LARGEST)
        return runs_of(steps.astype(np.float32, order="C"), self.window)


def filled(values: np.ndarray) -> np.ndarray:
    """Each blank takes the last value before it. Interpolating would look into the future."""
    places = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(places), axis=0)


def runs_of(steps: np.ndarray, length: int) -> np.ndarray:
    """Every run of consecutive steps, without a copy: [runs, length, channels]."""
    if len(steps) < length:
        return np.empty((0, length, steps.shape[1]), steps.dtype)
    # Nothing writes to it, but torch.from_numpy warns of an array that is read-only.
    return sliding_window_view(steps, length, axis=0, writeable=True).transpose(0, 2, 1)
