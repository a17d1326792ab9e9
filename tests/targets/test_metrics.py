"""The shipped metrics against scikit-learn, and their faster forms against torchmetrics."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as reference

from trainkit.common.errors import UserError
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities

quick = settings(max_examples=40)


def labelled(seed, classes, rows, trials=3):
    """Rounded logits, so that there are ties. Few rows leave some classes out."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=(trials, rows))
    logits = (np.eye(classes)[y] + rng.normal(size=(trials, rows, classes))).round()
    return Classes.of("y", [f"c{n}" for n in range(classes)], y[0], None), logits, y


@quick
@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 40))
def test_the_epoch_loop_computes_what_torchmetrics_does(seed, classes, rows):
    target, logits, y = labelled(seed, classes, rows)
    stacked = torch.tensor(logits), torch.tensor(y)
    ones = torch.ones(y.shape, dtype=torch.float64)
    fast = target.batch_means(*stacked)
    fast |= {m.name: m.for_stack(target, *stacked, ones) for m in target.metrics if m.for_stack}
    for trial in range(len(y)):
        expected = target.measure(target.metrics, logits[trial], y[trial])
        found = {name: values[trial].item() for name, values in fast.items()}
        assert found == pytest.approx(expected, rel=1e-12, nan_ok=True)


@quick
@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from([1e-6, 1.0, 1e6]))
def test_the_epoch_loop_computes_the_same_for_quantities(seed, outputs, scale):
    predicted, y = np.random.default_rng(seed).normal(np.arange(outputs), size=(2, 20, outputs))
    target = Quantities(name="y", mean=5.0, scale=scale)
    means = target.batch_means(torch.tensor(predicted[None]), torch.tensor(y[None]))
    scales, variances = torch.tensor([[scale], [target.variance(y)]], dtype=torch.float64)
    found = {k: v.item() for k, v in target.epoch_figures(means, scales, variances).items()}
    assert found == pytest.approx(target.measure(target.metrics, predicted, y), rel=1e-9)
    expected = reference.r2_score(y, predicted, multioutput="variance_weighted")
    assert found["r2"] == pytest.approx(expected)


@quick
@given(st.integers(0, 10**6), st.sampled_from(["c0", "c1"]))
def test_the_metrics_of_two_classes_are_those_of_the_positive(seed, positive):
    _, [logits], [y] = labelled(seed, 2, 60, trials=1)
    target = Classes.of("y", ["c0", "c1"], y, positive.upper())
    label = int(positive[1])
    actual, predicted, scores = y == label, logits.argmax(1) == label, softmax(logits, 1)[:, label]
    expected = {
        "precision": reference.precision_score(actual, predicted, zero_division=0),
        "recall": reference.recall_score(actual, predicted),
        "average_precision": reference.average_precision_score(actual, scores),
        "roc_auc": reference.roc_auc_score(actual, scores),
        "f1": reference.f1_score(actual, predicted, average="macro"),
    }
    found = target.measure(target.metrics, logits, y)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-12)


def test_r2_survives_a_small_spread_around_a_large_mean():
    y = 1e6 + 1e-3 * np.arange(10.0)[:, None]
    target = Quantities(name="y")
    assert target.measure(target.metrics, y + 1e-3, y)["r2"] == pytest.approx(1 - 1 / 8.25)


def test_the_positive_class_is_the_rarer_unless_it_is_named():
    assert Classes.of("y", ["a", "b"], np.array([0, 1, 1]), None).positive == "a"
    assert Classes.of("y", ["a", "b"], np.array([0, 1]), None).positive == "b"
    with pytest.raises(UserError, match='Did you mean "yes"'):
        Classes.of("y", ["no", "yes"], np.array([0, 1]), "yse")
    with pytest.raises(UserError, match="needs two classes"):
        Classes.of("y", ["a", "b", "c"], np.arange(3), "a")
