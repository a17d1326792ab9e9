"""Which steps exist, how they are written, and what fills those that are absent."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.tseries import offsets
from pandas.tseries.holiday import USFederalHolidayCalendar

import trainkit
from trainkit.common.errors import UserError
from trainkit.config.released import upgraded
from trainkit.inputs.kinds import read_dataset
from trainkit.inputs.series.encoder import SeriesEncoder
from trainkit.inputs.settings import DataConfig

READING = DataConfig(path="input", target="")


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def load(frame, **settings):
    frame.to_csv("series.csv", index=False)
    return read_dataset(DataConfig(source="sequence", path="series.csv", target="y", **settings))


def series(times, name="date"):
    return pd.DataFrame({name: times, "y": noise(len(times))})


def labels(data, source="series.csv"):
    stored = SeriesEncoder.model_validate_json(data.encoder.model_dump_json())
    return stored.new_inputs(source, READING, data.input_shape, False).kept.to_series().to_list()


def every(frequency, count=200, start="2019-01-01", **options):
    return pd.date_range(start, periods=count, freq=frequency, **options)


def within(times, hours=range(24), days=range(7), months=range(1, 13)):
    return times[times.hour.isin(hours) & times.day_of_week.isin(days) & times.month.isin(months)]


HOURS = every("h", 1200)
SHOP = within(HOURS, range(9, 18), range(5)).union(within(HOURS, range(9, 13), [5]))
CALENDARS = [
    (every("15min"), "every 15 minutes", [96, 672, 35040]),
    (every("D"), "every day", [7, 365]),
    (every("B"), "every weekday", [5]),
    (every("W"), "every week", [52]),
    (every("2W"), "every 2 weeks", []),
    (every("28D"), "every 4 weeks", []),
    *((every(f), "every month", [12]) for f in ("MS", "ME", "BME", "BMS", "WOM-3FRI")),
    (every(offsets.LastWeekOfMonth(weekday=3)), "every month", [12]),
    *((every(f), "2 times a month", [2, 24]) for f in ("SMS", "SME")),
    *((every(f), "every 3 months", [4]) for f in ("QE", "BQE", "QS-FEB")),
    *((every(f, 80), "every year", []) for f in ("YS", "YE-JUN")),
    (within(every("MS"), months=[1, 2, 11, 12]), "every month, in Jan Feb Nov Dec", [4]),
    (within(every("D"), days=[0, 2, 4]), "every day, on Mon Wed Fri", [3]),
    (within(every("D"), days=[6, 0, 1, 2, 3]), "every day, on Mon Tue Wed Thu Sun", [5]),
    (within(every("D"), days=range(6)), "every weekday and Sat", [6]),
    (within(HOURS, range(8, 18)), "every hour, 08:00 to 17:00", [10, 70, 3650]),
    (within(HOURS, [8, 12, 18]), "every 2 hours, at 08:00 12:00 18:00", [3, 21, 1095]),
    (every("bh", 300), "every hour, 09:00 to 16:00, on weekdays", [8, 40]),
    (SHOP, "every hour, 09:00 to 17:00, on weekdays and Sat", [49]),
]


@pytest.mark.parametrize("absent", [0, 0.15])
@pytest.mark.parametrize(("times", "pace", "seasons"), CALENDARS)
def test_times_go_on_as_pandas_counts_them(times, pace, seasons, absent):
    past, future = times[:-8], times[-8:]
    is_kept = np.random.default_rng(0).random(len(past)) >= absent
    is_kept[[0, -1]] = True
    data = load(series(past[is_kept]), horizon=8, window=2, val=0)
    assert (data.encoder.pace, data.encoder.calendar.seasons) == (pace, seasons)
    assert list(pd.to_datetime(labels(data))) == list(future)
    assert (f"Took {(~is_kept).sum()} absent" in " ".join(data.notes)) == bool(absent)


@pytest.mark.parametrize(
    "times",
    [
        every("B", tz="Asia/Kolkata"),
        every("B", tz="America/Sao_Paulo", start="2021-01-01"),
        every("D", 455, tz="Europe/Berlin"),
        every("h", 5950, "2019-03-01", tz="America/New_York"),
        within(every("h", 7400, tz="Europe/London"), range(8, 18), range(5)),
    ],
)
def test_offsets_and_daylight_saving_carry_on(times):
    past, future = series(times[:-50]), [str(time) for time in times[-50:]]
    data = load(past, horizon=50, val=0)
    assert "absent" not in " ".join(data.notes) and "Left out" not in " ".join(data.notes)
    assert labels(data) == labels(data, past) == labels(data, past[-70:]) == future


@settings(max_examples=15, deadline=None)
@given(st.sets(st.integers(1, 198), max_size=60), st.sampled_from(["D", "B", "MS", "h"]))
def test_an_absent_step_is_a_blank(tmp_path_factory, gone, frequency):
    folder, frame = tmp_path_factory.mktemp("absent"), series(every(frequency))
    frame.drop(index=gone).to_csv(folder / "absent.csv", index=False)
    frame.loc[sorted(gone), "y"] = None
    frame.to_csv(folder / "blank.csv", index=False)
    paths = [str(folder / name) for name in ("absent.csv", "blank.csv")]
    absent, blank = (read_dataset(DataConfig(source="sequence", path=p, target="y")) for p in paths)
    for side in ("train", "val"):
        np.testing.assert_array_equal(absent.splits[side].x, blank.splits[side].x)
        np.testing.assert_array_equal(absent.splits[side].y, blank.splits[side].y)
    windows = [next(iter(blank.encoder.new_inputs(p, READING, (), False).chunks)) for p in paths]
    np.testing.assert_array_equal(*windows)


def test_market_holidays_are_blanks_even_under_a_long_horizon():
    times = every(offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar()), 750)
    data = load(series(times), horizon=90)
    assert data.encoder.pace == "every weekday"
    assert len(data.train) > 450 and np.isfinite(data.train.y).all()
    assert "targets are filled" in " ".join(data.notes)


def test_a_stray_row_does_not_shift_the_season_and_a_new_opening_day_is_kept():
    frame = series(every("B"))
    stray = pd.DataFrame({"date": [pd.Timestamp("2019-03-02")], "y": [3.0]})
    data = load(pd.concat([frame, stray]))
    np.testing.assert_array_equal(data.train.x, load(frame).train.x)
    assert "Left out 1 row" in " ".join(data.notes)
    days = every("D", 1000)
    assert (
        "Sat"
        in load(
            series(days[(days.day_of_week < 5) | (days > days[-50]) & (days.day_of_week == 5)])
        ).encoder.pace
    )


@pytest.mark.parametrize("drifts", [False, True])
def test_a_loggers_times_need_not_be_exact(drifts):
    errors = 4 * noise(2000)
    seconds = 300 * np.arange(2000) + (errors.cumsum() + 3 * np.arange(2000) if drifts else errors)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds.round(), "s")
    assert "Took 3 absent steps" in " ".join(load(series(times.delete([50, 51, 900]))).notes)


@pytest.mark.parametrize("unit", ["ms", "s", "D"])
def test_events_at_irregular_times_are_a_step_each(unit):
    spans = np.random.default_rng(0).exponential(40, 500).astype(int) + 1
    data = load(series(pd.Timestamp("1990-01-01") + pd.to_timedelta(spans.cumsum(), unit)))
    assert data.encoder.pace == "at irregular times"
    assert len(data.train) + len(data.val) == 500 - data.encoder.window


def test_the_leaps_of_a_year_and_week_are_no_absent_steps():
    weeks = [100 * year + week for year in range(2015, 2020) for week in range(1, 53)]
    assert "absent" not in " ".join(load(series(weeks, "t")).notes)


def test_an_outage_of_years_takes_little_memory_and_is_not_learned_from():
    times = every("s", 300, "1990-01-01").append(every("s", 300, "2024-01-01"))
    data = load(pd.DataFrame({"date": times, "y": np.repeat([0, 100], 300) + noise(600)}))
    assert len(data.val) == 120
    assert np.abs(data.train.y[:, 0] - data.train.x[:, :, 0].T).max() < 0.5
    assert labels(data) == [pd.Timestamp("2024-01-01 00:05:00")]


def test_the_released_reading_closes_gaps_up():
    frame = series(every("D")).drop(index=[30, 31])
    old = upgraded({"data": {}})["data"]
    data = load(frame, window=5, **old)
    np.testing.assert_array_equal(data.train.x, load(frame[["y"]], window=5).train.x)
    assert not data.encoder.nonnegative
    with pytest.raises(UserError, match="no row for 2019-01-31"):
        load(frame, missing="error")


MONTHS, QUARTERS = every("MS", 150, "1962-01-01"), every("QS", 100, "1990-01-01")


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *((MONTHS, f) for f in ("%b-%y", "%b %y", "%B '%y", "%y-%b", "%b%Y", "%Y%m", "%Y.%m")),
        *((MONTHS, f) for f in ("%m.%Y", "%m-%Y", "%m/%y", "%Y_%m", "%YM%m", "%Y年%m月")),
        *((QUARTERS, f) for f in ("Q{q} %y", "{q}Q%y", "%Y:Q{q}", "%Y Qtr {q}", "Q{q}'%y")),
        *((every("D"), f) for f in ("%d%b%Y", "%Y%m%d", "%Y_%m_%d", "%y%m%d", "%b. %d, %Y")),
        *((every("h"), f) for f in ("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%dT%H%M%S")),
        (every("W-MON"), "%G wk %V"),
    ],
)
def test_other_spellings_are_put_in_order(times, form):
    plain = series(times)
    spelled = plain.assign(date=[time.strftime(form).format(q=time.quarter) for time in times])
    data, expected = load(spelled.rename(columns={"date": "when"})[::-1]), load(plain)
    np.testing.assert_array_equal(data.train.x, expected.train.x)
    assert data.val.row_names == expected.val.row_names


@pytest.mark.parametrize("form", ["{0}-{1:02}", "{0}/{1:02}", "{0}/{2}"])
@pytest.mark.parametrize("years", [range(2000, 2012), range(1985, 2020)])
def test_fiscal_years(form, years):
    *past, following = (form.format(y, (y + 1) % 100, y + 1) for y in [*years, years.stop])
    data = load(series(past[::-1], "Year"))
    assert (data.encoder.pace, labels(data)) == ("every year", [following])


@pytest.mark.parametrize("form", ["%V", "W%V"])
def test_a_year_and_a_week_make_a_time(form):
    times = every("W-MON", 160)  # 2020 has 53 weeks
    frame = series(times.strftime("%G"), "year").assign(
        month=times.month, week=times.strftime(form)
    )
    data, expected = load(frame[::-1]), load(series(times))
    np.testing.assert_array_equal(data.train.x, expected.train.x)
    assert data.val.row_names == expected.val.row_names
    with pytest.raises(UserError, match="repeats, with no known column to complete the time"):
        load(frame[["year", "y"]][::-1])


def test_hour_24_is_midnight_of_the_next_day():
    times = every("h", 96, "2024-01-01 01:00")
    days, hours = (times - pd.Timedelta("1h")).strftime("%Y-%m-%d"), (times.hour - 1) % 24 + 1
    clocks = [f"{hour:02}:00" for hour in hours]
    for frame in (series(days + " " + clocks), series(days).assign(time=clocks)):
        assert labels(load(frame)) == [pd.Timestamp("2024-01-05 01:00")]


GERMAN = ["Jän", "Feber", "März", "Apr", "Mai", "Juni", "Juli", "Aug", "Sept", "Okt", "Nov", "Dez"]


@pytest.mark.parametrize(
    "column",
    [
        {"when": [f"{GERMAN[n % 12]} {15 + n // 12}" for n in range(60)]},
        {"label": [f"{2000 + n // 2} {('spring', 'autumn')[n % 2]}" for n in range(60)]},
        {"label": [f"Week {n}" for n in range(60)]},
        {"label": every("D", 60).strftime("%b %d")},
        {"month": np.arange(60) % 12 + 1},
        {"n": range(60)},
        {"x": 1.7e9 + 3600 * np.arange(60)},
    ],
)
def test_rows_that_may_run_backwards_are_refused(column):
    frame, [name] = pd.DataFrame({**column, "y": noise(60)}), column
    assert "as they stand" in " ".join(load(frame).notes)
    with pytest.raises(UserError, match=f'line 2, column "{name}".*oldest first'):
        load(frame[::-1])
    load(frame[::-1], drop=[name])


def train(frame, *overrides):
    words = ("task=sequence", "trainer.max_epochs=5", *overrides)
    return trainkit.train(*words, data=frame, target="y", quiet=True)


def test_recent_absent_days_do_not_move_the_week():
    week = np.array([20, 21, 22, 21, 19, 6, 4])
    frame = pd.DataFrame({"date": every("D", 280), "y": np.tile(week, 40) + 0.3 * noise(280)})
    run = train(frame, "data.horizon=7")
    forecast = run.predict(frame.drop(index=[271, 277, 278])[-25:])
    np.testing.assert_allclose(forecast["prediction"], week, atol=1)


def test_an_outage_is_bridged_only_once_it_is_over():
    truth = 0.2 * np.arange(500) + np.resize([3, 3, 4, 3, 1, -7, -7], 500) + 0.3 * noise(500)
    frame = pd.DataFrame({"date": every("D", 500), "y": truth}).drop(index=range(400, 490))
    model = trainkit.load(train(frame))
    before, after = (
        model.predictions(each, rolling=True).answers["prediction"].to_numpy()
        for each in (frame, frame.assign(y=frame["y"].mask(frame.index >= 490, 0)))
    )
    np.testing.assert_array_equal(before[:401], after[:401])
    np.testing.assert_allclose(before[401:], truth[491:], atol=2)


@pytest.mark.parametrize("slope", [2, -0.5])
def test_the_default_model_follows_a_trend(slope):
    line = 500 + slope * np.arange(203)
    frame = pl.DataFrame({"y": line[:200] + 0.1 * noise(200)})
    run = train(frame, "data.horizon=3")
    assert run.record.beats_baseline
    np.testing.assert_allclose(run.predict(frame)["prediction"], line[200:], atol=0.3)


def test_a_code_is_a_blank_in_training_and_in_prediction():
    values = 2 + np.sin(np.arange(300) / 4) + 0.1 * noise(300)
    is_gone = np.arange(300) % 11 < 2
    coded, blank = (pl.DataFrame({"y": np.where(is_gone, x, values)}) for x in (-200, np.nan))
    run, clean = train(coded), train(blank)
    assert run.final == clean.final
    assert run.predict(coded[-40:]).equals(clean.predict(blank[-40:]))
    assert "y (-200)" in " ".join(trainkit.load(run).predictions(coded).notes)


@pytest.mark.parametrize("rent", [2000, 999, -100])
def test_a_payment_on_each_first_is_no_code(rent):
    days = every("D", 400)
    frame = pd.DataFrame({"date": days, "y": np.where(days.day == 1, rent, 50 + 3 * noise(400))})
    data = load(frame.sample(frac=1, random_state=0))
    assert data.encoder.codes == {"y": []}
    # One payment in a short history shows no period, but training has settled it.
    frame[-data.encoder.window - 10 :].to_csv("short.csv", index=False)
    assert "Codes" not in str(data.encoder.new_inputs("short.csv", READING, (), False).notes)


@pytest.mark.parametrize("gone", [noise(400, 1) > 1.2, np.arange(400) // 40 == 3])
def test_a_code_at_odd_times_or_in_an_outage_is_one(gone):
    frame = pd.DataFrame({"date": every("D", 400), "y": np.where(gone, 999, 50 + noise(400))})
    assert load(frame).encoder.codes == {"y": [999]}
