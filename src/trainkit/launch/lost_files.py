"""Bringing back, on `resume`, the records and exports that were deleted."""

import shutil
from pathlib import Path

from trainkit.common.errors import UserError
from trainkit.common.files import write_atomically
from trainkit.common.terminal import paragraph, silenced
from trainkit.launch.dispatch import dispatch, jobs_of
from trainkit.launch.launchers import Here
from trainkit.launch.plan import Plan
from trainkit.runs.export import MODEL_FILE, WEIGHTS_FILE, has_export
from trainkit.runs.record import has_record, read_run
from trainkit.runs.replay import figures_agree, scratch_folder


def drop_incomplete_checkpoints(plan: Plan, folder: Path) -> None:
    """A trial that has left the checkpoint and lost its record needs its stack trained again."""
    for job in jobs_of(plan, plan.stacks, folder):
        needed = [trial.name for trial in job.unsettled()]
        if needed and (held := _trials_in(job.checkpoint)) and not held.issuperset(needed):
            job.checkpoint.unlink()


def restore_exports(plan: Plan, folder: Path) -> None:
    """Run each stack that lacks an export in a scratch folder, so its records stay as they are."""
    unlike = []
    for stack in plan.stacks:
        lost = [name for name in map(plan.name, stack.points) if _lacks_export(folder / name)]
        if not lost:
            continue
        with scratch_folder() as scratch:
            [job], [again] = (jobs_of(plan, [stack], each) for each in (folder, scratch))
            if has_weights := _trials_in(job.checkpoint).issuperset(lost):
                again.checkpoint.parent.mkdir(exist_ok=True)
                shutil.copy(job.checkpoint, again.checkpoint)
            else:
                paragraph(f"Training {stack.name} again, to restore a missing {MODEL_FILE}.", "")
            with silenced():
                dispatch(plan, [stack], scratch, Here())
            for name in lost:
                source, trial = scratch / name, folder / name
                if has_export(source) and (has_weights or _same_figures(trial, source)):
                    for file in filter(Path.exists, (source / WEIGHTS_FILE, source / MODEL_FILE)):
                        write_atomically(trial / file.name, file.read_bytes())
                    paragraph(f"Restored {trial / MODEL_FILE}", "")
                else:
                    unlike.append(trial)
    if unlike:
        raise UserError(
            f"Cannot restore {unlike[0] / MODEL_FILE}: training it again does not give the figures "
            "on record. Restore the code that trained it, or train it anew with overwrite=true."
        )


def _lacks_export(trial: Path) -> bool:
    if has_export(trial) or not has_record(trial):
        return False
    return read_run(trial).status in ("finished", "pruned")


def _same_figures(original: Path, again: Path) -> bool:
    then, now = read_run(original).final, read_run(again).final
    return all(figures_agree(then[name], now[name]) for name in then.keys() & now.keys())


def _trials_in(checkpoint: Path) -> set[str]:
    import torch

    try:
        return set(torch.load(checkpoint, "cpu", weights_only=True)["trials"])
    except Exception:  # absent, or damaged, which training from it will report
        return set()
