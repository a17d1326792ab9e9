"""One trial while it trains: its history, its best weights, and when it stops."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from trainkit.config.schema import Config
from trainkit.config.trial import Trial
from trainkit.data.dataset import Dataset
from trainkit.network import build_network
from trainkit.training.stack import Weights

# Training can recover from a spike, so it is only cut short at a vast one.
_BLOW_UP, _BLOW_UP_AT_THE_END = 1e6, 100


@dataclass
class Progress:
    """What a checkpoint keeps of a trial, beside its tensors."""

    status: str = "running"
    error: str | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    trace: list[dict[str, Any]] = field(default_factory=list)
    best_loss: float | None = None
    kept_epoch: int = 0


@dataclass(eq=False)
class Learner:
    trial: Trial
    dataset: Dataset
    network: nn.Module
    progress: Progress = field(default_factory=Progress)
    kept: Weights = field(default_factory=dict)

    def __post_init__(self) -> None:
        target, y = self.dataset.target, self.dataset.train.y
        # The loss of a model that answers 0, or the same for each class.
        self.naive_loss = (
            math.log(max(2, len(target.labels)))
            if target.is_class
            else max(float((y**2).mean()), 1.0) * target.scale**2
        )

    @property
    def config(self) -> Config:
        return self.trial.config

    @property
    def is_training(self) -> bool:
        return self.progress.status == "running"

    def finish_epoch(self, row: dict[str, Any], snapshot: Callable[[], Weights]) -> None:
        """Take in an epoch's figures, keep the weights if they are to be exported, maybe stop."""
        progress, trainer = self.progress, self.config.trainer
        patience, epoch = self.config.early_stopping.patience, row["epoch"]
        progress.history.append(row)
        last = epoch == trainer.max_epochs
        if reason := self._divergence(row, last and patience is None):
            row.update({name: None for name, value in row.items() if not _is_finite(value)})
            progress.status, progress.error = "diverged", reason
            return
        loss = row.get("val_objective", row["val_loss"])
        improved = progress.best_loss is None or loss < progress.best_loss
        if improved:
            progress.best_loss = loss
        if last if patience is None else improved:
            self.kept, progress.kept_epoch = snapshot(), epoch
        waited = patience is not None and epoch - progress.kept_epoch >= max(patience, 1)
        if last or (waited and epoch >= trainer.min_epochs):
            progress.status = "finished"

    def stop(self, status: str, snapshot: Callable[[], Weights]) -> None:
        if not self.kept:
            self.kept, self.progress.kept_epoch = snapshot(), len(self.progress.history)
        self.progress.status = status

    def _divergence(self, row: dict[str, Any], exporting: bool) -> str | None:
        loss, epoch = row["loss"], row["epoch"]
        if not math.isfinite(loss + row["val_loss"] + row.get("val_objective", 0)):
            return f"The loss stopped being a finite number in epoch {epoch}."
        growing = epoch > 1 and loss > self.progress.history[0]["loss"]
        if growing and loss > self.naive_loss * (_BLOW_UP_AT_THE_END if exporting else _BLOW_UP):
            return f"The training loss grew to {loss:.3g} by epoch {epoch}."
        return None


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def dtype_of(config: Config) -> torch.dtype:
    return torch.float64 if config.trainer.precision == "64-true" else torch.float32


def initial_network(config: Config, dataset: Dataset) -> nn.Module:
    """The network that `torch.manual_seed(seed)` and the model's constructor give."""
    torch.default_generator.manual_seed(config.seed)
    spec, offered = config.model.spec(), dataset.encoder.model_arguments()
    network = build_network(spec, dataset.input_shape, dataset.out_features, **offered)
    network = network.double() if dtype_of(config) == torch.float64 else network
    if see := getattr(network, "see_training_rows", None):
        see(dataset.train.x, dataset.train.y)  # to fit whatever needs no gradient
    return network
