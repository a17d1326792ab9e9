"""Whether the model beats its baseline by more than luck would."""

import math

import numpy as np

from trainkit.common.statistics import INDEPENDENT, USUAL_LEVEL, Dependence, could_be_chance
from trainkit.runs.record import Verdict

# (least gain in percent, one-sided significance level). Luck often gives small gains, so they need
# stronger evidence; and a dozen rows could never meet the strictest level, however well fitted.
_LEVELS = ((50.0, 0.025), (10.0, 0.01), (0.0, 0.001))
_ROUNDING = 1e-24  # a squared error in the scaled target that is only rounding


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
            beats = surely_beats(errors, baseline, dependence) or (
                surely_beats(linear, baseline, dependence)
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


def surely_beats(errors: np.ndarray, baseline: np.ndarray, dependence: Dependence) -> bool:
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
