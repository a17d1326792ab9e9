"""What a run's page says, and in which order."""

from pathlib import Path
from typing import Any, NamedTuple

from trainkit.analysis.settings import as_text, title
from trainkit.config.nested import flatten
from trainkit.records.run import RunRecord, read_run
from trainkit.report.charts import NAMES
from trainkit.report.curves import training_curves
from trainkit.report.predictions import prediction_charts
from trainkit.report.updates import replay
from trainkit.report.weights import first_layer
from trainkit.text import figure

_SPLITS = {"": "training", "val_": "validation", "test_": "test"}


class Tile(NamedTuple):
    label: str
    value: str
    note: str = ""


def run_page(folder: Path) -> dict[str, Any]:
    record = read_run(folder)
    metric = "accuracy" if record.data.objective == "classification" else "rmse"
    splits = {
        prefix: name
        for prefix, name in _SPLITS.items()
        if f"{prefix}loss" in record.final
        and not (prefix == "val_" and record.data.scored_on_training_rows)
    }
    return {
        "title": title(record.config, record.data.target),
        "folder": folder.resolve().name,
        "record": record,
        "tiles": _tiles(record, metric),
        "curves": training_curves(record, metric),
        "replay": replay(record),
        "predictions": prediction_charts(record),
        "weights": first_layer(folder),
        "splits": splits,
        "names": NAMES,
        "settings": {key: as_text(value) for key, value in flatten(record.config).items()},
    }


def interval_text(interval: tuple[float, float] | None, over: str = "") -> str:
    # Seeds that happen to agree do not make a score certain.
    if interval is None or interval[0] == interval[1]:
        return ""
    return f"95%{over}: {figure(interval[0])} to {figure(interval[1])}"


def _tiles(record: RunRecord, metric: str) -> list[Tile]:
    tiles = []
    rows = "Training" if record.data.scored_on_training_rows else "Validation"
    for label, key in ((rows, f"val_{metric}"), ("Test", f"test_{metric}")):
        if key in record.final:
            interval = interval_text(record.intervals.get(key))
            tiles.append(Tile(f"{label} {NAMES[metric]}", figure(record.final[key]), interval))
    if baseline := record.baseline:
        tiles.append(Tile("Baseline", figure(baseline.figures.get(metric)), baseline.kind))
    if record.line:
        for name, value in record.line.items():
            tiles.append(Tile(name, figure(value), "intercept" if name == "b" else "slope"))
    elif record.verdict:
        note = "as good as the network" if record.verdict.linear_is_as_good else "beaten"
        note = "better than the network" if record.verdict.linear_is_better else note
        for rival in record.other_baselines:
            if rival.kind == "linear":
                tiles.append(Tile("Linear model", figure(rival.figures.get(metric)), note))
    if record.kept_epoch:
        tiles.append(Tile("Epoch kept", f"{record.kept_epoch:,}", f"of {len(record.history):,}"))
    return tiles
