"""What `data.split=auto` decides. It sees every row, so all folds and seeds get the same answer."""

from dataclasses import dataclass

import numpy as np

from trainkit.common.text import quoted, shortened
from trainkit.inputs.table.columns import Column, LeftOut, RawColumn
from trainkit.inputs.table.splitting.evidence import outcomes
from trainkit.inputs.table.splitting.groups import Grouping, guess_groups
from trainkit.inputs.table.splitting.times import guess_drift
from trainkit.inputs.table.target import TargetColumn

_FEWEST_ROWS = 40


@dataclass(frozen=True, eq=False)
class SplitBy:
    """The column that decides the split, with each row's group or else its time."""

    column: str
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    note: str | None = None  # if it was guessed


def guess_split(
    columns: list[tuple[RawColumn, Column | LeftOut]], target: TargetColumn
) -> SplitBy | None:
    """`columns` are those whose kind was guessed too."""
    if len(target.values) < _FEWEST_ROWS:
        return None
    y = outcomes(target)
    groupings = filter(None, (guess_groups(raw, column, y) for raw, column in columns))
    grouping = max(
        (each for each in groupings if _spares_the_classes(each, target)),
        key=lambda each: (each.is_named, each.share),
        default=None,
    )
    drift = guess_drift(columns, y, grouping.groups if grouping else None)

    # A panel has both. The one that holds more of the target would flatter the score more.
    if drift and not (grouping and grouping.share > drift.share):
        note = f"The latest rows are held out, as the target drifts along {quoted(drift.column)}"
        other = f", or data.group={shortened(grouping.column)} for new ones" if grouping else ""
        note += f" (or data.split=random{other})."
        return SplitBy(drift.column, times=drift.times, note=note)
    if grouping:
        count = int(grouping.groups.max()) + 1
        note = f"Whole groups are held out, as {quoted(grouping.column)} is an id that repeats"
        other = f", or data.time={shortened(drift.column)} for later rows" if drift else ""
        note += f" ({count:,} groups; or data.split=random{other})."
        return SplitBy(grouping.column, groups=grouping.groups, note=note)
    return None


def _spares_the_classes(grouping: Grouping, target: TargetColumn) -> bool:
    """Whether most rows' classes are in several groups, and so can be learned from the others."""
    classes = target.target.strata(target.values)
    if classes is None:
        return True
    count = int(classes.max()) + 1
    groups_of_class = np.bincount(np.unique(grouping.groups * count + classes) % count)
    return bool(np.mean(groups_of_class[classes] >= 3) > 0.9)
