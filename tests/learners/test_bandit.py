import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import learner as reference

import stochad as sa

SPACES = [sa.Thresholds(), sa.Intervals(), sa.Stumps(), sa.Halfspaces("grid")]


def stream(space, actions, seed, rounds=40):
    rng = np.random.default_rng(seed)
    width = 2 if isinstance(space, sa.Stumps | sa.Halfspaces) else 1
    return rng, rng.random((rounds, width)), rng.random((rounds, actions))


@given(st.sampled_from(SPACES), st.integers(2, 3), st.booleans(), st.integers(0, 999))
def test_each_round_matches_the_reference(space, actions, paper, seed):
    _, X, losses = stream(space, actions, seed)
    make = sa.BanditEStochAd.paper if paper else sa.BanditEStochAd
    run = make(space, actions, seed=seed).run(X, losses)
    chosen = np.arange(len(X)), run.predictions
    expected = reference.bandit(space, X, actions, chosen[1], run.losses, run.probabilities, paper)
    np.testing.assert_allclose(run.policies, expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(run.probabilities, expected[chosen], rtol=0, atol=1e-9)
    assert run.losses.tolist() == losses[chosen].tolist()


@given(st.sampled_from(SPACES), st.booleans(), st.integers(0, 999))
def test_logged_feedback_matches_the_reference(space, paper, seed):
    rng, X, losses = stream(space, 3, seed)
    tried, chances = rng.integers(0, 3, len(X)), 10 ** rng.uniform(-3, 0, len(X))
    make = sa.BanditEStochAd.paper if paper else sa.BanditEStochAd
    bandit, policies = make(space, ["a", "b", "c"], loss_range=(-5, 5)), []
    for x, action, loss, chance in zip(X, tried, losses[:, 0], chances, strict=True):
        policies.append(bandit.policy(x))
        bandit.learn(x, "abc"[action], 10 * loss - 5, chance)
    expected = reference.bandit(space, X, 3, tried, losses[:, 0], chances, paper)
    np.testing.assert_allclose(policies, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("space", [sa.Stumps(), sa.Auto()], ids=repr)
def test_it_never_sees_a_loss_that_it_did_not_choose(space):
    rng, X, losses = stream(sa.Stumps(), 3, 0, 300)
    run = sa.BanditEStochAd(space, 3, seed=0).run(X, losses)
    others = rng.random(losses.shape)
    others[np.arange(300), run.predictions] = run.losses
    again = sa.BanditEStochAd(space, 3, seed=0).run(X, others)
    assert again.policies.tolist() == run.policies.tolist()


@pytest.mark.parametrize("space", [sa.Thresholds(), sa.Auto()], ids=repr)
def test_it_learns_from_late_and_shuffled_feedback(space):
    rng = np.random.default_rng(1)
    bandit = sa.BanditEStochAd(space, seed=0)
    for _ in range(60):
        waiting = [(x, *bandit.choose(x)) for x in rng.random(50)]
        rng.shuffle(waiting)
        for x, action, probability in waiting:
            bandit.learn(x, action, float(action != (x > 0.5)), probability)
    assert min(bandit.policy(0.1)[0], bandit.policy(0.9)[1]) > 0.9


def test_choose_gives_the_true_probability():
    bandit = sa.BanditEStochAd.paper(sa.Thresholds(), 3, seed=2)
    bandit.run(*stream(sa.Thresholds(), 3, 2, 100)[1:])
    policy, choices = bandit.policy(0.5), [bandit.choose(0.5) for _ in range(20_000)]
    assert all(probability == policy[action] for action, probability in choices)
    np.testing.assert_allclose(np.bincount([c[0] for c in choices]) / 20_000, policy, atol=0.015)


@pytest.mark.parametrize("space", SPACES, ids=repr)
def test_a_tiny_logged_probability_leaves_a_distribution(space):
    bandit = sa.BanditEStochAd.paper(space)
    for t in range(40):
        bandit.learn(t % 7, t % 2, 1, 5e-324)
        assert bandit.policy(3).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("feedback", "message"),
    [
        ((2, 0.5, 0.5), "unknown action 2"),
        (([0], 0.5, 0.5), "not hashable"),
        ((0, 1.1, 0.5), "outside the range"),
        ((0, np.nan, 0.5), "not a number"),
        ((0, "1", 0.5), "not a number"),
        ((0, 0.5, 0), r"must be in \(0, 1\]"),
        ((0, 0.5, 1.01), r"must be in \(0, 1\]"),
        ((0, 0.5, np.nan), r"must be in \(0, 1\]"),
        ((0, 0.5, None), r"must be in \(0, 1\]"),
    ],
)
def test_bad_feedback_is_explained_and_changes_nothing(feedback, message):
    bandit = sa.BanditEStochAd(sa.Thresholds())
    bandit.learn(0.5, 0, 0.5, 1)
    before = pickle.dumps(bandit)
    with pytest.raises(ValueError, match=f"row 1: .*{message}"):
        bandit.learn(0.5, *feedback)
    assert pickle.dumps(bandit) == before
