import csv
import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import trainkit
from trainkit.common.errors import UserError
from trainkit.common.text import spreadsheet_safe
from trainkit.inference.csv_output import write_csv


def predict(run, data=None, **options):
    return trainkit.load(run.folder).predict(run.source if data is None else data, **options)


def test_classes_agree_with_the_recorded_figures(trained):
    run = trained("classes")
    rows = predict(run)[run.dataset.val.index]
    labels = sorted(set(rows["grade"]))
    shares = rows[[f"probability_{label}" for label in labels]].to_numpy()
    assert (rows["prediction"] == rows["grade"]).mean() == pytest.approx(run.final["val_accuracy"])
    loss = metrics.log_loss(rows["grade"].to_list(), shares)
    assert loss == pytest.approx(run.final["val_loss"], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "target"), [("numbers", "rent"), ("line", "y"), ("series", "sales")]
)
def test_numbers_agree_with_the_recorded_figures(trained, name, target):
    run = trained(name)
    rows = predict(run, rolling=name == "series")[run.dataset.val.index]
    error = metrics.root_mean_squared_error(rows[target].cast(float), rows["prediction"])
    assert error == pytest.approx(run.final["val_rmse"], rel=1e-4)


def test_images_agree_with_the_recorded_figures(trained):
    run = trained("images")
    rows = predict(run)[run.dataset.val.index]
    is_plain = rows["path"].str.contains(r"plain.\d")
    loss = metrics.log_loss(is_plain, rows["probability_plain"])
    assert loss == pytest.approx(run.final["val_loss"], rel=1e-3, abs=1e-6)


def test_forecasts_of_several_steps_agree_with_the_recorded_figures(trained):
    run = trained("horizon")
    sales, model = pd.read_csv(run.source), trainkit.load(run.folder)
    errors = [
        model.predict(sales[:first])["prediction"].to_numpy() - sales["sales"][first : first + 2]
        for first in run.dataset.val.index
    ]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(run.final["val_rmse"], rel=1e-4)
    ahead = model.predict(run.source)
    assert [f"{month} {step}" for month, step, _ in ahead.rows()] == [
        "2020-01-01 1",
        "2020-02-01 2",
    ]


def test_a_rolling_forecast_is_the_next_step_after_the_rows_before_it(trained):
    run = trained("series")
    sales = pd.read_csv(run.source)
    sales.loc[[20, 59], "sales"] = None
    rolling = predict(run, sales[::-1], rolling=True)["prediction"]
    assert list(rolling.index[rolling.isna()]) == [3, 2, 1, 0]
    for row in (4, 20, 22, 59):
        assert predict(run, sales[:row])["prediction"][0] == pytest.approx(rolling[row])
    assert predict(run, sales)["prediction"][0] == pytest.approx(rolling[59])
    with pytest.raises(UserError, match="3 steps of history, and this model needs 4"):
        predict(run, sales[:3])
    assert predict(run, sales[:3], rolling=True)["prediction"].isna().all()


def test_a_history_is_sorted_by_its_dates_under_any_name(trained, tmp_path):
    run = trained("series")
    newest_first = pd.read_csv(run.source)[["month", "sales"]][::-1]
    newest_first.to_csv(tmp_path / "bare.csv", header=False, index=False)
    model = trainkit.load(run.folder)
    expected = model.predict(run.source)["prediction"][0]
    for history in (newest_first.rename(columns={"month": "when"}), tmp_path / "bare.csv"):
        assert model.predict(history)["prediction"][0] == expected
    with pytest.warns(match='Without "month"'):
        model.predict(newest_first[["sales"]])


def test_an_unfamiliar_series_is_flagged(trained):
    sales = pd.read_csv(trained("series").source)
    with pytest.warns(UserWarning, match="4 values far outside"):
        predict(trained("series"), sales.assign(sales=sales["sales"] * 10))
    with pytest.warns(UserWarning, match="every 2 months, and in training every month"):
        predict(trained("series"), sales[::2])


def test_a_pandas_frame_comes_back_whole_with_columns_matched_by_name(trained):
    run = trained("numbers")
    flats = pd.read_csv(run.source).drop(columns="rent").iloc[::-1, ::-1]
    flats = flats.rename(columns={"area": "Area"}).assign(prediction="mine")
    answer = predict(run, flats)
    assert list(answer.columns[-2:]) == ["input_prediction", "prediction"]
    pd.testing.assert_frame_equal(answer.iloc[:, :-2], flats.iloc[:, :-1])
    np.testing.assert_allclose(answer["prediction"][::-1], predict(run)["prediction"], rtol=1e-5)
    with pytest.raises(UserError, match='no column "town"'):
        predict(run, flats.drop(columns="town"))


def test_whole_number_labels_compare_equal_to_a_frames_targets():
    frame = pl.DataFrame({"x": np.linspace(-1, 1, 40), "y": [3] * 20 + [7] * 20})
    run = trainkit.train("trainer.max_epochs=1", data=frame, target="y", quiet=True)
    assert set(run.predict(frame)["prediction"]) <= {3, 7}


def test_the_command_keeps_cells_escapes_formulas_and_flags_the_unfamiliar(trained, cli, tmp_path):
    text = "id;area;noise;town;grade;=sum\n007;119,5;-1;Rye;;@cmd\n8;40;1000;Aïr;-;-1,5\n"
    (tmp_path / "new.csv").write_bytes(text.encode("cp1252"))
    assert "--encoding=cp1252" in cli("predict", trained("numbers").folder, "new.csv").err
    printed = cli("predict", trained("numbers").folder, "new.csv", "--encoding", "cp1252")
    assert [row[:-1] for row in csv.reader(io.StringIO(printed.out))] == [
        ["id", "area", "noise", "town", "grade", "'=sum"],
        ["007", "119,5", "-1", "Rye", "", "'@cmd"],
        ["8", "40", "1000", "Aïr", "-", "-1,5"],
    ]
    assert '"town" is a category unseen in training in 1 row, such as "Aïr"' in printed.err
    assert '"noise" is far outside its training range in 1 row' in printed.err

    run = trained("classes")
    assert cli("predict", run.folder / "model.json", run.source, "--output", "to/o.csv").status == 0
    assert set(pl.read_csv("to/o.csv")["prediction"]) == {"'=A", "-", "low"}


@settings(max_examples=60)
@given(st.lists(st.text('=+-@\t\r\n ",*^$1.a', min_size=1, max_size=4), min_size=2, unique=True))
def test_any_text_comes_back_from_the_csv_escaped(texts):
    write_csv(pl.DataFrame({text: [text] for text in texts}), content := io.BytesIO())
    rows = list(csv.reader(io.StringIO(content.getvalue().decode(), newline="")))
    assert rows == [[spreadsheet_safe(text) for text in texts]] * 2


def test_output_never_replaces_an_input_or_a_record(trained, cli, tmp_path):
    run = trained("numbers")
    os.link(run.source, tmp_path / "alias.csv")
    records = [path for path in run.folder.rglob("*") if path.is_file() and path.stat().st_size]
    for path in [run.source, tmp_path / "alias.csv", *records]:
        before = path.read_bytes()
        assert cli("predict", run.folder, run.source, "--output", path).status == 2
        assert path.read_bytes() == before
    images = trained("images")
    image = images.source / "plain" / "00.png"
    assert cli("predict", images.folder, images.source, "--output", image).status == 2


def test_an_unreadable_image_keeps_its_row(trained, tmp_path):
    run = trained("images")
    shutil.copy(run.source / "marked" / "01.png", tmp_path / "b.png")
    (tmp_path / "a.png").write_text("not a picture")
    with pytest.warns(UserWarning, match=r"a\.png"):
        rows = predict(run, ".")
    assert rows["path"].to_list() == ["a.png", "b.png"]
    assert rows.row(0)[1:] == (None, None, None)
    assert rows.row(1)[1] == predict(run, "b.png")["prediction"][0]


def test_predicting_imports_no_training_library(trained):
    run = trained("numbers")
    command = [sys.executable, "-X", "importtime", "-m", "trainkit", "predict"]
    done = subprocess.run([*command, run.folder, run.source], capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 101
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported
    assert not imported & {"pytorch_lightning", "torchmetrics", "hydra", "torch._dynamo", "sympy"}


def test_cautions_about_many_columns_are_gathered():
    rows = np.random.default_rng(0).standard_normal((40, 9))
    frame = pl.DataFrame(rows)
    run = trainkit.train("trainer.max_epochs=1", data=frame, target="column_8", quiet=True)
    cautions = trainkit.load(run).predictions(frame + 100).cautions
    assert len(cautions) == 6
    assert "3 more columns" in cautions[-1]
