"""Codes for "missing" act as blanks, and real extremes stay."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine

from trainkit.inputs.outliers import missing_codes

CODES = [-9999, -999.9, -200, -99, -1, 999, 9999.99, 7777, -32768, 1e30]


@given(st.integers(0, 1000), st.sampled_from([1, 60]), st.sets(st.sampled_from(CODES), max_size=2))
def test_planted_codes_are_found_exactly(seed, rows, codes):
    values = np.random.default_rng(seed).uniform(18, 90, 300).round(seed % 3)
    values[-1] = np.nan
    values[: rows * len(codes)] = np.repeat(list(codes), rows)
    assert missing_codes(values) == sorted(codes)


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_digits, load_wine])
def test_real_measurements_have_none(load):
    assert not any(missing_codes(column) for column in load().data.T)


@pytest.mark.parametrize("seed", range(10))
def test_caps_zeros_and_the_ends_of_scales_are_real(seed):
    random = np.random.default_rng(seed)
    gains = random.lognormal(8.5, 0.7, 3000).round() * (random.random(3000) < 0.08)
    gains[:15] = 99999
    columns = [
        gains,
        random.lognormal(6, 0.6, 3000).round().clip(max=999),
        random.normal(120, 5, 3000) * (random.random(3000) < 0.9),
        random.integers(-1, 2, 3000),
        random.integers(-1, 9, 3000),
        random.normal(8, 4, 3000).round().clip(min=-2),
        random.choice([-1, 1], 3000),
        np.full(30, np.nan),
    ]
    assert [missing_codes(column.astype(float)) for column in columns] == [[]] * len(columns)
