"""Values so far from the rest of their column that they set its scale, and rule a squared error."""

from trainkit.common.text import counted, listed, quoted
from trainkit.evaluation.findings.advice import finding
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.outliers import Outliers
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting

_COLUMNS_TOLD = 3


def outlier(record: RunRecord, dataset: Dataset) -> Finding | None:
    if not dataset.outliers:
        return None
    told, others = dataset.outliers[:_COLUMNS_TOLD], dataset.outliers[_COLUMNS_TOLD:]
    sentences = list(map(_describe, told))
    if others:
        sentences.append(f"There are more in {listed(found.column for found in others)}.")
    sentences.append(
        'Such a value swamps its column: if it is a slip or means "missing", blank it.'
    )
    values = [*(setting(record, "data.blanks") or []), *(v for each in told for v in each.values)]
    blanks = list(dict.fromkeys(map(_plain, values)))
    return finding("outlier", " ".join(sentences), {"data.blanks": blanks})


def _describe(found: Outliers) -> str:
    low, high = found.others
    where = found.first if found.rows == 1 else f"{counted(found.rows, 'row')} from {found.first}"
    return (
        f"Column {quoted(found.column)} has {listed(str(_plain(v)) for v in found.values)} "
        f"({where}), and otherwise runs from {low:g} to {high:g}."
    )


def _plain(value: float) -> float:
    """Without a needless ".0", and with every other digit."""
    return int(value) if value % 1 == 0 and abs(value) < 1e15 else value
