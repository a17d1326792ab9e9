"""Gathering an epoch's figures, and turning them into a row of each trial's history."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from trainkit.common.sampling import computed_once
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.split import Batch
from trainkit.targets.metric import OBJECTIVE, figure_name
from trainkit.training.feed import as_dtype
from trainkit.training.learner import Learner
from trainkit.training.objective import Objective, members_as_rows
from trainkit.training.step import Update

_VALUES_TO_HOLD = 2**20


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
            target.batch_means(*members_as_rows(outputs[trials], y[trials]))
            for target, trials in self.objective.alike()
        ]
        means = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
        if not self.objective.is_standard:
            means[OBJECTIVE] = self.objective(outputs, y, *weights)
        for name, mean in means.items():
            self.sums[name] = self.sums.get(name, 0) + mean.cpu().double() * y.shape[1]
        self.waiting = []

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
        self.gradient_norms: list[Tensor] = []
        self.scales = self._column(lambda dataset: dataset.target.scale)
        self.variances = self._column(_validation_variance)
        # These metrics are no means over rows, so all validation outputs are held for them.
        self.whole = learners[0].whole_split_metrics
        self.held: list[tuple[Tensor, ...]] = []

    def _column(self, value_of: Callable[[Dataset], float]) -> Tensor:
        return torch.tensor([value_of(each.dataset) for each in self.learners], dtype=torch.float64)

    def add_update(self, update: Update, batch: Batch[Tensor]) -> None:
        self.train.add(update.outputs, batch)
        self.gradient_norms.append(update.gradient_norms)

    def add_validation(self, outputs: Tensor, batch: Batch[Tensor]) -> None:
        self.val.add(outputs, batch)
        if self.whole:
            self.held.append((outputs, batch.y))

    def close_epoch(
        self, epoch: int, step: int, rates: list[float], training_means: dict[str, Tensor]
    ) -> list[dict[str, Any]]:
        """A row for each trial, in the target's units."""
        target = self.learners[0].dataset.target
        train = target.epoch_figures(training_means, self.scales, None)
        val = target.epoch_figures(self.val.drain(), self.scales, self.variances)
        columns = train | {figure_name("val", k): v for k, v in (val | self._whole()).items()}
        columns["grad_norm"] = torch.cat(self.gradient_norms, 1).mean(1)
        self.gradient_norms = []
        names = ["epoch", "step", "lr", *columns]
        by_trial = zip(rates, *(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(names, (epoch, step, *values), strict=True)) for values in by_trial]

    def _whole(self) -> dict[str, Tensor]:
        if not self.whole:
            return {}
        outputs, y = (as_dtype(tensor.cpu(), torch.float64) for tensor in _joined(self.held))
        self.held, first, figures = [], self.learners[0], {}
        for name in self.whole:
            if for_stack := first.metrics[name].for_stack:
                stretches = self.val.objective.alike()
                figures[name] = torch.cat([for_stack(t, outputs[s], y[s]) for t, s in stretches])
            else:
                values = map(Learner.measure, self.learners, [name] * len(y), outputs, y)
                figures[name] = torch.tensor(list(values), dtype=torch.float64)
        return figures

    def keep(self, trials: list[int]) -> None:
        self.learners = [self.learners[trial] for trial in trials]
        self.scales, self.variances = self.scales[trials], self.variances[trials]

    def state_dict(self) -> dict[str, Any]:
        """What an unfinished epoch has gathered, under the checkpoint's names."""
        tally = {name: getattr(self.train, name) for name in ("waiting", "sums", "rows_seen")}
        return {"gradient_norms": torch.cat(self.gradient_norms, 1), "tally": tally}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        tally = state["tally"]
        self.gradient_norms = [state["gradient_norms"].to(device)]
        self.train.waiting = [tuple(t.to(device) for t in each) for each in tally["waiting"]]
        self.train.sums, self.train.rows_seen = tally["sums"], tally["rows_seen"]


@computed_once
def _validation_variance(dataset: Dataset) -> float:
    return dataset.target.variance(dataset.val.targets) or math.nan


def _joined(batches: list[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.cat(tensors, 1) for tensors in zip(*batches, strict=True)]
