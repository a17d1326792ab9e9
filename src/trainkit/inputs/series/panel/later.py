"""A panel's later history, as forecasts to score: those of the times that training never read."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs.encoder import Labelled
from trainkit.inputs.series.panel.baselines import naive_forecasts
from trainkit.inputs.series.panel.prediction import encoded
from trainkit.inputs.series.panel.reading import read_panel
from trainkit.inputs.series.panel.spans import windows_of
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.reading import read_table

if TYPE_CHECKING:
    from trainkit.inputs.series.panel.encoder import PanelEncoder


def later_forecasts(data: Any, encoder: "PanelEncoder", config: DataConfig) -> Labelled:
    """`config.path` is the file that the model was trained on, if its record names one."""
    tables = [read_table(data, config, encoder.values)]
    panel = read_panel(tables, encoder.columns, config, encoder.horizon)
    notes, latest = list(panel.notes), encoder.latest if panel.time_columns else None
    if latest is not None and panel.timeline.times.min() > latest:
        if not Path(config.path or "").is_file():
            raise UserError(
                f"{panel.source} starts after the training rows, whose file is not at hand. Put "
                "each series' earlier rows in it too: only the later ones are scored."
            )
        tables.insert(0, read_table(config.path, config, encoder.values))
        panel = read_panel(tables, encoder.columns, config, encoder.horizon)
        notes.append("The forecasts look back into the training file.")
    ends = panel.ends(panel.is_known)
    is_old = latest is not None and panel.timeline.times[panel.is_known].max() <= latest
    if latest is not None and not is_old:
        starts = panel.bounds[:-1] + panel.counts(panel.timeline.times <= latest)
        notes.append("Only the steps after the history that training read are scored.")
    else:
        starts = np.maximum(ends - encoder.horizon, panel.bounds[:-1])
        notes.append("No step is known to be new, so each series' last forecast is scored.")
    windows, _, cautions = encoded(tables, panel, encoder, config)
    rows = windows_of("test", (starts, ends), windows, seed=0)
    return Labelled(rows, notes + cautions, naive_forecasts(windows, rows.origins), bool(is_old))
