import datetime as dt

import numpy as np
import pytest
import xlsxwriter

from trainkit.common.errors import UserError
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table.dates import looks_like_dates, parse_dates
from trainkit.inputs.table.labels import read_known
from trainkit.inputs.table.numbers import parse_numbers
from trainkit.inputs.table.reading import read_table

PLAIN = DataConfig(source="iris")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "2,5", "1.000"], [1234.5, 2.5, 1000]),
        (["$1,200.50", "(3)", "−2", "4-"], [1200.5, -3, -2, -4]),
        (["12%", " 1e3 ", "1 000", "?"], [0.12, 1000, 1000, np.nan]),
    ],
)
def test_numbers_in_peoples_conventions(cells, values):
    parsed = parse_numbers(read_table({"*": cells}, PLAIN), "*").values
    assert parsed == pytest.approx(values, nan_ok=True)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"]
)
def test_dates_in_peoples_conventions(form):
    times = [dt.datetime(2024, 2, 1, 3, 4), dt.datetime(1999, 12, 31, 23, 59)]
    table = read_table({"when": [time.strftime(form) for time in times]}, PLAIN)
    assert parse_dates(table, "when").times.to_list() == times


@pytest.mark.parametrize(
    ("cells", "day"),
    [
        (["2020Q4", "2020-q4", "Q4 2020", "2020M10", "2020 Oct", "Thu, 1 Oct 2020"], "2020-10-01"),
        (["2020-W01", "2020W01", "Monday, December 30, 2019"], "2019-12-30"),
    ],
)
def test_a_period_is_its_first_day(cells, day):
    table = read_table({"when": cells}, PLAIN)
    assert looks_like_dates(table.column("when"))
    assert set(parse_dates(table, "when").times) == {dt.datetime.fromisoformat(day)}


@pytest.mark.parametrize(
    ("known", "cells", "places"),
    [
        (["007", "010"], [10, 7, 8], [1, 0, 2]),
        (["1", "2"], ["2.00", "01"], [1, 0]),
        (["N", "Y"], ["yes", "n", "FALSE"], [1, 0, 0]),
        (["07", "7"], ["7", "07", "007"], [1, 0, 2]),
        (["A", "B"], ["a", "B"], [2, 1]),
    ],
)
def test_known_labels_match_in_another_programs_spelling(known, cells, places):
    table = read_table({"c": cells}, PLAIN)
    assert read_known(table, "c", known, match_case=False).tolist() == places


def test_yes_and_no_are_numbers_only_among_flags():
    table = read_table([{"flag": "Y", "area": "80"}, {"flag": "0", "area": "no"}], PLAIN)
    assert parse_numbers(table, "flag", booleans=True).values.tolist() == [1, 0]
    with pytest.raises(UserError, match='"no" is not a number'):
        parse_numbers(table, "area", booleans=True)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b\na,b\na,c\nc,b\n", [2, 3, 4]),
        ("grade,n\ngood,1\npoor,2\naverage,3\n", [2, 3, 4]),
        ("y\n1\n\n2\n\n\n3\n\n", [2, 4, 7]),
        ("a,b\r\n1,\r\n\r\n\r\n,\r\n,2\r\n\r\n", [2, 6]),
        ("y\r\n1\r\n\r\n2", [2, 4]),
    ],
)
def test_rows_of_data_are_kept_with_their_lines(tmp_path, text, lines):
    (tmp_path / "t.csv").write_bytes(text.encode())
    config = DataConfig(source="iris", header=True)
    assert read_table(tmp_path / "t.csv", config).lines.tolist() == lines


def test_a_workbooks_numbers_keep_their_digits_beside_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("B2", ["dose", "mol", 2.5e-11, "-", 3])
        sheet.write_column("C2", ["code", None, "007", "A", 12])
    table = read_table(tmp_path / "t.xlsx", PLAIN)
    np.testing.assert_array_equal(parse_numbers(table, "dose").values, [2.5e-11, np.nan, 3])
    assert table.column("code").to_list() == ["007", "A", "12"]
