"""What the text of a cell means, and what a table settles of it."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.numbers import spelled

import stochad as sa
from stochad.data.encoding import encode
from stochad.data.schema import Schema
from stochad.data.table import as_table
from stochad.learners import internals

RNG = np.random.default_rng(0)


def encoded(cells, **options):
    schema = Schema("auto", grows=True, **options)
    return encode(schema, as_table({"a": cells}), learning=True).table[:, 0]


def assert_read_as(cells, values, **options):
    assert encoded(cells, **options).tobytes() == encoded(values).tobytes()


@given(
    whole=st.integers(0, 10**15),
    fraction=st.text("0123456789", max_size=20),
    marks=st.sampled_from([".,", ". ", ".'", ".", ",.", ", ", ",\u202f", ","]),
    indian=st.booleans(),
    around=st.sampled_from(["{}", "${}", "{} €", "EUR {}", "{}%", "{} kg", "+{}"]),
    minus=st.sampled_from(["{}", "-{}", "({})", "\u2212{}"]),
)
def test_a_number_is_read_as_it_was_written(whole, fraction, marks, indian, around, minus):
    text, value = spelled(whole, fraction, marks[0], marks[1:], indian and marks == ".,")
    if minus != "{}" and around != "+{}":
        text, value = minus.format(around.format(text)), -value + 0.0
    else:
        text = around.format(text)
    assert encoded([text], decimal="point" if marks[0] == "." else "comma").tolist() == [value]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1.2K", "$3M", "-$4"], [1200, 3e6, -4]),
        (["2 kg", "500 g"], [2, 0.5]),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["09:30", "9:30 pm", "PT1H"], [dt.time(9, 30), dt.time(21, 30), dt.timedelta(hours=1)]),
        (["?", "-", "none", "n/a"], [None] * 4),
    ],
)
def test_a_column_s_values(cells, values):
    assert_read_as(cells, values)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y at %I:%M%p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y%m%dT%H%M%SZ",
    ],
)
@given(st.lists(st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1)), max_size=4))
def test_a_time_is_read_as_it_was_written(form, moments):
    moments = [moment.replace(second=0, microsecond=0, fold=0) for moment in moments]
    moments.append(dt.datetime(2024, 3, 25, 14, 5))  # the last row shows the order
    assert_read_as([moment.strftime(form) for moment in moments], moments)


@pytest.mark.parametrize("text", ["may", "1.2.3", "12A", "3rd", "10²", "1_0", "2024-03-01-0001"])
def test_a_code_is_neither_a_number_nor_a_time(text):
    bits = encoded([text]).view(np.uint64)[0]
    assert bits >> np.uint64(48) == 0x7FF8


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        (["1,234", "5,678"], {"decimal": "comma"}, [1.234, 5.678]),
        (["01/02/2024", "03/02/2024"], {"date_order": "mdy"}, ["2024-01-02", "2024-03-02"]),
    ],
)
def test_a_table_that_leaves_it_open_is_refused_naming_the_option(cells, option, values):
    learner = sa.EStochAd(seed=0)
    with pytest.raises(ValueError, match=f"row 0: column 'a'.*{min(option)}="):
        learner.run({"a": cells}, [0, 1])
    assert (learner.rounds, learner.columns) == (0, None)
    learner.learn({"a": cells[0]}, 0)  # a lone row has no others to go by
    assert_read_as(cells, values, **option)
    told = sa.EStochAd(sa.Auto(**option), seed=0)
    told.run({"a": cells}, [0, 1])
    assert told.rounds == 2


def test_a_model_keeps_what_its_table_settled():
    days = pd.date_range("2024-01-01", periods=300)
    learner = sa.EStochAd(seed=0)
    learner.run({"day": days.strftime("%d/%m/%Y")}, days.month > 5)
    for model in (pickle.loads(pickle.dumps(learner)), learner.freeze()):
        said = [model.predict_proba({"day": day}).tolist() for day in ("01/09/2024", "2024-09-01")]
        assert said[0] == said[1]


def test_amounts_are_targets_too():
    X, y = RNG.random((50, 1)), RNG.uniform(0, 5000, 50).round(2)
    runs = [sa.EStochAdRegressor(seed=0).run(X, t) for t in (y, [f"${v:,.2f}" for v in y])]
    assert runs[0].predictions.tolist() == runs[1].predictions.tolist()


def test_a_list_of_numbers_is_read_by_place_and_an_object_by_its_fields():
    X = RNG.normal(size=(600, 3))
    for cells in (X.tolist(), [{"b": {"c": x[1]}, "d": x[0]} for x in X]):
        run = sa.EStochAd(seed=0).run({"a": cells}, X[:, 1] > 0)
        assert run.losses[300:].mean() < 0.05
    with pytest.raises(ValueError, match=r"row 1: .*a list of 2 numbers.* have 3"):
        sa.EStochAd().run({"a": [[0.5, 1, 2], [0.5, 1]]}, [0, 1])


def test_words_belong_to_their_column_and_a_long_text_is_read_whole():
    y = RNG.integers(0, 2, 600)
    said = [f"order {n} had the {['price', 'size'][label]} as I asked" for n, label in enumerate(y)]
    swapped = [
        text.replace("price", "#").replace("size", "price").replace("#", "size") for text in said
    ]
    assert sa.EStochAd(seed=0).run({"pros": said, "cons": swapped}, y).losses[300:].mean() < 0.05
    learner = sa.EStochAd(seed=0)
    learner.run({"text": said}, y)
    chances = [learner.predict_proba({"text": "a " * 3000 + word})[1] for word in ("price", "size")]
    assert chances[0] < chances[1]


def test_a_table_must_have_the_columns_that_every_learned_row_had():
    learner = sa.EStochAd(seed=0)
    learner.run([{"a": 1, "b": 2, "c": 3}, {"a": 2, "b": 1}], [0, 1])
    before = pickle.dumps(learner)
    for call in (
        learner.predict_many,
        learner.freeze().predict_many,
        lambda X: learner.run(X, [0, 1]),
    ):
        with pytest.raises(ValueError, match="column 'b' is missing"):
            call({"a": [1, 2], "B": [2, 1]})
    assert pickle.dumps(learner) == before
    gaps = [{"a": [1, 2], "b": [None, None]}, [{"a": 1}, {"a": 2}], {"a": [1]}]
    assert len({learner.predict_proba_many(X)[0, 0] for X in gaps}) == 1


def test_a_prediction_changes_no_schema_and_ignores_what_was_never_learned():
    learner = sa.EStochAd(seed=0)
    learner.run({"a": ["good one", "bad one"] * 50}, [1, 0] * 50)
    before = internals.schema_of(learner)
    rows = [{"a": "good one", "note": "bad bad", f"key{i}": "1,5 kg"} for i in range(100)]
    assert (learner.predict_proba_many(rows) == learner.predict_proba({"a": "good one"})).all()
    assert internals.schema_of(learner) == before
