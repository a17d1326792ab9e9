"""What a checkpoint adds when it is taken inside an epoch, because the epoch is a long one."""

from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from trainkit.training.module import TrainingModule


def midway_state(module: TrainingModule) -> dict[str, Any]:
    tally = module.train_tally
    return {
        "batches_done": module.batches_done,
        "rates": module.rates,
        "gradient_norms": torch.cat(module.updater.norms, 1),
        "tally": {"waiting": tally.waiting, "sums": tally.sums, "rows_seen": tally.rows_seen},
        "dropout_draws": dict(module.stack.streams.drawn),
        "generator": torch.get_rng_state(),
    }


class Midway(Callback):
    """Puts that state back, after the epoch's usual start and before its first remaining batch."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        pl_module.train_feed.skipped = self.state["batches_done"]
        trainer.reload_dataloaders_every_n_epochs = 1  # the next epoch is longer than this one

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *_: Any) -> None:
        if not self.state:
            return
        state, self.state = self.state, {}
        device, tally = pl_module.device, pl_module.train_tally
        pl_module.rates = state["rates"]
        pl_module.updater.norms = [state["gradient_norms"].to(device)]
        tally.waiting = [(x.to(device), y.to(device)) for x, y in state["tally"]["waiting"]]
        tally.sums, tally.rows_seen = state["tally"]["sums"], state["tally"]["rows_seen"]
        pl_module.stack.streams.drawn.update(state["dropout_draws"])
        torch.set_rng_state(state["generator"])
