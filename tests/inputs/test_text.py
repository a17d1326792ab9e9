import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

import trainkit
from trainkit.common.statistics import INDEPENDENT
from trainkit.inputs import loading
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import term_weights
from trainkit.inputs.table.kinds import text
from trainkit.inputs.table.ngrams import terms_of

LATIN, HAN = "abcdefghiklmnoprstu", "山川日月火水木金土人口大小中上下左右田力"


def sentences(random, rows, letters=LATIN, space=" ", words=8):
    size = 5 if space else 2
    known = ["".join(random.choice(list(letters), size)) for _ in range(300)]
    return pd.Series([space.join(random.choice(known, words)) for _ in range(rows)])


def reviews(rows=400, good="lovely", bad="awful", space=" ", **script):
    """The last word gives the label in nine rows of ten."""
    random = np.random.default_rng(0)
    liked = random.random(rows) < 0.5
    last = np.where(liked ^ (random.random(rows) < 0.1), good, bad)
    review = sentences(random, rows, space=space, **script) + space + last
    return pd.DataFrame({"review": review, "liked": np.where(liked, "up", "down")})


def load(frame, target="liked", **options):
    frame.to_csv(path := f"table{len(list(Path().iterdir()))}.csv", index=False)
    return loading.load(DataConfig(path=path, target=target, **options))


def aucs(dataset):
    return [roc_auc_score(rows.y, rows.x[:, -1]) for rows in (dataset.train, dataset.val)]


def test_terms_are_words_stems_and_pairs_within_a_cell():
    terms = terms_of(pl.Series(["Don’t BUY, it", "no", "", "好吃的", "\uff34eas teas"]))
    assert [set(terms.filter(row=row)["term"]) for row in range(5)] == [
        {
            "don't",
            "buy",
            ",",
            "it",
            "don't buy",
            "buy ,",
            ", it",
            "don't … ,",
            "buy … it",
            "¬buy",
            "¬,",
        },
        {"no"},
        {"(blank)"},
        {"好", "吃", "的", "好吃", "吃的", "好吃的"},
        {"teas", "teas*", "teas teas"},
    ]


def test_the_weights_are_those_of_scikit_learns_ridge(monkeypatch):
    monkeypatch.setattr(term_weights, "_PENALTIES", (1.0,))
    monkeypatch.setattr(term_weights, "_TOLERANCE", 1e-5)
    random = np.random.default_rng(0)
    cells, y = pl.Series(list(sentences(random, 60))), random.normal(size=60)
    weights = random.uniform(0.5, 1.5, 60)
    found = term_weights.fit_terms(cells, y[:, None], weights, INDEPENDENT)

    terms, vectorizer = terms_of(cells), DictVectorizer(sparse=False)
    x = vectorizer.fit_transform(dict.fromkeys(terms.filter(row=n)["term"], 1) for n in range(60))
    idf = 1 + np.log(61 / (1 + x.sum(0)))
    lean = np.abs((y * weights) @ x) / (x.sum(0) + 10) / np.sqrt(np.mean(y**2))
    gain = idf * np.sqrt(lean + 0.15)
    x = x / np.sqrt(x.sum(1, keepdims=True)) * gain
    length = np.sqrt((x**2).sum(1).mean())
    slopes = Ridge(fit_intercept=False).fit(x / length, y, weights).coef_ * gain / length
    order = [vectorizer.vocabulary_[term] for term in found.terms]
    np.testing.assert_allclose(found.weights[:, 0], slopes[order], atol=1e-4)


@pytest.mark.parametrize(
    "script",
    [
        {},
        {"letters": "абвгдежзиклмн", "good": "Отлично", "bad": "плохо"},
        {"letters": "कखगघचजटडतदनपब", "good": "बढ़िया", "bad": "ख़राब"},
        {"letters": HAN, "space": "", "good": "好吃", "bad": "难吃"},
        {"letters": "กขคงจชดตทนบปพม", "space": "", "good": "อร่อย", "bad": "แย่"},
    ],
)
def test_any_script_is_guessed_and_learned(script):
    assert min(aucs(load(reviews(**script)))) > 0.8


def test_noise_scores_no_better_on_the_training_rows_than_on_new_ones():
    frame = reviews(1000).assign(liked=np.random.default_rng(1).choice(["up", "down"], 1000))
    dataset = load(frame, val=0.4)
    assert aucs(dataset) == pytest.approx([0.5, 0.5], abs=0.08)
    assert roc_auc_score(dataset.train.y, dataset.train_as_new.x[:, 0]) > 0.9


def test_a_group_does_not_give_its_own_rows_away():
    random, shop = np.random.default_rng(0), np.arange(900) // 6
    frame = pd.DataFrame({"shop": shop, "liked": random.choice(["up", "down"], 150)[shop]})
    frame["review"] = sentences(random, 900) + [f" from shop{n}" for n in shop]
    assert aucs(load(frame, group="shop"))[0] < 0.65
    assert min(aucs(load(frame, drop=["shop"]))) > 0.85


def test_held_out_targets_play_no_part():
    frame = reviews().assign(liked=lambda rows: (rows.liked == "up") + np.arange(400) / 1000)
    before = load(frame)
    frame.loc[before.val.index, "liked"] = frame.liked[before.val.index[::-1]].to_numpy()
    after = load(frame)
    assert after.encoder.inputs[0].weights == before.encoder.inputs[0].weights
    np.testing.assert_array_equal(after.train.x, before.train.x)
    np.testing.assert_array_equal(after.val.x, before.val.x)


def test_names_ids_and_idle_text_leave_the_features_as_they_were():
    random = np.random.default_rng(2)
    plain = pd.DataFrame({"size": random.normal(size=300)})
    plain["liked"] = plain["size"] + random.normal(size=300) > 0
    more = plain.assign(
        name=sentences(random, 300, words=2).str.title(),
        ticket=[f"PC {n}" for n in random.permutation(300)],
        home=sentences(random, 300, words=3).str.title() + " Road",
        echo=sentences(random, 300),
    )
    dataset = load(more)
    np.testing.assert_array_equal(dataset.train.x, load(plain).train.x)
    assert "data.text): name, ticket." in " ".join(dataset.notes)
    assert "data.text): home, echo." in " ".join(dataset.notes)
    assert list(load(more, text=["name"]).encoder.spans) == ["size", "name"]


def test_words_show_beside_a_column_that_explains_far_more():
    random, frame = np.random.default_rng(3), reviews()
    frame["size"] = random.uniform(0, 100, 400)
    bonus = frame.review.str.endswith("lovely")
    dataset = load(frame.assign(liked=frame["size"] + 3 * bonus))
    assert roc_auc_score(bonus[dataset.val.index], dataset.val.x[:, 1]) > 0.95


def test_the_limits_on_memory_still_score_every_row(monkeypatch):
    monkeypatch.setattr(text, "_BYTES_LEARNED", 12_000)
    monkeypatch.setattr(term_weights, "MOST_TERMS", 200)
    dataset = load(reviews(600))
    assert len(dataset.encoder.inputs[0].terms.split("\t")) <= 200
    assert any(note.startswith("Words learned from a sample") for note in dataset.notes)
    assert min(aucs(dataset)) > 0.8


@settings(max_examples=30)
@given(st.lists(st.text(max_size=30) | st.sampled_from(["a b", "b"]), min_size=1, max_size=6))
def test_a_cells_score_does_not_depend_on_the_other_rows(cells):
    used = text.TextInput(
        column="x", scores=["y"], telling={}, terms="a\tb\ta b\t(blank)", weights=["1 2.5 -4 8"]
    )
    alone = [used.scored(pl.Series([cell]))[0] for cell in cells]
    np.testing.assert_array_equal(used.scored(pl.Series(cells)), alone)
    assert used.scored(pl.Series(["A b"])).item() == pytest.approx(-0.5 / 3**0.5)


@pytest.mark.parametrize("preset", [[], ["preset=best"]])
def test_train_predict_and_explain(cli, preset):
    frame = reviews()
    frame[:300].to_csv("reviews.csv", index=False)
    quick = ("trainer.max_epochs=8", "out=run")
    assert "Free text" in cli("table", "reviews.csv", "--target", "liked", *quick, *preset).out
    new = pd.concat([frame[300:], pd.DataFrame({"review": ["zzz", None], "liked": "up"})])
    with pytest.warns(UserWarning, match="without any word from training in 2 rows"):
        predicted = trainkit.load("run").predict(new)
    assert (predicted.prediction == predicted.liked).mean() > 0.8
    explained = cli("explain", "run").out
    assert "For up: lovely" in explained
    assert "For down: awful" in explained

    stored = json.loads(Path("run/model.json").read_text())
    stored["preprocessing"]["inputs"][0]["weights"][0] += " 1"
    Path("run/model.json").write_text(json.dumps(stored))
    assert "do not fit the terms" in cli("predict", "run", "reviews.csv").err


def test_copies_of_training_rows_in_a_validation_file_are_still_found():
    frame = reviews().assign(size=np.random.default_rng(0).normal(size=400))
    frame.to_csv("all.csv", index=False)
    frame[:50].to_csv("some.csv", index=False)
    run = trainkit.train(
        "trainer.max_epochs=1", "data.val_path=some.csv", data="all.csv", target="liked", quiet=True
    )
    assert "50 of the validation rows are also training rows." in run.record.data.notes
    assert "duplicates" in [finding.kind for finding in run.record.findings]


def test_rows_with_the_same_long_text_stay_on_one_side():
    random = np.random.default_rng(0)
    once = pd.DataFrame({"review": sentences(random, 300), "liked": random.choice(["a", "b"], 300)})
    twice = pd.concat([once, once], ignore_index=True).assign(price=random.normal(size=600))
    dataset = load(twice, text=["review"])
    train, val = (set(twice["review"][side.index]) for side in (dataset.train, dataset.val))
    assert len(val) > 40 and not train & val
    # Nor does a training row's score know its twin's label.
    scores = dataset.train.x[:, dataset.encoder.feature_names.index("review (words for b)")]
    assert roc_auc_score(dataset.train.y, scores) < 0.65
