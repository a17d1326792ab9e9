"""Gathering each trial's figures between one validation and the next."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from trainkit.common.sampling import computed_once
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Batch
from trainkit.targets.float64 import in_float64
from trainkit.targets.metric import LOSS, OBJECTIVE, figure_name
from trainkit.training.feed import as_dtype
from trainkit.training.learner import Learner
from trainkit.training.objective import Objective, Pass, members_as_rows

_VALUES_TO_HOLD = 2**20
_WEIGHT = "weight"  # among the means, that of the rows' weights


class Tally:
    """Means over an epoch's rows. Batches wait and are scored together, in far fewer calls."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.waiting: list[tuple[Tensor, ...]] = []  # outputs, y, and any weights
        self.sums: dict[str, Tensor] = {}
        self.rows_seen = 0

    def add(self, outputs: Tensor, batch: Batch[Tensor]) -> None:
        self.waiting.append((outputs, *(each for each in batch[1:] if each is not None)))
        self.rows_seen += outputs.shape[1]
        if len(self.waiting) * outputs.numel() > _VALUES_TO_HOLD:
            self._score()

    def _score(self) -> None:
        outputs, y, *weights = _joined(self.waiting)
        outputs = outputs.to(torch.promote_types(outputs.dtype, torch.float32))
        parts = [
            target.batch_means(*members_as_rows(*(each[trials] for each in (outputs, y, *weights))))
            for target, trials in self.objective.alike()
        ]
        means = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        if not self.objective.is_standard:
            means[OBJECTIVE] = self.objective(outputs, y, *weights)
        if weights:
            means[_WEIGHT] = weights[0].mean(1)
        for name, mean in means.items():
            self.sums[name] = self.sums.get(name, 0) + in_float64(mean) * y.shape[1]
        self.waiting = []

    def keep(self, trials: list[int]) -> None:
        """Of what was gathered since the last validation, which may be some epochs back."""
        self.waiting = [tuple(tensor[trials] for tensor in each) for each in self.waiting]
        self.sums = {name: total[trials] for name, total in self.sums.items()}

    def drain(self) -> dict[str, Tensor]:
        if self.waiting:
            self._score()
        means = {name: total / self.rows_seen for name, total in self.sums.items()}
        self.sums, self.rows_seen = {}, 0
        return means


class History:
    """For the trials of one stack, in its order."""

    def __init__(self, learners: Sequence[Learner], objective: Objective) -> None:
        self.learners = list(learners)
        self.train, self.val = Tally(objective), Tally(objective)
        self.scales = self._column(lambda dataset: dataset.target.scale)
        self.variances = self._column(_validation_variance)
        # These metrics are no means over rows, so all validation outputs are held for them.
        self.whole = learners[0].whole_split_metrics
        self.held: list[tuple[Tensor, ...]] = []

    def _column(self, value_of: Callable[[Dataset], float]) -> Tensor:
        return torch.tensor([value_of(each.dataset) for each in self.learners], dtype=torch.float64)

    def add(self, side: str, result: Pass, batch: Batch[Tensor]) -> None:
        assert result.outputs is not None
        (self.train if side == "train" else self.val).add(result.outputs, batch)
        if self.whole and side != "train":
            weights = (
                torch.ones_like(result.outputs[..., 0]) if batch.weights is None else batch.weights
            )
            self.held.append((result.outputs, batch.y, weights))

    def figures(self, over_processes: Callable[[Tensor, int], Tensor]) -> dict[str, Tensor]:
        """Each [trials], in the target's units."""
        target, rows = self.learners[0].target, self.train.rows_seen
        means = {name: over_processes(mean, rows) for name, mean in self.train.drain().items()}
        scales, variances = (column.to(means[LOSS]) for column in (self.scales, self.variances))
        val = target.epoch_figures(_per_weight(self.val.drain()), scales, variances) | self._whole()
        train = target.epoch_figures(_per_weight(means), scales, None)
        return train | {figure_name("val", name): values for name, values in val.items()}

    def _whole(self) -> dict[str, Tensor]:
        if not self.whole:
            return {}
        outputs, y, weights = _joined(self.held)
        outputs = in_float64(outputs)
        y, weights = (as_dtype(each.to(outputs.device), torch.float64) for each in (y, weights))
        self.held, first, figures = [], self.learners[0], {}
        for name in self.whole:
            if for_stack := first.metrics[name].for_stack:
                stretches = self.val.objective.alike()
                figures[name] = torch.cat(
                    [for_stack(t, outputs[s], y[s], weights[s]) for t, s in stretches]
                )
            else:
                values = map(
                    Learner.measure, self.learners, [name] * len(y), outputs.cpu(), y.cpu()
                )
                figures[name] = outputs.new_tensor(list(values))
        return figures

    def keep(self, trials: list[int]) -> None:
        self.learners = [self.learners[trial] for trial in trials]
        self.scales, self.variances = self.scales[trials], self.variances[trials]
        self.train.keep(trials)

    def state_dict(self) -> dict[str, Any]:
        """What an unfinished epoch has gathered, under the checkpoint's names."""
        tally = {name: getattr(self.train, name) for name in ("waiting", "sums", "rows_seen")}
        return {"tally": tally}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        tally = state["tally"]
        self.train.waiting = [tuple(t.to(device) for t in each) for each in tally["waiting"]]
        place = "cpu" if device.type == "mps" else device
        self.train.sums = {name: total.to(place) for name, total in tally["sums"].items()}
        self.train.rows_seen = tally["rows_seen"]


@computed_once
def _validation_variance(dataset: Dataset) -> float:
    return dataset.target.variance(dataset.val.targets, dataset.val.weights) or math.nan


def _per_weight(means: dict[str, Tensor]) -> dict[str, Tensor]:
    weight = means.pop(_WEIGHT, None)
    return means if weight is None else {name: mean / weight for name, mean in means.items()}


def _joined(batches: list[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.cat(tensors, 1) for tensors in zip(*batches, strict=True)]
