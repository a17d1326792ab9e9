"""The one LightningModule: every task, and any number of trials."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from trainkit.inputs.split import Batch
from trainkit.targets.metric import VALIDATION_LOSS
from trainkit.training.averaging import TailAverage
from trainkit.training.feed import Feed, batch_sizes, dtype_of, epoch_seed
from trainkit.training.history import History
from trainkit.training.learner import Learner
from trainkit.training.objective import Objective
from trainkit.training.stack import Stack
from trainkit.training.step import State, step
from trainkit.training.updates import make_updater


class TrainingModule(LightningModule):
    def __init__(
        self,
        learners: Sequence[Learner],
        updater_state: dict[str, Any] | None,
        weight_sums: Tensor | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False  # which would treat the stack as one model
        self.learners = list(learners)  # those in the stack, in its order
        self.updater_state = updater_state
        first, datasets = learners[0], [learner.dataset for learner in learners]
        self.stack = Stack([learner.network for learner in learners])
        self.objective = Objective(first.config.loss, datasets)
        self.history = History(learners, self.objective)

        dtype = dtype_of(first.config)
        val_sizes = batch_sizes(len(first.dataset.val), 8 * first.batches.size)
        self.train_feed = Feed([each.train for each in datasets], first.batches.sizes, dtype)
        self.val_feed = Feed([each.val for each in datasets], val_sizes, dtype)
        planned = [learner.progress.planned_epochs or 0 for learner in learners]
        self.average = TailAverage([n * len(first.batches.sizes) for n in planned], weight_sums)
        self._reseed()

    def configure_optimizers(self) -> Optimizer:
        configs = [learner.config for learner in self.learners]
        self.updater = make_updater(self.stack, configs, len(self.train_feed.sizes))
        if self.updater_state:
            self.updater.load_state_dict(self.updater_state)
        return self.updater.optimizer

    def train_dataloader(self) -> Feed:
        self.train_feed.to(self.device)
        self.train_feed.share = slice(self.global_rank, None, self.trainer.world_size)
        return self.train_feed

    def val_dataloader(self) -> Feed:
        self.val_feed.to(self.device)
        return self.val_feed

    def transfer_batch_to_device(self, batch: Batch[Tensor], *_: Any) -> Batch[Tensor]:
        return batch  # it was gathered there

    def on_train_epoch_start(self) -> None:
        self.rates = self.updater.rates
        # For a user's module that draws its own random numbers, and so trains alone.
        generators = torch.default_generator if self.device.type == "cpu" else torch
        generators.manual_seed(epoch_seed(self.learners[0].config.seed, self.current_epoch))

    def training_step(self, batch: Batch[Tensor], batch_idx: int) -> Tensor:
        self.batches_done = self.train_feed.skipped + batch_idx + 1  # in this epoch
        optimizer: Any = self.optimizers()
        backward = partial(self._backward, rows=batch.y.shape[1])
        update = step(State(self.stack, self.objective, self.updater, optimizer, backward), batch)
        self.updater.after_step()
        self.average.after_step(self.steps_done, self.stack.weights.detach())
        self.history.add_update(update, batch)
        return update.losses.sum()

    def validation_step(self, batch: Batch[Tensor], batch_idx: int) -> None:
        self.history.add_validation(self.stack(batch.x), batch)

    def on_validation_model_zero_grad(self) -> None:
        """Leave the last gradient in place, for TensorBoard's histograms."""

    def on_validation_epoch_end(self) -> None:
        """Close the epoch for each trial, before any callback looks at it."""
        rows = self.history.close_epoch(
            self.current_epoch + 1, self.steps_done, self.rates, self._means()
        )
        for slot, (learner, row) in enumerate(zip(self.learners, rows, strict=True)):
            learner.finish_epoch(row, partial(self.stack.snapshot, slot))
        self.updater.after_epoch(rows[0][VALIDATION_LOSS.name] or 0.0)
        if self.learners[0].config.callbacks:
            figures = {name: float(v) for name, v in rows[0].items() if v is not None}
            self.log_dict(figures, logger=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """For a ModelCheckpoint of the user's: the weights as their network names them."""
        checkpoint["network"] = self.stack.snapshot(0)

    @property
    def steps_done(self) -> int:
        return self.current_epoch * len(self.train_feed.sizes) + self.batches_done

    def drop_stopped(self) -> None:
        """Prepare the next epoch for the trials that go on, or end training if none does."""
        slots = [slot for slot, learner in enumerate(self.learners) if learner.is_training]
        if slots and len(slots) < len(self.learners):
            others = (self.history, self.average, self.train_feed, self.val_feed)
            for part in (self.stack, self.updater, self.objective, *others):
                part.keep(slots)
        self.learners = [self.learners[slot] for slot in slots]
        if slots:
            self._reseed()
        else:
            self.trainer.should_stop = True

    def _reseed(self) -> None:
        epoch = len(self.learners[0].progress.history)
        seeds = [learner.config.seed for learner in self.learners]
        self.train_feed.begin(epoch, seeds)
        self.stack.streams.reseed([(seed, epoch) for seed in seeds])

    def _backward(self, loss: Tensor, rows: int) -> None:
        if (processes := self.trainer.world_size) > 1:
            # DDP averages gradients evenly, though a batch may not divide evenly.
            loss = loss * (rows * processes / self.train_feed.sizes[self.batches_done - 1])
        self.manual_backward(loss)

    def _means(self) -> dict[str, Tensor]:
        """The epoch's training figures, over all processes."""
        tally = self.history.train
        share, means = tally.rows_seen / self.train_feed.rows, tally.drain()
        if self.trainer.world_size == 1:
            return means
        total = partial(self.trainer.strategy.reduce, reduce_op="sum")
        return {name: total((mean * share).to(self.device)).cpu() for name, mean in means.items()}
