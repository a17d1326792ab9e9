"""Series: windows of the past, and the steps that follow them."""

from trainkit.data.series.encoder import SeriesEncoder
from trainkit.data.series.source import load, sine

__all__ = ["SeriesEncoder", "load", "sine"]
