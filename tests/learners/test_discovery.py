"""Auto finds its classes and columns as it goes."""

import copy
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import stochad as sa

CELLS = st.sampled_from([None, np.nan, -1.5, 0, 2, 1e300, True, "red", "blue", ""])
ROWS = st.dictionaries(st.sampled_from("abcd"), CELLS)


@example([*zip([{}] * 5, "yzzzx", strict=True), ({"a": -1.5}, "z")], False)
@given(st.lists(st.tuples(ROWS, st.sampled_from("zyxw")), min_size=1, max_size=30), st.booleans())
def test_run_gives_what_the_step_calls_give_as_columns_and_classes_arrive(stream, warm):
    rows, labels = map(list, zip(*stream, strict=True))
    batched, stepped = sa.EStochAd(seed=0, warm=warm), sa.EStochAd(seed=0, warm=warm)
    run = batched.run(rows, labels)
    assert run.classes == tuple(sorted(set(labels)))
    for t, (x, y) in enumerate(stream):
        policy = dict(zip(stepped.classes, stepped.policy(x), strict=True))
        expected = [policy.get(label, 0) for label in run.classes]
        np.testing.assert_allclose(run.policies[t], expected, atol=1e-9)
        assert stepped.predict(x) == run.predictions[t]
        assert run.losses[t] == (run.predictions[t] != y)
        stepped.learn(x, y)
        stepped = copy.deepcopy(stepped) if t % 5 == 0 else stepped
    assert stepped.certificate().loss == batched.certificate().loss == run.losses.sum()


def test_before_any_label_it_has_no_prediction():
    learner = sa.EStochAd()
    assert learner.predict([1.0]) is None
    assert learner.policy([1.0]).size == learner.predict_proba([1.0]).size == 0
    with pytest.raises(ValueError, match="infinite"):
        learner.predict([np.inf])


def test_loss_vectors_follow_the_order_of_classes():
    learner = sa.EStochAd(seed=0)
    learner.run([[0], [0], [0]], ["c", "a", "b"])
    learner.run(np.zeros((200, 1)), losses=np.tile([1, 0, 1], (200, 1)))
    assert learner.classes[learner.policy([0]).argmax()] == "b"
    fresh = sa.EStochAd()
    fresh.learn([0], losses=[0, 1, 1])
    assert fresh.classes == (0, 1, 2)


def test_text_and_gaps_read_the_same_from_every_container():
    sizes, colours = [1.5, None, 3.0, 4.0] * 20, ["red", "blue", None, "red", "é"] * 16
    y = [colour == "red" for colour in colours]
    columns = {"size": sizes, "colour": colours}
    expected = sa.EStochAd(seed=0).run(columns, y).probabilities
    for X in (
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
        pd.DataFrame(columns).astype({"colour": "category"}),
        pl.DataFrame(columns),
        pl.DataFrame(columns).cast({"colour": pl.Categorical}),
        [list(row) for row in zip(sizes, colours, strict=True)],
        [
            {"size": s and decimal.Decimal(s), "colour": c}
            for s, c in zip(sizes, colours, strict=True)
        ],
    ):
        assert sa.EStochAd(seed=0).run(X, y).probabilities.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([{"new": 1}, {"a": ["x", 0.5]}], [0, 7], "row 1: column 'a' is a list that holds 0.5"),
        ([{"new": 1}, {"a": 1}], [7, None], "row 1: the label None is a missing value"),
        ({"a": np.arange(1200)}, np.arange(1200) / 7, "row 1000: .* limit of 1,000 classes"),
        ([dict.fromkeys(range(100_001), 0)], [0], "row 0: it has over 100,000 keys"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [0], "two columns are named 'a'"),
        (pd.DataFrame({"a": [object()]}), [0], "not a number, text, time, list or dict"),
    ],
)
def test_a_refused_batch_adds_no_column_or_class(X, y, message):
    learner = sa.EStochAd()
    learner.learn({"a": 1}, 0)
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match=message):
        learner.run(X, y)
    assert pickle.dumps(learner) == before


def test_no_probability_rounds_above_one():
    X = np.random.default_rng(0).random((40, 3))
    for seed in range(30):
        learner = sa.EStochAd(seed=seed)
        run = learner.run(X, [0] * 40)
        assert max(run.probabilities.max(), run.policies.max(), *learner.predict_proba(X[0])) <= 1
