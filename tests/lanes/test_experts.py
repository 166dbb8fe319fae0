import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import linear_model, neighbors, optim
from scipy.sparse import csr_array
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB

import stochad as sa

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 6))
Y = np.where(X.sum(axis=1) > 0, "up", "down")


def oracle(x):
    return "up" if sum(x.values() if isinstance(x, dict) else x) > 0 else "down"


@pytest.mark.parametrize("space", [sa.Stumps(), sa.Auto()], ids=repr)
def test_it_does_about_as_well_as_its_best_expert(space):
    learner = sa.EStochAd(space, ["down", "up"], experts=[lambda x: "up", oracle], seed=0)
    assert learner.run(X, Y).expected_losses.sum() < 10
    assert "expert 1 (oracle)" in learner.leaders(1)[0][1]


def test_a_bandit_and_a_regressor_follow_their_best_expert():
    bandit = sa.BanditEStochAd(sa.Stumps(), ["down", "up"], experts=[oracle], seed=0)
    losses = (Y[:, None] != np.array(["down", "up"])).astype(float)
    assert bandit.run(X, losses).losses[200:].mean() < 0.1
    model = LinearRegression().fit(X[:50], X[:50].sum(axis=1))
    regressor = sa.EStochAdRegressor(experts=[model], seed=0)
    assert regressor.run(X, X.sum(axis=1)).losses[50:].mean() < 0.01


def test_a_river_model_is_trained_as_it_would_be_alone():
    mixed, alone, rows = linear_model.LogisticRegression(), linear_model.LogisticRegression(), []
    mistakes = 0
    for x, y in zip(X, Y == "up", strict=True):
        rows.append(dict(zip("abcdef", x, strict=True)))
        mistakes += alone.predict_one(rows[-1]) != y
        alone.learn_one(rows[-1], bool(y))
    run = sa.EStochAd(sa.Stumps(), [False, True], experts=[mixed]).run(rows, Y == "up")
    assert mixed.weights == alone.weights
    assert run.expected_losses.sum() < mistakes + 10


@pytest.mark.parametrize(
    "model",
    [
        SGDClassifier(random_state=0),
        GaussianNB(),
        LogisticRegression().fit(pd.DataFrame(X, columns=list("abcdef")), Y),
        neighbors.KNNClassifier(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_models_of_both_libraries_help_and_survive_pickling(model):
    frame = pd.DataFrame(X, columns=list("abcdef"))[:200]
    learner = sa.EStochAd(sa.Stumps(), ["down", "up"], experts=[model], seed=0)
    alone = sa.EStochAd(sa.Stumps(), ["down", "up"], seed=0).run(frame, Y[:200])
    assert learner.run(frame, Y[:200]).expected_losses.sum() < 0.7 * alone.expected_losses.sum()
    assert pickle.loads(pickle.dumps(learner)).policy(X[0]) == pytest.approx(learner.policy(X[0]))


def test_experts_see_text_and_may_name_a_class_that_has_not_appeared():
    rows = [{"word": str(n % 150), "n": None} for n in range(150)]
    labels = ["low" if n < 100 else "high" for n in range(150)]
    learner = sa.EStochAd(experts=[lambda x: "high" if int(x["word"]) >= 50 else "never"])
    assert learner.run(rows, labels).classes == ("high", "low")


def test_a_failing_expert_leaves_the_learner_as_it_was():
    learner = sa.EStochAd(sa.Stumps(), experts=[lambda x: int(x[0])])
    learner.run([[0], [1], [0]], [0, 1, 0])
    before = learner.policy([1])
    with pytest.raises(ValueError, match=r"expert 0 .* unknown label 7"):
        learner.learn([7], 1)
    assert learner.rounds == 3
    assert learner.policy([1]).tolist() == before.tolist()


@pytest.mark.parametrize(
    ("experts", "message"),
    [
        ([LogisticRegression()], "fit it first"),
        ([SGDClassifier()], "pass classes="),
        ([GaussianNB], "is a class"),
        (oracle, "must be a list"),
    ],
)
def test_unusable_experts_are_refused_at_once(experts, message):
    with pytest.raises(ValueError, match=message):
        sa.EStochAd(experts=experts)


OWN_CELLS = {"id": [2**60 + 1, 7, None], "flag": [True, False, True], "word": ["b", None, "a"]}
OWN_ROWS = [dict(zip(OWN_CELLS, row, strict=True)) for row in zip(*OWN_CELLS.values(), strict=True)]


@pytest.mark.parametrize(
    "table",
    [
        OWN_CELLS,
        OWN_ROWS,
        pl.DataFrame(OWN_CELLS),
        pd.DataFrame(OWN_CELLS | {"id": pd.array(OWN_CELLS["id"], "Int64")}, index=[5, 3, 1]),
        None,
    ],
    ids=["columns", "dicts", "polars", "pandas", "steps"],
)
def test_an_expert_gets_the_users_own_cells_in_their_order(table):
    seen = []
    learner = sa.EStochAd(classes=2, experts=[seen.append])
    if table is None:
        for row in OWN_ROWS:
            learner.learn(row, 0)
    else:
        learner.run(table, [0, 0, 0])
    expected = [{k: math.nan if v is None else v for k, v in row.items()} for row in OWN_ROWS]
    assert repr(seen) == repr(expected)


def test_an_expert_gets_arrays_of_the_users_own_type_and_columns_not_yet_learned():
    seen = []
    for rows in (np.ones((2, 2), np.float32), [[1, 2]] * 2, [[2**60 + 1, 0.5]] * 2):
        sa.EStochAd(classes=2, experts=[seen.append]).run(rows, [0, 1])
    assert [row.dtype for row in seen[::2]] == [np.float32, np.int64, object]
    learner = sa.EStochAd(classes=2, experts=[seen.append])
    learner.learn({"a": 1}, 0)
    learner.predict({"a": 2, "b": 3})
    assert seen[-1] == {"a": 2, "b": 3}


def test_an_expert_is_asked_at_each_prediction_and_scored_on_what_it_said():
    answers = iter([0, 0, 1])
    learner = sa.EStochAd(sa.Stumps(), experts=[lambda x: next(answers)])
    learner.learn([0.0], 0)
    assert learner.policy([0.0])[1] < learner.policy([0.0])[1]
    learner.learn([0.0], 1)  # a fourth question would raise StopIteration
    assert learner.rounds == 2


def binary_run(space, classes, negative, positive):
    model = linear_model.LogisticRegression(optim.SGD(0.5))
    learner = sa.EStochAd(space, classes, experts=[model], seed=0)
    return learner.run(X, [positive if y == "up" else negative for y in Y]), model


@pytest.mark.parametrize("labels", [(-1, 1), ("down", "up"), (2, 1)])
def test_a_binary_river_model_serves_any_two_labels(labels):
    plain, alone = binary_run(sa.Stumps(), (0, 1), 0, 1)
    run, model = binary_run(sa.Stumps(), labels, *labels)
    assert model.weights == alone.weights
    assert run.losses.tolist() == plain.losses.tolist()
    discovering = binary_run(sa.Auto(), None, *labels)[1]
    assert discovering.weights == pytest.approx(alone.weights, abs=0.5)


def test_a_mismatch_of_classes_or_columns_is_named():
    with pytest.raises(ValueError, match="is a binary model, but there are 3 classes"):
        binary_run(sa.Stumps(), 3, 0, 1)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = LogisticRegression().fit(frame, Y)
    for table in (frame.drop(columns="c"), frame.add_prefix("x").to_dict("records")):
        with pytest.raises(ValueError, match=r"fitted on a column '[ac]', which X lacks"):
            sa.EStochAd(classes=["down", "up"], experts=[model]).run(table, Y)
    with pytest.warns(UserWarning, match="keeps predicting an unknown label 'down'"):
        sa.EStochAd(experts=[model]).run(frame, Y == "up")


def test_a_frozen_model_is_not_trained_and_a_float32_one_is():
    model = SGDClassifier(random_state=0).fit(X.astype(np.float32), Y)
    before = model.coef_.copy()
    sa.EStochAd(experts=[FrozenEstimator(model)]).run(X[:40].astype(np.float32), Y[::-10])
    assert np.array_equal(model.coef_, before)
    sa.EStochAd(experts=[model]).run(X[:40].astype(np.float32), Y[::-10])
    assert not np.array_equal(model.coef_, before)


def test_a_fitted_model_that_cannot_go_on_learning_is_used_as_it_is():
    model = SGDClassifier(class_weight="balanced", random_state=0).fit(X, Y)
    learner = sa.EStochAd(sa.Stumps(), ["down", "up"], experts=[model], seed=0)
    with pytest.warns(UserWarning, match="used but not trained: "):
        assert learner.run(X, Y).losses.mean() < 0.1


def test_a_model_that_fails_to_learn_leaves_the_round_unplayed():
    class Brittle(linear_model.LogisticRegression):
        def learn_one(self, x, y):
            if x[0] == 2:
                raise ArithmeticError

    learner = sa.EStochAd(classes=2, experts=[Brittle()], seed=0)
    with pytest.raises(ArithmeticError):
        learner.run([[0], [1], [2], [3]], [0, 1, 1, 0])
    twin = sa.EStochAd(classes=2, experts=[Brittle()], seed=0)
    twin.run([[0], [1]], [0, 1])
    assert pickle.dumps(learner._saved_state()) == pickle.dumps(twin._saved_state())


@pytest.mark.parametrize("space", [None, sa.Linear()])
def test_a_specialist_in_targets_is_followed_where_it_speaks(space, rng):
    truth, speaks = rng.normal(50, 10, 3000), rng.random(3000) < 0.5
    rough, sharp = truth + rng.normal(0, 2, 3000), truth + rng.normal(0, 0.1, 3000)
    experts = [lambda x: rough[int(x[0])], lambda x: sharp[int(x[0])] if x[1] else None]
    regressor = sa.EStochAdRegressor(space, experts=experts, seed=0)
    errors = np.abs(regressor.run(np.c_[np.arange(3000), speaks], truth).predictions - truth)
    assert errors[1500:][speaks[1500:]].mean() < 0.3
    assert errors[1500:][~speaks[1500:]].mean() < 2


@pytest.mark.parametrize("delay", [0, 20])
def test_a_specialist_in_labels_is_scored_only_where_it_speaks(delay, rng):
    y, speaks = rng.integers(2, size=3000), rng.random(3000) < 0.2
    rough = y ^ (rng.random(3000) < 0.25)
    experts = [lambda x: rough[int(x[0])], lambda x: y[int(x[0])] if x[1] else None]
    learner = sa.EStochAd(sa.Stumps(), experts=experts, seed=0)
    run = learner.run(np.c_[np.arange(3000), speaks], y, delay=delay)
    later, said = np.arange(3000) > 1000, run.probabilities[np.arange(3000), y]
    assert run.expected_losses[later & speaks].mean() < 0.01
    assert run.expected_losses[later & ~speaks].mean() < 0.28
    assert said[later & speaks].mean() > 0.95
    assert said[later & ~speaks].mean() > 0.57  # the best is 0.625, and a guess has 0.5


def test_a_model_that_was_fitted_on_a_sparse_matrix_is_given_one(rng):
    linear = pytest.importorskip("sklearn.linear_model")
    dense = 1.0 * (rng.random((300, 100)) < 0.2)
    X, y = csr_array(dense), dense[:, 7] > 0
    learner = sa.EStochAd(experts=[linear.LogisticRegression(C=100).fit(X, y)], seed=0)
    assert learner.run(X, y).losses.mean() < 0.05
    assert [learner.predict(X[[row]]) for row in range(20)] == y[:20].tolist()


def test_a_model_that_lists_spaces_as_underscores_gets_its_columns(rng):
    class Renaming:
        feature_names_in_ = ("age", "hours_per_week")

        def fit(self):
            return self

        def predict(self, frame):
            return frame["hours per week"] % 2

    pytest.importorskip("pandas")
    rows = [{"age": 1, "hours per week": hours} for hours in rng.integers(10**6, size=300).tolist()]
    y = [row["hours per week"] % 2 for row in rows]
    assert sa.EStochAd(experts=[Renaming()], seed=0).run(rows, y).losses[100:].mean() < 0.05
