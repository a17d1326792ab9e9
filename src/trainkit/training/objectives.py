"""What training minimises, and the figures of each epoch, for every trial at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainkit.config.parts import LossConfig, OwnLossConfig
from trainkit.data.dataset import Dataset
from trainkit.errors import UserError
from trainkit.parts import build_loss

_VALUES_TO_HOLD = 2**20


class Objective(nn.Module):
    """Cross-entropy or squared error, unless the config says otherwise."""

    class_weights: Tensor | None  # [trials, classes]

    def __init__(self, config: LossConfig | OwnLossConfig, datasets: Sequence[Dataset]) -> None:
        super().__init__()
        self.is_class = datasets[0].target.is_class
        self.is_standard = config == LossConfig()
        self.own: Callable[[Tensor, Tensor], Tensor] | None = None
        self.smoothing, weights = 0.0, None
        if isinstance(config, OwnLossConfig):
            self.own = build_loss(_with_tensors(config.spec()))
        elif not self.is_class and not self.is_standard:
            raise UserError("loss.class_weights and loss.label_smoothing need classes to predict.")
        else:
            self.smoothing = config.label_smoothing
            if config.class_weights == "balanced":
                weights = torch.stack([_balancing_weights(dataset) for dataset in datasets])
        self.register_buffer("class_weights", weights)

    def forward(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Each trial's mean loss, [trials]."""
        outputs, y = _members_as_rows(outputs, y)
        if self.own:
            return torch.stack([self.own(*pair).mean() for pair in zip(outputs, y, strict=True)])
        if not self.is_class:
            return (outputs - y).square().mean((1, 2))
        losses = _cross_entropy(outputs, y, self.smoothing)
        if self.class_weights is not None:
            losses = losses * self.class_weights.gather(1, y)
        return losses.mean(1)

    def figures(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        """Means over the rows, each [trials]. `loss` is the standard one, so that runs compare."""
        outputs, y = _members_as_rows(outputs, y)
        if self.is_class:
            right = outputs.transpose(1, 2).max(1).indices == y
            means = {
                "loss": _cross_entropy(outputs, y).mean(1),
                "accuracy": right.cpu().double().mean(1),
            }
        else:
            errors = outputs - y
            means = {"loss": errors.square().mean((1, 2)), "mae": errors.abs().mean((1, 2))}
        return means if self.is_standard else means | {"objective": self(outputs, y)}

    def keep(self, trials: list[int]) -> None:
        if self.class_weights is not None:
            self.class_weights = self.class_weights[trials]


def _with_tensors(spec: dict[str, Any]) -> dict[str, Any]:
    """torch's losses take class weights as a tensor, which YAML can only list."""
    weights = spec.get("weight")
    return spec | {"weight": torch.tensor(weights).float()} if isinstance(weights, list) else spec


def _members_as_rows(outputs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """An ensemble in training gives [trials, rows, members, outputs], each to be scored alone."""
    if outputs.ndim < 4:
        return outputs, y
    return outputs.flatten(1, 2), y.repeat_interleave(outputs.shape[2], 1)


def _cross_entropy(logits: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
    # With rows last, the softmax is vectorised over them rather than over a few classes.
    return nn.functional.cross_entropy(
        logits.transpose(1, 2), y, reduction="none", label_smoothing=smoothing
    )


def _balancing_weights(dataset: Dataset) -> Tensor:
    counts = np.bincount(dataset.train.y, minlength=dataset.out_features)
    return torch.tensor(counts.sum() / len(counts) / counts.clip(min=1), dtype=torch.float32)


class Tally:
    """An epoch's figures. Batches wait and are scored together, which costs far fewer calls."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.waiting: list[tuple[Tensor, Tensor]] = []
        self.sums: dict[str, Tensor] = {}
        self.rows_seen = 0

    def add(self, outputs: Tensor, y: Tensor) -> None:
        self.waiting.append((outputs.detach(), y))
        self.rows_seen += y.shape[1]
        if len(self.waiting) * outputs.numel() > _VALUES_TO_HOLD:
            self._score()

    def _score(self) -> None:
        outputs, y = (torch.cat(tensors, 1) for tensors in zip(*self.waiting, strict=True))
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        for name, mean in self.objective.figures(outputs, y).items():
            self.sums[name] = self.sums.get(name, 0) + mean.cpu().double() * y.shape[1]
        self.waiting = []

    def drain(self) -> dict[str, Tensor]:
        if self.waiting:
            self._score()
        means = {name: total / self.rows_seen for name, total in self.sums.items()}
        self.sums, self.rows_seen = {}, 0
        return means
