"""What a run's page says, and in which order."""

from pathlib import Path
from typing import Any, NamedTuple

from trainkit.common.text import capitalised, figure
from trainkit.config.nested import flatten
from trainkit.report.html.curves import training_curves
from trainkit.report.html.predictions import prediction_charts
from trainkit.report.html.updates import replay
from trainkit.report.html.weights import first_layer
from trainkit.report.notes import notes_on_figures, verdict_in_words
from trainkit.runs.record import RunRecord, read_run
from trainkit.runs.settings import as_text, title
from trainkit.targets.metric import LOSS, OBJECTIVE, SPLIT_WORDS, figure_name


class Tile(NamedTuple):
    label: str
    value: str
    note: str = ""


def run_page(folder: Path) -> dict[str, Any]:
    record = read_run(folder)
    kind, splits = record.data.target_kind, record.splits_shown
    return {
        "title": title(record.config, record.data.target),
        "folder": folder.resolve().name,
        "record": record,
        "meaning": verdict_in_words(record.verdict) if record.verdict else "",
        "tiles": _tiles(record),
        "curves": training_curves(record),
        "replay": replay(record),
        "predictions": prediction_charts(record),
        "weights": first_layer(folder),
        "splits": [SPLIT_WORDS[split] for split in splits]
        if kind.is_scored
        else ["value"] * bool(splits),
        "figures": {
            kind.label_of(figure_name("val", name)): [figure_name(s, name) for s in splits]
            for name in record.metric_names
        }
        if kind.is_scored
        else {name: [name] for name in record.final},
        "notes": list(notes_on_figures(record)) if record.final else [],
        "settings": {key: as_text(value) for key, value in flatten(record.config).items()},
    }


def interval_text(interval: tuple[float, float] | None, over: str = "") -> str:
    # Seeds that happen to agree do not make a score certain.
    if interval is None or interval[0] == interval[1]:
        return ""
    return f"95%{over}: {figure(interval[0])} to {figure(interval[1])}"


def _tiles(record: RunRecord) -> list[Tile]:
    kind = record.data.target_kind
    tiles, metric = [], kind.headline.name
    rows = "train" if record.data.scored_on_training_rows else "val"
    is_usual = kind.is_scored and record.monitor.metric in (LOSS, OBJECTIVE)
    monitored = [] if is_usual else [record.monitor.name]
    for key in dict.fromkeys([*monitored, figure_name(rows, metric), figure_name("test", metric)]):
        if key in record.final:
            interval = interval_text(record.intervals.get(key))
            tiles.append(
                Tile(capitalised(kind.words_for(key)), figure(record.final[key]), interval)
            )
    if baseline := record.baseline:
        tiles.append(
            Tile(
                f"Baseline {kind.headline.label}",
                figure(baseline.figures.get(metric)),
                baseline.kind,
            )
        )
    if record.line:
        for name, value in record.line.items():
            tiles.append(Tile(name, figure(value), "intercept" if name == "b" else "slope"))
    elif record.verdict:
        note = "as good as the network" if record.verdict.linear_is_as_good else "beaten"
        note = "better than the network" if record.verdict.linear_is_better else note
        for other in record.other_baselines:
            if other.kind == "linear":
                tiles.append(Tile("Linear model", figure(other.figures.get(metric)), note))
    if record.kept_epoch:
        tiles.append(
            Tile(
                "Epoch kept",
                f"{record.kept_epoch:,}",
                f"of {record.history[-1]['epoch']:,}" if record.history else "",
            )
        )
    return tiles
