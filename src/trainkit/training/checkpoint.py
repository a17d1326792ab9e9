"""The resume checkpoint of a stack: plain tensors and values, read without running any code."""

import io
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
import torch

from trainkit.common.errors import UserError
from trainkit.common.files import write_atomically
from trainkit.training.learner import Learner, Progress
from trainkit.training.stack import load_snapshot

if TYPE_CHECKING:
    from trainkit.training.module import TrainingModule

FORMAT = "trainkit-checkpoint-v1"
_PARTS = ("updater", "callbacks", "midway", "weight_sums", "lightning", "replay_from")


class DamagedCheckpoint(UserError):
    pass


@dataclass
class Restored:
    learners: list[Learner]  # those whose records the checkpoint's writer had not yet closed
    epochs: int = 0
    steps: int | None = 0
    updater: dict[str, Any] | None = None  # its moments are [trials in training, parameters]
    callbacks: Any = None  # the state of the user's own
    mid_epoch: dict[str, Any] | None = None
    weight_sums: torch.Tensor | None = None
    lightning: bytes | None = None  # of a user's LightningModule, Lightning's own checkpoint
    replay_from: int | None = None

    def steps_done(self, an_epoch: int) -> int:
        if self.steps is not None:
            return self.steps
        return self.epochs * an_epoch + (self.mid_epoch["batches_done"] if self.mid_epoch else 0)


def save_checkpoint(
    path: Path,
    module: "TrainingModule",
    stopped: Sequence[Learner],
    callbacks: Any,
    mid_epoch: dict[str, Any] | None,
) -> None:
    trials = trial_states([*module.learners, *stopped])
    current = module.stack.stacked_tensors
    for slot, learner in enumerate(module.learners):
        trials[learner.trial.name]["current"] = module.stack.of_trial(current, slot)
    going_on = bool(module.learners)
    write_checkpoint(
        path,
        trials=trials,
        epochs=module.epochs_done,
        steps=module.steps_done,
        updater=module.updater.state_dict() if going_on else None,
        callbacks=callbacks,
        midway=mid_epoch,
        weight_sums=module.average.total if going_on else None,
        replay_from=module.replay and module.replay.first_step,
    )


def trial_states(learners: Sequence[Learner]) -> dict[str, Any]:
    return {
        each.trial.name: {"progress": orjson.dumps(each.progress).decode(), "kept": each.kept}
        for each in learners
    }


def write_checkpoint(path: Path, **state: Any) -> None:
    # Through memory, so that a full disk is an OSError rather than one of torch's own.
    torch.save({"format": FORMAT, **state}, content := io.BytesIO())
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
            learner.progress, learner.kept = _progress(own["progress"]), own["kept"]
            if learner.is_training and "lightning" not in saved:
                load_snapshot(learner.network, own["current"])
        # 0.1.0 validated once in each epoch, and counted neither epochs nor steps.
        rows = max((len(each.progress.history) for each in present), default=0)
        return Restored(
            present,
            saved.get("epochs", rows),
            saved.get("steps"),
            *map(saved.get, _PARTS),
        )
    except Exception as error:  # torch has an error for each way in which a file can be broken
        raise DamagedCheckpoint(
            f"{path} is damaged, or does not fit this run ({type(error).__name__}). "
            "Delete it to train its unfinished trials from the start."
        ) from error


def _progress(stored: str) -> Progress:
    fields = orjson.loads(stored)
    if "best_loss" in fields:  # from 0.1.0
        del fields["best_loss"]
        fields["kept_row"] = fields.pop("kept_epoch")
        fields["times"] = [time.time()] * len(fields["history"])
    return Progress(**fields)
