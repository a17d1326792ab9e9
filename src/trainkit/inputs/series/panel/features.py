"""A panel's known and constant columns, which are read and encoded as a table's are."""

from collections.abc import Sequence

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.text import listed, quoted
from trainkit.inputs.series.panel.reading import Panel
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.columns import Column, RawColumn
from trainkit.inputs.table.encoder import TableEncoder
from trainkit.inputs.table.kinds import PARSERS, category, number
from trainkit.inputs.table.labels import is_plain
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.training_rows import TrainingRows
from trainkit.targets.quantities import Quantities

_MOST_CATEGORIES = 32  # each is a channel at every step of every window


def first_rows(panel: Panel) -> np.ndarray:
    """Constant columns are read from these, which come before every origin."""
    return panel.rows[panel.bounds[:-1]]


def fit_known(
    table: Table, names: Sequence[str], rows: np.ndarray, config: DataConfig
) -> TableEncoder | None:
    encoder = _fitted(table, [_parsed(table, name, config) for name in names], rows, config)
    if unused := [name for name in names if not (encoder and name in encoder.spans)]:
        raise UserError(
            f"data.known names {quoted(unused[0])}, which never varies in the training rows, so "
            "its effect cannot be learned. Leave it out, or lower data.val."
        )
    return encoder


def fit_constant(
    table: Table, names: Sequence[str], panel: Panel, rows: np.ndarray, config: DataConfig
) -> TableEncoder | None:
    """Of the columns that differ between series, but within none of them in these rows."""
    firsts = first_rows(panel)[panel.series[panel.step_of_row[rows]]]
    if len(chosen := np.unique(firsts)) < 2:
        return None
    columns = []
    for name in filter(lambda name: is_plain(table.column(name)), names):
        cells = table.column(name)
        if cells.gather(rows).eq_missing(cells.gather(firsts)).all():
            is_key = name in panel.keys.columns
            own = table.where(np.isin(np.arange(len(table)), chosen))
            column = _parsed(own, name, config, as_labels=is_key)
            # A label that only names its series says nothing about any other.
            if column.category_count(np.arange(len(own))) < len(own):
                columns.append(column)
    return _fitted(table, columns, np.arange(len(chosen)), config)


def described(encoder: TableEncoder) -> str:
    """Each column, with its number of categories if it has those."""
    counts = {used.column: len(getattr(used, "categories", ())) for used in encoder.inputs}
    return listed(name + f" ({count} categories)" * bool(count) for name, count in counts.items())


def _parsed(table: Table, name: str, config: DataConfig, as_labels: bool = False) -> Column:
    raw = RawColumn(table, name, config, len(table))
    for setting in ("numbers", "categories"):
        if name in map(table.lookup, getattr(config, setting)):
            return PARSERS[setting](raw)
    return number.parse(raw) if raw.is_numeric and not as_labels else category.parse(raw)


def _fitted(
    table: Table, columns: Sequence[Column], rows: np.ndarray, config: DataConfig
) -> TableEncoder | None:
    limit = config.max_categories or _MOST_CATEGORIES
    limited = config.model_copy(update={"max_categories": limit})
    training = TrainingRows(rows, Quantities(name=""), np.zeros(len(rows)))  # these need no target
    fits = (column.fit(training, limited) for column in columns)
    if not (inputs := [fitted.input for fitted in fits if fitted]):
        return None
    return TableEncoder(
        feature_names=[name for used in inputs for name in used.feature_names],
        inputs=inputs,
        columns=table.names,
        target_column=table.find(config.target or ""),
        has_header=table.header is not None,
        blanks=config.blanks,
    )
