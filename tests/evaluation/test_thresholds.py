"""Thresholds, against scikit-learn's metrics on what `predict` gives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import trainkit
from trainkit.evaluation.thresholds import RankedRows
from trainkit.inputs.split import ArraySplit
from trainkit.targets.classes import Classes

TARGET = Classes(name="y", labels=["no", "yes"], positive="yes")


def ranking(scores, y, weights=None):
    rows = ArraySplit(scores[:, None], y.astype(int), np.arange(len(y)), weights=weights)
    return RankedRows(TARGET, np.column_stack([0 * scores, scores]), rows)


def draw(seed, rows, signal=1.5):
    random = np.random.default_rng(seed)
    scores = signal * random.normal(size=rows) - 2.5
    return scores, random.random(rows) < 1 / (1 + np.exp(-scores))


@pytest.fixture
def loans():
    """Those to validate on. The rare class sorts first, so that it is not the second output."""
    for name, seed in (("train", 0), ("val", 1)):
        scores, y = draw(seed, 400)
        frame = pd.DataFrame({"risk": scores.round(4), "loan": np.where(y, "bad", "good")})
        frame.to_csv(f"{name}.csv", index=False)
    return frame


def train(*overrides, launch=trainkit.train):
    quick = ("data.val_path=val.csv", "trainer.max_epochs=4", "optim.lr=0.03")
    return launch(*quick, *overrides, data="train.csv", target="loan", quiet=True)


@pytest.mark.parametrize("weighting", ["none", "balanced"])
def test_a_given_threshold_decides_the_labels_and_every_figure(loans, weighting):
    run = train("threshold=0.2", f"loss.class_weights={weighting}", "monitor=val_recall")
    found = run.predict(loans)
    flagged, actual = found.prediction == "bad", loans.loan == "bad"
    assert flagged.equals(found.probability_bad >= 0.2) and 0 < flagged.sum() < 200
    kept = run.record.history[run.record.kept_epoch - 1]
    for name in ("accuracy", "recall", "precision", "balanced_accuracy"):
        expected = getattr(metrics, f"{name}_score")(actual, flagged)
        assert run.final[f"val_{name}"] == pytest.approx(expected)
        assert run.evaluate(loans).figures[name] == pytest.approx(expected)
        assert kept.get(f"val_{name}", expected) == pytest.approx(expected)


def test_a_chosen_threshold_is_shown_first_then_exported_refitted_and_reproduced(loans, cli):
    plain, run = train(), train("threshold=f1", "refit=true")
    offered = plain.record.evidence["thresholds"]["threshold=f1"]
    assert offered["recall"] == pytest.approx(run.final["val_recall"])
    assert offered["recall"] > plain.final["val_recall"]
    assert offered["threshold"] == run.record.threshold == trainkit.load(run).target.threshold
    assert "bit for bit" in cli("reproduce", run.folder).out
    page = Path(cli("report", run.folder).out.strip()).read_text()
    assert "Precision against recall" in page and "Calibration" in page


def test_a_fold_average_takes_the_mean_of_its_thresholds(loans):
    rule = ("data.val_path=null", "data.folds=2", "threshold=balanced_accuracy")
    sweep = train(*rule, launch=trainkit.sweep)
    found, least = sweep.predict(loans), np.mean([run.record.threshold for run in sweep.runs])
    assert (found.prediction == "bad").equals(found.probability_bad >= least)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["threshold=1.5"], "between 0 and 1"),
        (["threshold=auc"], "between 0 and 1"),
        (["threshold=0.3"], "has 3"),
        (["task=house", "threshold=f1"], "is not a class"),
        (["threshold=f1", "data.val=0"], "there are none"),
    ],
)
def test_a_threshold_that_cannot_act_is_refused(cli, overrides, words):
    printed = cli("run", *overrides)
    assert printed.status == 2 and words in printed.err


def test_a_row_has_no_say_in_the_threshold_that_it_is_scored_at():
    scores, y = draw(0, 200)
    before = ranking(scores, y).chosen("f1")
    scores[7] += 6
    after = ranking(scores, y).chosen("f1")
    assert before[1].threshold[7] == after[1].threshold[7]
    assert not np.array_equal(before[1].threshold, after[1].threshold)


def test_choosing_among_noise_shows_no_gain():
    found = []
    for seed in range(100):
        rows = ranking(np.random.default_rng(seed + 1000).normal(size=100), draw(seed, 100)[1])
        found.append(rows.outcome(*rows.chosen("balanced_accuracy"))["balanced_accuracy"])
    assert np.mean(found) == pytest.approx(0.5, abs=0.015)


def test_true_probabilities_get_the_thresholds_that_theory_gives():
    scores, y = draw(0, 20_000)
    rows = ranking(scores, y)
    assert rows.chosen("balanced_accuracy")[0].threshold == pytest.approx(y.mean(), abs=0.01)
    stored, scored = rows.chosen("f1")
    assert stored.threshold == pytest.approx(rows.outcome(stored, scored)["f1"] / 2, abs=0.01)


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans(), st.integers(1, 3)), max_size=40))
def test_the_curves_are_those_of_scikit_learn(rows):
    scores, y, weights = np.array([(0, True, 1), (0, False, 1), *rows], float).T
    found = ranking(scores, y, weights)
    curves = found.curves()
    precision, recall, _ = metrics.precision_recall_curve(y, scores, sample_weight=weights)
    for point in zip(curves["precision"], curves["recall"], strict=True):
        assert np.hypot(precision - point[0], recall - point[1]).min() < 1e-4
    assert sum(curves["rows"]) == len(y) and curves["recall"][-1] == 1
    assert 0 < found.chosen("f1")[0].threshold < 1


def test_a_sweep_says_when_its_figure_cannot_see_the_threshold(loans):
    for monitor, is_blind in (("val_loss", True), ("val_f1", False)):
        done = train("threshold=0.1,0.5", f"monitor={monitor}", launch=trainkit.sweep)
        assert any("monitor=val_f1" in text for text in done.comparison.warnings) == is_blind


def test_a_finding_quotes_the_figure_that_the_verdict_used(loans):
    loans.assign(risk=loans["risk"].to_numpy()[::-1]).to_csv("val.csv", index=False)
    [found] = [f for f in train("threshold=0.1").record.findings if f.kind == "no_signal"]
    assert "log loss" in found.message and "accuracy" not in found.message
