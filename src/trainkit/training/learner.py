"""One trial while it trains: its network, its history, its best weights, and when it stops."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from trainkit.config.schema import Config
from trainkit.config.trial import Trial
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.settings import LINE_FITS
from trainkit.models.network import build_network
from trainkit.targets.metric import LOSS, OBJECTIVE, choose_monitor, figure_name
from trainkit.training.feed import dtype_of, plan_batches
from trainkit.training.metrics import metrics_of
from trainkit.training.objective import Objective
from trainkit.training.stack import Weights

# Times the untrained loss. Training can recover from a spike, so only a vast one cuts it short.
_BLOW_UP = 1e6
_LOSSES = (LOSS, figure_name("val", LOSS), figure_name("val", OBJECTIVE))


@dataclass
class Progress:
    """What a checkpoint keeps of a trial, beside its tensors."""

    status: str = "running"
    error: str | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    trace: list[dict[str, Any]] = field(default_factory=list)
    kept_epoch: int = 0
    planned_epochs: int | None = None  # found by a rehearsal, in place of early stopping


class Learner:
    def __init__(self, trial: Trial, dataset: Dataset) -> None:
        self.trial, self.config, self.dataset = trial, trial.config, dataset
        self.network = initial_network(self.config, dataset)
        self.batches = plan_batches(self.config, len(dataset.train), self.network)
        self.objective = Objective(self.config.loss, [dataset])
        [self.target] = self.objective.targets
        self.metrics = metrics_of(self.config, self.target, self.objective)
        self.monitor = choose_monitor(self.config.monitor, self.config.monitor_mode, self.metrics)
        self.has_validation = (
            dataset.val is not dataset.train or self.config.data.source in LINE_FITS
        )
        if not self.has_validation:
            self.monitor = self.monitor.on_training_rows()
        self.untrained_loss = dataset.target.untrained_loss(dataset.train.targets)
        self.progress = Progress()
        self.kept: Weights = {}

    @property
    def is_training(self) -> bool:
        return self.progress.status == "running"

    @property
    def whole_split_metrics(self) -> list[str]:
        """The metrics that each epoch needs beyond the target's means and the objective."""
        names = dict.fromkeys([*self.config.metrics, self.monitor.metric])
        return [n for n in names if n != OBJECTIVE and not self.metrics[n].on_training_rows]

    def measure(self, metric: str, outputs: Tensor, y: Tensor) -> float:
        return float(self.metrics[metric].function(self.target, outputs, y))

    def finish_epoch(self, row: dict[str, Any], snapshot: Callable[[], Weights]) -> None:
        """Take in an epoch's figures, keep the weights if they are to be exported, maybe stop."""
        progress, trainer = self.progress, self.config.trainer
        patience = None if progress.planned_epochs else self.config.early_stopping.patience
        if self.monitor.name not in row:  # a training figure that only the validation pass gives
            row[self.monitor.name] = row[figure_name("val", self.monitor.metric)]
        progress.history.append(row)
        epoch = row["epoch"]
        is_last = epoch == (progress.planned_epochs or trainer.max_epochs)
        progress.error = self._divergence(row)
        if not math.isfinite(sum(row.values())):
            row.update({name: None for name, value in row.items() if not math.isfinite(value)})
        if progress.error:
            progress.status = "diverged"
            return
        if is_last if patience is None else self._is_best(row):
            self.kept, progress.kept_epoch = snapshot(), epoch
        waited = patience is not None and epoch - progress.kept_epoch >= max(patience, 1)
        if is_last or (waited and epoch >= trainer.min_epochs):
            progress.status = "finished"

    def stop(self, status: str, snapshot: Callable[[], Weights]) -> None:
        if not self.kept:
            self.kept, self.progress.kept_epoch = snapshot(), len(self.progress.history)
        self.progress.status = status

    def _is_best(self, row: dict[str, Any]) -> bool:
        """Until the monitored figure has been defined once, the latest epoch is the best."""
        kept = self.progress.history[self.progress.kept_epoch - 1] if self.kept else {}
        best = self.monitor.cost(kept)
        return best == math.inf or self.monitor.cost(row) < best

    def _divergence(self, row: dict[str, Any]) -> str | None:
        loss, epoch = row[LOSS], row["epoch"]
        if not math.isfinite(sum(row.get(name, 0) for name in _LOSSES)):
            return f"The loss stopped being a finite number in epoch {epoch}."
        growing = epoch > 1 and loss > self.progress.history[0][LOSS]
        if growing and loss > _BLOW_UP * self.untrained_loss:
            return f"The training loss grew to {loss:.3g} by epoch {epoch}."
        return None


def initial_network(config: Config, dataset: Dataset) -> nn.Module:
    """The network that `torch.manual_seed(seed)` and the model's constructor give."""
    torch.default_generator.manual_seed(config.seed)
    spec, offered = config.model.spec(), dataset.encoder.model_arguments()
    network = build_network(spec, dataset.input_shape, dataset.out_features, **offered)
    network = network.double() if dtype_of(config) == torch.float64 else network
    if see := getattr(network, "see_training_rows", None):  # to fit whatever needs no gradient
        see(dataset.train, dataset.target)
    return network
