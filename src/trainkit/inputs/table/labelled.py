"""Rows with a target that come in a table of their own: to validate, to test or to evaluate."""

from typing import TYPE_CHECKING

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import Dependence
from trainkit.common.text import count_note, counted, quoted
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.split import ArraySplit
from trainkit.inputs.table.columns import RawColumn
from trainkit.inputs.table.kinds import category
from trainkit.inputs.table.table import Table
from trainkit.inputs.table.weights import read_weights, weights_note
from trainkit.targets.target import Target

if TYPE_CHECKING:
    from trainkit.inputs.table.encoder import TableEncoder


def labelled_rows(
    table: Table,
    encoder: "TableEncoder",
    target: Target,
    config: DataConfig,
    unit: float | None = None,
) -> tuple[ArraySplit, list[str]]:
    """The rows, encoded as they would be for prediction, and notes on them.

    Weights are divided by `unit`, which by default is their mean.
    """
    names = encoder.match(table)
    if (name := names.get(target.name)) is None:
        raise UserError(
            f"{table.source} lacks the target {quoted(target.name)}, so it cannot be scored."
        )
    settings = config.model_copy(update={"blanks": encoder.blanks})
    values = encoder.target_form.read(table.with_blanks(encoder.blanks), name, target, settings)
    keep = ~np.isnan(values)
    if not keep.any():
        raise UserError(f"{table.source}: the target is blank in every row.")
    notes = list(table.notes)
    if not keep.all():
        notes.append(f"Left out {counted(int((~keep).sum()), 'row')} with no target.")
    weights = None
    if column := encoder.weight_column:
        if (name := names.get(column)) is None:
            raise UserError(
                f'{table.source} lacks "{column}" (data.weight), by which the scores weigh each '
                "row. Add it; the same number in every row weighs them equally."
            )
        weights = read_weights(table, name, keep, config.decimal)
        notes.append(weights_note(name, weights[keep]))
        weights = weights[keep := weights > 0]
        weights /= unit or weights.mean()
    table = table.where(keep)
    encoded = encoder.encode(table, config)
    for heading, masks in (
        ("Blanks filled", encoded.imputed),
        ("Unlike any in training", encoded.unfamiliar),
    ):
        notes += count_note(heading, {name: mask.sum() for name, mask in masks.items()})
    dependence = Dependence(encoder.in_time_order)
    if encoder.group_column and (name := table.match(encoder.group_column)):
        groups = category.parse(RawColumn(table, name, config, len(table)))
        dependence = Dependence(groups=groups.comparable())
    y = target.encode(values[keep])
    return ArraySplit(encoded.x, y, np.flatnonzero(keep), dependence, weights=weights), notes
