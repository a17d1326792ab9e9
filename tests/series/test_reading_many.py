"""Finding, laying out and splitting many series, without training."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from trainkit.common.errors import UserError
from trainkit.inputs.kinds import read_dataset
from trainkit.inputs.settings import DataConfig


def load(frame, **chosen):
    frame.write_csv("rows.csv")
    return read_dataset(DataConfig(source="sequence", path="rows.csv", target="sales", **chosen))


def days_scored(split, horizon):
    """The days of the year, from 0, that are targets."""
    times = split.windows.panel.timeline.times[split.origins[:, None] + np.arange(horizon)]
    return sorted({*(times[~np.isnan(split.y[:, :-2])] // 86_400e6 - 19_723).astype(int).tolist()})


def test_the_guess_takes_the_columns_that_tell_series_apart_and_no_measurement(shops):
    number = pl.col("shop").str.tail(1).cast(int)
    visits = pl.Series(np.random.default_rng(0).integers(0, 200, 360))
    frame = shops(days=60).with_columns(visits=visits, store=number // 3, item=number % 3)
    assert load(frame).encoder.series == ["shop"]
    dataset = load(frame.drop("shop"))
    assert dataset.encoder.series == ["store", "item"]
    assert "store (2 categories), item (3 categories)" in " ".join(dataset.notes)
    with pytest.raises(UserError, match=r"repeats line 2.*data\.series"):
        load(frame.drop("shop", "store", "item"))


def test_dropping_the_time_does_not_make_one_series_of_many(shops):
    encoder = load(shops(days=60), drop=["date"]).encoder
    assert (encoder.series, encoder.time, encoder.season) == (["shop"], None, 7)


def test_a_year_and_a_month_are_the_time_of_many_series(shops):
    step = (pl.col("date") - dt.date(2024, 1, 1)).dt.total_days()
    frame = shops(days=48).with_columns(year=2000 + step // 12, month=1 + step % 12).drop("date")
    encoder = load(frame).encoder
    assert (encoder.series, encoder.pace) == (["shop"], "every month")


def test_weeks_may_end_on_different_days(shops):
    step = (pl.col("date") - dt.date(2024, 1, 1)).dt.total_days()
    days = 7 * step + pl.col("shop").str.tail(1).cast(int) % 3
    frame = shops(days=60).with_columns(date=dt.date(2024, 1, 1) + pl.duration(days=days))
    encoder = load(frame, series=["shop"]).encoder
    assert encoder.pace == "every week"
    kept = encoder.new_inputs(frame, DataConfig(path="x", target=""), (), rolling=False).kept
    assert (kept["date"] - frame["date"][-6:]).dt.total_days().to_list() == [7] * 6


def test_folds_roll_the_origin_and_never_train_on_later_times(shops):
    for fold, first in enumerate((60, 70, 80)):
        dataset = load(shops(days=100), horizon=10, folds=3, fold=fold, test=0.1)
        assert days_scored(dataset.train, 10)[-1] == first - 1
        assert days_scored(dataset.val, 10) == list(range(first, first + 10))
        assert days_scored(dataset.test, 10) == list(range(90, 100))
        assert not np.isnan(dataset.val.y).any()


def test_a_file_of_later_rows_validates_and_one_of_earlier_rows_is_refused(shops):
    frame = shops(days=100)
    frame[480:].write_csv("later.csv")
    apart, cut = load(frame[:480], val_path="later.csv", horizon=3), load(frame, horizon=3)
    np.testing.assert_array_equal(apart.val.y, cut.val.y)
    assert days_scored(load(frame[:480], val_path="later.csv", all_rows=True).train, 1)[-1] == 99
    with pytest.raises(UserError, match="flatter"):
        load(frame[:540], val_path="later.csv")


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"known": ["sales"]}, "also the target"),
        ({"series": ["shp"]}, 'Did you mean "?shop'),
        ({"known": ["open"]}, "never varies"),
        ({"horizon": 60}, "too few to hold out"),
    ],
)
def test_settings_that_cannot_work_are_refused(shops, chosen, words):
    with pytest.raises(UserError, match=words):
        load(shops(days=60).with_columns(open=1), **chosen)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 1000), st.integers(1, 9))
def test_windows_hold_each_series_own_values_whatever_is_absent(shops, seed, horizon):
    rng = np.random.default_rng(seed)
    frame = shops(3, days=70, seed=seed).filter(rng.random(210) < 0.9)
    dataset = load(frame.sample(fraction=1, shuffle=True, seed=seed), horizon=horizon, window=9)
    sales = {(shop, date): value for date, shop, _, value in frame.iter_rows()}
    rows = rng.choice(len(dataset.val), 5)
    for name, x, y in zip(dataset.val.names(rows), *dataset.val.take(rows)[:2], strict=True):
        shop, origin = name.split(", ")
        days = (dt.date.fromisoformat(origin) + dt.timedelta(n) for n in range(-9, horizon))
        scaled = np.append(np.where(x[:9, 1], x[:9, 0], np.nan), y[:-2])
        expected = [sales.get((shop, day), np.nan) for day in days]
        np.testing.assert_allclose(y[-2] + y[-1] * scaled, expected, rtol=1e-5)
        assert not x[9:, :2].any()
