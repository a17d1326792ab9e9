"""The ensemble's members that are solved before training: its trees and its discriminant."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from trainkit.common.errors import UserError
from trainkit.inputs.split import ArraySplit
from trainkit.models.ensemble import Ensemble
from trainkit.models.trees import Trees
from trainkit.targets.classes import Classes
from trainkit.targets.quantities import Quantities

QUANTITY = Quantities(name="y")


def classes(count):
    return Classes(name="y", labels=list(map(str, range(count))))


def fitted(x, y, target=QUANTITY, **options):
    torch.manual_seed(0)
    ensemble = Ensemble([x.shape[1]], target.output_size(y), **({"hidden": [4]} | options))
    ensemble.see_training_rows(ArraySplit(x, y, np.arange(len(x))), target)
    return ensemble


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def test_a_prediction_is_the_sum_of_the_leaves_that_a_row_reaches():
    torch.manual_seed(0)
    trees, x = Trees(2, 60, 3), torch.randn(5, 4)
    trees.features.random_(4), trees.cuts.normal_(), trees.leaves.normal_()
    expected = torch.zeros(2, 5, 3)
    for team, tree, row in np.ndindex(2, 60, 5):
        questions = zip(trees.features[team, tree], trees.cuts[team, tree], strict=True)
        answers = "".join(str(int(x[row, feature] > cut)) for feature, cut in questions)
        expected[team, row] += trees.leaves[team, tree, int(answers, 2)]
    torch.testing.assert_close(trees(x), expected)


def test_on_sharp_rules_they_match_scikit_learns_boosting_and_name_the_features():
    def draw(seed):
        x = normal(1500, 10, seed=seed)
        y = (x[:, 0] > 0.3).astype(int) + ((x[:, 1] > 0) & (x[:, 2] < 0.5))
        return x, np.where(normal(1500, seed=seed + 2) > 1.3, 2 - y, y)

    (x, y), (new, truth) = draw(0), draw(1)
    ensemble = fitted(x, y, classes(3), trees=80, folds=3).eval()
    ours = ensemble.answers(torch.tensor(new))[:, 1].mean(0).softmax(1).detach()
    theirs = HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(x, y)
    assert log_loss(truth, ours) < 1.05 * log_loss(truth, theirs.predict_proba(new))
    gains = ensemble.first_gain[:, :10, 0]
    assert (gains[:, :3].min(1).values > gains[:, 3:].max(1).values).all()


def test_they_stop_on_noise():
    ensemble = fitted(normal(400, 5), normal(400, 1, seed=1), trees=100)
    assert (ensemble.trees.leaves[:, 10:] == 0).all()


@settings(max_examples=15, deadline=None)
@given(st.integers(1, 40), st.integers(1, 4), st.integers(1, 3), st.integers(0, 2))
def test_the_blend_gets_the_answers_of_the_trees_that_judge_each_row(rows, width, folds, spare):
    x = normal(rows, width).round()  # with copies, and constant columns
    ensemble = fitted(x, x[:, :1] ** 2, trees=3, folds=folds, spare_folds=spare)
    x = torch.tensor(x)
    asked = ensemble.eval().answers(x)[ensemble.fold_of(x) % folds, 1, torch.arange(rows)]
    assert asked.isfinite().all()
    torch.testing.assert_close(ensemble.train().answers(x)[0, 1], asked)


def test_a_teams_trees_do_not_memorise_its_own_fold():
    x = normal(300, 3)
    fold = fitted(x, x[:, :1], trees=1, folds=3).fold_of(torch.tensor(x))
    y = 5 * x[:, :1] + (fold == 0).numpy()[:, None]
    ensemble = fitted(x, y, trees=1, folds=3)
    changed = fitted(x, np.where((fold == 0)[:, None], y[fold == 0].mean(), y), trees=1, folds=3)
    same = [
        torch.allclose(ours, theirs, atol=1e-4)
        for ours, theirs in zip(ensemble.trees.leaves, changed.trees.leaves, strict=True)
    ]
    assert same == [True, False, False]


def test_a_spare_fold_teaches_every_team_but_not_the_blend():
    x = normal(90, 3)
    ensemble = fitted(x, x[:, :1], trees=3, folds=2, spare_folds=1)
    spare = torch.tensor(x)[ensemble.fold_of(torch.tensor(x)) == 2]
    (ensemble(spare) - 1).square().sum().backward()
    assert ensemble.layers[-1].bias.grad.all() and not ensemble.trust.grad.any()


def test_the_discriminant_agrees_with_scikit_learns():
    y = np.random.default_rng(0).integers(0, 30, 6000)
    x = normal(30, 5, seed=1)[y] + normal(6000, 5) @ (np.eye(5) + 0.3)
    slopes, intercepts = classes(30).fit_discriminant(x, y)
    ours = torch.tensor(x @ slopes + intercepts).softmax(1)
    assert (
        np.abs(ours.numpy() - LinearDiscriminantAnalysis().fit(x, y).predict_proba(x)).max() < 0.01
    )
    with pytest.raises(UserError, match="needs classes"):
        fitted(x, x[:, :1], discriminant=True)
