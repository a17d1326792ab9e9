"""Many series, split in time and ready to train one model on."""

from collections import Counter

import numpy as np

from trainkit.common.sampling import sample
from trainkit.common.text import counted, listed, quoted
from trainkit.inputs.dataset import Backtest, Dataset
from trainkit.inputs.series.columns import Columns, not_used
from trainkit.inputs.series.encoder import reading_fields
from trainkit.inputs.series.panel.baselines import naive_forecasts
from trainkit.inputs.series.panel.encoder import CYCLES, Cycle, PanelEncoder
from trainkit.inputs.series.panel.features import described, fit_constant, fit_known
from trainkit.inputs.series.panel.prediction import encoded
from trainkit.inputs.series.panel.reading import Panel, read_panel
from trainkit.inputs.series.panel.spans import split_panel, windows_of
from trainkit.inputs.series.panel.windows import WindowSplit
from trainkit.inputs.series.seasons import find_season
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.reading import read_table
from trainkit.inputs.table.table import Table
from trainkit.targets.forecasts import Forecasts

_SERIES_ASKED = 100
_LONGEST_SEASON, _LONGEST_WINDOW = 200, 512
_HARMONICS: dict[Cycle, int] = {"day": 6, "week": 3, "month": 2, "year": 3}


def load_panel(table: Table, columns: Columns, others: list[str], config: DataConfig) -> Dataset:
    tables = {"train": table} | {
        side: read_table(location, config, columns.values)
        for side, location in (("val", config.val_path), ("test", config.test_path))
        if location
    }
    panel = read_panel(list(tables.values()), columns, config, config.horizon)
    spans, words = split_panel(panel, {side: len(each) for side, each in tables.items()}, config)
    notes = list(panel.notes)
    others = [name for name in others if name not in (*panel.time_columns, *columns.series)]
    encoder = _fit(table, panel, spans["train"][1], others, config, notes)
    windows, _, _ = encoded(list(tables.values()), panel, encoder, config)
    rows = {side: windows_of(side, span, windows, config.seed) for side, span in spans.items()}
    scored = rows.get("val", rows["train"])
    if (lacks := ~np.isin(np.arange(len(panel)), panel.series[scored.origins])).any():
        notes.append(f"Not scored, being too short, constant or over: {panel.named(lacks)}.")
    return Dataset(
        train=rows["train"],
        val=scored,
        test=rows.get("test"),
        target=Forecasts.of(columns.values[0], config.positive),
        encoder=encoder,
        digest=panel.digest,
        split=words,
        notes=notes,
        forecasts=naive_forecasts(windows, scored.origins),
        backtest=backtest_of(scored),
    )


def backtest_of(split: WindowSplit) -> Backtest:
    panel = split.windows.panel
    return Backtest(
        origins=split.origins,
        values=panel.values[:, 0],
        bounds=panel.bounds,
        levels=split.y[:, -2],
        units=split.y[:, -1],
        naive_errors=split.y[:, -1],
        truth=split.y[:, :-2],
        nonnegative=split.windows.encoder.nonnegative,
        series_name=panel.name,
        step_names=lambda steps: panel.timeline.spell(panel.timeline.times[steps]),
    )


def _fit(
    table: Table,
    panel: Panel,
    ends: np.ndarray,
    others: list[str],
    config: DataConfig,
    notes: list[str],
) -> PanelEncoder:
    is_training = np.arange(len(panel.series)) < ends[panel.series]
    rows = np.sort(panel.rows[is_training & (panel.rows >= 0) & (panel.rows < len(table))])
    columns, lengths = panel.columns, ends - panel.bounds[:-1]
    if columns.series:
        counts = panel.counts(panel.is_known)
        span = " to ".join(f"{count:,}" for count in sorted({counts.min(), counts.max()}))
        notes.append(
            f"{len(panel):,} series, told apart by {listed(map(quoted, columns.series))} "
            f"(data.series), with {span} values each."
        )
    longer = np.flatnonzero(lengths >= np.median(lengths[lengths > 0]))
    asked = [
        panel.values[panel.bounds[n] : ends[n], 0]
        for n in longer[sample(len(longer), _SERIES_ASKED)]
    ]
    season = _season(asked, panel.timeline.calendar.seasons)
    window = config.window or _window(season, config.horizon, int(lengths.max()))
    repeats = f"a season of {season}" if season > 1 else "no season"
    notes.append(f"Window of {counted(window, 'step')}, with {repeats} (data.window).")

    known = fit_known(table, columns.known, rows, config)
    constant = fit_constant(table, [*columns.series, *others], panel, rows, config)
    cycles = _cycles(panel, panel.timeline.times[is_training], season) if config.calendar else {}
    calendar = [f"the time of {listed(cycles)}"] * bool(cycles)
    if ahead := [described(known), *calendar] if known else calendar:
        notes.append(f"Known ahead: {'; '.join(ahead)} (data.known).")
    if constant:
        notes.append(f"Constant within each series: {described(constant)} (data.drop).")
    if unused := [name for name in others if not (constant and name in constant.spans)]:
        notes.append(not_used(unused))
    if config.nonnegative:
        notes.append(
            "Forecasts stay at or above 0 in a series whose history does (data.nonnegative)."
        )

    with np.errstate(all="ignore"):
        changes = np.array([np.nansum(np.abs(np.diff(each))) / len(each) for each in asked])
        shares = changes / [np.nansum(np.abs(each)) / len(each) for each in asked]
    target = panel.values[is_training, 0]
    encoder = PanelEncoder(
        **reading_fields(columns, target),
        values=columns.values,
        series=list(columns.series),
        window=window,
        horizon=config.horizon,
        season=season,
        usual_unit=np.median(changes[changes > 0]) if changes.any() else 1.0,
        usual_change=np.median(shares[changes > 0]) if changes.any() else 1.0,
        cycles=cycles,
        known=known,
        constant=constant,
        latest=panel.timeline.times[panel.is_known].max() if panel.time_columns else None,
        nonnegative=config.nonnegative,
    )
    return encoder.model_copy(update={"feature_names": encoder.channel_names})


def _season(series: list[np.ndarray], calendar: list[int]) -> int:
    """The one that most of the series show; failing that, the calendar's shortest."""
    usable = [season for season in calendar if season <= _LONGEST_SEASON]
    found = (find_season(each, usable) for each in series if not np.isnan(each).all())
    votes = Counter(season for season in found if season and season <= _LONGEST_SEASON)
    agreed = [season for season, count in votes.most_common(1) if 2 * count > len(series)]
    return next(iter([*agreed, *usable]), 1)


def _window(season: int, horizon: int, longest: int) -> int:
    """Whole seasons: enough to show their shape, and what came of several earlier horizons."""
    steps = min(max(4 * horizon, 6 * season, 24), longest, _LONGEST_WINDOW)
    return season * max(1, steps // season)


def _cycles(panel: Panel, times: np.ndarray, season: int) -> dict[Cycle, int]:
    """The calendar's cycles that the training rows have been through, and that steps resolve.

    Each window shows its own season, so those within it count only beside known columns: a holiday
    changes the shape of a day.
    """
    grid = panel.timeline.calendar.grid
    if grid.unit == "number":
        return {}
    step = np.diff(grid.times(np.array([0.0, 24.0])))[0] / 24
    shortest = 0 if panel.columns.known else 1.01 * season * step
    fitting = {
        cycle: min(count, int(CYCLES[cycle] / step / 1.99))
        for cycle, count in _HARMONICS.items()
        if shortest < CYCLES[cycle] <= np.ptp(times) / (1 if cycle == "year" else 6)
    }
    return {cycle: count for cycle, count in fitting.items() if count}
