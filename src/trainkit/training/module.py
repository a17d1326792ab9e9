"""The one LightningModule: every task, and any number of trials."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from trainkit.training.feed import Batch, Feed, batch_size_for, batch_sizes, epoch_seed
from trainkit.training.history import History
from trainkit.training.learner import Learner, dtype_of
from trainkit.training.objectives import Objective, Tally
from trainkit.training.probe import has_batch_norm
from trainkit.training.stack import Stack
from trainkit.training.updates import make_updater


class TrainingModule(LightningModule):
    def __init__(self, learners: Sequence[Learner], updater_state: dict[str, Any] | None) -> None:
        super().__init__()
        self.learners = list(learners)  # those in the stack, in its order
        self.updater_state = updater_state
        config, datasets = learners[0].config, [learner.dataset for learner in learners]
        self.stack = Stack([learner.network for learner in learners])
        self.objective = Objective(config.loss, datasets)
        self.history = History(datasets)
        self.train_tally, self.val_tally = Tally(self.objective), Tally(self.objective)

        train, val = [each.train for each in datasets], [each.val for each in datasets]
        size = batch_size_for(config.data, len(train[0]))
        fewest = config.trainer.devices * (2 if has_batch_norm(learners[0].network) else 1)
        self.train_feed = Feed(train, batch_sizes(len(train[0]), size, fewest), dtype_of(config))
        self.val_feed = Feed(val, batch_sizes(len(val[0]), 8 * size), dtype_of(config))
        self._reseed()

    def train_dataloader(self) -> Feed:
        self.train_feed.to(self.device)
        self.train_feed.share = slice(self.global_rank, None, self.trainer.world_size)
        return self.train_feed

    def val_dataloader(self) -> Feed:
        self.val_feed.to(self.device)
        return self.val_feed

    def transfer_batch_to_device(self, batch: Batch, *_: Any) -> Batch:
        return batch  # gathered there already

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        outputs = self.stack(batch.x)  # [trials, rows, outputs]
        losses = self.objective(outputs, batch.y)  # [trials]
        self.train_tally.add(outputs, batch.y)
        # Trials share no weights, so the sum gives each the gradient it would have alone.
        return losses.sum() * self._weight_among_processes(batch, batch_idx)

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.val_tally.add(self.stack(batch.x), batch.y)

    def configure_optimizers(self) -> Optimizer:
        configs = [learner.config for learner in self.learners]
        self.updater = make_updater(self.stack, configs, len(self.train_feed.sizes))
        if self.updater_state:
            self.updater.load_state_dict(self.updater_state)
        return self.updater.optimizer

    def optimizer_zero_grad(self, *_: Any) -> None:
        self.stack.weights.grad = None

    def on_validation_model_zero_grad(self) -> None:
        """Leave the last gradient in place, for TensorBoard's histograms."""

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        self.updater.before_step()

    def optimizer_step(
        self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Callable | None = None
    ) -> None:
        optimizer.step(closure=optimizer_closure)
        self.updater.after_step()
        self.batches_done = self.train_feed.skipped + batch_idx + 1  # in this epoch

    def on_train_epoch_start(self) -> None:
        self.rates = self.updater.rates
        # For a user's module that draws its own random numbers, and so trains alone.
        generators = torch.default_generator if self.device.type == "cpu" else torch
        generators.manual_seed(epoch_seed(self.learners[0].config.seed, self.current_epoch))

    def on_validation_epoch_end(self) -> None:
        """Close the epoch for each trial, before any callback looks at it."""
        train = self._over_processes(self.train_tally)
        epoch = self.current_epoch + 1
        step = self.current_epoch * len(self.train_feed.sizes) + self.batches_done
        norms = torch.cat(self.updater.norms, 1).mean(1)
        rows = self.history.rows(epoch, step, self.rates, norms, train, self.val_tally.drain())
        for slot, (learner, row) in enumerate(zip(self.learners, rows, strict=True)):
            learner.finish_epoch(row, partial(self.stack.snapshot, slot))
        self.updater.after_epoch(rows[0]["val_loss"] or 0.0)
        if self.learners[0].config.callbacks:
            figures = {name: float(v) for name, v in rows[0].items() if v is not None}
            self.log_dict(figures, logger=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """For a ModelCheckpoint of the user's: the weights as their network names them."""
        checkpoint["network"] = self.stack.snapshot(0)

    def drop_stopped(self) -> None:
        """Prepare the next epoch for the trials that go on, or end training if none does."""
        slots = [slot for slot, learner in enumerate(self.learners) if learner.is_training]
        if slots and len(slots) < len(self.learners):
            for part in (self.stack, self.updater, self.objective, self.history):
                part.keep(slots)
            self.train_feed.keep(slots)
            self.val_feed.keep(slots)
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

    def _weight_among_processes(self, batch: Batch, batch_idx: int) -> float:
        """DDP averages gradients evenly, though a batch may not divide evenly."""
        rows = self.train_feed.sizes[self.train_feed.skipped + batch_idx]
        return batch.y.shape[1] * self.trainer.world_size / rows

    def _over_processes(self, tally: Tally) -> dict[str, Tensor]:
        share, means = tally.rows_seen / self.train_feed.rows, tally.drain()
        if self.trainer.world_size == 1:
            return means
        total = partial(self.trainer.strategy.reduce, reduce_op="sum")
        return {name: total((mean * share).to(self.device)).cpu() for name, mean in means.items()}
