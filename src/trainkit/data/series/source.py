"""A series, split in time order and cut into windows for training."""

import hashlib
from dataclasses import dataclass

import numpy as np

from trainkit.config.data import DataConfig
from trainkit.data.dataset import Dataset, Rows, Target
from trainkit.data.series.encoder import MAX_STEPS, SeriesEncoder, filled, runs_of
from trainkit.data.series.history import History
from trainkit.data.series.seasons import choose_window, find_season, naive_forecasts
from trainkit.data.series.times import spell
from trainkit.data.splits import split_rows
from trainkit.errors import UserError

MAX_COPIED_VALUES = 2**28


@dataclass(frozen=True)
class Span:
    """The steps of a history that are targets on one side of the split."""

    history: History
    start: int
    end: int


def load(config: DataConfig) -> Dataset:
    raise NotImplementedError


def sine(config: DataConfig) -> Dataset:
    if config.path:
        return load(config.model_copy(update={"target": config.target or "y"}))
    values = sine_values()[:, None]
    steps = np.arange(len(values))
    digest = hashlib.sha256(values.tobytes()).hexdigest()
    note = "1,000 rows of y: a unit sine of period 50, plus noise of 0.05"
    history = History("sine", ["y"], values, steps, steps, digest, notes=[note])
    return _dataset(history, config, look_back=False)


def sine_values() -> np.ndarray:
    # RandomState's numbers never change between versions of NumPy.
    noise = np.random.RandomState(0).standard_normal(1000)
    return (np.sin(2 * np.pi * np.arange(1000) / 50) + 0.05 * noise).round(6)


def _dataset(history: History, config: DataConfig, look_back: bool) -> Dataset:
    """With `look_back`, a held-out window may reach into the rows before its split."""
    _refuse_table_settings(config)
    notes = list(history.notes)
    # Blank rows at the end are the future, and must not pass for the validation share.
    count = history.known[-1] + 1
    ordering = config.model_copy(update={"time": history.time or "the rows"})
    split = split_rows(count, ordering, times=np.arange(count))
    spans = {"train": Span(history, 0, len(split.train))}
    for name, steps in (("val", split.val), ("test", split.test)):
        if steps is not None and steps is not split.train:
            spans[name] = Span(history, steps[0], steps[-1] + 1)

    training = history.values[: len(split.train)]
    if blank := [n for n, v in zip(history.names, training.T, strict=True) if np.isnan(v).all()]:
        raise UserError(
            f'{history.origin}, column "{blank[0]}": every training row is blank. '
            "Fill them in, or remove those rows."
        )
    season = find_season(
        filled(training[history.known[0] :, :1])[:, 0],
        history.timeline.seasons if history.timeline else [],
    )
    encoder = _fit(history, training, season, config, notes)

    rows, firsts = {}, {}
    for name, span in spans.items():
        rows[name], firsts[name] = _rows(name, span, encoder, look_back)
    scored = "val" if "val" in spans else "train"
    val_history = spans[scored].history
    target = filled(encoder.scaled(val_history.values))[:, 0]
    digests = dict.fromkeys(span.history.digest for span in spans.values())
    return Dataset(
        train=rows["train"],
        val=rows[scored],
        test=rows.get("test"),
        target=Target(
            name=history.names[0],
            objective="regression",
            mean=encoder.means[0],
            scale=encoder.scales[0],
        ),
        encoder=encoder,
        digest=hashlib.sha256("".join(digests).encode()).hexdigest(),
        split=split.words + ("" if look_back else ", each window inside its split"),
        notes=notes,
        forecasts=naive_forecasts(target, firsts[scored], encoder.horizon, season),
        val_names=spell(val_history.timeline.times[firsts[scored]])
        if val_history.timeline
        else None,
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
    if window is None:
        window, reason = choose_window(len(training), season)
        notes.append(f"Window of {window} steps ({reason}; data.window=N)")
    means, scales = np.zeros(training.shape[1]), np.ones(training.shape[1])
    if config.scaling == "standard":
        varies = np.nanmax(training, axis=0) > np.nanmin(training, axis=0)
        means = np.nanmean(training, axis=0)
        scales = np.where(varies, np.nanstd(training, axis=0), 1.0)
    return SeriesEncoder(
        feature_names=history.names,
        window=window,
        horizon=config.horizon,
        means=means.tolist(),
        scales=scales.tolist(),
        time=history.time,
        date_format=history.date_format,
    )


def _rows(
    name: str, span: Span, encoder: SeriesEncoder, look_back: bool
) -> tuple[Rows, np.ndarray]:
    """A side's windows, and the step that each forecasts first."""
    history, window, horizon = span.history, encoder.window, encoder.horizon
    earliest = max(history.known[0], 0 if look_back else span.start) + window
    start = max(span.start, earliest)
    target = encoder.scaled(history.values[: span.end])[:, :1]
    # Only true values are learned and scored, never the fill for a blank.
    is_whole = ~runs_of(np.isnan(target[start:]), horizon).any(axis=(1, 2))
    firsts = start + np.flatnonzero(is_whole)
    if not len(firsts):
        side = {"train": "training", "val": "validation", "test": "test"}[name]
        raise UserError(
            f"{history.origin}: the {span.end - span.start:,} {side} rows hold no window of "
            f"{window:,} steps with {horizon:,} known after it. Lower data.window or "
            "data.horizon, change the split, or add rows."
        )
    windows = encoder.windows(history.values[: span.end])
    is_unbroken = firsts[-1] - firsts[0] + 1 == len(firsts)
    copied = len(firsts) * (horizon + (0 if is_unbroken else windows[0].size))
    if copied > MAX_COPIED_VALUES:
        raise UserError(
            f"{history.origin} would need {copied:,} values in memory, past the limit of "
            f"{MAX_COPIED_VALUES:,}. Lower data.horizon or data.window, or fill in blank targets."
        )
    # A slice stays a view of the series; only a list of steps makes a copy.
    x = windows[firsts[0] - window :][: len(firsts)] if is_unbroken else windows[firsts - window]
    y = runs_of(target, horizon)[firsts, :, 0]
    return Rows(x, y, history.rows[firsts]), firsts
