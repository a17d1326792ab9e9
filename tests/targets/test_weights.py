"""Row weights, against scikit-learn and against files that hold the rows several times."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as reference

import trainkit
from trainkit.common.statistics import INDEPENDENT
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities

quick = settings(max_examples=25)


def table(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows))
    y = a - b + noise
    w = rng.integers(1, 4, rows) + 3 * (y > 1)
    return pl.DataFrame({"a": a, "b": b, "w": w, "y": y, "kind": np.where(y > 0.8, "hi", "lo")})


def train(frame, *overrides, target="y", **options):
    frame = frame.drop({"y", "kind"} - {target}, strict=False)
    return trainkit.train(*overrides, data=frame, target=target, quiet=True, **options)


def copied(frame):
    return frame[np.repeat(np.arange(len(frame)), frame["w"])].drop("w")


@quick
@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 30))
def test_whole_weights_score_as_copies_do(seed, classes, rows):
    rng = np.random.default_rng(seed)
    y, weights = rng.integers(classes, size=rows), rng.integers(1, 5, rows)
    logits = (np.eye(classes)[y] + rng.normal(size=(rows, classes))).round()  # with ties
    cases = [
        (Classes.of("y", list("abcd")[:classes], y, None), logits, y),
        (Quantities(name="y", scale=3.0), logits, rng.normal(size=logits.shape)),
    ]
    for target, outputs, truth in cases:
        copies = (each.repeat(weights, 0) for each in (outputs, truth))
        expected = target.measure(target.metrics, *copies)
        found = target.measure(target.metrics, outputs, truth, weights / 7)
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize(
    ("target", "loss"),
    [
        ("y", ""),
        ("y", "loss._target_=torch.nn.HuberLoss +loss.reduction=none"),
        ("kind", "loss.class_weights=balanced loss.label_smoothing=0.1 data.positive=hi"),
    ],
)
def test_a_weight_acts_in_training_as_that_many_copies(target, loss):
    """An epoch is one update, of uneven batches on one side, so the two runs must be the same."""
    frame, held_out = table(), table(60, seed=1)
    held_out.write_parquet("weighted.parquet")
    copied(held_out).write_parquet("copies.parquet")
    common = f"data.scaling=none trainer.max_epochs=4 optim=sgd optim.lr=0.1 {loss}".split()
    pieces = ("data.batch_size=8", "trainer.accumulate_grad_batches=15")
    ours = train(
        frame, *common, *pieces, "data.weight=w", "data.val_path=weighted.parquet", target=target
    ).record
    theirs = train(
        copied(frame),
        *common,
        "data.batch_size=full",
        "data.val_path=copies.parquet",
        target=target,
    ).record
    assert ours.final == pytest.approx(theirs.final, rel=1e-4)
    assert ours.baseline.figures == pytest.approx(theirs.baseline.figures)
    assert ours.verdict.gain == pytest.approx(theirs.verdict.gain, rel=1e-3)
    for one, other in zip(ours.history, theirs.history, strict=True):
        assert one == pytest.approx(other, rel=1e-4)


def test_the_scores_are_scikit_learns_and_new_rows_need_no_weight():
    held_out = table(200, seed=1)
    held_out.write_csv("val.csv")
    overrides = ("data.weight=w", "data.val_path=val.csv", "monitor=val_roc_auc")
    run = train(table(), *overrides, "trainer.max_epochs=3", target="kind")
    answers = run.predict(held_out.select("a", "b"))
    truth, chance = held_out["kind"] == "hi", answers["probability_hi"]
    weights = {"sample_weight": held_out["w"]}
    expected = {
        "val_roc_auc": reference.roc_auc_score(truth, chance, **weights),
        "val_average_precision": reference.average_precision_score(truth, chance, **weights),
        "val_loss": reference.log_loss(truth, chance, **weights),
        "val_recall": reference.recall_score(truth, answers["prediction"] == "hi", **weights),
    }
    assert {name: run.final[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    evaluated = run.evaluate("val.csv").figures
    assert evaluated["roc_auc"] == pytest.approx(expected["val_roc_auc"], rel=1e-5)
    kept = run.record.history[run.record.kept_epoch - 1]
    assert kept["val_roc_auc"] == pytest.approx(expected["val_roc_auc"], rel=1e-5)


def test_the_linear_baselines_follow_the_heavy_rows():
    rng = np.random.default_rng(0)
    x, is_heavy = rng.normal(size=(4000, 1)), rng.random(4000) < 0.3
    signal, weights = np.where(is_heavy, 2, -2) * x[:, 0], np.where(is_heavy, 1, 1e-4)
    slopes, _ = Quantities(name="y").fit_linear(x, signal[:, None], weights)
    assert slopes.item() == pytest.approx(2, abs=0.01)
    y = (rng.random(4000) < softmax(np.c_[0 * signal, signal], 1)[:, 1]).astype(int)
    slopes, _ = Classes.of("y", ["a", "b"], y, None).fit_linear(x, y, weights)
    assert np.diff(slopes).item() == pytest.approx(2, abs=0.3)


def test_the_best_preset_follows_the_heavy_rows():
    frame = table(300).with_columns(w=pl.when(pl.col("w") % 3 == 0).then(1).otherwise(0.001))
    frame = frame.with_columns(y=pl.when(pl.col("w") == 1).then("a").otherwise(-pl.col("a")))
    run = train(frame, "preset=best", "data.weight=w", "trainer.max_epochs=10")
    assert run.predict({"a": 1.0, "b": 0.0})["prediction"].item() == pytest.approx(1, abs=0.1)


def test_the_intervals_of_weighted_scores_hold():
    rng, hits = np.random.default_rng(0), []
    quantity, classes = Quantities(name="y"), Classes(name="y", labels=["a", "b"])
    for _ in range(300):
        weights = rng.choice([1.0, 19.0], 300, p=[0.95, 0.05])  # half of it in a twentieth
        errors = rng.normal(size=(300, 1)) * np.where(weights > 1, 2, 1)[:, None]
        scored = (errors, 0 * errors, weights)
        low, high = quantity.intervals(scored, scored, INDEPENDENT)["mae"]
        y = (rng.random(300) < np.where(weights > 1, 0.6, 0.9)).astype(int)
        scored = (np.tile([0.0, 1.0], (300, 1)), y, weights)
        least, most = classes.intervals(scored, scored, INDEPENDENT)["accuracy"]
        hits.append([low < 1.5 * np.sqrt(2 / np.pi) < high, least < 0.75 < most])
    assert np.mean(hits, 0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_rows_of_weight_zero_are_left_out():
    frame = table().with_columns(w=pl.col("w") % 3)
    quickly = ("data.weight=w", "trainer.max_epochs=2")
    run, without = train(frame, *quickly), train(frame.filter(pl.col("w") > 0), *quickly)
    assert run.final == without.final
    assert any("rows of weight 0" in note for note in run.record.data.notes)


@pytest.mark.parametrize(
    ("cell", "settings", "words"),
    [
        ("-1", "", 'line 3, column "w": "-1" is no weight'),
        ("", "", "a blank cell is no weight"),
        ("heavy", "", "is not a number"),
        ("1", "data.weight=y", "data.weight names the target"),
        ("1", "data.weight=ww", 'no column "ww" (data.weight)'),
        ("1", "data.val_path=bare.csv", 'lacks "w" (data.weight)'),
        ("1", "loss._target_=torch.nn.L1Loss", "+loss.reduction=none"),
        ("1", "+metrics.own._target_=torchmetrics.MeanAbsoluteError", "would ignore data.weight"),
    ],
)
def test_what_cannot_be_weighted_is_refused(cli, cell, settings, words):
    frame = table().drop("kind").with_columns(pl.col("y").abs(), pl.col("w").cast(pl.String))
    frame[1, "w"] = cell or None
    frame.write_csv("rows.csv")
    frame.drop("w").write_csv("bare.csv")
    printed = cli("table", "rows.csv", "--target", "y", "data.weight=w", *settings.split())
    assert printed.status != 0 and words in printed.err


def test_a_sweep_over_weight_columns_ranks_each_apart():
    words = ("data.weight=w,null", "seed=0,1", "trainer.max_epochs=2")
    done = trainkit.sweep(*words, data=table().drop("kind"), target="y", quiet=True)
    assert [run.record.stack.size for run in done.runs] == [2] * 4
    assert len(done.comparison.apart) == 2
