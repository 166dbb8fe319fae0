"""The paper's theorems, for a space that a researcher writes."""

import pickle

import numpy as np
import pytest

import stochad as sa
from stochad import games, sim


class Cuts:
    def __init__(self, cuts):
        self.cuts, self.size = cuts, len(cuts)

    def predict(self, Z):
        return Z[:, 0] >= self.cuts[:, None]


class Above:
    def grid(self, X):
        return Cuts(np.append(np.unique(X), np.inf))


class SearchedAbove(Above):
    def best_in_hindsight(self, X, losses):
        return sa.best_in_hindsight(sa.Thresholds(oriented=True), X, losses=losses).loss


class Exponents:
    def __init__(self, count):
        self.exponents, self.size = np.linspace(0, 4, count), count

    def predict(self, Z):
        return Z[:, 0] ** self.exponents[:, None]


class Powers:
    def grid(self, X):
        return Exponents(1 + 4 * int(np.sqrt(len(X))))


def test_a_regressor_plays_exponential_weights_on_the_user_s_grid(rng):
    x = rng.random(200)
    regressor = sa.EStochAdRegressor(Powers(), target_range=(0, 1), eta=0.7, known_inputs=x)
    values = Powers().grid(x).predict(x[:, None])
    totals = np.abs(values - x**2).cumsum(axis=1) - np.abs(values - x**2)
    expected = np.average(values, axis=0, weights=np.exp(-0.7 * totals))
    assert regressor.run(x, x**2).predictions == pytest.approx(expected)


@pytest.mark.parametrize("make", [sa.EStochAdRegressor, sa.EStochAdRegressor.paper])
def test_it_learns_is_saved_and_says_what_it_competes_with(make, rng):
    x, weights = rng.random(3000), rng.integers(2, size=3000)
    regressor = make(Powers(), target_range=(0, 1), seed=0)
    regressor.run(x, x**2, weights=weights)
    for model in (regressor, pickle.loads(pickle.dumps(regressor)), regressor.freeze()):
        assert model.predict_many([0.3, 0.8]) == pytest.approx([0.09, 0.64], abs=0.04)
    assert "against each epoch's grid of Powers()" in regressor.guarantee()
    assert "of the grid of Powers()" in regressor.leaders(1)[0][1]


def test_a_grid_that_predicts_no_number_changes_nothing():
    regressor = sa.EStochAdRegressor(Powers(), target_range=(0, 1))
    regressor.run([0.5] * 10, [0.5] * 10)
    with np.errstate(invalid="ignore"), pytest.raises(ValueError, match="finite numbers"):
        regressor.learn(-1.0, 0.5)
    assert regressor.rounds == 10


def test_its_regret_grows_as_a_root():
    learners = {"a": lambda seed: sa.EStochAdRegressor(Powers(), target_range=(0, 1), seed=seed)}

    def targets(t, x, prediction, rng):
        return x[0] ** 2 if rng.random() < 0.7 else float(prediction < 0.5)

    study = sim.simulate(
        learners, sim.Uniform(), targets, space=Powers(), rounds=8000, replicates=2
    )
    assert study.comparator == "grid"
    assert 0.2 < study.exponent("a") < 0.7


@pytest.mark.parametrize(
    ("space", "width"),
    [(sa.as_space(Above()), 1), (sa.Thresholds(), 1), (sa.Intervals(1), 1), (sa.Halfspaces(), 2)],
)
def test_a_pool_takes_a_prior(space, width, rng):
    X, losses = rng.random((30, width)), rng.random((30, 2))
    grid = space.grid(X[:8])
    prior = rng.random(grid.size) * (np.arange(grid.size) != 1)
    pool, totals = grid.pool(0.5, prior=prior), np.zeros(grid.size)
    for t, said in enumerate(grid.predict(X).T.astype(int)):
        pool.eta = eta = 0.5 if t < 20 else 3.0
        weights = prior * np.exp(-eta * totals)
        assert pool.mass(X[t]) == pytest.approx(np.bincount(said, weights, 2) / weights.sum())
        pool.charge(X[t], losses[t])
        totals += losses[t, said]
    assert pool.losses == pytest.approx(totals)
    for bad in (prior[1:], -prior, 0 * prior):
        with pytest.raises(ValueError, match="prior"):
            grid.pool(1, prior=bad)


def uniform(n, rng):
    return rng.random(n)


@pytest.mark.parametrize("space", [Above(), SearchedAbove()])
def test_a_game_is_played_on_it(space):
    match = games.play(lambda x: [[x, 0], [0, 1 - x]], 2000, inputs=uniform, space=space, seed=0)
    assert match.value == pytest.approx(1 / 6, abs=0.01)
    assert match.gaps[-1] < 0.05
    assert match.exact == isinstance(space, SearchedAbove)
