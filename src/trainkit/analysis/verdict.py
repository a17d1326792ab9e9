"""Whether the model has earned a yes."""

import math

import numpy as np

from trainkit.analysis.settings import setting
from trainkit.analysis.statistics import INDEPENDENT, USUAL_LEVEL, Dependence, could_be_chance
from trainkit.data.dataset import Dataset, Rows
from trainkit.records.run import RunRecord, Verdict

# From which gain, in percent, which one-sided chance of a fluke is accepted. Luck gives small
# gains all the time, while a dozen rows could never meet the strictest level however well fitted.
_LEVELS = ((50.0, 0.025), (10.0, 0.01), (0.0, 0.001))
_ROUNDING = 1e-24  # a squared error in the scaled target that is only rounding


def dependence(record: RunRecord, dataset: Dataset, rows: Rows) -> Dependence:
    return Dependence(
        in_time_order=bool(dataset.forecasts or setting(record, "data.time")),
        groups=rows.groups if setting(record, "data.group") else None,
    )


def judge(
    errors: np.ndarray, baseline: np.ndarray, linear: np.ndarray, ties: Dependence = INDEPENDENT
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
            beats = surely_beats(errors, baseline, ties) or (
                surely_beats(linear, baseline, ties) and _is_ahead(errors, baseline, ties)
            )
            within_noise = not beats
        elif gain > -10:  # a far worse model is not excused because the rows are few
            within_noise = not _is_ahead(baseline, errors, ties)
        caveat = ", within noise" if within_noise else ""
        text = f"{'yes' if beats else 'no'} (by {gain:.2f}%{caveat})"
    return Verdict(
        beats=beats,
        gain=gain,
        within_noise=within_noise,
        text=text,
        linear_is_as_good=not _is_ahead(errors, linear, ties),
        linear_is_better=_is_ahead(linear, errors, ties),
    )


def surely_beats(errors: np.ndarray, baseline: np.ndarray, ties: Dependence) -> bool:
    if not errors.mean() < baseline.mean():
        return False
    level = next(level for least, level in _LEVELS if _gain(errors, baseline) >= least)
    return not could_be_chance(baseline - errors, level, ties)


def _is_ahead(errors: np.ndarray, rival: np.ndarray, ties: Dependence) -> bool:
    gains = rival - errors
    if not np.isfinite(gains).all():
        return bool(np.isfinite(errors).all())
    return not could_be_chance(gains, USUAL_LEVEL, ties)


def _gain(errors: np.ndarray, baseline: np.ndarray) -> float:
    return 100 * (1 - float(errors.mean() / baseline.mean()))
