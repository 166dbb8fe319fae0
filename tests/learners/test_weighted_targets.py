"""Every row counts for its weight."""

import pickle

import numpy as np
import pytest

import stochad as sa

RNG = np.random.default_rng(0)
X = RNG.random(3000)
IS_HIGH = RNG.random(3000) < 0.5
SPACES = [sa.Auto(), sa.Linear(), sa.Monotone(), sa.Finite([lambda x, v=v: v for v in range(11)])]


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
@pytest.mark.parametrize("warm", [False, True])
def test_a_regressor_learns_the_weighted_mean(space, warm):
    learner = sa.EStochAdRegressor(space, (0, 10), "squared", warm=warm, seed=0)
    learner.run(X, 10.0 * IS_HIGH, weights=np.where(IS_HIGH, 4, 1))
    assert learner.predict_many(X).mean() == pytest.approx(8, abs=0.6)


def test_one_heavy_row_does_not_silence_the_rest():
    y, errors = np.sin(12 * X) + 0.1 * RNG.normal(size=3000), []
    for weights in (None, np.where(np.arange(3000) == 10, 1000, 1)):
        learner = sa.EStochAdRegressor(seed=0)
        errors.append(learner.run(X, y, weights=weights).losses[1000:].mean())
        assert pickle.loads(pickle.dumps(learner)).predict(0.3) == learner.predict(0.3)
    assert errors[1] < 1.15 * errors[0]


@pytest.mark.parametrize("space", SPACES[:3], ids=lambda space: type(space).__name__)
def test_a_row_of_no_weight_teaches_nothing(space):
    weights, answers = np.arange(3000) != 1000, []
    for wild in (0.0, 1e9):
        learner = sa.EStochAdRegressor(space, seed=0)
        learner.run(X, np.where(weights, X, wild), weights=weights)
        answers.append(learner.predict_many(X).tolist())
    assert answers[0] == answers[1]


@pytest.mark.parametrize("kind", [sa.EStochAd, sa.EStochAdRegressor])
def test_weights_that_fade_to_nothing_give_finite_answers(kind):
    learner = kind(seed=0)
    run = learner.run(X, 1.0 * (X > 0.5), weights=0.7 ** np.arange(3000)[::-1])
    assert np.isfinite(getattr(run, "probabilities", run.losses)).all()
    assert pickle.loads(pickle.dumps(learner)).predict(0.95) > 0.5
