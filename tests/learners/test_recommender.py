import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import stochad as sa


def clicks(recommender, rounds, features=True, sign=1, seed=0, live=300):
    """The click rate in the second half. A user likes items on their own side; chance gets 0.2."""
    rng, earned = np.random.default_rng(seed), []
    sides = np.random.default_rng(0).normal(size=live + rounds).tolist()
    for t in range(rounds):
        ids = (rng.choice(live, 5, replace=False) + t // 5 * features).tolist()
        x, offer = (
            {"side": rng.normal()},
            {i: {"side": 100 + sides[i]} for i in ids} if features else ids,
        )
        item, probability = recommender.choose(x, offer)
        earned.append(expit(-2 + 2 * sign * x["side"] * sides[item]))
        recommender.learn(x, item, rng.random() < earned[-1], probability, offer)
    return np.mean(earned[rounds // 2 :])


def test_it_learns_products_of_features_on_items_that_come_and_go():
    assert clicks(sa.Recommender(seed=0), 3000) > 0.35


def test_it_learns_items_that_have_only_ids():
    assert clicks(sa.Recommender(seed=0), 4000, features=False, live=20) > 0.3


def test_it_follows_a_switch_of_taste():
    recommender = sa.Recommender(seed=0)
    clicks(recommender, 4000)
    assert clicks(recommender, 3000, sign=-1, seed=1) > 0.33


def test_its_first_steps_are_a_logistic_kalman_filter():
    # With no features the four models agree: an intercept of variance 4, and an id's of 0.2.
    recommender = sa.Recommender(seed=0)
    recommender.learn(None, "a", 1, 1, ["a"])
    step, noise = 0.5 / (1 + 4.2 / 4), 0.25
    variances = np.array([0.2 - 0.2**2 / 4 / (1 + 4.2 / 4), 0.2])
    rewards = expit(step * np.array([4.2, 4]))
    hopes = rewards + rewards * (1 - rewards) * np.sqrt(variances)
    other = 1 / (2 + 3 * np.sqrt(2 / noise) * (hopes[0] - hopes[1]))
    assert recommender.policy(None, ["a", "b"]) == pytest.approx([1 - other, other], abs=1e-5)


@pytest.mark.parametrize("experts", [[], [lambda x, items: {1: 0.5, 2: 0.5}]])
def test_its_probabilities_are_the_true_ones(experts):
    recommender = sa.Recommender(seed=0, experts=experts)
    for item in [1, 2, 3, 3, 3]:
        recommender.learn(None, item, item == 3, 0.5, [1, 2, 3])
    policy, draws = recommender.policy(None, [1, 2, 3]), []
    for _ in range(5000):
        item, probability = recommender.choose(None, [1, 2, 3])
        assert probability == policy[item - 1]
        draws.append(item - 1)
    assert np.bincount(draws) / 5000 == pytest.approx(policy, abs=0.025)


cells = st.none() | st.floats(allow_infinity=False) | st.text(max_size=9) | st.dates()


@given(st.lists(st.tuples(st.lists(cells, max_size=3), cells, st.floats(-5, 5)), max_size=12))
def test_any_cells_give_a_distribution(rounds):
    recommender = sa.Recommender(seed=0, reward_range=(-5, 5))
    for x, feature, reward in rounds:
        recommender.learn(x, "a", reward, 0.5, offer := {"a": [feature], "b": None})
        policy = recommender.policy(x, offer)
        assert policy.sum() == pytest.approx(1)
        assert policy.min() > 0


def test_it_comes_to_follow_an_expert_who_knows_more():
    def knows(x, items):
        return int(x * 1e6) % 4

    recommender, earned = sa.Recommender(seed=0, experts=[lambda x, items: 0, knows]), []
    for x in np.random.default_rng(0).random(1500):
        item, probability = recommender.choose(x, range(4))
        earned.append(item == knows(x, None))
        recommender.learn(x, item, earned[-1], probability, range(4))
    assert np.mean(earned[500:]) > 0.95


def test_checkpoints_and_frozen_models(tmp_path):
    recommender, offer = sa.Recommender(seed=0), {i: {"side": 100 + i / 3} for i in range(-3, 3)}
    clicks(recommender, 300)
    recommender.save(tmp_path / "model")
    recommender.freeze().save(tmp_path / "frozen")
    frozen = sa.load(tmp_path / "frozen")
    expected = recommender.scores({"side": 1.5}, offer)
    assert frozen.scores({"side": 1.5}, offer) == pytest.approx(expected, rel=0.01)
    assert frozen.choose(None, offer)[0] in offer
    assert clicks(sa.load(tmp_path / "model"), 100, seed=1) == clicks(recommender, 100, seed=1)
    assert "No regret bound is proved" in recommender.guarantee()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"items": []}, "1 to 10,000 items, not 0"),
        ({"items": range(10_001)}, "not 10,001"),
        ({"items": ["a", "b", "a"]}, "'a' is offered twice"),
        ({"items": "ab"}, "must be a list"),
        ({"items": {"a": {"size": np.inf}}}, "'size' of the item 'a' is infinite"),
        ({"x": [1, object()]}, "feature 1 of the context"),
        ({"item": "z"}, "'z' was not among"),
        ({"reward": 2}, "see reward_range="),
        ({"reward": np.nan}, "the reward is nan"),
        ({"probability": 0}, "must be in"),
    ],
)
def test_bad_input_changes_nothing(changes, words):
    recommender = sa.Recommender(seed=0)
    good = {"x": [1], "item": "a", "reward": 1, "probability": 0.5, "items": ["a", "b"]}
    recommender.learn(**good)
    before = pickle.dumps(recommender)
    with pytest.raises(ValueError, match=words):
        recommender.learn(**good | changes)
    assert pickle.dumps(recommender) == before
