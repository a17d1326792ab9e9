"""`trainkit evaluate`, against the figures of training and against scikit-learn."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import trainkit
from trainkit import UserError


def flats(seed, rows=300):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": random.uniform(30, 120, rows).round(2)})
    frame["age"], frame["town"] = random.normal(40, 9, rows).round(2), random.choice([*"ABC"], rows)
    frame["rent"] = (10 * frame.area + random.normal(0, 40, rows)).round(2)
    return frame.assign(share=random.integers(1, 4, rows))


def train(*overrides, launch=trainkit.train):
    flats(0).to_csv("flats.csv", index=False)
    quick = ("trainer.max_epochs=8", "optim.lr=0.03")
    return launch(*quick, *overrides, data="flats.csv", target="rent", quiet=True)


@pytest.mark.parametrize("name", ["classes", "numbers"])
def test_the_validation_rows_get_the_figures_and_verdict_on_record(trained, cli, name):
    run = trained(name)
    pd.read_csv(run.source).iloc[run.dataset.val.index].to_csv("val.csv", index=False)
    found = json.loads(cli("evaluate", run.folder, "val.csv", "--json").out)
    record = json.loads((run.folder / "run.json").read_text())
    expected = {key[4:]: value for key, value in run.final.items() if key.startswith("val_")}
    assert found["figures"] == pytest.approx(expected) == found["recorded"]
    for key in ("baseline", "verdict"):
        assert found[key] == pytest.approx(record[key])
    assert found["other_baselines"][0] == pytest.approx(record["other_baselines"][0])
    assert (found["below_recorded"], found["moved"], found["warnings"]) == (False, [], [])
    assert "beats baseline: " in cli("evaluate", run.folder, "val.csv").out


def test_an_export_is_enough_and_weights_count():
    shutil.copy(train("data.weight=share").folder / "model.json", ".")
    Path("flats.csv").unlink()
    model, new = trainkit.load("model.json"), flats(1)
    expected = metrics.mean_absolute_error(
        new.rent, model.predict(new).prediction, sample_weight=new.share
    )
    found = model.evaluate(new)
    assert found.figures["mae"] == pytest.approx(expected)
    assert found.beats_baseline and found.below_recorded is None
    assert model.evaluate(new.drop(columns="rent"), new.rent).figures == found.figures


def test_it_names_a_fall_what_moved_and_rows_that_it_trained_on(cli):
    run, new = train(), flats(1)
    assert not run.evaluate(new).below_recorded
    new.assign(age=new.age + 9, town="C", rent=new.rent * 1.2).to_csv("new.csv", index=False)
    assert [move.column for move in run.evaluate("new.csv").moved] == ["town", "age"]
    printed = cli("evaluate", run.folder, "new.csv").out
    assert "clearly below the recorded" in printed and '"C"' in printed
    assert "are training rows" in run.evaluate(pd.concat([flats(0), new])).warnings[0]
    with pytest.raises(UserError, match='lacks the target "rent"'):
        run.evaluate(new.drop(columns="rent"))


def test_a_sweep_is_scored_as_it_predicts():
    metric = "+metrics.mape._target_=torchmetrics.MeanAbsolutePercentageError"
    sweep, new = train("data.folds=2", metric, launch=trainkit.sweep), flats(1)
    found, predicted = sweep.evaluate(new), sweep.predict(new).prediction
    assert found.figures["r2"] == pytest.approx(metrics.r2_score(new.rent, predicted))
    assert found.figures["mape"] == pytest.approx((predicted / new.rent - 1).abs().mean())
    assert found.recorded["r2"] == pytest.approx(np.mean([r.final["val_r2"] for r in sweep.runs]))
    assert "mape" not in trainkit.load(sweep).evaluate(new).figures  # which is the record's code


def test_a_refit_is_set_beside_its_own_test_score_however_it_is_named():
    sweep, new = (
        train("data.folds=2", "data.test=0.2", "refit=true", launch=trainkit.sweep),
        flats(1),
    )
    refit = sweep.folder / "refit"
    expected = json.loads((refit / "run.json").read_text())["final"]["test_rmse"]
    for folder in (sweep.folder, refit):
        found = trainkit.load(folder).evaluate(new)
        assert found.recorded["rmse"] == expected
        assert f"The recorded figures are those of the run {refit.resolve()}." in found.notes


def test_free_text_has_not_moved_in_its_own_file():
    random, words = np.random.default_rng(0), [f"word{n}" for n in range(200)]
    liked = random.integers(0, 2, 400)
    moods = np.where(liked ^ (random.random(400) < 0.15), "great", "awful")
    reviews = [" ".join([*random.choice(words, 9), mood]) for mood in moods]
    frame = pd.DataFrame({"review": reviews, "liked": liked})
    settings = ("data.text=[review]", "trainer.max_epochs=1")
    assert (
        trainkit.train(*settings, data=frame, target="liked", quiet=True).evaluate(frame).moved
        == []
    )


def test_an_older_export_takes_its_baseline_from_the_data_on_record():
    run, new = train(), flats(1)
    expected, path = run.evaluate(new), run.folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"reference": {}}))
    assert run.evaluate(new) == expected
    Path("flats.csv").unlink()
    found = run.evaluate(new)
    assert (found.figures, found.moved, found.other_baselines) == (expected.figures, None, [])


def test_images_are_scored_by_their_folders(trained):
    run = trained("images")
    shutil.copytree(run.source, "new")
    Path("new/plain/broken.png").write_text("not an image")
    model = trainkit.load(run.folder)
    predicted = model.predict(run.source)
    right = [Path(path).parent.name == label for path, label in predicted[:, :2].rows()]
    found = model.evaluate("new")
    assert (found.rows, found.figures["accuracy"]) == (30, pytest.approx(np.mean(right)))
    Path("new/plain").rename("new/plane")
    with pytest.raises(UserError, match='"plane"'):
        model.evaluate("new")


@pytest.mark.parametrize("columns", [["month", "sales"], ["sales"]])
def test_a_series_is_scored_on_its_later_steps_alone(trained, columns):
    whole = pd.read_csv(trained("series").source)[columns]
    settings = ("task=sequence", "data.window=4", "trainer.max_epochs=2")
    run = trainkit.train(
        *settings, "data.nonnegative=false", data=whole[:50], target="sales", quiet=True
    )
    misses = (run.predict(whole, rolling=True).prediction - whole.sales)[50:]
    found = run.evaluate(whole)
    assert (found.rows, found.figures["mae"]) == (10, pytest.approx(misses.abs().mean()))
    [last] = [b for b in (found.baseline, *found.other_baselines) if b.kind == "last value"]
    assert last.figures["mae"] == pytest.approx(whole.sales.diff()[50:].abs().mean())
    if "month" in columns:  # which shows that the later rows go on from the export's last ones
        assert run.evaluate(whole[50:]).figures == found.figures
    else:
        with pytest.raises(UserError, match="too short"):
            run.evaluate(whole[-4:])


def test_arrays_come_as_a_pair_a_dataset_or_a_file(cli):
    Path("blobs.py").write_text(
        "import torch\n"
        "def blobs(seed=0):\n"
        "    x = torch.randn(80, 3, generator=torch.Generator().manual_seed(seed))\n"
        "    return torch.utils.data.TensorDataset(x, (x[:, 0] > 0).long())\n"
    )
    own = ("task=own", "data._target_=blobs.blobs", "trainer.max_epochs=3")
    run = trainkit.train(*own, quiet=True)
    new = __import__("blobs").blobs(1)
    x, y = (each.numpy() for each in new.tensors)
    found = run.evaluate(x, y)
    assert found.figures["accuracy"] == pytest.approx(np.mean(run.predict(x)[:, 0].to_numpy() == y))
    assert run.evaluate(new) == found
    np.savez("new.npz", x=x, y=y)
    assert (
        json.loads(cli("evaluate", run.folder, "new.npz", "--json").out)["figures"] == found.figures
    )
    for wrong, words in (
        (y + 1, "class numbers"),
        (y[1:], "needs a target"),
        (None, "Cannot read"),
    ):
        with pytest.raises(UserError, match=words):
            run.evaluate(x, wrong)
