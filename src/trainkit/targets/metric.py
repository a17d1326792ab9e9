"""A metric, and the monitor: the one figure that says which epoch or trial is best."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from trainkit.common.errors import UserError, near_miss

if TYPE_CHECKING:
    from torch import Tensor

LOSS = "loss"  # the target's standard loss, which every run has
OBJECTIVE = "objective"  # what training minimises, where that is something else
BOOKKEEPING = ("epoch", "step", "lr", "grad_norm")  # columns of the history that are no metrics
SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}

Figures = Mapping[str, float | None]


@dataclass(frozen=True)
class Metric:
    """Its functions take the target, the network's raw outputs and the encoded targets."""

    name: str
    label: str
    higher_is_better: bool | None
    function: Callable[[Any, Tensor, Tensor], Tensor | float]
    """On float64 outputs [rows, outputs]. NaN where the metric is undefined."""
    for_stack: Callable[[Any, Tensor, Tensor, Tensor], Tensor] | None = None
    """The same on [trials, rows, outputs], to spare the epoch loop a call for each trial. It also
    takes the rows' weights, [trials, rows], which torchmetrics does not."""
    on_training_rows: bool = False
    highest: float = math.inf
    lowest: float = -math.inf
    unit: str = ""
    """For an axis, with {} for the target's name."""


def figure_name(split: str, metric: str) -> str:
    """How records name a metric on a split: `loss`, `val_loss` or `test_loss`."""
    return metric if split == "train" else f"{split}_{metric}"


_SPLIT_IN_NAME = re.compile(r"^(val|valid|validation|test)[_/]|[_/](val|valid|validation|test)$")


def split_and_metric(figure: str) -> tuple[str, str]:
    """Also of the names that LightningModules log, such as `val/acc` and `loss_valid`."""
    if not (found := _SPLIT_IN_NAME.search(figure)):
        return "train", figure
    return "test" if "test" in found[0] else "val", figure.replace(found[0], "", 1)


@dataclass(frozen=True)
class Monitor:
    name: str
    mode: Literal["min", "max"]

    @property
    def split(self) -> str:
        return split_and_metric(self.name)[0]

    @property
    def metric(self) -> str:
        return split_and_metric(self.name)[1]

    @property
    def sign(self) -> int:
        return 1 if self.mode == "min" else -1

    def on_training_rows(self) -> Monitor:
        return Monitor(self.metric, self.mode)

    def cost(self, figures: Figures) -> float:
        """The figure, turned so that lower is better. A missing one is the worst."""
        value = figures.get(self.name)
        return math.inf if value is None else self.sign * value

    def best(self, rows: Iterable[Figures]) -> Figures:
        """The first of the best rows, which is empty if there are none."""
        return min(rows, key=self.cost, default={})


VALIDATION_LOSS = Monitor("val_loss", "min")


def choose_monitor(name: str | None, mode: str, metrics: Mapping[str, Metric]) -> Monitor:
    """The monitor that the settings `monitor` and `monitor_mode` mean, given a run's metrics."""
    known = {figure_name("val", metric.name): metric for metric in metrics.values()}
    known[LOSS] = metrics[LOSS]
    if name is None:
        name = figure_name("val", OBJECTIVE if OBJECTIVE in metrics else LOSS)
    return _checked(name, mode, {name: metric.higher_is_better for name, metric in known.items()})


def choose_reported(name: str | None, mode: str, directions: Mapping[str, bool | None]) -> Monitor:
    """The same among the figures that a user's own code reports."""
    return _checked(name or _main_figure(directions), mode, directions)


def _main_figure(reported: Collection[str]) -> str:
    """The whole validation loss, or the only validation figure. Without any, a training loss."""
    twins = {f"{name}_{when}" for name in reported for when in ("step", "epoch")}
    names = [name for name in reported if name not in twins and not name.endswith("_step")]
    held_out = {n: split_and_metric(n)[1] for n in names if split_and_metric(n)[0] == "val"}
    losses = [name for name in held_out or names if LOSS in name]
    whole = [name for name in losses if held_out.get(name) in (LOSS, "total_loss", "loss_total")]
    choices = whole[:1] or losses or list(held_out)
    if len(choices) == 1 or (choices and not held_out):
        return min(choices, key=len)
    raise UserError(f"Which figure says what is best? Name it with monitor=… {_listing(reported)}")


def _checked(name: str, mode: str, directions: Mapping[str, bool | None]) -> Monitor:
    if split_and_metric(name)[0] == "test":
        raise UserError(f"monitor={name} would let the test rows choose. Monitor a val_ figure.")
    if name not in directions:
        hint = f"{near_miss(name, directions)} {_listing(directions)}".lstrip()
        raise UserError(f'monitor: this run has no figure "{name}". {hint}')
    higher_is_better = directions[name] if mode == "auto" else mode == "max"
    if higher_is_better is None and LOSS not in name:
        raise UserError(f"Is a higher {name} better? Set monitor_mode=max or monitor_mode=min.")
    return Monitor(name, "max" if higher_is_better else "min")


def _listing(figures: Iterable[str]) -> str:
    return f"It has {', '.join(figures) or 'none'}."
