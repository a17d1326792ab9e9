"""One table in many layouts and containers gives the same rows, in training and in prediction."""

import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import trainkit
from trainkit.common.errors import UserError
from trainkit.inputs.loading import load
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import delimited, packed
from trainkit.inputs.table.reading import read_table

X = [(37 * n) % 41 + 60.5 for n in range(30)]
FRAME = pd.DataFrame({"region": ["N", "S", "W"] * 10, "x": X, "y": [2 * x + 0.25 for x in X]})
TEXT = FRAME.to_csv(index=False, lineterminator="\n")
BODY = TEXT.partition("\n")[2]


def read(path, content=None, **given):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, DataConfig(source="iris", **given))


def assert_is_the_table(table):
    assert table.names == ["region", "x", "y"]
    assert table.column("x").cast(pl.Float64).to_list() == X


FOOTERS = [
    "",
    ",,\nSource: made up,,\n",
    "Source: ONS, Eurostat, OECD and others, 2024\n",
    "Total,1,2\n,,\n* Provisional,,\nLast updated:,03/14/2024,\n",
    f"All regions,{sum(X)},\n\nSpecial value\n:,not available\np,provisional\n",
    f",{sum(X)},\n",
    '\n"Note: a long note\non two lines",,\n',
    "(30 rows)\n",
    f"Yhteensä,{sum(X)},\n,,Source: made up\n",
    "Figures may not add up because of rounding.",
]


@pytest.mark.parametrize("footer", FOOTERS)
def test_notes_and_totals_under_a_table(tmp_path, footer):
    assert_is_the_table(read(tmp_path / "t.csv", TEXT + footer))
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(csv.reader(io.StringIO(TEXT + footer))):
            sheet.write_row(number, 0, row[:3])
    if "ONS" not in footer:
        assert_is_the_table(read(tmp_path / "t.xlsx"))


@pytest.mark.parametrize(
    "row",
    [
        "Papua New Guinea,,",
        "Total Recall,61,3",
        ",,4",
        "Rare,NA,NA",
        "Rare,(D),(D)",
        ":,:,:",
        "Source: web,61,3",
        "\nN,61,3",
    ],
)
def test_an_unusual_first_or_last_row_is_data(tmp_path, row):
    assert len(read(tmp_path / "t.csv", f"{TEXT}{row}\n")) == 31
    assert len(read(tmp_path / "t.csv", f"region,x,y\n{row}\n{BODY}")) == 31


@pytest.mark.parametrize("label", ["", "good"])
def test_sentences_in_a_narrow_table_are_data(tmp_path, label):
    texts = ["Fine", "Far better than I had hoped for", "Just so", "Would buy: yes"]
    texts += ["Note: it broke", "Meh"] * bool(label)
    rows = "".join(f"{text},{label}\n" for text in texts)
    assert len(read(tmp_path / "t.csv", f"review,y\n{rows}", target="y")) == len(texts)


def test_a_truncated_row_is_not_a_note(tmp_path):
    with pytest.raises(UserError, match=r"line 32.*2 cells"):
        read(tmp_path / "t.csv", TEXT + "N,61")


HEADERS = {
    "region,x,y\n": "region x y",
    "A title,,\n\nregion,x,y\n,-,-\n": "region x y",
    "region,x,y\nResponse,,Open-Ended Response\n": "region x y",
    'region,x,y\nWhere?,How big?,How much?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n': "region x y",
    "Price,x,y\nTicker,AB,AB\nregion,,\n": "region x y",
    "region,Sizes,\n,x,y\n": "region x y",
    "region,,y\n,x,\n": "region x y",
    "Price,Close,Close\nTicker,A,B\nregion,,\n": "region Close A Close B",
}


@pytest.mark.parametrize(("header", "names"), HEADERS.items())
def test_several_header_rows(tmp_path, header, names):
    table = read(tmp_path / "t.csv", header + BODY)
    assert (" ".join(table.names), len(table)) == (names, 30)


@pytest.mark.parametrize("given", [{}, {"target": "Return?"}, {"header": True}])
def test_a_surveys_tick_boxes(tmp_path, given):
    rows = [
        f"{900 + n},{'Bus' * (n % 2)},Tram,,Ferry,Taxi,{'Yes' if n % 3 else 'No'}" for n in range(9)
    ]
    header = "Id,Which?,,,,,Return?\n,Bus,Tram,Train,Ferry,Taxi,Response\n"
    table = read(tmp_path / "t.csv", header + "\n".join(rows), **given)
    assert table.names == ["Id", "Bus", "Tram", "Train", "Ferry", "Taxi", "Return?"]
    assert len(table) == 9


@pytest.mark.parametrize("line", ['{} {}  3.\t"red van"', "{}\t\t{} 3\tcab", "  {}  {}\t3 4 "])
def test_spaces_mixed_with_tabs(tmp_path, line):
    table = read(tmp_path / "t.data", "\r\n".join(line.format(x, x) for x in X))
    assert table.cells.shape == (30, 4)


def test_spaces_inside_a_tab_separated_cell_stay(tmp_path):
    assert read(tmp_path / "t.tsv", "".join(f"1 {n}00\t{n}\n" for n in range(9))).cells.width == 2


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.text('a1,"\n', max_size=3), min_size=3, max_size=3), min_size=1, max_size=5
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_fast_path_agrees_with_the_csv_module(rows, end):
    text = io.StringIO()
    csv.writer(text, lineterminator=end).writerows(
        [["a", "b", "c"], *([7, *row[1:]] for row in rows)]
    )
    config = DataConfig(source="iris", separator=",", header=True)
    table = delimited.read_delimited(text.getvalue().encode(), "t.csv", config, (), True)
    assert table.cells.fill_null("").rows() == [("7", *row[1:]) for row in rows]
    heights = [1 + "".join(row[1:]).count("\n") for row in rows]
    assert table.lines.tolist() == np.cumsum([2, *heights[:-1]]).tolist()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(text):
    content, member = io.BytesIO(), tarfile.TarInfo("data/t.csv")
    member.size = len(text)
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(text))
    return content.getvalue()


PACKERS = {
    "t.csv": bytes,
    "t.csv.gz": gzip.compress,
    "t.CSV.BZ2": bz2.compress,
    "t.csv.xz": lzma.compress,
    "t.tar.gz": tarred,
    "t.zip": lambda text: zipped({"t.csv": text, "__MACOSX/._t.csv": "", "README.txt": "Hi"}),
}


@pytest.mark.parametrize("name", PACKERS)
def test_packed_files_and_their_limit(tmp_path, name, monkeypatch):
    assert_is_the_table(read(tmp_path / name, PACKERS[name](TEXT.encode())))
    if name != "t.csv":
        with pytest.raises(UserError, match="Cannot unpack"):
            read(tmp_path / name, PACKERS[name](TEXT.encode())[:-30])
    monkeypatch.setattr(packed, "MAX_BYTES", 20_000)
    with pytest.raises(UserError, match="more than the limit"):
        read(tmp_path / name, PACKERS[name](TEXT.encode() * 100))


def test_an_archive_of_two_tables_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"2 files \(train.csv, test.csv\)"):
        read(tmp_path / "t.zip", zipped({"train.csv": TEXT, "test.csv": TEXT}))


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split")),
        FRAME.to_json(orient="table", index=False),
        FRAME.to_json(orient="records", lines=True),
        json.dumps(FRAME.to_dict("list"), indent=1),
    ],
    ids=range(7),
)
def test_json(tmp_path, text):
    assert_is_the_table(read(tmp_path / "t.json", text))


def test_json_lines_that_are_nested_uneven_or_broken(tmp_path):
    text = '{"a": {"b": 1}}\n\n{"a": {"b": 2.5}, "c": [1, NaN]}\n'
    table = read(tmp_path / "t.jsonl", text)
    assert (table.names, table.column("a.b").to_list()) == (["a.b", "c"], [1, 2.5])
    with pytest.raises(UserError, match="line 4 is not JSON"):
        read(tmp_path / "t.jsonl", text + '{"a": ')


def test_a_folder_of_parquet_parts(tmp_path):
    cells = pl.DataFrame(FRAME.to_dict("list"))
    for number, part in enumerate(cells.iter_slices(2)):
        part.write_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_is_the_table(read(tmp_path))
    (tmp_path / "cat.png").touch()
    assert not packed.parquet_parts(tmp_path)

    for (region,), part in cells.group_by("region"):
        path = tmp_path / "hive" / f"region={region}" / "0.parquet"
        part.drop("region").write_parquet(path, mkdir=True)
    assert sorted(read(tmp_path / "hive").cells.select(cells.columns).rows()) == sorted(
        cells.rows()
    )


def test_what_pandas_notes_in_parquet(tmp_path):
    described = {"columns": [{"name": "store", "pandas_type": "categorical"}]}
    cells = pl.DataFrame({"store": [10, 20], "__index_level_0__": [7, 3]})
    cells.write_parquet(tmp_path / "t.parquet", metadata={"pandas": json.dumps(described)})
    assert read(tmp_path / "t.parquet").cells.rows() == [("10",), ("20",)]
    assert read(tmp_path / "t.parquet", plain_reading=True).cells.equals(cells)


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Data").write_column("A1", ["x", 1, 2])
        hidden = book.add_worksheet("Lists")
        hidden.write_column("A1", ["code", *range(50)])
        hidden.hide()
    assert read(tmp_path / "t.xlsx").names == ["x"]
    assert read(tmp_path / "t.xlsx", sheet="Lists").names == ["code"]


@pytest.mark.parametrize("form", ["h:mm:ss", "[h]:mm:ss"])
@pytest.mark.parametrize("last", [None, "-"])
def test_a_workbooks_durations(tmp_path, form, last):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(
            "A1", ["took", *(x / 1440 for x in X), last], book.add_format({"num_format": form})
        )
        sheet.write_column("B1", ["y", *X, 1])
    table = read_table(tmp_path / "t.xlsx", DataConfig(source="iris"), as_written=False)
    assert table.column("took").to_list() == [*(60 * x for x in X), None]


def test_a_frames_categories_and_durations(tmp_path):
    frame = pd.DataFrame(
        {
            "store": pd.Categorical([10, 20, 30] * 20),
            "took": pd.to_timedelta(X * 2, unit="min"),
            "product": pd.Categorical(list(range(101, 113)) * 5),
        }
    )
    options = {"out": tmp_path, "trainer__max_epochs": 1, "quiet": True}
    run = trainkit.train(data=frame, target="product", **options)
    assert len(run.predict(frame.head(2))) == 2
    dataset = load(DataConfig(path=str(next(tmp_path.glob(".frames/*"))), target="product"))
    assert dataset.encoder.feature_names == ["store=10", "store=20", "store=30", "took"]
    assert len(dataset.target.labels) == 12


SPELLINGS = [
    lambda n: f"{n}",
    lambda n: f" $({n:,}.00)" if n else " $-  ",
    lambda n: f"US${n:,}",
    lambda n: f"{n / 1000}K" if n > 999 else f"{n}",
    lambda n: f"{n} p" if n % 3 else f"{n}",
    lambda n: f"{n:,}.00 CR" if n % 2 else f"{n:,}.00",
    lambda n: (
        f"{n // 3600}:{n // 60 % 60:02}:{n % 60:02}" if n > 3599 else f"{n // 60}:{n % 60:02}"
    ),
]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([header for header, names in HEADERS.items() if names == "region x y"]),
    st.sampled_from([footer for footer in FOOTERS if str(sum(X)) not in footer]),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["", "..", ":", "unknown"]),
    st.sampled_from(list(PACKERS)),
    st.integers(0, 99),
)
def test_whatever_trains_also_predicts(tmp_path_factory, header, footer, spell, blank, name, seed):
    """The file as a whole, and any one row of it, give the features that were trained on."""
    amounts = np.random.default_rng(seed).choice(5000, 30, replace=False).tolist()
    cells = [blank if n == seed % 30 else spell(amount) for n, amount in enumerate(amounts)]
    rows = [f'{r},"{cell}",{y}\n' for r, cell, y in zip(FRAME.region, cells, FRAME.y, strict=True)]
    path = tmp_path_factory.mktemp("table") / name
    path.write_bytes(PACKERS[name]((header + "".join(rows) + footer).encode()))

    dataset = load(DataConfig(path=str(path), target="y", val=0.0, blanks=["unknown"]))
    encoder = dataset.encoder
    assert "x" in encoder.feature_names
    x = encoder.encode(encoder.read(path)).x
    np.testing.assert_array_equal(x, dataset.train.take(slice(None)).x)
    one = {"region": [FRAME.region[seed % 7]], "x": [cells[seed % 7]]}
    np.testing.assert_array_equal(encoder.encode(encoder.read(one)).x[0], x[seed % 7])
