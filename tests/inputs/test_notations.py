"""Money, multiples, flags and durations are numbers, and look-alike labels stay labels."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainkit.common.errors import UserError
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.reading import read_table

NAN = np.nan


def config(**given):
    return DataConfig(source="iris", **given)


def parsed(cells, **options):
    return parse_numbers(read_table({"x": cells}, config()), "x", **options)


def for_training(cells, **given):
    return read_table({"x": cells, "y": range(len(cells))}, config(**given), as_written=False)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (
            [" $-   ", " $(1,157.69)", "$ 2.50 ", "($3)", "-$4", "$-5"],
            [0, -1157.69, 2.5, -3, -4, -5],
        ),
        (["- €", "1.234,50 €", "(2,5 €)", "3,- €"], [0, 1234.5, -2.5, 3]),
        (["US$7,291.95", "-US$2", "7"], [7291.95, -2, 7]),
        (["R$ 7.291,95", "R$ 1.000", "R$ -0,50"], [7291.95, 1000, -0.5]),
        (["CHF 1'200.50", "3 CHF"], [1200.5, 3]),
        (["Rs. 1,23,456", "Rs. 5"], [123456, 5]),
        (["R 1,200.50", "R12"], [1200.5, 12]),
        (["1 200,5 kr", "12 kr"], [1200.5, 12]),
        (["66.26K", "1.5M", "2B", "950", "-"], [66260, 1.5e6, 2e9, 950, NAN]),
        (["£1.2m", "£500k", "(£2bn)", "£3 million"], [1.2e6, 5e5, -2e9, 3e6]),
        (["7,291.95 DR", "2,781.96 CR", "1Cr", "0.00"], [-7291.95, 2781.96, 1, 0]),
        (["12.50", "3.00 CR"], [12.5, -3]),
        (
            ["51.2 p", "3 be", "4 (e)", "5*", "6[r]", "7E", ": c", "8"],
            [51.2, 3, 4, 5, 6, 7, NAN, 8],
        ),
        (["51,2 p", "-3,5 b", ":"], [51.2, -3.5, NAN]),
        (["..", "...", "…", ":", "(D)", "[x]", "n.d.", "#DIV/0!", "1"], [NAN] * 8 + [1]),
        (["2:01:31", "59:30", "100:00:00.5", "-0:00:05", ""], [7291, 3570, 360000.5, -5, NAN]),
        (["1:23.456", "58.5"], [83.456, 58.5]),
        (["08:30", "23:59"], [30600, 86340]),
        (["1h 30m", "45m", "2 days", "1 hr 5 min", "7 s"], [5400, 2700, 172800, 3900, 7]),
        (["PT1H30M", "P1DT2S", "PT0.5S"], [5400, 86402, 0.5]),
    ],
)
def test_values(cells, values):
    np.testing.assert_allclose(parsed(cells).values, values, rtol=1e-15)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5))
def test_durations_as_python_and_pandas_write_them(milliseconds):
    spans = [dt.timedelta(milliseconds=each) for each in milliseconds]
    texts = [[str(span) for span in spans], [str(pd.Timedelta(span)) for span in spans]]
    for cells in (*texts, spans, pd.Series(spans)):
        assert parsed(cells).values == pytest.approx([span.total_seconds() for span in spans])


@pytest.mark.parametrize(
    "cells",
    [
        ["US$5", "R$ 6"],
        ["5 EUR", "6 USD"],
        ["1", "40 kg"],
        ["1", "5m"],
        ["90", "2 h"],
        ["90", "1:30"],
        ["1:00:00", "66K"],
        ["1", "P"],
    ],
)
def test_a_cell_of_open_meaning_is_refused(cells):
    with pytest.raises(UserError, match=r'row \d, column "x": .* is not a number'):
        parsed(cells)


def test_new_rows_are_read_in_the_training_files_notation():
    for training, cell, value in [(["1:02:00", "59:00"], "19:30", 1170), (["5K", "2m"], "5m", 5e6)]:
        assert parsed([cell], unit=parsed(training).unit).values == [value]
    assert parsed(["66K"], unit="K").values == [66]  # a model that took K for a unit
    with pytest.raises(UserError):
        parsed(["5 s"], unit="min")


@pytest.mark.parametrize(
    "cells",
    [
        ["5K", "10K", "21K"] * 9,
        [f"RM {n}" for n in range(100, 130)],
        [f"R{n}" for n in range(30)],
        ["1", "23", "46", "7p"] * 9,
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCDEK"],
        [f"{n}B" for n in range(30)],
        [f"{hour:02}:00" for hour in range(24)] * 3,
        [f"{n} K" for n in range(280, 310)],
        [f"{n} min" for n in range(30)],
        [f"INV {n}" for n in range(30)],
        ["*", "**", "***"] * 9,
    ],
)
def test_labels_and_units_are_left_as_text(cells):
    assert for_training(cells).column("x").to_list() == cells


def test_the_guess_is_printed_and_can_be_overruled():
    cells = [f"{n}.5K" for n in range(20)]
    table = for_training(cells)
    assert table.column("x")[1] == 1500
    assert table.notes[-1].endswith("x (data.categories).")
    for setting in ({"categories": ["x"]}, {"plain_reading": True}):
        assert for_training(cells, **setting).column("x").dtype == pl.String


def test_words_can_be_named_as_blanks():
    cells = [f"0:{n}:00" for n in range(10, 40)] + ["DNF"]
    with pytest.raises(UserError, match=r'"DNF" is not a number.*data\.blanks'):
        for_training(cells)
    assert for_training(cells, blanks=["dnf"]).column("x").null_count() == 1
    values = parsed(["x", "-99", "7", "1"], blanks=["x", -99.0, "7"]).values
    np.testing.assert_array_equal(values, [NAN, NAN, NAN, 1])
