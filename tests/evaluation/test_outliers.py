"""A code such as -9999 that is kept is named, and `data.blanks` then makes it an empty cell."""

import shlex

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

import trainkit
from trainkit.inputs.outliers import find_outliers

SHORT = "trainer.max_epochs=2"


def readings(code, columns):
    """A table in which three cells of each named column hold `code`."""
    rng = np.random.default_rng(0)
    wind = rng.uniform(0, 30, 200).round(1)
    frame = pl.DataFrame({"wind": wind, "heat": (20 - wind / 3 + rng.normal(size=200)).round(1)})
    return frame.with_columns(frame[name].clone().scatter([40, 41, 190], code) for name in columns)


def outliers_of(run):
    return [found for found in run.record.findings if found.kind == "outlier"]


@given(
    st.integers(0, 1000),
    st.integers(40, 3000),  # so that the codes fill under a tenth of the column
    st.sets(st.sampled_from([-9999, -999.9, 999, 99999999, 1e30]), min_size=1, max_size=3),
)
def test_planted_codes_are_found_exactly(seed, rows, codes):
    values = np.random.default_rng(seed).uniform(0, 30, rows)
    values[0], values[5 : 5 + len(codes)] = np.nan, list(codes)
    clean = np.delete(values, [0, *range(5, 5 + len(codes))])
    found = find_outliers("x", values, str)
    assert (found.values, found.rows, found.first) == (sorted(codes), len(codes), "5")
    assert found.others == (clean.min(), clean.max())


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_digits, load_wine])
def test_real_measurements_have_none(load):
    assert not any(find_outliers("x", column, str) for column in load().data.T)


def test_a_rare_flag_a_trend_or_a_harmless_extreme_is_none():
    flag, growth = np.arange(1000) // 995 * 1.0, 1.02 ** np.arange(1000)
    lost_in_the_crowd = np.append(np.linspace(0, 1, 100_000), 10)
    assert not any(find_outliers("x", each, str) for each in (flag, growth, lost_in_the_crowd))


@pytest.mark.parametrize("columns", [["wind"], ["heat"], ["wind", "heat"]])
@pytest.mark.parametrize("task", ["task=table", "task=sequence data.inputs=[wind]"])
def test_the_suggestion_gives_the_run_and_the_predictions_of_empty_cells(task, columns):
    readings(-9999.9, columns).write_csv("coded.csv", separator=";", decimal_comma=True)
    readings(None, columns).write_csv("empty.csv", null_value="NA")
    words = [*task.split(), "data.target=heat", "data.outliers=keep", SHORT]

    [found] = outliers_of(trainkit.train(*words, "data.path=coded.csv", quiet=True))
    for name in columns:
        assert f'Column "{name}" has -9999.9 (3 rows from line 42)' in found.message
    assert shlex.split(found.suggestion) == ["data.blanks=[-9999.9]"]

    cured = trainkit.train(*words, "data.path=coded.csv", "data.blanks=[-9999.9]", quiet=True)
    clean = trainkit.train(*words, "data.path=empty.csv", quiet=True)
    assert cured.final == clean.final
    assert not outliers_of(cured)
    ours = trainkit.load(cured.folder).predict("coded.csv")["prediction"]
    assert ours.equals(trainkit.load(clean.folder).predict("empty.csv")["prediction"])


def test_it_is_blamed_for_a_run_without_signal_and_earlier_blanks_are_kept():
    readings(-4321, ["heat"]).write_csv("coded.csv")
    words = ("task=table", "data.path=coded.csv", "data.target=heat", "data.blanks=77", SHORT)
    findings = {f.kind: f for f in trainkit.train(*words, quiet=True).record.findings}
    assert findings["no_signal"].suggestion == "'data.blanks=[77,-4321]'"
    assert "nothing more to learn" not in findings["no_signal"].message


def test_a_code_among_classes_is_a_blank_in_a_separate_file_too():
    frame = readings(None, []).with_columns(heat=(pl.col("heat") > 15).cast(int))
    frame = frame.with_columns(frame["heat"].scatter([3, 160], 99))
    frame[:150].write_csv("train.csv")
    frame[150:].write_csv("val.csv")
    data = ("data.path=train.csv", "data.val_path=val.csv", "data.target=heat", "data.blanks=99")
    run = trainkit.train("task=table", *data, SHORT, quiet=True)
    assert run.record.evidence["confusion"]["labels"] == ["0", "1"]
    assert [run.record.shapes[side][0] for side in ("train_y", "val_y")] == [149, 49]
