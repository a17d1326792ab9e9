"""Running a record again, in a scratch folder, and comparing the figures."""

from collections.abc import Iterator
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.common.process import stoppable
from trainkit.common.terminal import heading, paragraph, say, silenced
from trainkit.common.text import counted
from trainkit.config.validation import environment_names
from trainkit.inputs.loading import one_look_at_files
from trainkit.launch.dispatch import dispatch
from trainkit.launch.launchers import Here
from trainkit.launch.plan import Plan, read_plan
from trainkit.launch.resume import confirm_data, is_trial_of_a_sweep, plan_of_run, recorded_plan
from trainkit.runs.folders import REFIT_FOLDER, is_refit
from trainkit.runs.record import Environment, RunRecord, has_record, read_run
from trainkit.runs.replay import (
    ABSOLUTE_TOLERANCE,
    RELATIVE_TOLERANCE,
    figures_agree,
    scratch_folder,
)

_MAX_LISTED = 10


@one_look_at_files()
def reproduce(folder: Path) -> bool:
    """Whether the figures match: bit for bit, or within tolerance where the arithmetic differs."""
    plan, originals = _what_to_rerun(folder)
    confirm_data(plan)
    say(f"Running {counted(len(originals), 'record')} again in a scratch folder")
    plan.prepare_process()
    differences: dict[str, None] = {}
    mismatches, exact = [], True
    with scratch_folder() as scratch, stoppable():
        plan.place_in(scratch)
        with silenced():
            dispatch(plan, plan.stacks, scratch, Here())
            if is_refit(refit := folder / REFIT_FOLDER):
                again, _ = _what_to_rerun(refit)
                again.place_in(scratch / REFIT_FOLDER)
                (scratch / REFIT_FOLDER).mkdir()
                dispatch(again, again.stacks, scratch / REFIT_FOLDER, Here())
                originals[REFIT_FOLDER] = refit
        for name, original in originals.items():
            then, now = read_run(original), read_run(scratch / name)
            changed = list(_setup_differences(then, now))
            differences |= dict.fromkeys(changed)
            exact = exact and not _first_mismatch(then, now, tolerant=False)
            if mismatch := _first_mismatch(then, now, tolerant=bool(changed)):
                mismatches.append(f"{name}: {mismatch}" if name else mismatch)
                for variable in environment_names(then.config):
                    differences[f"perhaps ${variable}, whose value is not on record"] = None
    _show_outcome(mismatches, exact, list(differences))
    return not mismatches


def _what_to_rerun(folder: Path) -> tuple[Plan, dict[str, Path]]:
    """The plan, and the original folder of each of its trials that is to be compared."""
    plan = recorded_plan(folder)
    originals = {name: folder / name for name in plan.names()}
    if is_trial_of_a_sweep(folder):
        sweep, name = read_plan(folder.resolve().parent), folder.resolve().name
        number = int(name.partition("_")[0])
        record = read_run(folder)
        if sweep.trial(number).recorded == plan_of_run(record).trial(0).recorded:
            sweep.stacks = [stack for stack in sweep.stacks if number in stack.points]
            plan, originals = sweep, {name: folder}
    for original in originals.values():
        if not has_record(original) or read_run(original).status in ("running", "interrupted"):
            raise UserError(f"{original} is unfinished. First run: trainkit resume {folder}")
    return plan, originals


def _setup_differences(then: RunRecord, now: RunRecord) -> Iterator[str]:
    before, after = _described(then.environment), _described(now.environment)
    for name in before | after:
        if before.get(name) != after.get(name):
            yield f"{name}: {before.get(name)} then, {after.get(name)} now"
    if then.stack.size != now.stack.size:
        yield f"stack: {then.stack.size} trials then, {now.stack.size} now"
    if then.data.split_digest != now.data.split_digest:
        yield "split: the validation rows are not the same"


def _described(environment: Environment) -> dict[str, object]:
    versions = {f"version of {name}": version for name, version in environment.versions.items()}
    rest = environment.model_dump(include={"machine", "device", "threads"})
    return {**versions, "code digest": environment.code_digest[:12], **rest}


def _first_mismatch(then: RunRecord, now: RunRecord, tolerant: bool) -> str | None:
    # A pruned trial that is rerun alone has no others to fall behind, and so trains on.
    went_on = then.status == "pruned" and then.stack.size != now.stack.size
    if not went_on and (then.status, len(then.history)) != (now.status, len(now.history)):
        return (
            f"{then.status} after {len(then.history)} epochs then, "
            f"{now.status} after {len(now.history)} now. {now.error or ''}"
        )
    pairs = [] if went_on else [("final", then.final, now.final)]
    epochs = enumerate(zip(then.history, now.history, strict=False), 1)
    pairs += [(f"epoch {epoch}", before, after) for epoch, (before, after) in epochs]
    for place, before, after in pairs:
        # Late in training, a gradient's norm is mostly rounding error.
        for name in before.keys() - ({"grad_norm"} if tolerant else set()):
            if not figures_agree(before[name], after.get(name), tolerant):
                return f"{place} {name} was {before[name]}, and is now {after.get(name)}"
    return None


def _show_outcome(mismatches: list[str], exact: bool, differences: list[str]) -> None:
    tolerance = f"{RELATIVE_TOLERANCE:.1%} (or {ABSOLUTE_TOLERANCE:g})"
    if mismatches:
        heading(f"The figures do not match{f' within {tolerance}' * bool(differences)}")
    else:
        heading(f"The figures match {'bit for bit' if exact else f'within {tolerance}'}")
    for mismatch in mismatches[:_MAX_LISTED]:
        paragraph(mismatch)
    if len(mismatches) > _MAX_LISTED:
        paragraph(f"and {len(mismatches) - _MAX_LISTED:,} more")
    heading("What differs from the original" if differences else "Nothing else differs")
    for difference in differences or ["the same data digest, versions, code, device and stack"]:
        paragraph(difference)
