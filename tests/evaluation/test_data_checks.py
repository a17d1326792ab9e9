import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from sklearn.utils import shuffle

from trainkit.evaluation.findings.copies import duplicates
from trainkit.evaluation.findings.leaks import leak

quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)


def columns(seed=0, rows=400, count=8):
    """Columns that go together, as real ones do."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, count)) + rng.normal(size=(rows, 1))


@quick
@given(st.integers(0, 1000), st.sets(st.integers(0, 7), min_size=1, max_size=4))
def test_a_sum_of_a_few_columns_is_named(make_dataset, make_record, seed, terms):
    x, terms = columns(seed), sorted(terms)
    y = x[:, terms] @ np.array([1, -1, 0.02, 3])[: len(terms)] + 7
    found = leak(make_record(), make_dataset(x, y))
    assert "exactly" in found.message
    assert shlex.split(found.suggestion) == [f"data.drop=[{','.join(f'x{n}' for n in terms)}]"]


@pytest.mark.parametrize(
    "target",
    [
        lambda x: x[:, 2] + 0.01 * columns(1)[:, 0],
        lambda x: np.exp(2 * x[:, 2]),
        lambda x: np.digitize(x[:, 2], [-1, 1]),
    ],
    ids=["nearly", "logarithm", "classes"],
)
def test_one_column_that_gives_the_target_is_named(make_dataset, make_record, target):
    x = columns()
    assert leak(make_record(), make_dataset(x, target(x))).suggestion == "'data.drop=[x2]'"


def test_the_suggestion_keeps_earlier_drops_and_awkward_names(make_dataset, make_record):
    x = columns(count=2)
    data = make_dataset(x, 2 * x[:, 0], names=["cost, in $(usd)", "b"])
    found = leak(make_record({"data": {"drop": ["id"]}}), data)
    assert shlex.split(found.suggestion) == ["data.drop=[id,'cost, in $(usd)']"]


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_diabetes])
def test_good_predictors_are_no_leak(make_dataset, make_record, load):
    x, y = load(return_X_y=True)
    for seed in range(10):
        data = make_dataset(*shuffle(x, y, random_state=seed))
        assert leak(make_record(), data) is None
        assert duplicates(make_record(), data) is None


def test_one_huge_row_or_many_columns_feign_no_leak(make_dataset, make_record):
    x, y = columns(), columns(1)[:, 0]
    x[5, 0] = y[5] = 2000
    assert leak(make_record(), make_dataset(x, y)) is None
    wide = columns(rows=30, count=2000)
    assert leak(make_record(), make_dataset(wide, y[6:36])) is None
    assert leak(make_record(), make_dataset(wide, np.arange(30) // 28)) is None


def test_a_line_to_fit_is_no_leak(make_dataset, make_record):
    x = columns(count=1)
    assert leak(make_record({"data": {"source": "fit"}}), make_dataset(x, 2 * x + 1)) is None


@pytest.mark.parametrize("kind", ["table", "images"])
def test_copies_across_the_split_are_counted(make_dataset, make_record, kind):
    x, y = columns(), np.arange(400) % 2
    x[-20:], y[-20:] = x[:20], y[:20]
    data = make_dataset(x, y, kind=kind)
    found = duplicates(make_record({"data": {"val_path": "held out"}}), data)
    assert found.message.startswith("20 of the 80 validation rows")
    assert found.suggestion == "data.val_path=null"


def test_repeats_of_coarse_columns_are_chance(make_dataset, make_record):
    x = (columns(count=6) > 0).astype(int)
    assert duplicates(make_record(), make_dataset(x, x[:, 0] ^ x[:, 1])) is None
