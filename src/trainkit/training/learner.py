"""One trial while it trains: its network, its history, its best weights, and when it stops."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from trainkit.common.building import build_function
from trainkit.common.errors import UserError
from trainkit.config.components import OwnLossConfig
from trainkit.config.trial import Trial
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.code import is_lightning_module, is_whole_step
from trainkit.inputs.settings import LINE_FITS
from trainkit.targets.metric import (
    BOOKKEEPING,
    LOSS,
    OBJECTIVE,
    VALIDATION_LOSS,
    Metric,
    Monitor,
    choose_monitor,
    choose_reported,
    figure_name,
)
from trainkit.training.batches import training_batches
from trainkit.training.metrics import metrics_of
from trainkit.training.networks import initial_network
from trainkit.training.objective import Objective, loss_spec
from trainkit.training.stack import Weights
from trainkit.training.whole_step import WholeStep, step_of_a_loss

# Times the untrained loss. Training can recover from a spike, so only a vast one cuts it short.
_BLOW_UP = 1e6


@dataclass
class Progress:
    """What a checkpoint keeps of a trial, beside its tensors."""

    status: str = "running"
    error: str | None = None
    history: list[dict[str, Any]] = field(default_factory=list)  # a row for each validation
    times: list[float] = field(default_factory=list)  # of each row, apart so that rows reproduce
    trace: list[dict[str, Any]] = field(default_factory=list)
    kept_row: int = 0  # from 1
    planned_epochs: int | None = None  # given, or found by a rehearsal, in place of early stopping
    monitored: tuple[str, Any] | None = None  # name and mode, if the user's own figures decide them


class Learner:
    """A network that trainkit scores itself. `make_learner` gives the kind that a trial needs."""

    is_scored = True

    def __init__(self, trial: Trial, dataset: Dataset, is_probe: bool = False) -> None:
        self.trial, self.config, self.dataset = trial, trial.config, dataset
        self.network = initial_network(self.config, dataset, self.is_scored, is_probe)
        self.batches = training_batches(self.config, dataset.train, self.network)
        self.has_validation = (
            dataset.val is not dataset.train or self.config.data.source in LINE_FITS
        )
        self.is_lightning = is_lightning_module(self.config.model.factory)
        self.progress = Progress(planned_epochs=self.config.early_stopping.at_epoch)
        self.kept: Weights = {}
        self.outputs: dict[str, np.ndarray] = {}  # of the kept weights by split, if a GPU gave them
        self.metrics: dict[str, Metric] = {}
        self.target = dataset.target
        self._set_up()

    def _set_up(self) -> None:
        self.objective = Objective(self.config.loss, [self.dataset], self.config.threshold)
        [self.target] = self.objective.targets
        self.metrics = metrics_of(self.config, self.target, self.objective)
        monitor = choose_monitor(self.config.monitor, self.config.monitor_mode, self.metrics)
        self._monitor = monitor if self.has_validation else monitor.on_training_rows()
        self.untrained_loss = self.target.untrained_loss(self.dataset.train.targets)

    @property
    def monitor(self) -> Monitor:
        return self._monitor

    @property
    def is_training(self) -> bool:
        return self.progress.status == "running"

    @property
    def patience(self) -> int | None:
        """None if the last weights are kept, and not the best."""
        return None if self.progress.planned_epochs else self.config.early_stopping.patience

    @property
    def whole_split_metrics(self) -> list[str]:
        """The metrics that each epoch needs beyond the target's means and the objective."""
        names = dict.fromkeys([*self.config.metrics, self.monitor.metric] if self.metrics else [])
        return [n for n in names if n != OBJECTIVE and not self.metrics[n].on_training_rows]

    def measure(self, metric: str, outputs: Tensor, y: Tensor) -> float:
        return float(self.metrics[metric].function(self.target, outputs, y))

    def add_row(self, row: dict[str, Any], snapshot: Callable[[], Weights], is_last: bool) -> None:
        """Take in a validation's figures, keep the weights if they are the best, maybe stop."""
        progress, trainer, patience = self.progress, self.config.trainer, self.patience
        if (twin := figure_name("val", self.monitor.name)) in row:  # training rows stood in
            row.setdefault(self.monitor.name, row[twin])
        progress.times.append(time.time())
        progress.history.append(row)
        progress.error = self._divergence(row)
        if not math.isfinite(sum(row.values())):
            row.update({name: None for name, value in row.items() if not math.isfinite(value)})
        if progress.error:
            progress.status = "diverged"
            return
        is_last = is_last or row["epoch"] == progress.planned_epochs
        if is_last if patience is None else self._is_best(row):
            self.kept, progress.kept_row = snapshot(), len(progress.history)
        since_best = len(progress.history) - progress.kept_row
        waited = patience is not None and since_best >= max(patience, 1)
        may_stop = row["epoch"] >= trainer.min_epochs and row["step"] >= (trainer.min_steps or 0)
        if is_last or (waited and may_stop):
            progress.status = "finished"

    def stop(self, status: str, snapshot: Callable[[], Weights]) -> None:
        if not self.kept:
            self.kept, self.progress.kept_row = snapshot(), len(self.progress.history)
        self.progress.status = status

    def _is_best(self, row: dict[str, Any]) -> bool:
        """Until the monitored figure has been defined once, the latest row is the best."""
        kept = self.progress.history[self.progress.kept_row - 1] if self.kept else {}
        best = self.monitor.cost(kept)
        return best == math.inf or self.monitor.cost(row) < best

    def _divergence(self, row: dict[str, Any]) -> str | None:
        losses = (LOSS, VALIDATION_LOSS.name, figure_name("val", OBJECTIVE))
        if not math.isfinite(sum(row.get(name, 0) for name in losses)):
            return f"The loss stopped being a finite number in epoch {row['epoch']}."
        first = self.progress.history[0]
        if row[LOSS] > max(first[LOSS], _BLOW_UP * self.untrained_loss):
            return f"The training loss grew to {row[LOSS]:.3g} by epoch {row['epoch']}."
        return None


class ReportingLearner(Learner):
    """A trial whose figures are those that the user's own step, or LightningModule, reports."""

    is_scored = False

    def _set_up(self) -> None:
        if self.config.threshold is not None:
            raise UserError(
                "threshold needs a model that trainkit scores. Apply it in your own code."
            )
        self.directions: dict[str, bool | None] = {}  # of the torchmetrics objects that it logs
        specs = [part.spec() for part in self.config.callbacks.values()]
        self.watched = [(s["monitor"], s.get("mode", "min")) for s in specs if s.get("monitor")]
        if isinstance(loss := self.config.loss, OwnLossConfig):
            function = build_function(loss_spec(loss))
            if not is_whole_step(loss.factory):
                function = partial(step_of_a_loss, function, self.config.data.target)
            self.whole_step = WholeStep(function)

    @property
    def monitor(self) -> Monitor:
        """Known once the first figures have been reported."""
        return Monitor(*self.progress.monitored) if self.progress.monitored else VALIDATION_LOSS

    @property
    def patience(self) -> int | None:
        # Unless it is asked for, a training figure is no reason to stop: a GAN's never falls.
        is_chosen = self.config.monitor is not None or self.monitor.split == "val"
        return super().patience if is_chosen else None

    def add_row(self, row: dict[str, Any], snapshot: Callable[[], Weights], is_last: bool) -> None:
        if self.progress.monitored is None:
            self.choose_monitor(row)
        super().add_row(row, snapshot, is_last)

    def choose_monitor(self, row: Mapping[str, Any]) -> None:
        directions = {name: self.directions.get(name) for name in row if name not in BOOKKEEPING}
        name, mode = self.config.monitor, self.config.monitor_mode
        # A ModelCheckpoint or an EarlyStopping of the user's says what they take to be best.
        for watched, direction in self.watched:
            if watched in directions and name in (None, watched):
                name, mode = watched, direction if mode == "auto" else mode
        chosen = choose_reported(name, mode, directions)
        self.progress.monitored = chosen.name, chosen.mode

    def _divergence(self, row: dict[str, Any]) -> str | None:
        broken = [name for name, value in row.items() if LOSS in name and not math.isfinite(value)]
        return (
            f"{broken[0]} stopped being a finite number in epoch {row['epoch']}."
            if broken
            else None
        )


def make_learner(trial: Trial, dataset: Dataset, is_probe: bool = False) -> Learner:
    loss, model = getattr(trial.config.loss, "factory", None), trial.config.model.factory
    is_own = not dataset.target.is_scored or is_whole_step(loss) or is_lightning_module(model)
    return (ReportingLearner if is_own else Learner)(trial, dataset, is_probe)
