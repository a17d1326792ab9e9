"""`data.split=auto` holds out whole groups or the latest rows, where that is called for."""

import uuid

import numpy as np
import polars as pl
import pytest
import torch

import trainkit
from trainkit.config.released import upgraded
from trainkit.inputs import loading
from trainkit.inputs.settings import DataConfig
from trainkit.models.ensemble import Ensemble

ROWS = 600
SHUFFLED = np.random.default_rng(0).permutation(ROWS)


def load(frame, **keys):
    frame.write_csv("data.csv")
    return loading.load(DataConfig(path="data.csv", target="y", **keys))


def customers(name="customer_id", spell="C{}".format, count=60):
    """The features tell who the customer is, and nothing else about the target."""
    random, who = np.random.default_rng(1), np.arange(ROWS) % count
    traits = random.normal(size=(count, 4))[who] + 0.1 * random.normal(size=(ROWS, 4))
    frame = pl.DataFrame(traits, schema=["a", "b", "c", "y"])
    return frame.with_columns(pl.Series(name, [spell(n) for n in who.tolist()]))[SHUFFLED]


def dated(name="date", drift=1.0, days=None, slope=1):
    random = np.random.default_rng(2)
    days = np.arange(ROWS) if days is None else days
    x = random.normal(size=ROWS)
    y = slope * x + drift * 4 * days / days.max() + 0.3 * random.normal(size=ROWS)
    return pl.DataFrame({name: pl.Series(days).cast(pl.Date), "x": x, "y": y})[SHUFFLED]


def packed(frame, form="%Y%m%d"):
    return frame.with_columns(pl.nth(0).dt.strftime(form).cast(int))


def counted(name, days=None):
    return dated(name, days=days).with_columns(pl.nth(0).cast(int) + 1)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("customer_id", "C{}".format),
        ("userID", lambda n: 7919 * n),
        ("patient", lambda n: n + 1),
        ("custno", "{:05}".format),
        ("Kunde", "K-{}".format),
        ("Kunde", lambda n: n + 1000),
        ("Konto", lambda n: 500_000 + 7919 * n),
        ("nr", lambda n: 13 * n + 4),
        ("contact", "u{}@x.com".format),
        ("Name", lambda n: "ABCDEFGH"[n % 8] + "aeiouyäö"[n // 8] + "nna"),
        ("owner", lambda n: f"Ann {'ABCDEFGH'[n % 8]}. L{'aeiouyäö'[n // 8]}e"),
        ("token", lambda n: str(uuid.UUID(int=n * 7919**9))),
    ],
)
def test_an_id_that_repeats_stays_on_one_side(name, spell):
    frame = customers(name, spell)
    for keys in ({"test": 0.1}, {"seed": 3}, {"folds": 4, "fold": 2}):
        data = load(frame, **keys)
        ids = [set(frame[name][side.index]) for side in data.splits.values()]
        assert sum(map(len, ids)) == 60
        assert [len(set(s.dependence.groups)) for s in data.splits.values()] == list(map(len, ids))
        assert name not in data.encoder.spans
        assert f'"{name}" is an id that repeats (60 groups; or data.split=random)' in str(
            data.notes
        )


@pytest.mark.parametrize(
    "frame",
    [
        customers("shop", "S{}".format),
        customers("country_id", int),
        customers("plan", "P{}".format, count=6),
        customers("colour", lambda n: "shade " + "abcdefgh"[n % 8] + "abcdefgh"[n // 8]),
        customers("height", lambda n: 140 + n).with_columns(y=pl.col("height") + pl.col("y")),
        customers().with_columns(y="customer_id"),  # the task is to tell who it is
        dated(drift=0),
        customers().drop("customer_id").sort("y").with_row_index("Id", 1),
        customers()
        .drop("customer_id")
        .sort("y")
        .with_row_index("n")
        .with_columns(y=pl.col("n") // 200),
        customers().drop("customer_id").with_row_index("t"),
        customers()
        .drop("customer_id")
        .with_columns(month=SHUFFLED % 12, y=SHUFFLED % 12 + SHUFFLED / ROWS),
        packed(dated("dob")),
        dated("date_of_birth"),
        dated("Fecha", days=30 * np.arange(ROWS)),
    ],
)
def test_categories_birth_dates_and_dates_without_drift_are_left_alone(frame):
    ours, plain = load(frame), load(frame, split="random")
    assert np.array_equal(ours.val.x, plain.val.x)
    assert ours.train.dependence.groups is None and not ours.train.dependence.in_time_order


@pytest.mark.parametrize(
    "frame",
    [
        dated(),
        dated("sold on"),
        dated(slope=10),
        packed(dated("Day")),
        packed(dated("sold")),
        packed(dated("month"), "%Y%m"),
        counted("t"),
        counted("trading_day", np.arange(ROWS) + np.arange(ROWS) // 5 * 2),
        counted("week", np.arange(ROWS) // 7).sort("week"),
    ],
)
def test_the_latest_rows_are_held_out_and_every_side_is_in_time_order(frame):
    data = load(frame, test=0.1)
    order = np.concatenate([side.index for side in data.splits.values()])
    assert frame[order, 0].is_sorted() and len(order) == ROWS
    assert all(side.dependence.in_time_order for side in data.splits.values())


def test_a_row_without_a_date_or_an_id_stops_nothing():
    for frame, name in ((dated(), "date"), (customers(), "customer_id")):
        data = load(frame.with_columns(frame[name].scatter([0, 1], None)))
        assert name in data.split and len(data.train) + len(data.val) == ROWS


@pytest.mark.parametrize(("drift", "words"), [(0, "grouped by"), (0.2, "grouped by"), (3, "order")])
def test_a_panel_is_split_by_what_holds_more_of_the_target(drift, words):
    day = pl.Series(SHUFFLED // 60)
    frame = customers().with_columns(date=day.cast(pl.Date), y=pl.col("y") + drift * day / 3)
    assert words in load(frame).split


def test_settings_overrule_the_guess_and_old_records_mean_random():
    assert load(customers(), split="random").split == "at random"
    assert load(customers(), time="a").split == "in order of a"
    assert load(dated().with_columns(g=SHUFFLED % 9), group="g").split.endswith("grouped by g")
    assert upgraded({"data": {}})["data"]["split"] == "random"


@pytest.mark.parametrize("frame", [customers(), dated()])
def test_the_ensembles_folds_follow_the_split(frame):
    data = load(frame)
    ensemble = Ensemble(data.input_shape, 1, hidden=[4], follow_split=True)
    ensemble.see_training_rows(data.train, data.target)
    folds = ensemble.fold_of(torch.tensor(data.train.x)).numpy()
    assert np.bincount(folds).min() > 80
    if (groups := data.train.dependence.groups) is None:
        assert np.count_nonzero(np.diff(folds)) == 19
    else:
        assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_memorising_customers_earns_no_yes(cli):
    customers().write_csv("data.csv")
    words = ("table", "data.csv", "--target", "y", "trainer.max_epochs=30")
    assert "beats baseline: yes" in cli(*words, "data.split=random").out
    assert "beats baseline: no" in cli(*words).out


def test_a_stack_of_ensembles_with_their_own_folds_trains_and_predicts():
    words = ("preset=best", "trainer.max_epochs=2", "model.hidden=[4]")
    customers().write_csv("data.csv")
    sweep = trainkit.sweep(*words, "data.seed=0,1", data="data.csv", target="y", quiet=True)
    assert len(sweep.runs[1].predict(customers().drop("customer_id"))) == ROWS
