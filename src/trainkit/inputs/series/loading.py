"""A series, split in time order and cut into windows for training."""

import hashlib
from dataclasses import replace

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import standardisation
from trainkit.common.text import quoted
from trainkit.inputs.dataset import Backtest, Dataset
from trainkit.inputs.outliers import find_outliers
from trainkit.inputs.series.blanks import choose_fill, forward_filled
from trainkit.inputs.series.columns import Columns, choose_columns, not_used
from trainkit.inputs.series.encoder import MAX_STEPS, Ending, SeriesEncoder, reading_fields
from trainkit.inputs.series.history import History, read_history
from trainkit.inputs.series.panel.keys import with_series
from trainkit.inputs.series.panel.loading import load_panel
from trainkit.inputs.series.seasons import (
    USUAL_WINDOW,
    choose_window,
    find_season,
    naive_error,
    naive_forecasts,
)
from trainkit.inputs.series.spans import span_from_file, split_history, windows_of
from trainkit.inputs.series.spellings import check_oldest_first
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.reading import read_table
from trainkit.targets.quantities import Quantities


def load(config: DataConfig) -> Dataset:
    _refuse_table_settings(config)
    if not config.path:
        return _sine(config)
    config = config.model_copy(update={"target": config.target or "y"})  # as the sine sample has
    table = read_table(config.path, config)
    columns, unused = choose_columns(table, config)
    columns = with_series(table, columns, unused, config)
    if columns.series or columns.known:
        return load_panel(table, columns, unused, config)
    if config.max_categories or config.match_case:
        raise UserError("data.max_categories and data.match_case need data.known or many series.")
    if columns.time is None and config.calendar:
        check_oldest_first(table, unused)
    history = read_history(table, columns, config)
    notes = [*table.notes, *history.notes]
    if unused := [name for name in unused if name not in history.time_parts]:
        notes.append(not_used(unused))
    dataset = _dataset(replace(history, notes=notes), config, look_back=True)
    found = (
        find_outliers(name, values, lambda step: table.position(history.rows[step]))
        for name, values in zip(columns.values, history.values.T, strict=True)
    )
    return replace(dataset, outliers=list(filter(None, found)))


def _sine(config: DataConfig) -> Dataset:
    values = sine_values()[:, None]
    steps = np.arange(len(values))
    digest = hashlib.sha256(values.tobytes()).hexdigest()
    note = "1,000 rows of y: a unit sine of period 50, plus noise of 0.05."
    history = History("sine", Columns(["y"]), values, steps, steps, digest, notes=[note])
    config = config.model_copy(update={"window": config.window or USUAL_WINDOW})
    return _dataset(history, config, look_back=False)


def sine_values() -> np.ndarray:
    # RandomState's numbers never change between versions of NumPy.
    noise = np.random.RandomState(0).standard_normal(1000)
    return (np.sin(2 * np.pi * np.arange(1000) / 50) + 0.05 * noise).round(6)


def _dataset(history: History, config: DataConfig, look_back: bool) -> Dataset:
    notes = list(history.notes)
    spans, words = split_history(history, config)
    for name, location in (("val", config.val_path), ("test", config.test_path)):
        if location:
            spans[name] = span_from_file(location, f"data.{name}_path", spans, config, notes)

    training = history.values[: spans["train"].end]
    if (is_blank := np.isnan(training).all(axis=0)).any():
        blank = quoted(history.columns.values[is_blank.argmax()])
        raise UserError(
            f"{history.source}, column {blank}: every training row is blank. "
            "Fill them in, or remove those rows."
        )
    known = training[history.known[0] :, 0]
    season = find_season(known if config.calendar else forward_filled(known), history.seasons)
    encoder = _fit(history, training, season, config, notes)

    rows, firsts = {}, {}
    for name, span in spans.items():
        rows[name], firsts[name] = windows_of(name, span, encoder, look_back, notes)
    scored = "val" if "val" in spans else "train"
    val_history = spans[scored].history
    target, filled = (step(val_history.values)[:, 0] for step in (encoder.scaled, encoder.filled))
    digests = dict.fromkeys(span.history.digest for span in spans.values())
    if val_history.timeline:
        rows[scored] = replace(rows[scored], row_names=val_history.names(firsts[scored]))
    mean, scale, error = encoder.means[0], encoder.scales[0], naive_error(training[:, 0], season)
    quantity = Quantities.of(history.columns.values[0], config.positive)
    return Dataset(
        train=rows["train"],
        val=rows[scored],
        test=rows.get("test"),
        target=quantity.model_copy(update={"mean": mean, "scale": scale, "naive_error": error}),
        encoder=encoder.model_copy(
            update={"ending": Ending.of(val_history, encoder.window, season)}
        ),
        digest=hashlib.sha256("".join(digests).encode()).hexdigest(),
        split=words + ("" if look_back else ", each window inside its split"),
        notes=notes,
        forecasts=naive_forecasts(target, filled, firsts[scored], encoder.horizon, season),
        backtest=Backtest(
            values=val_history.values[:, 0],
            bounds=np.array([0, len(val_history)]),
            series_name=lambda _: quantity.name,
            step_names=val_history.names,
            origins=firsts[scored],
            levels=(ones := np.ones(len(rows[scored]))) * mean,
            units=ones * scale,
            naive_errors=ones * (error or np.nan),
            truth=rows[scored].y,
            nonnegative=encoder.nonnegative,
        ),
    )


def _refuse_table_settings(config: DataConfig) -> None:
    if config.group:
        raise UserError(
            "A series is split in time order, so data.group does not apply. If each group is a "
            "series, name the column with data.series; or train on the file as a table."
        )
    if (config.series or config.known) and not config.path:
        raise UserError("data.series and data.known name columns of a file, and need data.path.")
    if config.objective == "classification":
        raise UserError("A series forecasts numbers. Leave data.objective unset, or use a table.")
    for key in ("window", "horizon"):
        if (getattr(config, key) or 0) > MAX_STEPS:
            raise UserError(f"data.{key} is past the limit of {MAX_STEPS:,} steps. Lower it.")


def _fit(
    history: History, training: np.ndarray, season: int | None, config: DataConfig, notes: list[str]
) -> SeriesEncoder:
    window = config.window
    columns, seasons = history.columns, sorted({*history.seasons, *filter(None, [season])})
    steps = np.count_nonzero(~np.isnan(training[:, 0])) if config.calendar else len(training)
    if window is None:
        margin = 2 if config.calendar else 0
        window, reason = choose_window(int(steps), season, history.seasons, margin)
        notes.append(f"Window of {window} steps ({reason}; data.window).")
    scalings = [
        standardisation(values[~np.isnan(values)]) if config.scaling == "standard" else (0.0, 1.0)
        for values in training.T
    ]
    fills = {
        name: fill
        for name, values in zip(columns.values, training.T, strict=True)
        if config.calendar and (fill := choose_fill(values, seasons))
    }
    if nonnegative := config.nonnegative and bool(np.nanmin(training[:, 0]) >= 0):
        notes.append("Forecasts stay at or above 0, as the history does (data.nonnegative).")
        mean, scale = scalings[0]
        scalings[0] = mean / scale * scale, scale  # moves the last bit, so that 0 unscales exactly
    return SeriesEncoder(
        feature_names=columns.values,
        window=window,
        horizon=config.horizon,
        means=[mean for mean, _ in scalings],
        scales=[scale for _, scale in scalings],
        **reading_fields(columns, training[:, 0]),
        seasons=seasons,
        fills=fills,
        nonnegative=nonnegative,
    )
