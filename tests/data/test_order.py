"""Which orders of rows are taken to be no accident."""

import math
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stochad.compat.sklearn import Classifier, Regressor
from stochad.data.order import Runs, Trend, shuffler


def shuffles_that_give_it(values):
    same = math.prod(map(math.factorial, Counter(values).values()))
    return same / math.factorial(len(values))


@given(st.lists(st.integers(0, 6), max_size=60), st.sampled_from([1, -1, 0]), st.integers(1, 9))
def test_sorted_means_that_a_shuffle_would_hardly_give_it(values, direction, parts):
    values = sorted(values)[::direction] if direction else values
    trend, runs = Trend(), Runs()
    for part in np.array_split(np.array(values, float), parts):
        trend.add(part)
        runs.add(part.tolist())
    chance = shuffles_that_give_it(values)
    is_monotone = values in (sorted(values), sorted(values, reverse=True))
    assert trend.is_sorted == (is_monotone and chance < 1e-9)
    if is_monotone:
        assert runs.is_sorted == (chance * math.factorial(len(set(values))) < 1e-9)


def test_fit_shuffles_a_sorted_table_and_partial_fit_does_not():
    X = np.random.default_rng(0).normal(size=(900, 3))
    score = X[:, 0] + 0.3 * X[:, 1]
    order = np.argsort(score[:600])
    assert Classifier(random_state=0).fit(X[order], score[order] > 0).score(X, score > 0) > 0.93
    shuffled = shuffler(0).random(600).argsort()
    X, y = X[order], score[order]
    fitted = Regressor(random_state=0).fit(X, y).predict(X).tolist()
    assert (
        fitted
        == Regressor(random_state=0).partial_fit(X[shuffled], y[shuffled]).predict(X).tolist()
    )
    assert fitted != Regressor(random_state=0).partial_fit(X, y).predict(X).tolist()
