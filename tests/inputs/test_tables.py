import contextlib
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from trainkit.common.errors import UserError
from trainkit.inputs import loading
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import table as limits
from trainkit.inputs.table.encoder import TableEncoder


def sales(rows=60, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "id": np.arange(rows) + 1,
            "area": pl.Series(random.uniform(20, 200, rows).round(2)).scatter(3, None),
            "city": random.choice(["Köln", "New York", "None"], rows),
            "garden": random.choice(["yes", "no"], rows),
            "price": random.uniform(1000, 9000, rows).round(2),
        }
    )


CLEAN = sales().write_csv()


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def save(content):
        path = tmp_path_factory.mktemp("table") / "sales [1].csv"
        if isinstance(content, pl.DataFrame):
            content = content.write_csv()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


@pytest.fixture(scope="module")
def load(save):
    def load(content, target="price", **keys):
        return loading.load(DataConfig(path=save(content), target=target, **keys))

    return load


def assert_same_rows(one, other):
    for side in ("train", "val"):
        assert np.array_equal(one.splits[side].x, other.splits[side].x)
        assert np.array_equal(one.splits[side].y, other.splits[side].y)


def test_encoding_equals_scikit_learn_fitted_on_the_training_rows(load):
    data, frame = load(CLEAN), sales()
    train, val = frame[data.train.index], frame[data.val.index]
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    expected = [
        numbers.fit(train[["area"]].to_numpy()).transform(val[["area"]].to_numpy()),
        OneHotEncoder()
        .fit(train[["city"]].to_numpy())
        .transform(val[["city"]].to_numpy())
        .toarray(),
    ]
    assert data.val.x[:, :4] == pytest.approx(np.hstack(expected), abs=1e-6)
    assert data.encoder.feature_names == [
        "area",
        "city=Köln",
        "city=New York",
        "city=None",
        "garden",
    ]
    assert data.target.mean == pytest.approx(train["price"].mean())
    assert data.target.in_units(data.val.y)[:, 0] == pytest.approx(val["price"].to_numpy())
    assert all(a.flags.carray for a in (data.val.x, data.val.y, data.val.index))


SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7,", "\n\n,,,,\n7,") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaced quotes": sales().write_csv(quote_style="always").replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "upper case": CLEAN.upper(),
    "mixed case": CLEAN.replace("New York", "new york", 3),
    "NA": CLEAN.replace(",,", ",NA,"),
    "total": CLEAN + "Total,,,,12345\n",
    "several totals": CLEAN + ",,Total:,,12345\n,,Average,,206\n",
    "units": CLEAN.replace("\n", "\n,m²,[name],-,€\n", 1),
    "groups above the header": "Flat,Flat,Place,Place,Sale\n" + CLEAN,
    "joined files": CLEAN.replace("\n31,", "\n\ufeffid,area,city,garden,price\n31,"),
    "initials": CLEAN.replace(",yes,", ",Y,").replace(",no,", ",n,"),
    "row without a target": CLEAN + "61,1,Rome,no,\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_rows(load, form):
    assert_same_rows(load(SAVED_AS[form]), load(CLEAN))


def test_other_containers_give_the_same_rows(load, tmp_path):
    assert_same_rows(load(CLEAN.split("\n", 1)[1], target=4), load(CLEAN))
    assert_same_rows(load(CLEAN.encode("utf-16"), encoding="utf-16"), load(CLEAN))
    sales().write_parquet(tmp_path / "s.parquet")
    sales().write_excel(tmp_path / "s.xlsx", position="B3")
    for name in ("s.parquet", "s.xlsx"):
        data = loading.load(DataConfig(path=str(tmp_path / name), target="price"))
        assert_same_rows(data, load(CLEAN))


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (CLEAN + "\n61,ca. 80,Rome,no,1\n", {}, 'line 63, column "area": "ca. 80" is not a number'),
        (CLEAN + '61,1,"a\nb",no,1\n62,inf,x,no,1\n', {}, 'line 64, column "area": "inf"'),
        (CLEAN + "61,80,Rome,1\n", {}, 'line 62: "61,80,Rome,1" has 4 cells'),
        (CLEAN + "\n\n61,80,Rome,1\n\n", {}, 'line 64: "61,80,Rome,1" has 4 cells'),
        (CLEAN + "61,8,0,Rome,no,1\n", {}, "has 6 cells"),
        (CLEAN + '61,80,"Rome,no,1\n', {}, "line 62: a quotation mark is unmatched"),
        (CLEAN, {"target": "prize"}, 'Did you mean "price"?'),
        (CLEAN, {"drop": ["aera"]}, 'Did you mean "area"?'),
        (CLEAN, {"missing": "error"}, 'line 5, column "area": a blank cell'),
        (CLEAN.replace("area", "price"), {}, 'several columns called "price"'),
        (CLEAN.encode("cp1252"), {}, "data.encoding=cp1252"),
        ("a;price\n1.234;1\n2.345;2\n", {}, "data.decimal"),
        ("a,price\n01/02/2024,1\n03/04/2024,2\n", {}, "day or the month first"),
        ("a,price\n13/02/24,1\n14/04/24,2\n", {}, "two-digit year"),
        ("a,price\n", {}, "no rows"),
        (CLEAN, {"encoding": "utf\0"}, "is not a text encoding"),
        (CLEAN.replace("\n", "\r") + "61,x,Rome,no,1\r", {}, 'line 62, column "area"'),
        ("a,b,price\nRome,?,dear\n" + "Rye,1,2\n" * 9, {}, '"dear" is not a number'),
        ("a,price\n" + "".join(f"1,{n % 12} kg\n" for n in range(40)), {}, "with a unit"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_error_names_the_place_and_the_cause(load, content, keys, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(content, **keys)


def test_cells_far_below_the_first_rows_are_read_as_carefully(load):
    rows = "a,price\n" + "".join(f"{n % 50},{n}\n" for n in range(3000))
    assert load(rows + "99.5,1\n", val=0.0).encoder.inputs[0].high == 99.5
    for last, message in [("9x,1\n", '"9x" is not a number'), ("9\n", "has 1 cell")]:
        with pytest.raises(UserError, match=f"line 3002.*{message}"):
            load(rows + last)


def test_limits_are_refused(load, monkeypatch):
    with pytest.raises(UserError, match="1,500 classes"):
        load(sales(1500).with_columns(price="id"), objective="classification")
    monkeypatch.setattr(limits, "MAX_COLUMNS", 4)
    with pytest.raises(UserError, match="limit of 4 columns"):
        load(CLEAN)


@pytest.mark.parametrize(
    ("cells", "features"),
    [
        (["a", "A", "b"], ["c=A", "c=a", "c=b"]),
        (["NA", "DE", "FR"], ["c=DE", "c=FR", "c=NA"]),
        (["NA", "red", "blue"], ["c=blue", "c=red", "c is blank"]),
        (["007", "010", "200"], ["c=007", "c=010", "c=200"]),
        (["1", "A/5", "PC 2", "C 7"], ["c=1", "c=A/5", "c=C 7", "c=PC 2"]),
        (["same"], []),
        ([f"remark number {n}" for n in range(60)], []),
        (["2020-01-01", "2020-07-01", "2021-06-01"], ["c", "c (year, sin)", "c (year, cos)"]),
    ],
)
def test_what_a_column_becomes(load, cells, features):
    data = load(sales().select("area", "price", c=pl.Series((cells * 60)[:60])))
    assert data.encoder.feature_names == ["area", *features]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["+", "-"], ["+", "-"]),
        (["10", "2", "2.0", "1"], ["1", "2", "10"]),
        (["1.5", "2", "3"], []),
        (["M", "M", "m", "F", "F", "f"], ["F", "M"]),
        (["M", "m", "F", "f", "G"], ["F", "f", "G", "M", "m"]),
    ],
)
def test_classes_are_guessed_and_keep_their_spelling(load, cells, labels):
    assert load(sales().with_columns(price=pl.Series((cells * 60)[:60]))).target.labels == labels


def test_many_categories_are_bounded(load):
    data = load(sales(4000).with_columns(city=pl.format("c{}", pl.col("id") % 1000)))
    assert data.encoder.spans["city"] == slice(1, 257)


def test_copies_stay_on_one_side_unless_they_come_by_chance(load):
    data = load(pl.concat([sales().drop("id")] * 3))
    assert not set(data.train.index % 60) & set(data.val.index % 60)
    coarse = load(sales(300).select("city", "garden"), target="garden")
    assert (len(coarse.val), "copies" in coarse.split) == (60, False)


def test_groups_and_times_decide_the_split(load):
    frame = sales().with_columns(shop=pl.col("id") % 10, day=-pl.col("id"))
    grouped = load(frame, group="shop")
    assert not set(grouped.train.index % 10) & set(grouped.val.index % 10)
    assert "shop" not in grouped.encoder.spans
    assert load(frame, time="day").val.index.tolist() == list(range(11, -1, -1))


def test_separate_files_change_the_digest_and_nothing_fitted(load, save):
    alone, other = load(CLEAN, val=0.0), sales(20, seed=1)
    data = load(CLEAN, val_path=save(other.select(reversed(other.columns))), test_path=save(CLEAN))
    assert (data.encoder, data.target) == (alone.encoder, alone.target)
    assert data.target.in_units(data.val.y)[:, 0] == pytest.approx(other["price"].to_numpy())
    assert data.digest != alone.digest
    assert "60 of the test rows are also training rows." in data.notes


@settings(max_examples=15)
@given(st.integers(0, 99), st.floats(-1e9, 1e9), st.sampled_from(["Rome", "KÖLN", None]))
def test_changing_held_out_rows_changes_no_fitted_value(load, seed, shift, city):
    before = load(CLEAN, seed=seed, test=0.2)
    held = ~pl.int_range(60).is_in(before.train.index.tolist())
    changed = sales().with_columns(
        pl.col("area", "price") + held * shift,
        city=pl.when(held).then(pl.lit(city, pl.String)).otherwise("city"),
    )
    after = load(changed, seed=seed, test=0.2)
    assert (after.encoder.inputs, after.target) == (before.encoder.inputs, before.target)
    assert np.array_equal(after.train.x, before.train.x)


def test_a_stored_encoder_repeats_the_training_features(load, save):
    data = load(CLEAN)
    encoder = TableEncoder.model_validate_json(data.encoder.model_dump_json(), strict=True)
    rows = sales()[data.val.index].drop("price")
    for source in (
        rows,
        pd.DataFrame(rows.to_dict(as_series=False)),
        save(rows.select("garden", "city", "area").rename(str.upper)),
        save(rows.write_csv(include_header=False)),
        save(rows.write_csv(separator=";", decimal_comma=True)),
    ):
        assert np.array_equal(encoder.encode(encoder.read(source)).x, data.val.x)


def test_new_rows_are_flagged_and_keep_their_cells(load, save):
    encoder = load(CLEAN).encoder
    table = encoder.read(save("007,5000,Rome,\n"))
    encoded = encoder.encode(table)
    assert table.cells.row(0) == ("007", "5000", "Rome", None)
    assert [list(encoded.unfamiliar), list(encoded.imputed)] == [["area", "city"], ["garden"]]
    with pytest.raises(UserError, match='no column "area"'):
        encoder.encode(encoder.read({"city": "Köln", "garden": True}))


CELLS = st.sampled_from(
    ["", " ", "1", "2", "0", "1,5", "2.5", "1e999", "x", "NA", '"', '"a,b"', "1/2/2020", "007",
     "2020-01-02", "*", "^.*$", "yes", "Total", "id", "\0", "\r", "٣", "1e-320", "$", "\ufeff"]
)  # fmt: skip
GRIDS = st.builds(
    lambda rows, separator: "\n".join(map(separator.join, rows)).encode(),
    st.integers(1, 3).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n))),
    st.sampled_from(",;\t "),
)
DAMAGED = st.builds(
    lambda at, noise: CLEAN.encode()[:at] + noise + CLEAN.encode()[at:],
    st.integers(0, 200),
    st.binary(max_size=3) | CELLS.map(str.encode),
)


@settings(max_examples=300)
@given(st.binary() | GRIDS | DAMAGED, st.sampled_from(["0", "1", "price"]))
def test_any_bytes_give_finite_rows_or_a_clear_error(load, content, target):
    with contextlib.suppress(UserError):
        data = load(content, target=target)
        assert all(np.isfinite(a).all() for rows in data.splits.values() for a in (rows.x, rows.y))


@pytest.mark.parametrize("name", ["date", "Order date", "orderDate", "DATE_SOLD"])
def test_dates_written_as_numbers_are_dates_under_a_name_that_says_so(name, load):
    days = pd.Series(pd.to_datetime(19_000 + 7 * np.arange(60) % 400, unit="D"))
    spellings = [
        days.dt.strftime("%Y-%m-%d").to_list(),
        days.dt.strftime("%Y%m%d").to_list(),
        (days - pd.Timestamp("1899-12-30")).dt.days.to_list(),
    ]
    frames = [sales().with_columns(pl.Series(name, cells).scatter(5, None)) for cells in spellings]
    dated, *others = map(load, frames)
    for other in others:
        assert_same_rows(dated, other)
    for plain in ("mandate", "updated"):
        assert load(frames[2].rename({name: plain})).input_shape < dated.input_shape
    assert load(frames[2], numbers=[name]).input_shape < dated.input_shape


def test_a_time_that_counts_the_rows_is_a_feature_and_no_id(load):
    frame = sales().rename({"id": "t"})
    assert "t" not in load(frame).encoder.feature_names
    assert "t" in load(frame, time="t").encoder.feature_names


def with_unit(frame, unit, mark="."):
    return frame.with_columns(pl.col("area").cast(pl.String).str.replace(r"\.", mark) + unit)


@pytest.mark.parametrize("unit", [" m²", "kg", " A", " sq. ft (net)", '"', "°C "])
@pytest.mark.parametrize("mark", ".,")
def test_numbers_that_end_in_one_unit_are_numbers(load, unit, mark):
    data = load(with_unit(sales(), unit, mark).write_csv(null_value="NA"))
    assert_same_rows(data, load(CLEAN))
    assert f"area (in {unit.strip()})" in " ".join(data.notes)


def test_new_rows_may_leave_the_unit_out_but_not_change_it(load):
    encoder = TableEncoder.model_validate(load(with_unit(sales(), " g")).encoder.model_dump())
    plain = encoder.encode(encoder.read(sales(seed=1))).x
    assert np.array_equal(encoder.encode(encoder.read(with_unit(sales(seed=1), "g"))).x, plain)
    with pytest.raises(UserError, match=r'row 1, column "area": ".* kg" is not a number'):
        encoder.encode(encoder.read(with_unit(sales(seed=1), " kg")))


def test_a_few_amounts_or_several_units_stay_categories(load):
    terms = sales().with_columns(area=pl.Series(["36 months", "60 months"] * 30))
    assert "area=36 months" in load(terms).encoder.feature_names
    assert "area" in load(terms, numbers=["area"]).encoder.feature_names
    mixed = pl.Series([f"{n % 12} {'kg' if n % 2 else 'lb'}" for n in range(60)])
    assert "area=1 kg" in load(sales().with_columns(area=mixed)).encoder.feature_names
