"""What training minimises, for every trial at once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from trainkit.common.building import build_function
from trainkit.common.errors import UserError
from trainkit.config.components import LossConfig, OwnLossConfig
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Batch
from trainkit.targets.target import Target
from trainkit.training.stack import Stack


class Pass(NamedTuple):
    """What a batch gave, each with the trials first."""

    losses: Tensor
    outputs: Tensor | None
    scalars: dict[str, Tensor]  # of a step of the user's


class Objective(nn.Module):
    """The target's standard loss, unless the config says otherwise."""

    class_weights: Tensor | None  # [trials, classes]

    def __init__(
        self,
        config: LossConfig | OwnLossConfig,
        datasets: Sequence[Dataset],
        threshold: float | str | None = None,
    ) -> None:
        super().__init__()
        self.is_standard = config == LossConfig()
        self.own: Callable[[Tensor, Tensor], Tensor] | None = None
        self.smoothing, balanced = 0.0, False
        if isinstance(config, OwnLossConfig):
            self.own = build_function(loss_spec(config))
        else:
            self.smoothing, balanced = config.label_smoothing, config.class_weights == "balanced"
        self.targets = [
            d.target.with_threshold(threshold).for_loss(
                d.train.targets, balanced, self.smoothing, d.train.weights
            )
            for d in datasets
        ]
        weights = [target.loss_weights for target in self.targets]
        self.register_buffer("class_weights", torch.tensor(weights) if balanced else None)

    def evaluate(self, stack: Stack, batch: Batch[Tensor]) -> Pass:
        outputs = stack(batch.x)  # [trials, rows, outputs]
        return Pass(self(outputs, batch.y, batch.weights), outputs.detach(), {})

    def validate(self, stack: Stack, batch: Batch[Tensor]) -> Pass:
        """The history computes the losses later, of many batches at once."""
        return Pass(batch.x.new_empty(0), stack(batch.x), {})

    def forward(self, outputs: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        """Each trial's mean loss, [trials], with each row's times its weight in [trials, rows].

        A batch is not divided by its own weight, or a heavy row would count for less than its due.
        """
        outputs, y, weights = members_as_rows(outputs, y, weights)
        if self.own:
            each = [self.own(*pair) for pair in zip(outputs, y, strict=True)]
            return (
                torch.stack([loss.mean() for loss in each])
                if weights is None
                else _weighted(each, weights)
            )
        losses = self.targets[0].losses(outputs, y, self.smoothing)
        if self.class_weights is not None:
            losses = losses * self.class_weights.gather(1, y).unsqueeze(2)
        if weights is not None:
            losses = losses * weights.unsqueeze(2)
        return losses.mean((1, 2))

    def alike(self) -> Iterator[tuple[Target, slice]]:
        """Stretches of the stack that one target can score, as their class weights are equal."""
        start = 0
        for _, stretch in itertools.groupby(self.targets, lambda target: target.loss_weights):
            end = start + len(list(stretch))
            yield self.targets[start], slice(start, end)
            start = end

    def keep(self, trials: list[int]) -> None:
        self.targets = [self.targets[trial] for trial in trials]
        if self.class_weights is not None:
            self.class_weights = self.class_weights[trials]


def _weighted(losses: list[Tensor], weights: Tensor) -> Tensor:
    stacked = torch.stack(losses)
    if stacked.shape[:2] != weights.shape:
        raise UserError(
            "data.weight needs a loss for each row, and this loss gives one for the batch. For "
            "one of torch's, add +loss.reduction=none."
        )
    return (stacked.reshape(*weights.shape, -1).mean(2) * weights).mean(1)


def members_as_rows(outputs: Tensor, *by_row: Any) -> tuple[Any, ...]:
    """An ensemble in training gives [trials, rows, members, outputs], each to be scored alone."""
    if outputs.ndim < 4:
        return outputs, *by_row
    repeated = (t if t is None else t.repeat_interleave(outputs.shape[2], 1) for t in by_row)
    return outputs.flatten(1, 2), *repeated


def loss_spec(config: OwnLossConfig) -> dict[str, Any]:
    """torch's losses take class weights as a tensor, which YAML can only list."""
    spec = config.spec()
    listed = [name for name in ("weight", "pos_weight") if isinstance(spec.get(name), list)]
    return spec | {name: torch.tensor(spec[name]).float() for name in listed}
