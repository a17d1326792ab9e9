"""The column of `data.weight`, which says how much each row counts."""

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import effective_rows
from trainkit.common.text import counted, quoted
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.table import Table


def read_weights(table: Table, name: str, needed: np.ndarray, decimal: str | None) -> np.ndarray:
    """Each row's weight. A row that is not `needed` may lack one, and gets 0."""
    labelled = table.where(needed)
    values = parse_numbers(labelled, name, decimal).values
    if (unfit := ~(values >= 0)).any():
        problem = "is no weight. Give a number from 0 up; 0 leaves the row out."
        raise labelled.error(int(unfit.argmax()), name, problem)
    if not values.any():
        raise UserError(f"{table.source}: {quoted(name)} is 0 in every row. Check data.weight.")
    weights = np.zeros(len(table))
    weights[needed] = values
    return weights


def weights_note(name: str, weights: np.ndarray) -> str:
    note = (
        f"Rows are weighted by {quoted(name)}, which makes them worth about "
        f"{effective_rows(weights):,.0f} rows of equal weight."
    )
    unused = int((weights == 0).sum())
    return f"{note} Left out {counted(unused, 'row')} of weight 0." if unused else note
