"""What a model of a panel keeps of its training rows, to read new ones the same way."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from trainkit.common.fields import Count
from trainkit.common.text import listed
from trainkit.inputs.encoder import Labelled, NewInputs, Parts, Scaling
from trainkit.inputs.series.columns import Columns
from trainkit.inputs.series.encoder import HistoryEncoder
from trainkit.inputs.series.grids import DAY
from trainkit.inputs.series.panel.later import later_forecasts
from trainkit.inputs.series.panel.prediction import forecast_inputs
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.encoder import TableEncoder
from trainkit.targets.forecasts import Forecasts
from trainkit.targets.target import Target

Cycle = Literal["day", "week", "month", "year"]
CYCLES: dict[Cycle, float] = {
    "day": DAY,
    "week": 7 * DAY,
    "month": 365.2425 / 12 * DAY,
    "year": 365.2425 * DAY,
}
OWN_CHANNELS = ("is observed", "zero", "size")  # which follow the target's


class PanelEncoder(HistoryEncoder):
    """The channels: the target, `OWN_CHANNELS`, other inputs, the calendar, known, constant."""

    kind: Literal["panel"] = "panel"
    values: list[str] = Field(min_length=1)
    """The target, then the other columns whose history is used."""
    series: list[str]
    season: Count
    """1 if there is none."""
    usual_unit: PositiveFloat
    usual_change: PositiveFloat
    """The median naive error; and as a share of the level, for a series too short to show it."""
    cycles: dict[Cycle, Count] = Field(default_factory=dict)
    """The harmonics of each cycle of the calendar that the model reads."""
    known: TableEncoder | None = None
    constant: TableEncoder | None = None
    latest: float | None = None
    """The time of the last value that training read."""

    @model_validator(mode="after")
    def _has_a_name_for_each_channel(self) -> Self:
        if self.feature_names and self.feature_names != self.channel_names:
            raise ValueError("feature_names do not follow from the columns")
        return self

    @property
    def columns(self) -> Columns:
        return self.columns_of(self.values, self.series)

    @property
    def channel_names(self) -> list[str]:
        return [name for names in self._groups.values() for name in names]

    @property
    def _groups(self) -> dict[str, list[str]]:
        target, *inputs = self.values
        groups = {target: [target, *(f"{target} ({name})" for name in OWN_CHANNELS)]}
        groups |= {name: [name] for name in inputs}
        for cycle, count in self.cycles.items():
            waves = [f"{wave} {n + 1}" for wave in ("sine", "cosine") for n in range(count)]
            groups[f"time of {cycle} (calendar)"] = [f"{cycle} ({wave})" for wave in waves]
        for table in filter(None, (self.known, self.constant)):
            groups |= {name: table.feature_names[span] for name, span in table.spans.items()}
        return groups

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.window + self.horizon, len(self.feature_names)

    def calendar_features(self, times: np.ndarray) -> np.ndarray:
        waves = [np.empty((len(times), 0))]
        for cycle, count in self.cycles.items():
            turns = times[:, None] / CYCLES[cycle] % 1 * np.arange(1, count + 1)
            waves += [np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]
        return np.hstack(waves, dtype=np.float32)

    def model_arguments(self) -> dict[str, Any]:
        constant = len(self.constant.feature_names) if self.constant else 0
        known = len(self.feature_names) - len(self.values) - len(OWN_CHANNELS) - constant
        return {"seasons": [self.season], "channels": (len(self.values) - 1, known, constant)}

    def fits(self, input_shape: tuple[int, ...], out_features: int, target: Target) -> bool:
        is_ours = isinstance(target, Forecasts) and out_features == 3 * self.horizon
        return is_ours and input_shape == self.input_shape

    def new_inputs(
        self, data: Any, reading: DataConfig, input_shape: tuple[int, ...], rolling: bool
    ) -> NewInputs:
        return forecast_inputs(data, self, reading, rolling)

    def labelled(self, data: Any, reading: DataConfig, target: Target) -> Labelled:
        return later_forecasts(data, self, reading)

    def as_output_rows(self, outputs: np.ndarray, rolling: bool) -> np.ndarray:
        return outputs[:, : 1 if rolling else self.horizon].reshape(-1, 1)

    def describe_inputs(self) -> str:
        return (
            f"{self.window} steps of history and then the {self.horizon} to forecast, of "
            f"{listed(self.feature_names)}. A value is (value - level) / unit, where the level is "
            f"its series' last value and the unit its mean absolute change over {self.season} "
            "steps; it is 0 where it is blank or in the future. zero is 0 on that scale, and size "
            f"is log10(unit / {self.usual_unit!r})"
        )

    def parts(self, input_shape: tuple[int, ...]) -> Parts:
        ends = np.cumsum([0, *map(len, self._groups.values())]).tolist()
        return {n: (slice(None), slice(*ends[i : i + 2])) for i, n in enumerate(self._groups)}

    def watched(self, x: np.ndarray) -> tuple[TableEncoder | None, np.ndarray]:
        """The known columns at the first step ahead. The calendar moves on by itself."""
        first = len(self.feature_names) - sum(
            len(table.feature_names) for table in (self.known, self.constant) if table
        )
        return self.known, x[:, self.window, first:]

    def feature_at(self, place: tuple[int, ...]) -> tuple[str, Scaling | None]:
        step, channel = place
        return f"{self.feature_names[channel]}[t{step - self.window:+}]", None
