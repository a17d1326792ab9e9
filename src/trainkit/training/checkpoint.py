"""The resume checkpoint: plain tensors and values, read without unpickling any code."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
import torch

from trainkit.common.errors import UserError
from trainkit.common.files import write_atomically
from trainkit.training.learner import Learner, Progress
from trainkit.training.module import TrainingModule
from trainkit.training.stack import load_snapshot

FORMAT = "trainkit-checkpoint-v1"


class DamagedCheckpoint(UserError):
    pass


@dataclass
class Restored:
    learners: list[Learner]  # those whose records the checkpoint's writer had not yet closed
    updater: dict[str, Any] | None = None  # its moments are [trials in training, parameters]
    callbacks: list[dict[str, Any]] = field(default_factory=list)
    mid_epoch: dict[str, Any] | None = None
    weight_sums: torch.Tensor | None = None


def save_checkpoint(
    path: Path,
    module: TrainingModule,
    stopped: Sequence[Learner],
    callbacks: list[dict[str, Any]],
    mid_epoch: dict[str, Any] | None,
) -> None:
    trials: dict[str, Any] = {
        each.trial.name: {"progress": orjson.dumps(each.progress).decode(), "kept": each.kept}
        for each in (*module.learners, *stopped)
    }
    for slot, learner in enumerate(module.learners):
        trials[learner.trial.name]["current"] = module.stack.snapshot(slot)
    state = {
        "format": FORMAT,
        "trials": trials,
        "updater": module.updater.state_dict() if module.learners else None,
        "callbacks": callbacks,
        "midway": mid_epoch,
        "weight_sums": module.average.total if module.learners else None,
    }
    # Through memory, so that a full disk is an OSError rather than one of torch's own.
    torch.save(state, content := io.BytesIO())
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, content.getvalue())


def restore(path: Path, learners: Sequence[Learner]) -> Restored:
    """Bring the learners to where the checkpoint left them, if there is one."""
    if not path.exists():
        return Restored(list(learners))
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["format"] != FORMAT:
            raise ValueError(f"its format is {saved['format']}")
        present = [learner for learner in learners if learner.trial.name in saved["trials"]]
        for learner in present:
            own = saved["trials"][learner.trial.name]
            progress = orjson.loads(own["progress"])
            progress.pop("best_loss", None)  # 0.1.0 stored it, though the history has it too
            learner.progress, learner.kept = Progress(**progress), own["kept"]
            if learner.is_training:
                load_snapshot(learner.network, own["current"])
        return Restored(
            present, saved["updater"], saved["callbacks"], saved["midway"], saved.get("weight_sums")
        )
    except Exception as error:  # torch has an error for each way in which a file can be broken
        raise DamagedCheckpoint(
            f"{path} is damaged, or does not fit this run ({type(error).__name__}). "
            "Delete it to train its unfinished trials from the start."
        ) from error
