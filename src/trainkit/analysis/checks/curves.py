"""What the loss curves show: a rate too high, a rate too low, and overfitting."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from trainkit.analysis.checks.advice import applicable, finding, scaled_rate
from trainkit.analysis.sampling import once_per_dataset
from trainkit.analysis.settings import setting
from trainkit.data.dataset import Dataset
from trainkit.records.run import Finding, RunRecord
from trainkit.text import figure


@dataclass(frozen=True)
class Curves:
    """A value for each epoch."""

    train: np.ndarray
    val: np.ndarray
    rates: np.ndarray
    naive: float
    """The loss of knowing nothing. A change that is small beside it does not matter."""

    @classmethod
    def of(cls, record: RunRecord, dataset: Dataset) -> "Curves":
        train, val, rates = (
            np.array([row.get(name) for row in record.history], dtype=float)
            for name in ("loss", "val_loss", "lr")
        )
        return cls(train, val, rates, _naive_loss(dataset))


@once_per_dataset
def _naive_loss(dataset: Dataset) -> float:
    if dataset.target.is_class:
        return math.log(max(2, dataset.out_features))
    return (float(dataset.train.y.var(0).mean()) or 1.0) * dataset.target.scale**2


def diverged(record: RunRecord) -> Finding:
    cause = record.error or "The loss grew without bound."
    return finding("diverged", f"{cause} The learning rate is too high.", scaled_rate(record, 0.1))


def unstable(record: RunRecord, curves: Curves) -> Finding | None:
    """The loss stayed finite, but ended bouncing or climbing above that of knowing nothing."""
    late = curves.train[len(curves.train) // 2 :]
    if len(late) < 3:
        return None
    typical = median(late.tolist())
    if not (typical > 1.2 * curves.naive and np.mean(late[1:] > 1.02 * late[:-1]) >= 0.2):
        return None
    message = (
        f"The training loss does not settle: it is about {figure(typical)} late in the run, where "
        f"knowing nothing gives {figure(curves.naive)}. The learning rate is too high."
    )
    return finding("diverged", message, scaled_rate(record, 0.1))


def slow(record: RunRecord, curves: Curves) -> Finding | None:
    val, epochs = curves.val, len(curves.val)
    if epochs < 2 or record.status == "pruned":
        return None
    # Time is counted in learning rate spent, since a decaying schedule flattens any curve.
    spent = np.cumsum(np.nan_to_num(curves.rates) + 1e-300)
    half, late = np.minimum(np.searchsorted(spent, spent[-1] * np.array([0.5, 0.8])), epochs - 2)

    moves, tolerance = np.diff(val), 1e-6 * val[0]
    steady = max(np.mean(moves <= tolerance), np.mean(moves >= -tolerance)) >= 0.9
    keeps_pace = abs(val[-1] - val[half]) >= 0.25 * abs(val[half] - val[0]) - tolerance
    barely_moved = curves.train[-1] > 0.8 * max(curves.train[0], curves.naive)
    if epochs >= 5 and steady and keeps_pace and barely_moved:
        message = (
            f"The training loss only crept from {figure(curves.train[0])} to "
            f"{figure(curves.train[-1])} in {epochs:,} epochs. The learning rate is too low."
        )
        factor = 100 if curves.train[-1] > 0.98 * curves.train[0] else 10
        return finding("slow", message, scaled_rate(record, factor))

    before = val[: late + 1].min()
    fall = before - val[-1]
    ran_out = epochs >= (setting(record, "trainer.max_epochs") or epochs)
    falling = np.mean(moves[late:] < 0) >= 0.7
    if not (ran_out and falling and fall > 0.02 * curves.naive and fall > 0.03 * before):
        return None
    message = (
        f"The validation loss was still falling when training ended: from {figure(val[late])} at "
        f"epoch {late + 1:,} to {figure(val[-1])} at epoch {epochs:,}."
    )
    # With epochs to spare already, larger steps are the cheaper remedy.
    longer = {"trainer.max_epochs": max(3 * epochs, 20)}
    return finding("slow", message, (epochs >= 100 and scaled_rate(record, 3)) or longer)


def overfit(record: RunRecord, curves: Curves) -> Finding | None:
    if len(curves.val) < 5 or record.data.scored_on_training_rows:
        return None
    turn = int(curves.val.argmin())
    best, end = curves.val[turn], median(curves.val[-3:].tolist())
    train_end = median(curves.train[-3:].tolist())
    if not (train_end < curves.train[turn] and train_end < end and end > 1.1 * best):
        return None
    # One or two confident mistakes on a small split can double its loss: that is noise.
    if interval := record.intervals.get("val_loss"):
        noise = (interval[1] / interval[0]) ** 0.5 if interval[0] > 0 else 1.0
        if end < noise * best:
            return None
    # A rise after the kept epoch harms nothing, so only a steep one is worth a word.
    protected = record.chosen_on_validation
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
