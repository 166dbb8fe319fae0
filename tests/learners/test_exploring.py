"""A bandit and a recommender explore by one rule, so each test is put to both."""

import numpy as np
import pytest

import stochad as sa


class Bandit:
    """A bandit that is told rewards."""

    def __init__(self, actions, seed=0, span=(0, 1), space=None):
        self.model = sa.BanditEStochAd(space, actions, seed=seed, loss_range=(-span[1], -span[0]))

    def choose(self, x):
        return self.model.choose(x)

    def learn(self, x, action, reward, probability):
        self.model.learn(x, action, -reward, probability)

    def policy(self, x):
        return self.model.policy(x)

    def scores(self, x):
        return -self.model.scores(x)


class Recommender:
    def __init__(self, actions, seed=0, span=(0, 1)):
        self.model = sa.Recommender(seed=seed, reward_range=span)
        self.offer = range(actions)

    def choose(self, x):
        return self.model.choose(x, self.offer)

    def learn(self, x, action, reward, probability):
        self.model.learn(x, action, reward, probability, self.offer)

    def policy(self, x):
        return self.model.policy(x, self.offer)

    def scores(self, x):
        return self.model.scores(x, self.offer)


def halfspaces(actions):
    return Bandit(actions, space=sa.Halfspaces())


both = pytest.mark.parametrize("kind", [Bandit, Recommender])


def play(learner, rates, rng, prize=1.0):
    played = []
    for row in (prize * (rng.random(rates.shape) < rates)).tolist():
        action, probability = learner.choose([1.0])
        learner.learn([1.0], action, row[action], probability)
        played.append(action)
    return np.array(played)


@both
def test_it_tells_four_clicks_in_a_hundred_from_three(kind, rng):
    rates = np.tile([0.03, 0.04], (40_000, 1))
    assert np.mean([play(kind(2, seed), rates, rng)[20_000:] for seed in range(3)]) > 0.9


@both
def test_it_notices_an_action_that_has_become_the_best(kind, rng):
    rates = np.tile([0.5, 0.3, 0.3], (110_000, 1))
    rates[100_000:, 2] = 0.8
    assert np.mean(play(kind(3), rates, rng)[100_000:] == 2) > 0.5


@both
@pytest.mark.parametrize(("span", "prize"), [((0, 1000), 1), ((-1000, 1000), 1), ((0, 1), 1e-4)])
def test_the_declared_range_does_not_slow_it(kind, span, prize, rng):
    learner = kind(3, span=span)
    played = play(learner, np.tile([0.3, 0.6, 0.3], (4000, 1)), rng, prize)
    assert np.mean(played[2000:] == 1) > 0.85
    assert learner.scores([1.0])[1] == pytest.approx(0.6 * prize, rel=0.1)


@both
def test_rare_large_rewards_count_in_full(kind, rng):
    learner = kind(2, span=(0, 100))
    for x, luck in rng.random((20_000, 2)).tolist():
        action = int(rng.integers(2))
        learner.learn([x], action, 100.0 * (luck < 0.015) if action else 2.0 * (luck < 0.3), 0.5)
    scores = np.mean([learner.scores([x]) for x in rng.random(200)], axis=0)
    assert scores == pytest.approx([0.6, 1.5], rel=0.3)


@pytest.mark.parametrize("kind", [Bandit, Recommender, halfspaces])
def test_a_logger_that_knew_more_does_not_mislead_it(kind, rng):
    learner = kind(2)
    for x, is_keen in zip(rng.random((20_000, 3)).tolist(), rng.random(20_000) < 0.5, strict=True):
        chance = 0.1 if is_keen else 0.9  # the better action goes to those who seldom click
        action = int(rng.random() < chance)
        click = rng.random() < 0.1 + 0.5 * is_keen + 0.15 * action
        learner.learn(x, action, 1.0 * click, chance if action else 1 - chance)
    learner.model = learner.model.freeze()
    rows = rng.random((200, 3)).tolist()
    assert np.mean([learner.policy(x)[1] for x in rows]) > 0.7
    assert np.mean([learner.scores(x) for x in rows], axis=0) == pytest.approx(
        [0.35, 0.5], abs=0.07
    )


@both
def test_a_frozen_policy_does_not_favour_what_was_never_tried(kind, rng):
    learner = kind(2)
    for luck in rng.random(2000):
        learner.learn([1.0], 0, 1.0 * (luck < 0.05), 1.0)
    assert learner.policy([1.0])[1] > 0.5
    learner.model = learner.model.freeze()
    assert learner.policy([1.0])[1] < 0.1


@pytest.mark.parametrize("space", [None, sa.Thresholds(), sa.Stumps()])
def test_scores_are_expected_losses_in_the_user_s_units(space, rng):
    X = rng.random((8000, 1))
    means = np.where((X > 0.5) == np.arange(2), 2, 8)
    bandit = sa.BanditEStochAd(space, loss_range=(0, 10), seed=0)
    assert bandit.scores([0.3]) == pytest.approx([5, 5])
    for x, losses in zip(X, 10.0 * (10 * rng.random(means.shape) < means), strict=True):
        action = int(rng.integers(2))
        bandit.learn(x, action, losses[action], 0.5)
    for model in (bandit, bandit.freeze()):
        assert model.scores([0.1]) == pytest.approx([2, 8], abs=1)
        assert model.scores([0.9]) == pytest.approx([8, 2], abs=1)


def test_an_action_that_was_never_tried_takes_no_room():
    bandit = sa.BanditEStochAd(actions=1000, seed=0)
    bandit.learn(np.arange(100.0), 1, 0.0, 0.001)
    main = bandit._saved_state()["loop"]["lane"]["lanes"][1]["lanes"][0]
    assert [place for place, model in enumerate(main["models"]) if model] == [1]
