"""Finishing a run or a sweep that was stopped."""

from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.common.process import stoppable
from trainkit.common.terminal import paragraph
from trainkit.config.validation import trial_stand_in
from trainkit.inputs.loading import one_look_at_files
from trainkit.launch.execute import Outcome, carry_out, check_data
from trainkit.launch.job import source_key
from trainkit.launch.lost_files import drop_incomplete_checkpoints, restore_exports
from trainkit.launch.nodes import assist, node_rank
from trainkit.launch.plan import Block, Plan, read_plan
from trainkit.runs import folders
from trainkit.runs.provenance import describe_environment
from trainkit.runs.record import RUN_FILE, RunRecord, has_record, read_run
from trainkit.runs.replay import origin_of


@one_look_at_files()
def resume(folder: Path, here: bool = False) -> Outcome:
    """With `here`, train in this process, whichever launcher the sweep began with."""
    if is_trial_of_a_sweep(folder) or folders.is_refit(folder.resolve()):
        folder = folder.resolve().parent
    plan = recorded_plan(folder)
    if here:
        plan.launcher = {"name": "basic"}
    if node_rank(plan) > 0:
        assist(plan, folder)
        return Outcome(folder, [])
    with folders.claimed(folder):
        _confirm_records(plan, folder)
        confirm_data(plan)
        _warn_of_changed_code(plan, folder)
        for name in {"", folders.REFIT_FOLDER, *plan.names()}:
            folders.remove(folders.scratch_files(folder / name), within=folder)
        plan.prepare_process()
        drop_incomplete_checkpoints(plan, folder)
        outcome = carry_out(plan, folder)
        plan.place_in(trial_stand_in())  # what trains again must leave the trials' files alone
        with stoppable():
            restore_exports(plan, folder)
        return outcome


def is_trial_of_a_sweep(folder: Path) -> bool:
    parent = folder.resolve().parent
    if not has_record(folder) or not (parent / folders.SWEEP_FILE).exists():
        return False
    return folder.resolve().name in read_plan(parent).names()


def recorded_plan(folder: Path) -> Plan:
    if (folder / folders.SWEEP_FILE).exists():
        return read_plan(folder)
    if not has_record(folder):
        raise UserError(
            f"{folder} holds no {RUN_FILE} or {folders.SWEEP_FILE}: nothing began there."
        )
    return plan_of_run(read_run(folder))


def plan_of_run(record: RunRecord) -> Plan:
    block = Block(config=record.config, choices=record.choices, overrides=record.overrides)
    plan = Plan.of_one_run(origin_of(record), block, record.environment.threads)
    plan.digests = {source_key(plan.trial(0)): record.data.digest}
    return plan


def confirm_data(plan: Plan) -> None:
    points = plan.corners() if plan.is_search else plan.points
    try:
        with plan.origin.entered():
            check_data(plan, [plan.trial_at(point) for point in points])
    except UserError as error:
        if not plan.origin.is_gone:
            raise
        raise UserError(
            f"{error}\nIts paths start from {plan.origin.working_folder}, which is gone. Run this "
            "in the folder that took its place."
        ) from error


def _warn_of_changed_code(plan: Plan, folder: Path) -> None:
    """Not refused, since correcting the code is the way to finish a trial that failed."""
    if not has_record(first := folder / plan.name(0)):
        return
    record = read_run(first)
    with plan.origin.entered():
        then, now = record.environment, describe_environment(record.config, "", 0)
    if (then.code_digest, then.versions) != (now.code_digest, now.versions):
        paragraph(
            "Warning: the code or its libraries have changed since this began, so its figures may "
            "differ from an unbroken run's.",
            "",
        )


def _confirm_records(plan: Plan, folder: Path) -> None:
    try:
        for name in plan.names():
            if has_record(folder / name):
                read_run(folder / name)
    except UserError as error:
        raise UserError(f"{error}\nDelete that file, and its trial trains again.") from error
