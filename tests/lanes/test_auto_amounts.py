"""Targets as they really come: rare, heavy-tailed, mistyped, trending, or given twice."""

import numpy as np
import pytest

import stochad as sa


def regressor(loss="squared"):
    return sa.EStochAdRegressor(loss=loss, seed=0)


def test_mostly_zero_amounts_add_up_and_have_a_median_of_zero(rng):
    X = rng.random((30_000, 3))
    y = (rng.random(30_000) < 0.2 * X[:, 0]) * rng.gamma(2, 50, 30_000)
    assert regressor().run(X, y).predictions.sum() == pytest.approx(y.sum(), rel=0.04)
    assert regressor("absolute").run(X, y).losses.sum() < 1.01 * y.sum()


@pytest.mark.parametrize("place", [0, 5, 500])
def test_one_wild_target_is_soon_forgotten(rng, place):
    X = rng.normal(size=(3000, 2))
    y = X.sum(axis=1)
    y[place] = 1e7
    assert np.abs(regressor().run(X, y).predictions - y)[-500:].mean() < 1


def test_a_frozen_model_follows_a_straight_trend(rng):
    day = np.arange(2300.0)
    y = 100 - 0.3 * day + rng.normal(size=2300)
    learner = regressor()
    learner.run(day[:2000], y[:2000])
    assert np.abs(learner.freeze().predict_many(day[2000:]) - y[2000:]).mean() < 3


@pytest.mark.parametrize("gaps_learned", [0, 1])
def test_a_gap_counts_as_a_usual_value_when_the_cold_lane_leads(gaps_learned):
    X = np.random.default_rng(0).normal(100, 5, (8000, 2))
    y = X @ [1.0, -1.0]
    X[:gaps_learned, 0] = np.nan
    learner = sa.EStochAdRegressor(loss="squared", seed=0)
    learner.run(X, y)
    assert learner.predict([np.nan, 100]) == pytest.approx(0, abs=1)  # the targets span 55
    assert gaps_learned or learner.leaders(1)[0][1].startswith("cold")


def test_a_first_gap_counts_as_a_usual_value(rng):
    X = 100 + rng.normal(size=(2000, 2))
    learner = regressor()
    learner.run(X, 3 * X[:, 0] + 100 + (X[:, 1] - 100) ** 2)
    assert learner.predict([None, 100]) == pytest.approx(400, abs=1)


def test_more_passes_do_not_make_it_sure_of_noise(rng):
    X, y = rng.random((1500, 3)), rng.integers(2, size=1500)
    learner = sa.EStochAd(seed=0)
    for _ in range(5):
        learner.run(X[:1000], y[:1000])
    chances = learner.freeze().predict_proba_many(X[1000:])[np.arange(500), y[1000:]]
    assert -np.log(chances).mean() < 0.75


@pytest.mark.parametrize(("shift", "expected"), [(10, "old"), (0, "new")])
def test_a_frozen_model_keeps_an_absent_class_unless_another_took_its_place(rng, shift, expected):
    X = rng.normal(size=(3000, 2))
    y = np.where(X[:, 1] > 0, "other", np.repeat(["old", "new"], 1500))
    X[1500:, 0] += shift
    learner = sa.EStochAd(seed=0)
    learner.run(X, y)
    model = learner.freeze()
    assert model.predict_proba([0, -1])[model.classes.index(expected)] > 0.8
