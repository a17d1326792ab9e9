"""What the loss curves show: a rate too high, a rate too low, and overfitting."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from trainkit.common.sampling import computed_once
from trainkit.common.text import figure
from trainkit.evaluation.findings.advice import applicable, finding, scaled_rate
from trainkit.inputs.dataset import Dataset
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting
from trainkit.targets.metric import LOSS, VALIDATION_LOSS

_FEW_ROWS_RULE = 2.5  # the noise in a mean loss when four or five rows carry all of it
_STEEP_RISE = 10  # no luck excuses exporting weights with this many times the best loss


@dataclass(frozen=True)
class Curves:
    """The losses and the rate by epoch, and what to measure them against."""

    train: np.ndarray
    val: np.ndarray
    rates: np.ndarray
    rows: int
    naive: float
    """The loss of knowing nothing. A change that is small beside it does not matter."""

    @classmethod
    def of(cls, record: RunRecord, dataset: Dataset) -> "Curves":
        train, val, rates = (
            np.array([row.get(name) for row in record.history], dtype=float)
            for name in (LOSS, VALIDATION_LOSS.name, "lr")
        )
        return cls(train, val, rates, len(dataset.train), _naive_loss(dataset))

    def after_spending(self, share: float) -> int:
        """The epoch, from 0 and never the last, by which this share of the rate had been spent.

        A decaying schedule flattens any curve, so epochs would be the wrong clock.
        """
        spent = np.cumsum(np.fmax(self.rates, 1e-300))
        return min(int(np.searchsorted(spent, share * spent[-1])), len(spent) - 2)


@computed_once
def _naive_loss(dataset: Dataset) -> float:
    return dataset.target.naive_loss(dataset.train.targets, dataset.train.weights)


def diverged(record: RunRecord) -> Finding:
    cause = record.error or "The loss grew without bound."
    return finding("diverged", f"{cause} The learning rate is too high.", scaled_rate(record, 0.1))


def unstable(record: RunRecord, curves: Curves) -> Finding | None:
    """The loss stayed finite, but ended bouncing, or far above that of knowing nothing."""
    late = curves.train[len(curves.train) // 2 :]
    if not len(late):
        return None
    typical = median(late.tolist())
    bounces = len(late) >= 3 and np.mean(late[1:] > 1.02 * late[:-1]) >= 0.2
    # An unscaled target can be that far away from the start.
    thrown = typical > 1000 * curves.naive and setting(record, "data.scaling") != "none"
    if not (thrown or (bounces and typical > 1.2 * curves.naive)):
        return None
    message = (
        f"The training loss does not settle: it is about {figure(typical)} late in the run, where "
        f"knowing nothing gives {figure(curves.naive)}. The learning rate is too high."
    )
    return finding("diverged", message, scaled_rate(record, 0.1))


def slow(record: RunRecord, curves: Curves) -> Finding | None:
    if record.status == "pruned" or not len(curves.val):
        return None
    if len(curves.val) == 1:
        return _cut_short(record, curves)
    return _rate_too_low(record, curves) or _still_improving(record, curves)


def _rate_too_low(record: RunRecord, curves: Curves) -> Finding | None:
    """The loss has hardly moved, and not for want of a slope: it keeps its direction and pace."""
    train, val = curves.train, curves.val
    if len(val) < 5 or not 0.8 * max(train[0], curves.naive) < train[-1] < 1.1 * train[0]:
        return None
    moves, rounding, half = np.diff(val), 1e-6 * val[0], curves.after_spending(0.5)
    steady = max(np.mean(moves <= rounding), np.mean(moves >= -rounding)) >= 0.9
    keeps_pace = abs(val[-1] - val[half]) >= 0.25 * abs(val[half] - val[0]) - rounding
    if not (steady and keeps_pace):
        return None
    message = (
        f"The training loss only crept from {figure(train[0])} to {figure(train[-1])} in "
        f"{len(val):,} epochs. The learning rate is too low."
    )
    return finding("slow", message, scaled_rate(record, 100 if train[-1] > 0.98 * train[0] else 10))


def _still_improving(record: RunRecord, curves: Curves) -> Finding | None:
    val, epochs, late = curves.val, len(curves.val), curves.after_spending(0.8)
    before = val[: late + 1].min()
    ran_out = epochs >= (setting(record, "trainer.max_epochs") or epochs)
    falling = np.mean(np.diff(val[late:]) < 0) >= 0.7
    if not (ran_out and falling and before - val[-1] > max(0.02 * curves.naive, 0.03 * before)):
        return None
    rows = "validation" if record.has_validation else "training"
    message = (
        f"The {rows} loss was still falling when training ended: from {figure(val[late])} at "
        f"epoch {late + 1:,} to {figure(val[-1])} at epoch {epochs:,}."
    )
    # With epochs to spare already, larger steps are the cheaper remedy.
    faster = scaled_rate(record, 3) if epochs >= 100 else {}
    return finding("slow", message, faster or {"trainer.max_epochs": max(3 * epochs, 20)})


def _cut_short(record: RunRecord, curves: Curves) -> Finding | None:
    """One epoch makes no curve, but its mean loss can be set against the loss at its end."""
    during, after = curves.train[0], record.final.get(LOSS)
    if after is None or during - after < 0.05 * curves.naive:
        return None
    message = (
        f"The training loss was still falling: {figure(during)} on average over the only epoch, "
        f"and {figure(after)} at its end."
    )
    return finding("slow", message, {"trainer.max_epochs": 20})


def overfit(record: RunRecord, curves: Curves) -> Finding | None:
    if len(curves.val) < 5 or record.data.scored_on_training_rows:
        return None
    turn = int(curves.val.argmin())
    best, end = curves.val[turn], median(curves.val[-3:].tolist())
    train_end = median(curves.train[-3:].tolist())
    if not (train_end < curves.train[turn] and train_end < end and end > 1.1 * best > 0):
        return None
    protected = record.chosen_on_validation
    if (protected or end < _STEEP_RISE * best) and _could_be_luck(end / best, record, curves):
        return None
    # A rise after the kept epoch harms nothing, so only a steep one is worth a word.
    if end - best < (0.5 if protected else 0.05) * curves.naive:
        return None
    message = (
        f"The validation loss turned at epoch {turn + 1:,}, rising from {figure(best)} to "
        f"{figure(end)} while the training loss fell from {figure(curves.train[turn])} to "
        f"{figure(train_end)}. The weights of epoch {record.kept_epoch or len(curves.val):,} "
        "were kept."
    )
    if not protected:
        return finding("overfit", message, {"early_stopping.patience": 20})
    dropout = min(0.5, round((setting(record, "model.dropout") or 0) + 0.2, 2))
    decay = 10 * (setting(record, "optim.weight_decay") or 0.001)
    changes = applicable(record, {"model.dropout": dropout}) or {"optim.weight_decay": decay}
    return finding("overfit", message, changes)


def _could_be_luck(rise: float, record: RunRecord, curves: Curves) -> bool:
    low, high = record.intervals.get(VALIDATION_LOSS.name, (1.0, 1.0))
    noise = math.sqrt(high / low) if low else 1.0  # the factor by which other rows could move it
    if noise <= _FEW_ROWS_RULE:
        return rise < noise
    # One or two confident mistakes make the whole rise. That is luck, unless the network is so
    # large that memorising is to be expected.
    return record.parameter_count - record.frozen_count < 10 * curves.rows
