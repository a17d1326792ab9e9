"""A new table as a network's inputs, with cautions about cells unlike those in training."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from trainkit.common.text import counted, listed, quoted
from trainkit.inputs.encoder import NewInputs
from trainkit.inputs.settings import DataConfig

if TYPE_CHECKING:
    from trainkit.inputs.table.encoder import TableEncoder

_COLUMNS_TOLD = 5


def table_inputs(source: Any, encoder: "TableEncoder", config: DataConfig) -> NewInputs:
    table = encoder.read(source, config)
    encoded = encoder.encode(table, config)
    names = encoder.match(table)

    def remarks(masks: dict[str, np.ndarray], what: str) -> Iterator[str]:
        for column, mask in list(masks.items())[:_COLUMNS_TOLD]:
            first = int(mask.argmax())
            example = quoted(str(table.column(names[column])[first]))
            yield (
                f"{quoted(column)} is {what} in {counted(int(mask.sum()), 'row')}, such as "
                f"{example} ({table.place(first)})."
            )
        if others := list(masks)[_COLUMNS_TOLD:]:
            yield f"The same holds for {counted(len(others), 'more column')}: {listed(others)}."

    by_words: dict[str, dict[str, np.ndarray]] = {}
    for used in encoder.inputs:
        if (mask := encoded.unfamiliar.get(used.column)) is not None:
            by_words.setdefault(used.unfamiliar_words, {})[used.column] = mask
    cautions = [line for words, masks in by_words.items() for line in remarks(masks, words)]
    notes = list(table.notes)
    if blanks := [f"{column} {mask.sum():,}" for column, mask in encoded.imputed.items()]:
        notes.append(f"Blanks imputed from the training rows: {listed(blanks)}.")
    return NewInputs(table.cells, [encoded.x], notes, cautions)
