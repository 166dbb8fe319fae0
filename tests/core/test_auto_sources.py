"""Hashed weights and the nearest rows, against plain references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.sources import independent_gaussians, neighbours_vote

import stochad as sa
from stochad.lanes import auto


@pytest.fixture
def parameters(monkeypatch):
    def change(**changes):
        table = [(name, changes.get(name, value), *rest) for name, value, *rest in auto.TABLE]
        monkeypatch.setattr(auto, "TABLE", table)

    return change


def regressor_state(learner):
    return learner._saved_state()["loop"]["lane"]["lanes"][1]["lanes"][0]["model"]["sources"]


def test_the_additive_model_is_a_diagonal_kalman_filter(parameters):
    # With no splits the trees' estimate is the mean so far, and the model learns what that leaves.
    parameters(split_rows=10**6, additive_drift=1e-12, wild_spans=1e3, target_trees=1)
    rng = np.random.default_rng(0)
    rows = [(f"a{a}", f"b{b}") for a, b in rng.integers(0, 3, (60, 2))]
    y, learner, anchors = rng.normal(size=60), sa.EStochAdRegressor(loss="squared", seed=0), []
    for row, target in zip(rows, y, strict=True):
        tree = regressor_state(learner)["forest"]["trees"][0] if anchors else None
        anchors.append(2**24 * tree["sums"][0, 0] / tree["rows"][0] if tree else target)
        learner.learn(row, target)
    priors = {feature: 0.25 for row in rows for feature in row} | {"constant": 1.0}
    means = independent_gaussians([(*row, "constant") for row in rows], y - anchors, priors)
    expected = sorted(mean / priors[feature] ** 0.5 for feature, mean in means.items())
    found = 2**24 * regressor_state(learner)["additive"]["mean"]
    assert sorted(found) == pytest.approx(expected, abs=1e-5)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_with_few_rows_all_the_neighbours_vote(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(12, 5)) * [1, 1e6, 1e-6, 1, 1], np.arange(12) % 3
    learner, x = sa.EStochAd(classes=3, seed=0), X.mean(axis=0)
    learner.run(X, y)
    # A decision holds each class's 15 pieces of evidence, of which the vote is the last.
    values = np.frombuffer(bytes(learner.decide(x))[56:-4])
    expected = np.log(neighbours_vote(x, X, y, 3, 5.0) + 0.03 / 3)
    start = np.abs(values - expected[0]).argmin()
    trees_agree = learner.predict_proba(x).max() > 0.95
    assert trees_agree or values[start : start + 31 : 15] == pytest.approx(expected, abs=1e-6)
