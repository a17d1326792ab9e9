"""A series' rows, put in time order with one step for each time."""

from dataclasses import dataclass, field

import numpy as np

from trainkit.data.series.times import Timeline


@dataclass(frozen=True, eq=False)
class History:
    origin: str  # the file, for messages
    names: list[str]  # the target, then the other inputs
    values: np.ndarray  # float64 [steps, channels]; NaN where blank
    rows: np.ndarray  # each step's first row in the source
    step_of_row: np.ndarray
    digest: str
    time: str | None = None
    date_format: str | None = None
    timeline: Timeline | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def known(self) -> np.ndarray:
        """The steps whose target is not blank."""
        return np.flatnonzero(~np.isnan(self.values[:, 0]))
