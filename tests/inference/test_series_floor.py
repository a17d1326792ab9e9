import numpy as np
import polars as pl

import trainkit


def test_forecasts_stay_at_or_above_zero_until_the_history_goes_below():
    counts = np.random.default_rng(0).poisson(np.tile([20, 20, 20, 20, 20, 0, 0], 30))
    frame = pl.DataFrame({"y": counts})

    def forecasts(model, frame, **options):
        return model.predictions(frame, **options).answers["prediction"]

    words = ("task=sequence", "trainer.max_epochs=3", "data.horizon=7")
    floored, free = (
        trainkit.load(trainkit.train(*words, setting, data=frame, target="y", quiet=True))
        for setting in ("data.nonnegative=true", "data.nonnegative=false")
    )
    raw = forecasts(free, frame, rolling=True)
    assert raw.min() < 0 == forecasts(floored, frame, rolling=True).min()
    np.testing.assert_allclose(forecasts(floored, frame, rolling=True), raw.clip(0), atol=1e-9)
    assert forecasts(floored, frame).min() >= 0
    assert forecasts(floored, frame - 4.5).min() < -3
