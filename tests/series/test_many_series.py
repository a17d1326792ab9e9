"""Many series in one file, through the real commands."""

import datetime as dt
import io

import numpy as np
import polars as pl
import pytest

import trainkit
from trainkit.common.errors import UserError
from trainkit.report.html.forecasts import forecast_charts

LAST = dt.date(2024, 5, 29)


@pytest.fixture(scope="module")
def plain(shops, train, tmp_path_factory):
    frame = shops(lift=0).drop("promo")
    out = tmp_path_factory.mktemp("plain") / "run"
    return frame, train(frame, "trainer.max_epochs=6", f"out={out}")


@pytest.fixture(scope="module")
def promoted(shops, train, tmp_path_factory):
    """The rows up to LAST, those of the next week too, and a model that knows of promotions."""
    frame, out = shops(days=157), tmp_path_factory.mktemp("promoted") / "run"
    past = frame.filter(pl.col("date") <= LAST)
    return past, frame, train(past, "data.known=[promo]", "trainer.max_epochs=8", f"out={out}")


def planned(frame):
    return frame.with_columns(sales=pl.when(pl.col("date") <= LAST).then("sales"))


def test_the_command_guesses_the_series_and_forecasts_each(cli, shops):
    frame = shops(lift=0).drop("promo")
    frame.write_csv("sales.csv")
    words = ("--target", "sales", "--output", "run", "data.horizon=7", "trainer.max_epochs=3")
    printed = cli("sequence", "sales.csv", *words)
    for expected in ('6 series, told apart by "shop"', "a season of 7", "MASE by step ahead",
                     "The series forecast worst", "beats baseline: yes"):  # fmt: skip
        assert expected in printed.out
    answer = pl.read_csv(io.StringIO(cli("predict", "run", "sales.csv", "--interval", "0.8").out))
    assert answer.columns == ["shop", "date", "step", "prediction", "lower", "upper"]
    assert answer["shop"].to_list() == [f"s{n}" for n in range(6) for _ in range(7)]
    assert answer["date"][:7].to_list() == [str(LAST + dt.timedelta(n)) for n in range(1, 8)]
    last_week = frame.tail(42).sort("shop", "date")["sales"].to_numpy()
    np.testing.assert_allclose(answer["prediction"], last_week, rtol=0.15)
    assert (answer["lower"] < answer["prediction"]).all()
    assert (answer["prediction"] < answer["upper"]).all()


def test_the_recorded_scores_are_those_of_forecasts_from_each_origin(plain):
    frame, run = plain
    model, errors, naive, sizes = trainkit.load(run), [], [], []
    values = frame["sales"].to_numpy().reshape(150, 6)
    for origin in range(120, 144):
        past, truth = values[:origin], values[origin : origin + 7]
        forecast = model.predict(frame[: 6 * origin])["prediction"].to_numpy().reshape(6, 7).T
        scale = np.abs(past[7:] - past[:-7]).mean(0)
        errors.append(np.abs(forecast - truth) / scale)
        naive.append(np.abs(past[-7:] - truth) / scale)
        sizes.append(np.abs(forecast - truth))
    record = run.record
    assert record.final["val_mase"] == pytest.approx(np.mean(errors), rel=1e-4)
    assert record.history[record.kept_epoch - 1]["val_mase"] == pytest.approx(np.mean(errors), 1e-4)
    assert record.final["val_mae"] == pytest.approx(np.mean(sizes), rel=1e-4)
    assert record.final["val_rmse"] == pytest.approx(np.sqrt(np.mean(np.square(sizes))), rel=1e-4)
    baselines = {each.kind: each for each in (record.baseline, *record.other_baselines)}
    assert baselines["seasonal (7)"].figures["mase"] == pytest.approx(np.mean(naive))
    np.testing.assert_allclose(record.evidence["by_step"]["mase"], np.mean(errors, (0, 2)), 1e-4)
    worst = np.argsort(-np.mean(errors, (0, 1)))[:5]
    assert record.evidence["worst_series"]["series"] == [f"s{n}" for n in worst]

    # The chart's last line is the whole forecast from the last origin, and not seven of one step.
    drawn = record.evidence["forecast"]
    answer = model.predict(frame[: 6 * 143], interval=0.8).filter(shop=drawn["series"])
    for curve, column in (("predicted", "prediction"), ("lower", "lower"), ("upper", "upper")):
        np.testing.assert_allclose(drawn[curve][-7:], answer[column], rtol=1e-5)


def test_a_forecast_follows_its_own_series_alone_at_any_scale(plain):
    frame, run = plain
    model = trainkit.load(run)
    usual = model.predict(frame).filter(shop="s2")["prediction"].to_numpy()
    alone = frame.filter(shop="s2")
    renamed = alone.with_columns(shop=pl.lit("new")).sample(fraction=1, shuffle=True, seed=0)
    for rows in (renamed, alone.drop("shop")):
        np.testing.assert_allclose(model.predict(rows)["prediction"], usual, rtol=1e-6)
    for factor in (1e-9, 1e12):
        scaled = model.predict(alone.with_columns(pl.col("sales") * factor))["prediction"]
        np.testing.assert_allclose(scaled / factor, usual, rtol=0.02)


def test_short_constant_sparse_and_blank_series_each_get_a_forecast(plain, train):
    frame, _ = plain
    one, rng = frame.filter(shop="s0"), np.random.default_rng(0)
    odd = {
        "short": one[-2:].with_columns(sales=pl.Series([5.0, 8.0])),
        "constant": one.with_columns(sales=3.0),
        "sparse": one.with_columns(sales=pl.Series(1.0 * (rng.random(150) < 0.1))),
        "blanks": one.with_columns(sales=pl.when(pl.Series(rng.random(150) < 0.7)).then("sales")),
        "ended": one[:60],
    }
    frame = pl.concat([frame, *(v.with_columns(shop=pl.lit(k)) for k, v in odd.items())])
    predictions = trainkit.load(train(frame)).predictions(frame, interval=0.8)
    answer, notes = predictions.frame, " ".join(predictions.notes)
    assert len(answer) == 77 and not answer.null_count().sum_horizontal().item()
    assert answer["lower"].min() >= 0
    short = answer.filter(shop="short")
    assert short["prediction"].to_list() == [8] * 7 and (short["upper"] > 8).all()
    assert answer.filter(shop="constant")["prediction"].to_list() == [3] * 7
    assert answer.filter(shop="sparse")["prediction"].max() < 0.3
    assert answer.filter(shop="ended")["date"][0] == dt.date(2024, 3, 1)
    assert "naive forecast, the last value, for 1 series (short)" in notes


def test_known_promotions_are_forecast(promoted):
    _, frame, run = promoted
    answer = trainkit.load(run).predict(planned(frame)).join(frame, on=["shop", "date"])
    assert len(answer) == 42 and answer["promo"].sum() > 3
    np.testing.assert_allclose(answer["prediction"], answer["sales"], rtol=0.15)


def test_a_future_that_is_lacking_or_unused_is_named(promoted, plain):
    past, frame, run = promoted
    model = trainkit.load(run)
    with pytest.raises(UserError, match=r"future values of promo.*s0 at 2024-05-30.*add 7 rows"):
        model.predict(past)
    with pytest.raises(UserError, match='no column "promo"'):
        model.predict(planned(frame).drop("promo"))
    with pytest.warns(UserWarning, match="Left 2 forecasts empty for lack of promo"):
        answer = model.predict(planned(frame)[:-2])
    whole = model.predict(planned(frame))
    is_kept = answer["prediction"].is_not_null()
    np.testing.assert_allclose(*(each["prediction"].filter(is_kept) for each in (answer, whole)))
    with pytest.warns(UserWarning, match="values of promo, which this model does not use"):
        trainkit.load(plain[1]).predict(planned(frame))


def test_one_series_may_have_a_known_future_too(shops, train):
    frame = shops(1, days=157).with_columns(promo=pl.col("promo").replace_strict({0: "-", 1: "ad"}))
    frame = planned(frame.drop("shop"))
    run = train(frame, "data.known=promo", "trainer.max_epochs=20")
    forecasts = [
        trainkit.load(run).predict(
            frame.with_columns(
                promo=pl.when(pl.col("date") > LAST).then(pl.lit(p)).otherwise("promo")
            )
        )
        for p in ("-", "ad")
    ]
    assert forecasts[0].columns == ["date", "step", "prediction"]
    np.testing.assert_allclose(forecasts[1]["prediction"] / forecasts[0]["prediction"], 1.5, 0.1)
    with pytest.warns(UserWarning, match="values of promo, which this model does not use"):
        trainkit.load(train(frame)).predict(frame)


def test_nothing_after_an_origin_reaches_a_forecast_but_what_is_known(shops, train):
    rng = np.random.default_rng(0)
    frame = shops(days=100).with_columns(
        visits=pl.Series(rng.random(600)), area=pl.col("shop").str.tail(1).cast(float)
    )
    words = ("data.known=[promo]", "data.inputs=[visits]", "early_stopping.patience=null")
    is_late = pl.col("date") >= frame["date"][6 * 80]
    changed = frame.with_columns(
        pl.when(is_late).then(pl.col(name) * -3 + 7).otherwise(name).alias(name)
        for name in ("sales", "visits", "area")
    )
    runs = [train(each, *words) for each in (frame, changed)]
    assert "Constant within each series: area" in " ".join(runs[0].record.data.notes)
    first, second = (
        trainkit.load(run).predictions(each, rolling=True).answers["prediction"]
        for run, each in zip(runs, (frame, changed), strict=True)
    )
    assert first[: 6 * 81].equals(second[: 6 * 81])
    assert (first[6 * 81 :] != second[6 * 81 :]).all()


def test_intervals_hold_their_share_of_new_values_and_widen(train):
    rng = np.random.default_rng(0)
    walks = (rng.standard_normal((400, 47)).cumsum(1) + 50) * rng.lognormal(0, 2, (400, 1))
    frame = pl.DataFrame(
        {
            "id": np.arange(400).repeat(40),
            "t": np.tile(np.arange(40), 400),
            "y": walks[:, :40].ravel(),
        }
    )
    model = trainkit.load(train(frame, target="y"))
    for level in (0.5, 0.8, 0.95):
        answer = model.predict(frame, interval=level)
        lower, upper = (answer[name].to_numpy().reshape(400, 7) for name in ("lower", "upper"))
        inside = (lower <= walks[:, 40:]) & (walks[:, 40:] <= upper)
        assert inside.mean() == pytest.approx(level, abs=0.04)
    widths = ((upper - lower) / (upper - lower)[:, :1]).mean(0)
    assert (np.diff(widths) > 0).all() and widths[-1] == pytest.approx(7**0.5, rel=0.25)


def test_random_walks_earn_no_yes(train):
    walks = np.random.default_rng(1).standard_normal((100, 40)).cumsum(0)
    frame = pl.DataFrame(
        {"t": np.arange(100).repeat(40), "id": np.tile(np.arange(40), 100), "y": walks.ravel()}
    )
    assert not train(frame, target="y").record.beats_baseline


def test_trials_stacked_match_trials_alone(shops):
    words = ("task=sequence", "data.horizon=3", "data.known=[promo]", "trainer.max_epochs=1")
    named = {"data": shops(days=60), "target": "sales", "quiet": True, "threads": 1}
    sweep = trainkit.sweep(*words, "model.members=2", grid={"seed": [0, 1]}, **named)
    alone = trainkit.train(*words, "model.members=2", "seed=1", **named)
    assert sweep.runs[1].record.stack.size == 2
    [stacked] = [run for run in sweep.runs if run.record.config["seed"] == 1]
    assert stacked.record.final == pytest.approx(alone.record.final, rel=1e-2)


def test_the_best_recipe_learns_from_the_latest_rows_and_keeps_its_intervals(shops, train):
    frame = shops(days=80).drop("promo")
    run = train(frame, "preset=best")
    model = trainkit.load(run)
    assert model.path.parent.name == "refit"
    answer = model.predict(frame, interval=0.8)
    assert (answer["lower"] < answer["upper"]).all()


def test_later_rows_are_evaluated_with_or_without_their_history(promoted):
    past, frame, run = promoted
    model = trainkit.load(run)
    answer = model.predict(planned(frame)).join(frame, on=["shop", "date"]).sort("date", "shop")
    values = past["sales"].to_numpy().reshape(150, 6)
    errors = (answer["prediction"] - answer["sales"]).abs().to_numpy().reshape(7, 6)
    expected = np.mean(errors / np.abs(values[7:] - values[:-7]).mean(0))
    for rows in (frame, frame.filter(pl.col("date") > LAST)):
        assert model.evaluate(rows).figures["mase"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("many", [True, False])
def test_planned_rows_give_way_to_what_happened(shops, train, many):
    frame = shops(days=157) if many else shops(1, days=157).drop("shop", "promo")
    words = ["trainer.max_epochs=1", *["data.known=[promo]"] * many]
    plan, is_later = planned(frame), pl.col("date") > LAST
    if many:
        plan = plan.with_columns(
            promo=pl.when(is_later).then(1 - pl.col("promo")).otherwise("promo")
        )
    frame.filter(is_later).write_csv("later.csv")
    past = frame.filter(~is_later)
    expected = train(past, *words, "out=past").evaluate(frame).figures
    run = train(plan, *words, "out=plan")
    assert run.evaluate("later.csv").figures == pytest.approx(expected)
    assert run.evaluate(frame).figures == pytest.approx(expected)
    words.append("data.val_path=later.csv")
    assert train(plan, *words, "out=a").final == pytest.approx(train(past, *words, "out=b").final)


def test_fresh_continuations_raise_few_alarms_and_real_changes_do(shops, train):
    run, is_later = train(shops(4), "data.known=[promo]"), pl.col("date") > LAST
    model, fresh = trainkit.load(run), [shops(4, 180, n).filter(is_later) for n in range(1, 21)]
    found = [model.evaluate(pl.concat([shops(4), rows])) for rows in fresh]
    mean = np.mean([each.figures["mase"] for each in found])
    assert sum(low < mean < high for low, high in (e.intervals["mase"] for e in found)) >= 17
    assert sum(each.below_recorded for each in found) <= 2
    assert not any(each.moved or each.warnings for each in found)
    changed = model.evaluate(pl.concat([shops(4), fresh[0].with_columns(promo=pl.lit(1, int))]))
    assert changed.below_recorded
    assert [(move.column, move.after) for move in changed.moved] == [("promo", 1)]
    assert "are training rows" in model.evaluate(shops(4)).warnings[0]


def test_the_interval_of_one_series_allows_for_overlapping_forecasts(shops, train):
    def sales(days, seed):
        return shops(1, days, seed).drop("shop", "promo")

    model = trainkit.load(train(sales(150, 0)))
    found = [model.evaluate(sales(180, seed)[150:]) for seed in range(1, 41)]
    mean = np.mean([each.figures["rmse"] for each in found])
    assert sum(low < mean < high for low, high in (e.intervals["rmse"] for e in found)) >= 33


def test_one_series_has_a_mase_and_draws_whole_forecasts_whose_intervals_widen(shops, train):
    frame = shops(1, lift=0).drop("shop", "promo")
    run, values = train(frame), frame["sales"].to_numpy()
    final, drawn = run.record.final, run.record.evidence["forecast"]
    scale = np.abs(values[7:120] - values[:113]).mean()
    assert final["val_mase"] == pytest.approx(final["val_mae"] / scale)
    answer = trainkit.load(run).predict(frame[:143], interval=0.8)
    for curve, column in (("predicted", "prediction"), ("upper", "upper")):
        np.testing.assert_allclose(drawn[curve][-7:], answer[column], rtol=1e-5)
    np.testing.assert_allclose(drawn["baseline"][-7:], values[136:143])
    assert (np.diff(answer["upper"] - answer["lower"]) > -1e-9).all()


def test_the_report_offers_each_series_by_its_name_as_text(cli, shops, train):
    name = "<b>'a'&</b>"
    run = train(shops(3, days=60).with_columns(pl.col("shop").replace("s1", name)))
    charts = forecast_charts(run.record)
    assert [label.partition(" (")[0] for label, _ in charts[0].choices].count(name) == 1
    assert len(charts[0].choices) == 3 and "1 to 7 steps ahead" in charts[0].caption
    cli("report", run.folder)
    page = (run.folder / "report.html").read_text()
    assert page.count("<option data-chart") == 3 and name not in page


def test_a_model_of_many_series_explains_and_exports(cli, promoted):
    pytest.importorskip("onnxruntime")
    assert "promo" in cli("explain", promoted[2].folder).out
    assert cli("export", promoted[2].folder, "--onnx", "a.onnx").status == 0  # checked as written
