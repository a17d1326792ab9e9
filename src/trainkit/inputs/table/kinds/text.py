"""Columns of free text, which are left out."""

from trainkit.inputs.table.columns import LeftOut, RawColumn
from trainkit.inputs.table.labels import as_text


def guess(raw: RawColumn) -> LeftOut | None:
    if 2 * len(raw.sample) <= raw.sample.total():  # the sample spares most columns the full count
        return None
    filled = as_text(raw.table, raw.name).drop_nulls()
    distinct = filled.n_unique()
    if (distinct > 20 and 2 * distinct > len(filled)) or distinct == len(raw.cells) > 4:
        return LeftOut(raw.name, "text that seldom repeats", "data.categories")
    return None
