import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from trainkit.common.errors import UserError
from trainkit.inputs.kinds import read_dataset
from trainkit.inputs.series.seasons import choose_window, find_season, naive_forecasts
from trainkit.inputs.settings import DataConfig


def val_names(data):
    return data.val.names(np.arange(len(data.val)))


def daily(count=100, start="2020-01-01", seed=0):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "date": pd.date_range(start, periods=count),
            "sales": generator.normal(50, 10, count).round(2),
            "price": generator.normal(5, 1, count).round(2),
        }
    )


@pytest.fixture
def load(tmp_path):
    def load(frame, **settings):
        for key in ("val_path", "test_path"):
            if key in settings:
                settings[key].to_csv(tmp_path / f"{key}.csv", index=False)
                settings[key] = str(tmp_path / f"{key}.csv")
        frame.to_csv(tmp_path / "series.csv", index=False)
        settings = {"target": "sales", "window": 5, **settings}
        path = str(tmp_path / "series.csv")
        return read_dataset(DataConfig(source="sequence", path=path, **settings))

    return load


def assert_same_windows(first, second):
    for ours, theirs in zip(first.splits.values(), second.splits.values(), strict=True):
        np.testing.assert_array_equal(ours.x, theirs.x)
        np.testing.assert_array_equal(ours.y, theirs.y)


@pytest.mark.parametrize(("window", "rows"), [(None, (780, 180)), (30, (770, 170))])
def test_the_sine_keeps_windows_inside_their_split(window, rows):
    data = read_dataset(DataConfig(source="sine", window=window))
    assert (len(data.train), len(data.val)) == rows
    noise = data.target.in_units(data.val.y[:, 0]) - np.sin(2 * np.pi * data.val.index / 50)
    assert noise.std() == pytest.approx(0.05, rel=0.15)
    assert list(data.forecasts) == ["last value", "seasonal (50)"]


def test_windows_match_a_plain_loop(load):
    frame = daily()
    data = load(frame, horizon=3, inputs=["price"], test=0.1)
    values = frame[["sales", "price"]].to_numpy()
    scaled = (values - values[:70].mean(axis=0)) / values[:70].std(axis=0)
    for rows, start, end in [(data.train, 5, 70), (data.val, 70, 90), (data.test, 90, 100)]:
        firsts = range(start, end - 2)
        assert list(rows.index) == list(firsts)
        np.testing.assert_allclose(rows.x, [scaled[n - 5 : n] for n in firsts], atol=1e-6)
        np.testing.assert_allclose(rows.y, [scaled[n : n + 3, 0] for n in firsts])
    np.testing.assert_allclose(data.forecasts["last value"][0], [scaled[69, 0]] * 3)
    assert val_names(data)[0] == "2020-03-11"


@settings(max_examples=20)
@given(st.integers(84, 98), st.sets(st.integers(1, 99), max_size=12), st.integers(1, 2))
def test_nothing_after_an_origin_influences_its_forecast(tmp_path_factory, origin, blanks, horizon):
    path = tmp_path_factory.getbasetemp() / "future.csv"
    config = DataConfig(
        source="sequence", path=str(path), target="sales", inputs=["price"], horizon=horizon
    )
    frame = daily()
    frame.loc[sorted(blanks - {origin, origin + 1, 99} | {origin - 1}), ["sales", "price"]] = None
    frame.to_csv(path, index=False)
    before = read_dataset(config)
    frame.loc[origin:, ["sales", "price"]] *= -100
    frame.to_csv(path, index=False)
    after = read_dataset(config)

    fitted = [each.encoder.model_dump(exclude={"ending"}) for each in (before, after)]
    assert (fitted[1], after.target) == (fitted[0], before.target)
    np.testing.assert_array_equal(after.train.x, before.train.x)
    np.testing.assert_array_equal(after.train.y, before.train.y)
    past = before.val.index <= origin
    assert origin in before.val.index
    np.testing.assert_array_equal(after.val.x[past], before.val.x[past])
    for name, forecast in before.forecasts.items():
        np.testing.assert_array_equal(after.forecasts[name][past], forecast[past])


def test_blanks_are_filled_from_the_past_and_never_scored(load):
    frame = daily()
    frame.loc[[0, 40, 90], "sales"] = None
    data = load(frame, scaling="none", calendar=False)
    assert {40, 90}.isdisjoint([*data.train.index, *data.val.index])
    assert data.train.index[0] == 6
    filled = frame["sales"].ffill().to_numpy()
    np.testing.assert_allclose(data.val.x[..., 0], [filled[n - 5 : n] for n in data.val.index])
    with pytest.raises(UserError, match='line 2, column "sales"'):
        load(frame, missing="error")


@pytest.mark.parametrize(
    "times",
    [
        {"date": pd.date_range("2020-01-01", periods=100)},
        {"date": pd.date_range("2020-01-01", periods=100).strftime("%d/%m/%Y")},
        {"date": pd.date_range("2020-01-01", periods=100).strftime("%Y%m%d")},
        {"Year": range(1900, 2000)},
        {"t": np.arange(100) / 10},
    ],
)
def test_rows_are_put_in_time_order(load, times):
    frame = daily().drop(columns="date").assign(**times)
    for disordered in (frame[::-1], frame.sample(frac=1, random_state=0)):
        data = load(disordered)
        assert_same_windows(data, load(frame[["sales"]]))
        notes = " ".join(data.notes)
        assert "Sorted by time" in notes and "gap" not in notes


def test_numbers_that_are_no_clock_leave_the_order_alone(load):
    frame = daily().drop(columns="date")
    others = frame.assign(time=frame["price"], month=np.arange(100) % 12, saved="2024-05-01")
    assert_same_windows(load(others), load(frame))


def test_repeats_are_merged_and_gaps_named(load):
    frame = daily(102).drop(index=[30, 31])
    again = frame.iloc[[10, 20]].assign(sales=[frame["sales"][10], 0])
    data = load(pd.concat([frame, again]))
    frame.loc[20, "sales"] /= 2
    assert_same_windows(data, load(frame))
    notes = " ".join(data.notes)
    assert "Averaged 2 rows" in notes and "line 102" in notes and "blank: 2020-01-31" in notes


def test_several_series_in_one_file_are_refused(load):
    with pytest.raises(UserError, match=r"line 102.*repeats line 2.*several series") as caught:
        load(pd.concat([daily(), daily(seed=1)]))
    assert "data.drop" not in str(caught.value)


def test_folds_chain_forward(load):
    for fold, end in enumerate([20, 40, 60]):
        data = load(daily(), folds=3, fold=fold, test=0.2)
        assert list(data.train.index) == list(range(5, end))
        assert list(data.val.index) == list(range(end, end + 20))
        assert data.test.index[0] == 80


def test_separate_files_look_back_only_when_they_continue(load):
    frame = daily()
    apart = load(frame[:70], val_path=frame[70:90], test_path=frame[90:])
    assert_same_windows(apart, load(frame, test=0.1))
    assert len(load(frame[:70], val_path=frame[80:]).val) == 20 - 5
    with pytest.raises(UserError, match="repeats rows"):
        load(frame, val_path=frame[80:])


CELLS = st.sampled_from(
    ["", "NA", "x", "0", "-1e99", "inf", "2020-01-05", "0001-01-01", "9999-12-31", "5/6/20", '"']
)


@settings(max_examples=60)
@given(st.integers(1, 14), st.lists(st.tuples(st.integers(0, 13), st.integers(0, 2), CELLS)))
def test_any_cells_give_finite_windows_or_a_clear_error(tmp_path_factory, count, changes):
    rows = daily(count).astype(str).to_numpy()
    for row, column, cell in changes:
        rows[row % count, column] = cell
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text("\n".join(["date,sales,price", *map(",".join, rows)]))
    config = DataConfig(source="sequence", path=str(path), target="sales", inputs=["price"])
    try:
        data = read_dataset(config)
    except UserError:
        return
    arrays = [data.train.x, data.train.y, data.val.x, data.val.y, *data.forecasts.values()]
    assert all(array.size and np.isfinite(array).all() for array in arrays)


def test_windows_share_the_memory_of_the_series(load):
    x = load(daily(2000), window=500).train.x
    assert np.shares_memory(x[0], x[1])
    assert torch.from_numpy(x)[[3, 900]].shape == (2, 500, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window": 80}, "too few for data.window=80"),
        ({"horizon": 10**9}, "past the limit"),
        ({"target": "sale"}, 'Did you mean "sales"'),
        ({"target": "date"}, "line 2.*is not a number"),
        ({"group": "price"}, "data.group does not apply"),
    ],
)
def test_wrong_settings_are_explained(load, change, message):
    with pytest.raises(UserError, match=message):
        load(daily(), **change)


@pytest.mark.parametrize("period", [4, 7, 12, 30])
def test_a_season_is_found_under_trend_and_noise(period):
    steps = np.arange(400)
    noise = np.random.default_rng(period).normal(0, 0.3, 400)
    assert find_season(np.sin(2 * np.pi * steps / period) + steps / 20 + noise, []) == period
    assert find_season(noise, []) is None
    assert find_season(steps * 2.0, []) is None
    assert choose_window(400, period)[0] % period == 0
    assert choose_window(12, period)[0] == 3


def test_the_seasonal_forecast_never_passes_its_origin():
    forecasts = naive_forecasts(*[np.arange(20.0)] * 2, np.array([10]), horizon=5, season=3)
    assert forecasts["seasonal (3)"].tolist() == [[7, 8, 9, 7, 8]]


@pytest.mark.parametrize(
    ("season", "calendar", "window"), [(168, [24, 168], 24), (365, [7, 365], 20)]
)
def test_a_long_season_gives_way_to_the_cycle_that_it_is_made_of(season, calendar, window):
    assert choose_window(5000, season, calendar)[0] == window


MONTHS = pd.date_range("2001-01-01", periods=100, freq="MS")
QUARTERS = pd.date_range("2001-01-01", periods=100, freq="QS")
HOURS = pd.date_range("2001-01-01", periods=100, freq="h")


@pytest.mark.parametrize(
    ("times", "columns"),
    [
        (QUARTERS, {"when": QUARTERS.to_period("Q")}),
        (QUARTERS, {"year": QUARTERS.year, "quarter": QUARTERS.quarter}),
        (MONTHS, {"Year": MONTHS.year, "Month": MONTHS.month_name()}),
        (HOURS, {"date": HOURS.date, "time": HOURS.time}),
        (HOURS, {"date": HOURS.date, "hr": HOURS.hour}),
        (HOURS, {"year": HOURS.year, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour}),
    ],
)
def test_times_in_periods_or_in_several_columns_order_the_rows(load, times, columns):
    plain = daily().assign(date=times)
    data = load(pd.DataFrame({**columns, "sales": plain["sales"]})[::-1])
    assert_same_windows(data, load(plain))
    assert val_names(data) == val_names(load(plain))


def test_a_spreadsheets_serial_numbers_are_its_dates(load):
    frame = daily()
    serials = (frame["date"] - pd.Timestamp("1899-12-30")).dt.days
    dated, numbered = load(frame), load(frame.assign(date=serials))
    assert "2020-01-01 to 2020-04-09" in " ".join(numbered.notes)
    assert numbered.notes == dated.notes
