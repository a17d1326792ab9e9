"""`refit=true`: the run, or a sweep's winner, trained again on all rows but the test split.

The refit is an ordinary run in a folder of its own, so it resumes and reproduces as any other does.
"""

from pathlib import Path
from statistics import fmean, median_high
from typing import Any

from trainkit.common.errors import UserError
from trainkit.common.terminal import heading, paragraph, silenced
from trainkit.common.text import counted, figure
from trainkit.config.nested import with_value
from trainkit.config.overrides import spell
from trainkit.inputs import loading
from trainkit.inputs.settings import DataConfig
from trainkit.launch.dispatch import dispatch
from trainkit.launch.launchers import Here
from trainkit.launch.plan import Block, Plan
from trainkit.runs import folders
from trainkit.runs.export import MODEL_FILE, Export, has_export, write_model_file
from trainkit.runs.json_files import read_json
from trainkit.runs.record import RunRecord, has_record, read_run, read_run_head
from trainkit.targets.metric import figure_name
from trainkit.targets.spread import Spread

_ALL_ROWS = {"all_rows": True, "folds": None, "fold": None}


def refit(plan: Plan, folder: Path, repeats: list[Path], launcher: Here) -> list[str]:
    """Train what is left of the refit of one setting's runs. Returns its status, if one is due."""
    records = [read_run_head(each) for each in repeats]
    if not (records and records[0].wants_refit):
        return []
    changes, home = _changes(records), folder / folders.REFIT_FOLDER
    again = _plan(plan, records[0], changes)
    again.place_in(home)
    if has_record(home):
        # A resumed sweep may have another winner, and an export may have been deleted.
        earlier = read_run(home)
        is_lost = earlier.status == "finished" and not has_export(home)
        if is_lost or earlier.config != again.trial(0).recorded:
            stale = folders.files_in_the_way(home, False, folders.is_refit(home), ())
            folders.remove(stale, within=home)
    home.mkdir(exist_ok=True)
    epochs = changes["early_stopping.at_epoch"] or records[0].kept_epoch or 1
    rows = "all rows" + " but the test split" * ("test_x" in records[0].shapes)
    heading("Refit")
    paragraph(f"Training {'the winner ' * plan.is_sweep}on {rows} for {counted(epochs, 'epoch')}.")
    with silenced():
        dispatch(again, again.stacks, home.resolve(), launcher)
    if not has_record(home):
        return ["failed"]
    _show_outcome(record := read_run(home))
    if record.status == "finished":
        _inherit_margins(home, [each for each in repeats if has_export(each)])
    return ["finished" if record.status == "finished" else "failed"]


def check_own_data(data: DataConfig) -> None:
    try:
        loading.load(data.model_copy(update=_ALL_ROWS))
    except UserError as error:
        raise UserError(
            "refit=true cannot add validation data that your own code keeps apart. Give one "
            "Dataset for trainkit to split, or leave refit out."
        ) from error


def _changes(records: list[RunRecord]) -> dict[str, Any]:
    """The settings that stand in for whatever the validation rows chose."""
    first, epochs = records[0], median_high(record.kept_epoch or 1 for record in records)
    stopped_early = first.chosen_on_validation or epochs < first.config["trainer"]["max_epochs"]
    return {
        "refit": False,
        **{f"data.{key}": value for key, value in _ALL_ROWS.items()},
        "early_stopping.at_epoch": epochs if stopped_early else None,
        "threshold": first.threshold and fmean(record.threshold or 0 for record in records),
        "trainer.num_nodes": 1,  # the other machines have left by now
    }


def _plan(plan: Plan, record: RunRecord, changes: dict[str, Any]) -> Plan:
    config = record.config
    for key, value in changes.items():
        config = with_value(config, key, value)
    kept = [text for text in record.overrides if text.partition("=")[0] not in changes]
    overrides = [*kept, *(spell(key, value) for key, value in changes.items())]
    block = Block(config=config, choices=record.choices, overrides=overrides)
    again = Plan.of_one_run(plan.origin, block, record.environment.threads)
    again.digests = dict(plan.digests)
    return again


def _inherit_margins(home: Path, repeats: list[Path]) -> None:
    """A refit has no held-out rows, so its intervals rest on those of the runs before it."""
    export = read_json(home / MODEL_FILE, Export)
    if spread := export.preprocessing["target"].get("spread"):
        earlier = (read_json(each / MODEL_FILE, Export).preprocessing["target"] for each in repeats)
        others = [Spread(**target["spread"]) for target in earlier]
        spread |= Spread(**spread).calibrated_like(others).model_dump()
        write_model_file(home, export)


def _show_outcome(record: RunRecord) -> None:
    if record.status != "finished":
        paragraph(f"The refit {record.status}: {record.error}")
        return
    paragraph("This folder now predicts with it. The scores above are from before the refit.")
    kind = record.data.target_kind
    if kind.is_scored and (name := figure_name("test", kind.headline.name)) in record.final:
        paragraph(f"Its own {kind.words_for(name)} is {figure(record.final[name])}.")
