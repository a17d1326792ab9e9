"""A series, split in time order and cut into windows for training."""

import hashlib
from dataclasses import replace

import numpy as np

from trainkit.common.errors import UserError
from trainkit.common.statistics import standardisation
from trainkit.common.text import listed, quoted
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.outliers import find_outliers
from trainkit.inputs.series.blanks import choose_fill, forward_filled
from trainkit.inputs.series.columns import Columns, choose_columns
from trainkit.inputs.series.encoder import MAX_STEPS, Ending, SeriesEncoder
from trainkit.inputs.series.history import History, read_history
from trainkit.inputs.series.seasons import USUAL_WINDOW, choose_window, find_season, naive_forecasts
from trainkit.inputs.series.spans import span_from_file, split_history, windows_of
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.reading import read_table
from trainkit.targets.quantities import Quantities


def load(config: DataConfig) -> Dataset:
    if not config.path:
        return _sine(config)
    config = config.model_copy(update={"target": config.target or "y"})  # as the sine sample has
    table = read_table(config.path, config)
    columns, unused = choose_columns(table, config)
    history = read_history(table, columns, config)
    notes = [*table.notes, *history.notes]
    if unused := [name for name in unused if name not in history.time_parts]:
        notes.append(f"Not used: {listed(unused)} (data.inputs=[…] adds their history).")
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
    _refuse_table_settings(config)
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
        times = val_history.timeline.spell(val_history.timeline.times[firsts[scored]])
        rows[scored] = replace(rows[scored], row_names=times)
    quantity = Quantities.of(history.columns.values[0], config.positive)
    return Dataset(
        train=rows["train"],
        val=rows[scored],
        test=rows.get("test"),
        target=quantity.model_copy(update={"mean": encoder.means[0], "scale": encoder.scales[0]}),
        encoder=encoder.model_copy(
            update={"ending": Ending.of(val_history, encoder.window, season)}
        ),
        digest=hashlib.sha256("".join(digests).encode()).hexdigest(),
        split=words + ("" if look_back else ", each window inside its split"),
        notes=notes,
        forecasts=naive_forecasts(target, filled, firsts[scored], encoder.horizon, season),
    )


def _refuse_table_settings(config: DataConfig) -> None:
    if config.group:
        raise UserError(
            "A series is split in time order, so data.group does not apply. Keep one group's "
            "rows in the file, or train on it as a table."
        )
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
        lowest=np.nanmin(training[:, 0]),
        highest=np.nanmax(training[:, 0]),
        time=columns.time,
        pace=history.timeline.calendar.pace if history.timeline else None,
        seasons=seasons,
        date_format=columns.date_format,
        decimal=columns.decimal,
        blanks=list(columns.blanks),
        codes=columns.codes,
        on_calendar=config.calendar,
        calendar=columns.calendar,
        zone=columns.zone,
        fills=fills,
        nonnegative=nonnegative,
    )
