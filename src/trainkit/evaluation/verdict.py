"""Whether the model beats its baseline by more than luck would."""

import math

import numpy as np

from trainkit.common.statistics import (
    INDEPENDENT,
    USUAL_LEVEL,
    Dependence,
    could_be_chance,
    weighted,
)
from trainkit.evaluation.baselines import Baselines
from trainkit.inputs.split import Split
from trainkit.runs.record import Verdict
from trainkit.targets.target import Target

# (least gain in percent, one-sided significance level). Luck often gives small gains, so they need
# stronger evidence; and a dozen rows could never meet the strictest level, however well fitted.
_LEVELS = ((50.0, 0.025), (10.0, 0.01), (0.0, 0.001))
_ROUNDING = 1e-24  # a squared error in the scaled target that is only rounding


def verdict_on(rows: Split, baselines: Baselines, target: Target, outputs: np.ndarray) -> Verdict:
    """On the rows' errors or, if only that shows a gain, on their loss."""
    y, dependence, weights = rows.targets, rows.dependence, rows.weights
    best, linear = baselines.best, baselines.linear
    # A threshold and class weights give up right labels on purpose, which should not count.
    has_threshold = target.threshold is not None
    errors = weighted(target.row_errors(outputs, y), weights)
    verdict = judge(errors, best.errors, linear.errors, dependence)
    verdict.measure = target.error_name
    if target.second_verdict and (has_threshold or not verdict.beats) and verdict.gain is not None:
        losses = weighted(target.row_losses(outputs, y), weights)
        by_loss = judge(losses, best.losses, linear.losses, dependence)
        # Held-out rows may have other shares of the classes. To have guessed those is no skill.
        [shares] = target.constant_guess(y, weights).values()
        constant = target.unbiased().row_losses(np.broadcast_to(shares, outputs.shape), y)
        constant = weighted(constant, weights)
        is_weighted_no = bool(has_threshold or target.loss_weights) and not by_loss.beats
        if is_weighted_no or (by_loss.beats and _is_ahead(losses, constant, dependence)):
            verdict = by_loss
            verdict.measure = target.second_verdict
            verdict.text += f" on {target.second_verdict}"
    if baselines.others:  # which only a series has
        verdict.text += f" against the {best.entry.kind} forecast"
    return verdict


def judge(
    errors: np.ndarray,
    baseline: np.ndarray,
    linear: np.ndarray,
    dependence: Dependence = INDEPENDENT,
) -> Verdict:
    """Compare the model's error on each validation row with the baseline's and the linear one's."""
    beats = within_noise = False
    gain = None
    if baseline.mean() <= _ROUNDING:
        text = "no (the baseline makes no error)"
    elif not math.isfinite(errors.mean()):
        text = "no (the model's error is not finite)"
    else:
        gain = _gain(errors, baseline)
        if gain > 0:
            # The strict levels are for data with nothing to learn, which the linear model can
            # rule out: the validation rows had no say in it.
            beats = _surely_beats(errors, baseline, dependence) or (
                _surely_beats(linear, baseline, dependence)
                and _is_ahead(errors, baseline, dependence)
            )
            within_noise = not beats
        elif gain > -10:  # a far worse model is not excused because the rows are few
            within_noise = not _is_ahead(baseline, errors, dependence)
        caveat = ", within noise" if within_noise else ""
        text = f"{'yes' if beats else 'no'} (by {gain:.2f}%{caveat})"
    return Verdict(
        beats=beats,
        gain=gain,
        within_noise=within_noise,
        text=text,
        linear_is_as_good=not _is_ahead(errors, linear, dependence),
        linear_is_better=_is_ahead(linear, errors, dependence),
    )


def _surely_beats(errors: np.ndarray, baseline: np.ndarray, dependence: Dependence) -> bool:
    if not errors.mean() < baseline.mean():
        return False
    level = next(level for least, level in _LEVELS if _gain(errors, baseline) >= least)
    return not could_be_chance(baseline - errors, level, dependence)


def _is_ahead(errors: np.ndarray, other: np.ndarray, dependence: Dependence) -> bool:
    gains = other - errors
    if not np.isfinite(gains).all():
        return bool(np.isfinite(errors).all())
    return not could_be_chance(gains, USUAL_LEVEL, dependence)


def _gain(errors: np.ndarray, baseline: np.ndarray) -> float:
    return 100 * (1 - float(errors.mean() / baseline.mean()))
