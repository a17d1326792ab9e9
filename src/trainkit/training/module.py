"""The LightningModule that trains a stack: any task, and any number of trials."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from trainkit.targets.float64 import in_float64
from trainkit.targets.metric import VALIDATION_LOSS
from trainkit.training.averaging import TailAverage
from trainkit.training.batches import held_out_batches, schedule_length, updates_an_epoch
from trainkit.training.best import BestWeights
from trainkit.training.checkpoint import Restored
from trainkit.training.feed import Feed, epoch_seed, make_feed
from trainkit.training.history import History
from trainkit.training.learner import Learner, ReportingLearner
from trainkit.training.objective import Objective, Pass
from trainkit.training.replay import replay_for
from trainkit.training.stack import Stack, Weights
from trainkit.training.step import State, step
from trainkit.training.updates import make_updater
from trainkit.training.whole_step import StepHistory, WholeStep


class TrainingModule(LightningModule):
    def __init__(self, learners: Sequence[Learner], restored: Restored) -> None:
        super().__init__()
        self.automatic_optimization = False  # which would treat the stack as one model
        self.learners = list(learners)  # those in the stack, in its order
        first, datasets = learners[0], [learner.dataset for learner in learners]
        self.config, self.plan = first.config, first.batches
        self.stack = Stack([learner.network for learner in learners])
        self.objective: Objective | WholeStep
        self.history: History | StepHistory
        if isinstance(first, ReportingLearner):
            self.objective, self.history = first.whole_step, StepHistory(first.has_validation)
        else:
            self.objective = Objective(self.config.loss, datasets, self.config.threshold)
            self.history = History(learners, self.objective)

        val_plan = held_out_batches(self.config, first.dataset.val, self.plan, "val")
        feed = partial(make_feed, config=self.config, stacked=first.is_scored)
        self.train_feed = feed([each.train for each in datasets], self.plan)
        self.val_feed = feed([each.val for each in datasets], val_plan)

        updates = updates_an_epoch(self.config, self.plan) or 0
        planned = [updates * (learner.progress.planned_epochs or 0) for learner in learners]
        self.average = TailAverage(planned, restored.weight_sums)
        self.best = BestWeights(self.stack)
        self.updater_state = restored.updater
        self.epochs_done, self.steps_done = restored.epochs, restored.steps_done(updates)
        self.replay = replay_for(first, self.stack, self.objective, restored.replay_from)
        self.waiting: list[Any] = []  # batches whose gradients the next update accumulates
        self.norms: list[Tensor] = []  # of the gradients since the last validation
        self.own_columns: list[str] = []  # of the history, beside those that callbacks log
        self.has_ended = False
        self._begin_epoch()

    def configure_optimizers(self) -> Optimizer:
        configs = [learner.config for learner in self.learners]
        self.updater = make_updater(self.stack, configs, schedule_length(self.config, self.plan))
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

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch  # the feed put it there

    def on_train_epoch_start(self) -> None:
        self.rates = self.updater.rates
        seeds = [(learner.config.seed, self.epochs_done) for learner in self.learners]
        self.stack.streams.reseed(seeds, self.device)
        # For a user's module or step that draws its own random numbers.
        generators = torch.default_generator if self.device.type == "cpu" else torch
        generators.manual_seed(epoch_seed(self.learners[0].config.seed, self.current_epoch))

    def training_step(self, batch: Any, batch_idx: int) -> dict[str, Tensor] | None:
        self.batches_done = self.train_feed.skipped + batch_idx + 1  # in this epoch
        self.waiting.append(batch)
        is_full = len(self.waiting) == self.config.trainer.accumulate_grad_batches
        if not (is_full or self.trainer.is_last_batch):
            return None
        optimizer: Any = self.optimizers()
        update = step(State(self._differentiate, self.updater, optimizer), *self.waiting)

        self.steps_done += 1
        self.updater.after_step()
        self.average.after_step(self.steps_done, self.stack.weights.detach())
        self.norms.append(update.gradient_norms)
        for result, each in zip(update.passes, self.waiting, strict=True):
            self.history.add("train", result, each)
        self.waiting = []
        return self._for_callbacks(update.passes[-1])

    def on_train_batch_end(self, *_: Any) -> None:
        """Training always ends with a validation."""
        trainer = self.trainer
        is_last_epoch = self.current_epoch + 1 == self.config.trainer.epochs
        self.has_ended = self.steps_done == self.config.trainer.steps or (
            is_last_epoch and trainer.is_last_batch
        )
        if self.has_ended or trainer.should_stop:
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def validation_step(self, batch: Any, batch_idx: int) -> dict[str, Tensor] | None:
        if batch_idx == 0 and self.config.callbacks:
            self.validated = self.stack.snapshot(0)  # a callback may have swapped in an average
        run = self.objective.evaluate if self.config.callbacks else self.objective.validate
        result = run(self.stack, batch)
        if not self.trainer.sanity_checking:
            self.history.add("val", result, batch)
        return self._for_callbacks(result)

    def on_validation_model_zero_grad(self) -> None:
        """Leave the last gradient in place, for TensorBoard's histograms."""

    def on_validation_epoch_end(self) -> None:
        """Add a row to each trial's history, before any callback looks at it."""
        if self.trainer.sanity_checking:
            return
        columns = self.history.figures(self._over_processes)
        columns["grad_norm"], self.norms = torch.cat(self.norms, 1).mean(1), []
        names = self.own_columns = ["epoch", "step", "lr", *columns]
        table = torch.stack([*map(in_float64, columns.values())]).tolist()  # the one read-back
        by_trial = zip(self.rates, *table, strict=True)
        snapshot = self.snapshot if self.config.callbacks else self.best.mark
        for slot, (learner, values) in enumerate(zip(self.learners, by_trial, strict=True)):
            row = dict(zip(names, (self.current_epoch + 1, self.steps_done, *values), strict=True))
            if learner.is_training:
                learner.add_row(row, partial(snapshot, slot), self.has_ended)
        self.best.copy_marked()
        self.updater.after_validation(row.get(VALIDATION_LOSS.name) or 0.0)
        self.rates = self.updater.rates
        if self.config.callbacks:
            figures = {name: float(value) for name, value in row.items() if value is not None}
            self.log_dict(figures, logger=False, batch_size=1)
        if not any(learner.is_training for learner in self.learners):
            self.trainer.should_stop = True

    def snapshot(self, slot: int) -> Weights:
        """A trial's weights as they were last validated."""
        return self.validated if self.config.callbacks else self.stack.snapshot(slot)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """For a ModelCheckpoint of the user's: the weights as their network names them."""
        checkpoint["network"] = self.stack.snapshot(0)

    def end_epoch(self) -> None:
        """Move the schedule, and drop the trials that have stopped."""
        self.epochs_done += 1
        self.updater.after_epoch()
        slots = [slot for slot, learner in enumerate(self.learners) if learner.is_training]
        if slots and len(slots) < len(self.learners):
            others = (self.history, self.average, self.best, self.train_feed, self.val_feed)
            for part in (self.stack, self.updater, self.objective, *others):
                part.keep(slots)
            self.norms = [norms[slots] for norms in self.norms]
            if self.replay:
                self.replay.forget(self.steps_done)
        self.learners = [self.learners[slot] for slot in slots]
        if slots:
            self._begin_epoch()
        else:
            self.trainer.should_stop = True

    def _begin_epoch(self) -> None:
        self.train_feed.begin(self.epochs_done, [learner.config.seed for learner in self.learners])

    def _differentiate(self, batch: Any) -> Pass:
        if self.replay:
            return self.replay.differentiate(batch, self.steps_done)
        result = self.objective.evaluate(self.stack, batch)
        # Trials share no weights, so the sum gives each the gradient it would have alone.
        self._backward(result.losses.sum())
        return result._replace(losses=result.losses.detach())

    def _backward(self, loss: Tensor) -> None:
        # DDP averages gradients evenly, though a batch may not divide evenly.
        processes = self.trainer.world_size
        share = processes * self.train_feed.share_of(self.batches_done - 1) if processes > 1 else 1
        factor = share / self.config.trainer.accumulate_grad_batches
        if scaler := getattr(self.trainer.precision_plugin, "scaler", None):
            self.updater.loss_scale = scaler.get_scale()
        self.manual_backward(loss if factor == 1 else loss * factor)

    def _over_processes(self, mean: Tensor, rows: int) -> Tensor:
        if self.trainer.world_size == 1:
            return mean
        total = partial(self.trainer.strategy.reduce, reduce_op="sum")
        return total(mean * rows) / total(mean.new_tensor(rows))

    def _for_callbacks(self, result: Pass) -> dict[str, Tensor] | None:
        """The user's callbacks come with a stack of one, and get that trial's results."""
        if not self.config.callbacks:
            return None
        outputs = {} if result.outputs is None else {"outputs": result.outputs[0]}
        scalars = {name: value[0] for name, value in result.scalars.items()}
        return scalars | {"loss": result.losses[0]} | outputs

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """For Lightning's weight averaging, which needs a second stack but no second data set."""
        twin = copy.copy(self)
        twin._modules = self._modules | {"stack": copy.deepcopy(self.stack, memo)}
        return twin
