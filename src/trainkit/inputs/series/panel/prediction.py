"""A panel's windows for forecasting: each series' last, or one for every row."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from trainkit.common.errors import UserError
from trainkit.common.sampling import rows_per_batch
from trainkit.common.text import counted, listed, quoted
from trainkit.inputs.encoder import NewInputs
from trainkit.inputs.series.panel.features import first_rows
from trainkit.inputs.series.panel.reading import Panel, read_panel
from trainkit.inputs.series.panel.windows import FEWEST_VALUES, Windows
from trainkit.inputs.series.prediction import time_cautions, unused_future
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.reading import read_table
from trainkit.inputs.table.table import Table

if TYPE_CHECKING:
    from trainkit.inputs.series.panel.encoder import PanelEncoder


def forecast_inputs(
    data: Any, encoder: "PanelEncoder", config: DataConfig, rolling: bool
) -> NewInputs:
    table = read_table(data, config, expected=[*encoder.values, *encoder.series])
    panel = read_panel([table], encoder.columns, config, encoder.horizon)
    windows, blanks, cautions = encoded([table], panel, encoder, config)
    cautions += time_cautions(encoder, panel.timeline if panel.time_columns else None)
    origins = panel.step_of_row if rolling else panel.ends(panel.is_known)
    steps = origins[:, None] + np.arange(1 if rolling else encoder.horizon)
    if rolling:
        kept, notes = table.cells, []
    else:
        kept, notes = _labels(panel, steps), _naive_notes(windows, origins)
        starts = panel.timeline.times[origins]
        if (is_over := panel.timeline.times[steps[:, -1]] < starts.max()).any():
            over = panel.named(is_over)
            notes.append(f"Each forecast follows its own last value, and {over} ended early.")
        tables = filter(None, (encoder.known, encoder.constant))
        used = [*panel.keys.columns, *panel.time_columns, *(n for t in tables for n in t.spans)]
        is_future = panel.step_of_row >= origins[panel.series[panel.step_of_row]]
        cautions += unused_future(table, is_future, [*used, encoder.values[0]])
    if (has_no_past := windows.counts[origins] == 0).any():
        empty = counted(int(has_no_past.sum()), "row") if rolling else panel.named(has_no_past)
        (notes if rolling else cautions).append(f"No history to forecast {empty} from, left empty.")

    levels, units = windows.levels[origins, :1], windows.units[origins, :1]
    is_short = windows.counts[origins, None] < FEWEST_VALUES
    guessed = np.where(levels == 0, encoder.usual_unit, encoder.usual_change * np.abs(levels))
    units = np.where(is_short, np.maximum(units, guessed), units)
    is_lacking = _lacks_future(panel, steps, blanks, cautions)
    levels, units, is_naive = (
        np.broadcast_to(each, steps.shape).reshape(-1, 1)
        for each in (np.where(is_lacking, np.nan, levels), units, is_short)
    )
    negatives = np.append(0, np.cumsum(panel.values[:, 0] < 0))
    stays_up = negatives[origins] == negatives[panel.bounds[panel.series[origins]]]
    floor = np.where(stays_up & encoder.nonnegative, 0, -np.inf).repeat(steps.shape[1])[:, None]

    def in_units(answers: list[np.ndarray], interval: float | None) -> list[np.ndarray]:
        """A naive forecast is the level itself, with the bounds of a random walk."""
        ahead = (steps - origins[:, None] + 1).reshape(-1, 1)
        reach = NormalDist().inv_cdf(0.5 + (interval or 0) / 2) * np.sqrt(ahead * np.pi / 2)
        pairs = zip(answers, (0, -reach, reach), strict=False)
        return [levels + units * np.where(is_naive, naive, own) for own, naive in pairs]

    def chunks() -> Iterator[np.ndarray]:
        size = rows_per_batch(encoder.input_shape)
        return (windows.inputs(origins[n : n + size]) for n in range(0, len(origins), size))

    return NewInputs(kept, chunks(), [*panel.notes, *notes], cautions, rolling, floor, in_units)


def encoded(
    tables: list[Table], panel: Panel, encoder: "PanelEncoder", config: DataConfig
) -> tuple[Windows, dict[str, np.ndarray], list[str]]:
    """The windows; for each known column, the rows where it is blank; and cautions."""
    features, blanks, cautions = [], {}, []
    # Other cells of a constant column are never read, so they may be blank, or even malformed.
    is_first = np.isin(np.arange(len(panel.step_of_row)), firsts := first_rows(panel))
    masks = np.split(is_first, np.cumsum(list(map(len, tables)))[:-1])
    first_cells = [table.where(mask) for table, mask in zip(tables, masks, strict=True)]
    for part, cells in ((encoder.known, tables), (encoder.constant, first_cells)):
        if part is None:
            features.append(np.empty((sum(map(len, cells)), 0), np.float32))
            continue
        each = [part.encode(table, config) for table in cells if len(table)]
        features.append(np.concatenate([one.x for one in each]))
        for used in part.inputs:
            if part is encoder.known:
                blanks[used.column] = each[0].imputed.get(
                    used.column, np.zeros(len(cells[0]), bool)
                )
            if (marks := each[0].unfamiliar.get(used.column)) is not None:
                first = cells[0].place(int(marks.argmax()))
                rows = f"{counted(int(marks.sum()), 'row')}, from {first}"
                cautions.append(f"{quoted(used.column)} is {used.unfamiliar_words} in {rows}.")
    known, constant = features
    return Windows(panel, encoder, known, constant[firsts.argsort().argsort()]), blanks, cautions


def _labels(panel: Panel, steps: np.ndarray) -> pl.DataFrame:
    """The series, the time and the step of each row of the forecasts."""
    columns = [keys.gather(panel.series[steps.ravel()]) for keys in panel.keys]
    if panel.time_columns:
        moments, moment = np.unique(panel.timeline.times, return_inverse=True)
        times = panel.timeline.typed(moments, moment[steps.ravel()])
        columns.append(times.alias(panel.time_columns[0]))
    if "step" in (names := [column.name for column in columns]):
        columns[names.index("step")] = columns[names.index("step")].alias("time")
    return pl.DataFrame([*columns, pl.Series("step", (steps - steps[:, :1] + 1).ravel())])


def _naive_notes(windows: Windows, origins: np.ndarray) -> list[str]:
    counts = windows.counts[origins]
    reasons = {
        f"is too short, with under {FEWEST_VALUES} values": (counts > 0) & (counts < FEWEST_VALUES),
        "has never changed": (counts >= FEWEST_VALUES) & (windows.units[origins, 0] == 0),
    }
    return [
        f"A naive forecast, the last value, for {windows.panel.named(marks)}: each {reason}."
        for reason, marks in reasons.items()
        if marks.any()
    ]


def _lacks_future(
    panel: Panel, steps: np.ndarray, blanks: dict[str, np.ndarray], cautions: list[str]
) -> np.ndarray:
    """The steps without a value of some known column, which get no forecast."""
    rows = panel.rows[steps]
    lacks = {name: (rows < 0) | blank[rows] for name, blank in blanks.items()}
    is_lacking = np.any([np.zeros(steps.shape, bool), *lacks.values()], 0)
    if not is_lacking.any():
        return is_lacking
    names, first = listed(n for n in lacks if lacks[n].any()), steps[is_lacking][:1]
    [time] = panel.timeline.spell(panel.timeline.times[first])
    example = panel.name(panel.series[first[0]]) + f" at {time}" * bool(panel.time_columns)
    if is_lacking.all():
        raise UserError(
            f"{panel.source} lacks the future values of {names}, which this model needs "
            f"(data.known), such as for {example}. After each series' last value, add "
            f"{counted(steps.shape[1], 'row')} with those filled in and the target blank."
        )
    count = counted(int(is_lacking.sum()), "forecast")
    cautions.append(f"Left {count} empty for lack of {names} (data.known), first for {example}.")
    return is_lacking
