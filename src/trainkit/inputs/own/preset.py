"""`preset=best` takes each row of the user's Dataset for a table's row of numbers."""

from trainkit.inputs.table.preset import choose

__all__ = ["choose"]
