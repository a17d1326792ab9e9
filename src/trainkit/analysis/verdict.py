"""Whether the model has earned a yes."""

import math

import numpy as np

from trainkit.analysis.statistics import could_be_chance
from trainkit.records.run import Verdict

# From which gain, in percent, which one-sided chance of a fluke is accepted. Luck gives small
# gains all the time, while a dozen rows could never meet the strictest level however well fitted.
_LEVELS = ((50.0, 0.025), (10.0, 0.01), (0.0, 0.001))
_USUAL_LEVEL = 0.025
_ROUNDING = 1e-24  # a squared error in the scaled target that is only rounding


def judge(
    errors: np.ndarray, baseline: np.ndarray, linear: np.ndarray, in_time_order: bool = False
) -> Verdict:
    """Compare the model's error on each validation row with the baseline's and the linear one's."""
    as_good = could_be_chance(linear - errors, _USUAL_LEVEL, in_time_order)
    beats = within_noise = False
    gain = None
    if baseline.mean() <= _ROUNDING:
        text = "no (the baseline makes no error)"
    elif not math.isfinite(errors.mean()):
        text = "no (the model's error is not finite)"
    else:
        gain = 100 * (1 - float(errors.mean() / baseline.mean()))
        if gain > 0:
            level = next(level for least, level in _LEVELS if gain >= least)
            within_noise = could_be_chance(baseline - errors, level, in_time_order)
            beats = not within_noise
        elif gain > -10:  # a far worse model is not excused because the rows are few
            within_noise = could_be_chance(errors - baseline, _USUAL_LEVEL, in_time_order)
        caveat = ", within noise" if within_noise else ""
        text = f"{'yes' if beats else 'no'} (by {gain:.2f}%{caveat})"
    return Verdict(
        beats=beats, gain=gain, within_noise=within_noise, text=text, linear_is_as_good=as_good
    )
