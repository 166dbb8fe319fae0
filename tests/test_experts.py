import pickle

import numpy as np
import pandas as pd
import pytest
from river import linear_model, neighbors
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
