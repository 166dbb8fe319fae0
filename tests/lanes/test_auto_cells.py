"""A cell means one thing in every container, and Auto learns from each kind."""

import csv
import datetime as dt
import io
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import feature_extraction
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import stochad as sa
from stochad.cli import main
from stochad.compat import river, sklearn
from stochad.data.encoding import encode
from stochad.data.schema import Schema
from stochad.data.table import as_row

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 1200)


def cell_bits(cell):
    return encode(Schema("auto", True), as_row({"a": cell}), learning=True).table.tobytes()


def late_error(X, y=Y):
    return sa.EStochAd(seed=0).run(X, y).losses[len(y) // 2 :].mean()


@pytest.mark.parametrize(
    "spellings",
    [
        [7, 7.0, "7", " 7.0 ", "+7e0", b"7", np.int8(7), Decimal(7), dt.timedelta(seconds=7)],
        [7, np.timedelta64(7 * 10**9, "ns"), np.timedelta64(7, "s"), pd.Timedelta("7s")],
        [True, 1, "true", "True", np.True_],
        [None, np.nan, "", "NA", pd.NA, pd.NaT, np.datetime64("NaT", "s")],
        ["caf\u00e9", "cafe\u0301", "caf\u00e9".encode()],
        [dt.date(2024, 3, 1), "2024-03-01", "2024-03-01T02:00+02:00", pd.Timestamp("2024-03-01")],
        [dt.datetime(2024, 3, 1), np.datetime64("2024-03-01", "ns"), np.datetime64("2024-03-01")],
    ],
    ids=repr,
)
def test_one_value_has_one_meaning(spellings):
    assert len({cell_bits(cell) for cell in spellings}) == 1
    assert cell_bits(spellings[0]) != cell_bits(8)


@given(st.floats(allow_nan=False, allow_infinity=False).filter(bool) | st.integers(-(2**70), 2**70))
def test_a_number_is_its_spelling(number):
    assert cell_bits(repr(number)) == cell_bits(number)


@given(st.lists(st.text(max_size=30), min_size=3, max_size=3))
def test_any_text_is_learned_and_described(texts):
    learner = sa.EStochAd(seed=0)
    learner.run(texts, [0, 1, 0])
    assert learner.predict_proba(texts[0]).sum() == pytest.approx(1)
    assert learner.leaders()


def mixed_table(rows=150):
    return {
        "id": [2**60 + t % 5 for t in range(rows)],
        "size": [None if t % 7 == 0 else t / 8 for t in range(rows)],
        "shop": [None if t % 5 == 0 else "ns"[t % 2] for t in range(rows)],
        "when": [dt.datetime(2024, 1, 1) + dt.timedelta(hours=5 * t) for t in range(rows)],
        "note": [f"the {['good', 'bad'][label]} one" for label in Y[:rows]],
    }


def as_csv(table):
    text = io.StringIO()
    csv.writer(text).writerows([table, *zip(*table.values(), strict=True)])
    return text.getvalue()


CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas categories": lambda table: pd.DataFrame(table).astype("category"),
    "pandas nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow dictionary": lambda table: pa.table(
        {k: pa.array(v).dictionary_encode() for k, v in table.items()}
    ),
    "dicts": lambda table: pl.DataFrame(table).to_dicts(),
    "lists": lambda table: list(map(list, zip(*table.values(), strict=True))),
    "csv.DictReader": lambda table: list(csv.DictReader(io.StringIO(as_csv(table)))),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_run(container):
    expected = sa.EStochAd(seed=0).run(mixed_table(), Y[:150]).probabilities
    found = sa.EStochAd(seed=0).run(CONTAINERS[container](mixed_table()), Y[:150]).probabilities
    assert found.tolist() == expected.tolist()


def test_so_does_a_file(tmp_path):
    (tmp_path / "rows.csv").write_text(as_csv(mixed_table() | {"label": Y[:150]}))
    assert main(["run", str(tmp_path / "rows.csv"), "--checkpoint", str(tmp_path / "model")]) == 0
    learner = sa.EStochAd(seed=0)
    learner.run(mixed_table(), Y[:150])
    found = sa.load(tmp_path / "model").predict_proba_many(mixed_table())
    assert found.tolist() == learner.predict_proba_many(mixed_table()).tolist()


@pytest.mark.parametrize("kind", [sa.EStochAd, sa.EStochAdRegressor])
def test_so_do_the_step_calls_across_a_save(kind):
    rows, stepped, found = CONTAINERS["dicts"](mixed_table(700)), kind(seed=0), []
    for index, (row, label) in enumerate(zip(rows, Y.tolist(), strict=False)):
        found.append(stepped.predict(row))
        stepped.learn(row, label)
        stepped = pickle.loads(pickle.dumps(stepped)) if index % 300 == 3 else stepped
    whole = kind(seed=0)
    assert list(whole.run(rows, Y[:700]).predictions) == found
    assert whole.leaders() == stepped.leaders()
    assert list(whole.freeze(1).predict_many(rows[:9])) == list(
        stepped.freeze(1).predict_many(rows[:9])
    )


def texts(words, joiner=" "):
    noise = RNG.integers(0, 500, (len(Y), 3)).tolist()
    filler = (lambda n: f"w{n}") if joiner else (lambda n: chr(0x4F00 + n))
    return [joiner.join([*map(filler, row), words[y]]) for row, y in zip(noise, Y, strict=True)]


@pytest.mark.parametrize(
    "cells",
    [
        texts(["Awful", "great"]),
        texts(["not good", "good not"]),
        texts(["दिन", "दीन"]),
        texts(["好", "坏"], ""),
        [text.split() for text in texts(["no", "yes"])],
        pd.Categorical(2**60 + Y),
        ["007" if label else "7" for label in Y],
        pd.cut(Y, 2),
        [dt.datetime(2024, 1, 1, 12 * y) + dt.timedelta(days=t) for t, y in enumerate(Y.tolist())],
    ],
    ids=["words", "pairs", "vowel signs", "no spaces", "lists", "ids", "zeros", "bands", "hours"],
)
def test_each_kind_of_cell_is_learned(cells):
    assert late_error({"cell": cells}) < 0.03


def test_words_serve_regression_and_bandits_and_are_named():
    X, classifier, regressor = (
        texts(["awful", "great"]),
        sa.EStochAd(),
        sa.EStochAdRegressor(seed=0),
    )
    classifier.run(X, Y)
    assert regressor.run(X, 10.0 * Y).losses[600:].mean() < 1.5
    assert sa.BanditEStochAd(seed=0).run(X, 1 - np.eye(2)[Y]).losses[600:].mean() < 0.1
    for learner in (classifier, regressor):
        assert "'awful'" in str(learner.leaders(9))


def test_ever_new_keys_add_few_columns_and_are_still_learned():
    model, wrong = feature_extraction.BagOfWords() | (inner := river.Classifier(seed=0)), []
    for row, (text, label) in enumerate(zip(texts(["awful", "great"]), Y.tolist(), strict=True)):
        text = text if row > 100 else text[:-6]  # so that the telling words get no column
        wrong.append(model.predict_one(text) != label)
        model.learn_one(text, label)
    assert inner.learner.width < 70
    assert np.mean(wrong[600:]) < 0.03


def test_sparse_matrices():
    ids = RNG.integers(0, 200, (3000, 1))
    pipeline = make_pipeline(OneHotEncoder(), sklearn.Classifier(random_state=0))
    assert pipeline.fit(ids, ids[:, 0] % 2).score(ids, ids[:, 0] % 2) > 0.97
    learner, wide = pipeline[-1].learner_, pipeline[0].transform(ids[:20])
    assert learner.width < 70
    assert (
        learner.predict_proba(wide[3]).tolist()
        == learner.predict_proba(wide[3].toarray()[0]).tolist()
    )
    narrow = RNG.integers(0, 2, (50, 4))
    runs = [sa.EStochAd(seed=0).run(X, Y[:50]) for X in (narrow, sparse.coo_array(narrow))]
    assert runs[0].probabilities.tolist() == runs[1].probabilities.tolist()


def test_limits():
    learner = sa.EStochAd()
    with pytest.raises(ValueError, match="1,000,001 characters; the limit is 1,000,000"):
        learner.learn({"a": "word " * 200_000 + "s"}, 0)
    with pytest.raises(ValueError, match="100,001 entries; the limit is 100,000"):
        learner.learn({"a": ["x"] * 100_001}, 0)
    with pytest.raises(ValueError, match="row 0: it has over 100,000 entries"):
        sa.EStochAd().run(sparse.csr_array(np.ones((1, 100_001))), [0])


def test_likely_slips_warn():
    learner = sa.EStochAd()
    learner.run({"x": [1, 2, 3]}, [0, 1, 0])
    with pytest.warns(UserWarning, match="none of the learned columns"):
        learner.predict({"X": 1})


def test_a_label_and_its_spelling_are_one_class():
    learner = sa.EStochAd()
    learner.run({"x": [1, 2, 3, 4]}, [0, 1, "1", "0"])
    assert learner.classes == (0, 1)


def test_pandas_quirks_add_no_column():
    frame, learner = pd.DataFrame({"unit price": [1.0, 2], "collect": [1, 2]}), sa.EStochAd()
    learner.run(frame, [0, 1])
    learner.learn(next(frame.itertuples(index=False)), 0)
    assert learner.columns == ("unit price", "collect")
    with pytest.raises(ValueError, match="row 1: the label None"):
        learner.run(frame, pa.chunked_array([pa.array(["a", None]).dictionary_encode()]))


def test_scikit_learn_takes_a_mixed_frame():
    frame = pd.DataFrame(mixed_table()).astype({"shop": "category"}).assign(member=True)
    assert sklearn.Classifier(random_state=0).fit(frame, Y[:150]).score(frame, Y[:150]) == 1


def test_a_learner_of_format_1_still_reads_text_as_a_category():
    from stored import FIXTURES

    learner = sa.load(FIXTURES / "v1" / "auto-text.stochad")
    spelled, number = (learner.predict_proba({"word": "a", "size": size}) for size in ("3", 3))
    assert spelled.tolist() != number.tolist()
    with pytest.raises(ValueError, match="not a number"):
        learner.predict({"word": dt.date(2024, 1, 1)})


def test_more_trees_are_more_accurate():
    X = RNG.normal(size=(1500, 6))
    y = (X**2).sum(axis=1)
    few, many = (sa.EStochAdRegressor(sa.Auto(trees=n), seed=0).run(X, y) for n in (1, 40))
    assert many.losses[:500].mean() < few.losses[:500].mean()
    with pytest.raises(ValueError, match="trees must be at most 125"):
        sa.Auto(trees=126)
