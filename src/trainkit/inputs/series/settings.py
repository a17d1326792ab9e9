"""The `data.*` settings of series."""

from pydantic import Field

from trainkit.common.fields import Columns, Count, Section

# Settings that stored configs may lack, each with the value that those mean.
BEFORE_ADDED: dict[str, object] = {
    "calendar": False,
    "nonnegative": False,
    "series": [],
    "known": [],
}


class SeriesSettings(Section):
    window: Count | None = None
    """Steps of a series' history in each input. Chosen from the data by default."""
    horizon: Count = 1
    """Steps of a series to forecast."""
    series: Columns | None = None
    """The columns that say which series a row belongs to. By default, guessed when times repeat."""
    known: Columns = Field(default_factory=list)
    """Columns whose future is known, such as planned promotions."""
    inputs: Columns = Field(default_factory=list)
    """Other columns whose history a forecast may use."""
    calendar: bool = True
    """Learn which steps a series has, and take absent ones as blanks. Else each time is a step."""
    nonnegative: bool = True
    """Keep forecasts at or above 0 where the history has no negative value."""
