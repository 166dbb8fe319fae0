"""The certificate that needs no assumption, and the half-hinge lane on stumps."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.cooling import best_on_one_column
from reference.linear import half_hinge
from reference.stumps import bin_paths, least_loss

import stochad as sa
from stochad._core.loop import Loop
from stochad.guarantees import ledger
from stochad.lanes.hinge import StumpsHingeLane


def floor_of(learner):
    certificate = learner.certificate()
    assert certificate.sure
    return certificate.loss - certificate.regret_bound


@given(st.integers(0, 2**32), st.integers(1, 120), st.integers(2, 4), st.booleans(), st.booleans())
def test_no_stump_loses_less_than_is_certified(seed, rows, classes, ordered, weighted):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, rng.integers(2, 200), (rows, 2)).astype(float)
    X = np.sort(X, axis=0) if ordered else X
    X[rng.random(X.shape) < 0.1] = np.nan
    losses, weights = rng.random((rows, classes)), 5 * rng.random(rows) if weighted else None
    learner = sa.EStochAd(classes=classes, seed=0)
    run = learner.run(X, losses=losses, weights=weights)
    weights = np.ones(rows) if weights is None else weights
    assert learner.certificate().loss == pytest.approx(run.losses @ weights)
    assert losses.min(axis=1) @ weights - 1e-9 <= floor_of(learner)
    assert floor_of(learner) <= least_loss(X, losses * weights[:, None]) + 1e-9


@pytest.mark.parametrize("space", [sa.Auto(), sa.Stumps(), sa.Thresholds(), sa.Thresholds(True)])
@pytest.mark.parametrize("order", ["shuffled", "rising"])
def test_it_is_within_two_percent_of_the_rounds(space, order):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 1))
    X = np.sort(X, axis=0) if order == "rising" else X
    y = ((X[:, 0] < 0.3) ^ (rng.random(len(X)) < 0.2)).astype(int)
    learner = sa.EStochAd(space, 2, seed=0)
    learner.run(X, y)
    exact = least_loss(X, 1 - np.eye(2)[y], getattr(space, "oriented", False))
    assert exact - 0.02 * len(X) <= floor_of(learner) <= exact


def test_it_shows_by_how_much_auto_beats_every_stump():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    learner = sa.EStochAd(seed=0)
    learner.run(X, X[:, 0] * X[:, 1] > 0)
    assert learner.certificate().regret_bound < -1500


def test_late_columns_and_classes_are_covered():
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))
    X[:200, 1] = np.nan
    y = np.where(X[:, 1] > 0.3, 2, rng.integers(0, 2, 600))
    learner = sa.EStochAd(seed=0)
    learner.run([{"a": a, "b": b} if b == b else {"a": a} for a, b in X], y)
    exact = least_loss(X, 1 - np.eye(3)[y])
    assert exact - 12 <= floor_of(learner) <= exact


def test_its_slack_grows_as_the_root_of_the_rounds():
    rng, rounds = np.random.default_rng(0), 2**20
    x = rng.random(rounds)
    y = (x > 0.37) ^ (rng.random(rounds) < 0.4)
    learner = sa.EStochAd(sa.Thresholds(), seed=0, history=2**10)
    learner.run(x, y)
    assert 0 <= sa.best_in_hindsight(sa.Thresholds(), x, y).loss - floor_of(learner) < rounds**0.5


@given(st.integers(0, 2**32), st.integers(1, 120), st.integers(2, 4))
def test_it_is_exact_for_rules_on_a_column_of_categories(seed, rows, classes):
    rng = np.random.default_rng(seed)
    codes, losses = rng.integers(6, size=(rows, 2)), rng.random((rows, classes))
    learner = sa.EStochAd(classes=classes, seed=0)
    learner.run(np.array(list("uvwxyz"), object)[codes], losses=losses)
    assert floor_of(learner) == pytest.approx(best_on_one_column(codes, losses))
    assert floor_of(pickle.loads(pickle.dumps(learner))) == floor_of(learner)


def test_a_column_with_too_many_categories_is_named():
    learner = sa.EStochAd(seed=0)
    learner.run({"user": [f"u{row}" for row in range(1100)]}, np.arange(1100) % 2)
    assert "It leaves out 'user'" in str(learner.certificate())


@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(2, 3), st.integers(1, 40))
def test_no_halfspace_loses_less_than_is_certified(seed, width, classes, history):
    rng = np.random.default_rng(seed)
    X, losses = np.sort(rng.normal(size=(30, width)), axis=0), rng.random((30, classes))
    learner = sa.EStochAd(sa.Halfspaces(), classes, seed=0, history=history)
    for rows in (slice(0, 11), slice(11, 30)):
        learner.run(X[rows], losses=losses[rows])
        certificate = learner.certificate()
    exact = sa.best_in_hindsight(sa.Halfspaces(), X, losses=losses).loss
    floor = certificate.loss - certificate.regret_bound
    assert floor == pytest.approx(exact) if history >= 30 else floor <= exact + 1e-9


@pytest.mark.parametrize("width", [1, 2, 3])
def test_for_halfspaces_it_is_within_one_percent_of_the_rounds(width):
    rng = np.random.default_rng(width)
    X, wrong = rng.normal(size=(9000, width)), rng.random(9000) < 0.1
    learner = sa.EStochAd(sa.Halfspaces(), seed=0, max_experts=1000)
    learner.run(X, (X.sum(axis=1) > 0.3) ^ wrong)
    assert wrong.sum() - 90 <= floor_of(learner) <= wrong.sum()
    assert floor_of(pickle.loads(pickle.dumps(learner))) == floor_of(learner)


def test_a_learner_that_never_asks_never_searches(monkeypatch):
    monkeypatch.setattr(ledger, "best_halfspace", lambda *_, **__: pytest.fail("it searched"))
    X = np.random.default_rng(0).normal(size=(5000, 3))
    learner = sa.EStochAd(sa.Halfspaces(), seed=0)
    learner.run(X, X[:, 0] > 0)
    assert pickle.loads(pickle.dumps(learner)).freeze().rounds == 5000


@pytest.mark.parametrize("classes", [2, 4])
def test_the_half_hinge_lane_on_stumps_is_its_twin(classes):
    rng = np.random.default_rng(classes)
    X, losses = rng.normal(size=(300, 3)), rng.random((300, classes))
    X[100::7, 1] = np.nan
    loop = Loop(0)
    loop.attach(StumpsHingeLane(3, classes, 1.5, 64), None)
    policies = loop.run(X, losses, np.full(300, -1))[1]
    cuts = np.sort(X[:64], axis=0)[2::2].T
    assert policies[:64] == pytest.approx(np.full((64, classes), 1 / classes))
    assert policies[64:] == pytest.approx(half_hinge(bin_paths(X[64:], cuts), losses[64:], 1.5))


def test_auto_states_the_half_hinge_bound():
    learner = sa.EStochAd(seed=0)
    learner.run(np.eye(3), [0, 1, 0])
    assert "half the hinge loss of any sum u of stumps on 31 fixed cuts" in learner.guarantee()
    assert "scaled to [0, 1], and need each label before the next" in learner.guarantee()
