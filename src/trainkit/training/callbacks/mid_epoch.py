"""What a checkpoint adds when it is taken inside an epoch, because the epoch is a long one."""

from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from trainkit.training.module import TrainingModule


def mid_epoch_state(module: TrainingModule) -> dict[str, Any]:
    parts = module.history.state_dict() | module.stack.streams.state_dict()
    return parts | {
        "batches_done": module.batches_done,
        "rates": module.rates,
        "gradient_norms": torch.cat(module.norms, 1) if module.norms else None,
        "generator": torch.get_rng_state(),
    }


class MidEpochResume(Callback):
    """Puts that state back, after the epoch's usual start and before its first remaining batch."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state

    def setup(self, trainer: Any, pl_module: TrainingModule, stage: str) -> None:
        pl_module.train_feed.skipped = self.state["batches_done"]
        trainer.reload_dataloaders_every_n_epochs = 1  # the next epoch is longer than this one

    def on_train_batch_start(self, trainer: Trainer, pl_module: TrainingModule, *_: Any) -> None:
        if not self.state:
            return
        state, self.state = self.state, {}
        pl_module.rates = state["rates"]
        norms = state["gradient_norms"]
        pl_module.norms = [] if norms is None else [norms.to(pl_module.device)]
        pl_module.history.load_state_dict(state, pl_module.device)
        pl_module.stack.streams.load_state_dict(state)
        torch.set_rng_state(state["generator"])
