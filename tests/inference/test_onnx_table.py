import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trainkit
from trainkit.common.graph import Graph
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.encoder import TableEncoder
from trainkit.inputs.table.kinds.category import CategoryInput
from trainkit.inputs.table.kinds.date import DateInput
from trainkit.inputs.table.kinds.number import NumberInput

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # about the awkward cells


def flats(rows=200):
    random = np.random.default_rng(0)
    area, town = random.uniform(30, 120, rows), random.choice(["Ely", "St Ives", "Wem"], rows)
    hours = pd.to_timedelta(random.integers(20_000, size=rows), "h")
    return pd.DataFrame(
        {
            "area m²": np.where(np.arange(rows) % 9, area.round(1), -9999),
            "views": random.lognormal(3, 2.5, rows).round(),
            "town": np.where(np.arange(rows) % 11, town, None),
            "lift": random.choice(["yes", "no"], rows),
            "listed": (pd.Timestamp("2019-01-01") + hours).astype(str),
            "rent": 10 * area + 200 * (town == "Wem") + random.normal(0, 10, rows),
            "dear": np.where(area + random.normal(0, 20, rows) > 95, "dear", "cheap"),
        }
    )


def awkward():
    rows = flats(40)
    rows.loc[:5, "area m²"] = [np.nan, -1, 999, 2000, 1e9, 150]
    rows.loc[6:8, "views"] = [np.nan, 1e12, -5]
    rows.loc[9:13, "town"] = ["Rye", " st  IVES ", "N/A", "wem", None]
    rows.loc[14:16, "lift"] = ["True", None, "0"]
    rows.loc[17:19, "listed"] = [None, "2020-02-29", "2031-12-31T23:59:30"]
    return rows


def run_onnx(path, frame):
    """As a user would, with onnxruntime and nothing of trainkit's."""
    session, feed = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        cells = frame[[each.name]]
        is_text = each.type == "tensor(string)"
        feed[each.name] = cells.fillna("").to_numpy(object) if is_text else cells.to_numpy("f4")
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def train(*overrides, target="dear", launch=trainkit.train):
    data = flats().drop(columns="rent" if target == "dear" else "dear")
    quick = ("trainer.max_epochs=4", "data.split=random")
    return launch(*quick, *overrides, data=data, target=target, out="run", quiet=True)


@pytest.mark.parametrize(
    ("overrides", "launch"),
    [
        (["optim.lr=0.02", "loss.class_weights=balanced"], trainkit.train),
        (["preset=best"], trainkit.train),
        (["optim.lr=0.02", "data.folds=2", "threshold=0.2"], trainkit.sweep),
    ],
)
def test_classes_agree_with_predict(cli, overrides, launch):
    train(*overrides, launch=launch)
    printed = cli("export", "run", "--onnx", "model.onnx", "--end-to-end")
    assert (printed.status, printed.err) == (0, "")
    onnx.checker.check_model("model.onnx", full_check=True)

    answers, expected = run_onnx("model.onnx", awkward()), trainkit.load("run").predict(awkward())
    assert answers["prediction"].tolist() == expected["prediction"].tolist()
    probabilities = expected.filter(like="probability_")
    np.testing.assert_allclose(answers["probabilities"], probabilities, atol=1e-5)
    metadata = onnxruntime.InferenceSession("model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["trainkit.labels"]) == ["cheap", "dear"]


def test_a_quantity_agrees_with_predict_and_bad_cells_fail_by_name():
    model = trainkit.load(train("optim.lr=0.02", target="rent"))
    assert [used.log is not None for used in model.encoder.inputs[:2]] == [False, True]
    model.export("model.onnx", end_to_end=True)
    for rows in (awkward(), awkward()[:1]):
        expected = model.predict(rows)["prediction"]
        np.testing.assert_allclose(run_onnx("model.onnx", rows)["prediction"], expected, rtol=1e-5)
    assert run_onnx("model.onnx", awkward()[:0])["prediction"].shape == (0,)
    for column, cell in (("lift", "maybe"), ("listed", "31/01/2020")):
        with pytest.raises(Exception, match=f'"{column}" is n'):
            run_onnx("model.onnx", awkward().assign(**{column: cell}))


def test_what_a_graph_cannot_hold_is_refused_by_name(cli, trained, tmp_path):
    data = flats().assign(prediction=np.arange(200) % 7, reading=1e9 + np.arange(200) % 13 / 2)
    trainkit.train("trainer.max_epochs=1", "data.text=[town]", data=data, target="dear", out="run")
    printed = cli("export", "run", "--onnx", "model.onnx", "--end-to-end")
    assert printed.status == 2
    for words in ('"town" is free text', '"prediction" has the name', '"reading" needs more'):
        assert words in " ".join(printed.err.split())
    printed = cli("export", trained("series").folder, "--onnx", "model.onnx", "--end-to-end")
    assert "is for tables" in printed.err
    assert not (tmp_path / "model.onnx").exists()


def both_ways(used, cells, **options):
    """One column's features from the graph, and from the encoder."""
    encoder = TableEncoder(
        inputs=[used],
        feature_names=used.feature_names,
        columns=["x", "y"],
        target_column="y",
        **options,
    )
    graph = Graph()
    graph.output("features", encoder.graph_features(graph), np.float32, len(used.feature_names))
    session = onnxruntime.InferenceSession(graph.model().SerializeToString())
    [features] = session.run(None, {"x": np.array(cells, used.graph_type)[:, None]})
    table = encoder.read(pl.DataFrame({"x": cells, "y": range(len(cells))}))
    return features, encoder.encode(table, DataConfig.model_construct()).x


LABELS = ["a", "A", "Red", "New York", "é.*", "Straße", "(x|y)", "東京", "7", "-3", "0", "no", "NA"]
RETYPED = ["RED", " new  york ", "STRASSE", "e\u0301.*", "x", "7.0", "007", "No", "", "?", "Gone"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(LABELS), min_size=2, max_size=5, unique=True), st.booleans())
def test_categories_match_as_they_do_in_predict(known, match_case):
    used = CategoryInput(
        column="x", categories=known, fill=known[0], marks_blanks=True, match_case=match_case
    )
    np.testing.assert_array_equal(*both_ways(used, LABELS + RETYPED, blanks=["gone"]))


@settings(max_examples=25)
@given(st.integers(-300, 300), st.integers(1, 5000), st.lists(st.floats(-1e6, 1e6, width=32)))
def test_numbers_and_codes_match(low, width, values):
    fields = {"low": low, "high": low + width, "fill": low + width / 3, "mean": low, "scale": width}
    used = NumberInput(column="x", **fields, codes=[-77.0], clips=True, marks_blanks=True)
    codes = [-77, -1, -9, 99, 998, -999.9, 9999, 7777, -200, -1000, 65535, 1e30, 12, np.nan]
    cells = np.float32(values + codes).tolist()
    np.testing.assert_allclose(*both_ways(used, cells, blanks=[12.0]), atol=1e-6)


@settings(max_examples=25)
@given(st.lists(st.datetimes(pd.Timestamp("1700"), pd.Timestamp("2200")), min_size=1))
def test_dates_match(times):
    fields = {"low": 0, "high": 1, "fill": 9, "mean": 0, "scale": 1e4}
    used = DateInput(column="x", **fields, cycles=["year", "week", "day"])
    cells = [*map(str, times), times[0].isoformat(), str(times[0].date()), ""]
    np.testing.assert_allclose(*both_ways(used, cells), atol=1e-5)


def test_a_blank_fails_if_the_model_refuses_blanks():
    used = CategoryInput(column="x", categories=["p", "q"], fill="p")
    with pytest.raises(Exception, match=r"Gather node.*\"x\" is blank"):
        both_ways(used, ["p", ""], missing="error")
