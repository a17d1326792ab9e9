"""`preset=best` on tables: it fits what each of its parts is for, and is a run like any other."""

import json

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, recall_score, root_mean_squared_error

import trainkit
from trainkit.inputs.split import ArraySplit
from trainkit.models.bins import bin_edges
from trainkit.models.ensemble import Ensemble
from trainkit.targets.quantities import Quantities

QUICK = ("trainer.max_epochs=2", "model.hidden=[8]")


def table(rule, rows, columns=4, seed=0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns))
    return pl.DataFrame(x).with_columns(y=rule(x, random.standard_normal(rows)))


def train(frame, *overrides):
    return trainkit.train("preset=best", *overrides, data=frame, target="y", quiet=True)


def steps_and_a_product(x, noise):
    return 2.0 * (x[:, 0] > 0.5) + x[:, 1] * x[:, 2] + 0.1 * noise


def test_it_learns_what_no_line_can_and_knows_how_well():
    run, new = train(table(steps_and_a_product, 1500)), table(steps_and_a_product, 2000, seed=1)
    error = root_mean_squared_error(new["y"], run.predict(new)["prediction"])
    assert error < 0.3  # a line leaves 1.15, and the noise is 0.1
    assert run.final["val_rmse"] == pytest.approx(error, rel=0.4)


def test_on_a_small_noisy_table_it_is_nearly_as_good_as_the_true_line():
    def line(x, noise):
        return x[:, 0] - x[:, 1] + 2 * noise

    known, new = table(line, 300, columns=10), table(line, 3000, columns=10, seed=1)
    linear = LinearRegression().fit(known.drop("y"), known["y"]).predict(new.drop("y"))
    ours = train(known).predict(new)["prediction"]
    errors = [root_mean_squared_error(new["y"], each) for each in (ours, linear)]
    assert errors[0] < 1.05 * errors[1]


def test_probabilities_are_calibrated_and_class_weights_find_the_rare_class():
    def rare(x, noise):
        return np.where(x[:, 0] + noise > 1.8, "rare", "usual")

    known, new = table(rare, 600), table(rare, 3000, seed=1)
    linear = LogisticRegression().fit(known.drop("y"), known["y"]).predict_proba(new.drop("y"))
    plain, weighted = (train(known, f"loss.class_weights={w}") for w in ("none", "balanced"))
    ours = plain.predict(new).select("probability_rare", "probability_usual").to_numpy()
    assert log_loss(new["y"], ours) < 1.1 * log_loss(new["y"], linear)
    assert {"val_balanced_accuracy", "val_f1", "val_roc_auc"} <= set(plain.final)
    recalls = [
        recall_score(new["y"], run.predict(new)["prediction"], pos_label="rare")
        for run in (plain, weighted)
    ]
    assert recalls[1] > recalls[0] + 0.15


def test_a_team_never_learns_from_its_own_fold():
    torch.manual_seed(0)
    x, ensemble = torch.randn(60, 3), Ensemble([3], 1, hidden=[4], folds=3)
    ensemble.see_training_rows(
        ArraySplit(x.numpy(), np.zeros((60, 1)), np.arange(60)), Quantities(name="y")
    )
    own = ensemble.fold_of(x) == 1
    ensemble.see_training_rows(
        ArraySplit(x.numpy(), own[:, None].double().numpy(), np.arange(60)), Quantities(name="y")
    )
    assert (ensemble.intercepts.flatten() != 0).tolist() == [True, False, True]
    (ensemble(x[own]) - 1).square().sum().backward()
    by_team = ensemble.layers[-1].bias.grad.view(3, -1).abs().sum(1)
    assert (by_team > 0).tolist() == [True, False, True]


def test_a_small_difference_between_near_copies_is_found():
    def spectra(rows, seed):
        frame = table(lambda x, noise: x[:, 1] + 0.1 * noise, rows, columns=2, seed=seed)
        return frame.with_columns(column_1=pl.col("column_0") + 0.001 * pl.col("column_1"))

    new = spectra(500, seed=1)
    assert (
        root_mean_squared_error(new["y"], train(spectra(200, 0)).predict(new)["prediction"]) < 0.2
    )


@given(st.lists(st.integers(-5, 50), min_size=1, max_size=200), st.integers(1, 16))
def test_bin_edges_rise_from_the_least_value_to_the_greatest(values, bins):
    edges = bin_edges(np.array(values), bins)
    assert (edges[0], edges[-1]) == (min(values), max(values))
    assert len(edges) <= bins + 1 and (np.diff(edges) > 0).all()


def test_validation_rows_choose_nothing():
    known = table(steps_and_a_product, 200)
    known.write_csv("train.csv")
    weights = []
    for seed in (1, 2):
        table(steps_and_a_product, 40, seed=seed).write_csv("val.csv")
        run = train("train.csv", "data.val_path=val.csv", *QUICK)
        weights.append(json.loads((run.folder / "model.json").read_text())["weights"])
    assert weights[0] == weights[1]


def test_it_reproduces_explains_reports_and_exports(cli):
    run = trainkit.train("task=iris", "preset=best", *QUICK, quiet=True)
    assert run.record.config["model"]["hidden"] == [8]  # the user's word outranks the recipe's
    assert "bit for bit" in cli("reproduce", run.folder).out
    assert "petal" in cli("explain", run.folder).out
    assert cli("report", run.folder).status == 0
    assert cli("export", run.folder, "--onnx", "iris.onnx").status == 0  # checked as it is written


def test_hundreds_of_classes_with_a_few_rows_each_are_told_apart():
    y = np.repeat(np.arange(200), 6)
    random = np.random.default_rng(0)
    x = random.standard_normal((200, 8))[y] + 0.1 * random.standard_normal((len(y), 8))
    frame = pl.DataFrame(x).with_columns(y=pl.Series([f"class {each}" for each in y]))
    run = train(frame, "data.objective=classification", *QUICK)
    assert run.record.config["model"]["discriminant"] and run.final["val_accuracy"] > 0.95
