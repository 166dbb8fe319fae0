import pickle

import numpy as np
import pytest
from scipy.stats import binomtest

import stochad as sa
from stochad.guarantees.estimates import LogSums


def simulated(logger, own, means, rows, rng, clicks=True):
    logger, own, means = map(np.array, (logger, own, means))
    actions, sums = rng.choice(len(logger), rows, p=logger), LogSums(0, 1)
    noise = rng.random(rows)
    rewards = 1.0 * (noise < means[actions]) if clicks else means[actions] + (noise - 0.5) / 5
    sums.add(own[actions], logger[actions], rewards)
    estimate, weights = sums.estimate(0.05), (own / logger)[actions]
    normal = 2 * 1.96 * np.linalg.norm(weights * (rewards - estimate.value)) / weights.sum()
    return estimate.low <= own @ means <= estimate.high, estimate.high - estimate.low, normal


@pytest.mark.parametrize(
    ("log", "well_covered"),
    [
        (([0.5, 0.5], [0.9, 0.1], [0.3, 0.2], 1000), True),
        (([0.5, 0.5], [0.9, 0.1], [0.01, 0.005], 10_000), True),
        (([0.1, 0.9], [1, 0], [0.01, 0.005], 1000), False),
        (([0.001, 0.999], [0.3, 0.7], [0.5, 0.1], 2000), False),
        (([0.001, 0.999], [0.5, 0.5], [0.05, 0.01], 5000), False),
    ],
)
def test_the_interval_covers_the_truth(log, well_covered):
    rng = np.random.default_rng(0)
    covered, width, normal = np.mean([simulated(*log, rng) for _ in range(300)], axis=0)
    assert covered >= 0.93
    assert width < 1.5 * normal or not well_covered


def test_so_it_does_for_rewards_that_are_not_clicks():
    rng, log = np.random.default_rng(0), ([0.3, 0.7], [0.8, 0.2], [0.6, 0.4], 2000)
    covered, width, normal = np.mean([simulated(*log, rng, False) for _ in range(300)], axis=0)
    assert covered >= 0.93
    assert width < 1.5 * normal


def test_with_equal_weights_it_is_clopper_and_pearson_s():
    estimate = sa.evaluate(lambda x: "a", None, ["a"] * 200, np.arange(200) < 7, np.ones(200))
    assert (estimate.low, estimate.high) == pytest.approx(binomtest(7, 200).proportion_ci())
    assert (estimate.value, estimate.effective_rows, estimate.caveat) == (0.035, 200, "")


@pytest.mark.parametrize(
    ("policy", "words"), [({"b": 1}, "never tried"), ({"a": 0.5, "b": 0.5}, "about 50%")]
)
def test_it_says_when_the_log_never_tried_what_the_policy_plays(policy, words):
    with pytest.warns(UserWarning, match=words):
        estimate = sa.evaluate(lambda x: policy, None, ["a"] * 500, np.arange(500) < 5, [1] * 500)
    assert 0 <= estimate.low <= estimate.value < 0.5 <= estimate.high <= 1


def test_every_kind_of_policy_is_evaluated_and_learns_nothing():
    rng = np.random.default_rng(0)
    X, actions = rng.normal(size=(1200, 1)), rng.integers(0, 2, 1200)
    rewards, chances = 1.0 * (actions == (X[:, 0] > 0)), np.full(1200, 0.5)
    bandit, recommender = sa.BanditEStochAd(seed=0), sa.Recommender(seed=0)
    for x, action, reward in zip(X[:600], actions, rewards, strict=False):
        bandit.learn(x, action, 1 - reward, 0.5)
        recommender.learn(x, action, reward, 0.5, [0, 1])
    before, log = (
        pickle.dumps([bandit, recommender]),
        (X[600:], actions[600:], rewards[600:], chances[600:]),
    )
    for policy in (
        bandit,
        bandit.freeze(),
        recommender,
        recommender.freeze(),
        lambda x: int(x[0] > 0),
    ):
        estimate = sa.evaluate(policy, *log)
        assert estimate.logged_value + 0.2 < estimate.low <= estimate.value <= estimate.high
    assert sa.evaluate(recommender, *log, [[1, 0]] * 600) == sa.evaluate(recommender, *log, [1, 0])
    assert pickle.dumps([bandit, recommender]) == before


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"probabilities": [0.5, 0]}, "row 1: the probability 0"),
        ({"rewards": [0, np.nan]}, "row 1"),
        ({"rewards": [0, 2]}, "row 1: the reward 2"),
        ({"items": [["a"], ["a"]]}, "row 1: the item 'b' was not"),
        ({"X": [1]}, "X has 1 rows"),
        ({"policy": lambda x: {"a": 0.7}}, "add up to 0.7"),
    ],
)
def test_a_bad_log_is_refused(changes, words):
    log = {"X": None, "actions": ["a", "b"], "rewards": [0, 1], "probabilities": [0.5, 0.5]}
    with pytest.raises(ValueError, match=words):
        sa.evaluate(**{"policy": sa.Recommender()} | log | changes)


def random_log(rng, rows, width):
    X = rng.normal(size=(rows, width)) if width else np.zeros((rows, 1))
    return X, rng.integers(4, size=rows), 1.0 * (rng.random(rows) < 0.2), np.full(rows, 0.25)


def trained_on(log, kind):
    learner = sa.BanditEStochAd(actions=4, seed=0) if kind == "bandit" else sa.Recommender(seed=0)
    for x, action, click, chance in zip(*log, strict=True):
        if kind == "bandit":
            learner.learn(x, action, 1 - click, chance)
        else:
            learner.learn(x, action, click, chance, range(4))
    return learner


@pytest.mark.parametrize("kind", ["bandit", "recommender"])
@pytest.mark.parametrize("width", [0, 3])
def test_rows_that_the_policy_learned_are_left_out(kind, width, rng):
    log = random_log(rng, 3000, width)
    learner = trained_on([column[1000:2005] for column in log], kind)
    for policy in (learner, pickle.loads(pickle.dumps(learner.freeze()))):
        assert sa.evaluate(policy, *log).learned_rows == 1005
        with pytest.raises(ValueError, match="learned this log"):
            sa.evaluate(policy, *(column[1203:1711] for column in log))
        # Without features every fresh row equals many learned ones.
        assert sa.evaluate(policy, *random_log(rng, 3000, width)).learned_rows == 0


def test_a_long_log_is_known_by_a_bounded_set_of_fingerprints(rng):
    log = random_log(rng, 61_000, 1)
    learner = trained_on([column[:60_000] for column in log], "recommender")
    assert len(learner._saved_state()["predictor"]["model"]["stretches"]["stretches"]) <= 1025
    assert sa.evaluate(learner, *(column[58_000:] for column in log)).learned_rows == 2000


def test_a_log_without_chance_or_context_is_never_taken_for_a_learned_one():
    log = np.zeros((500, 1)), np.zeros(500, int), np.zeros(500), np.ones(500)
    assert sa.evaluate(trained_on(log, "recommender"), *log).learned_rows == 0


def test_probabilities_that_the_counts_belie_support_no_interval(rng):
    actions = rng.random(5000) < 0.8
    with pytest.warns(UserWarning, match="at least 1.6 times as often"):
        estimate = sa.evaluate(lambda x: False, None, actions, ~actions, np.full(5000, 0.5))
    assert (estimate.low, estimate.high) == (0, 1)


@pytest.mark.filterwarnings("ignore")
def test_the_interval_allows_for_heavy_rows_that_the_log_happens_to_lack(rng):
    covered = []
    for _ in range(100):
        is_rare = rng.random(3000) < 0.03
        chance = np.where(is_rare, 0.004, 0.5)
        is_b = rng.random(3000) < chance
        rewards = rng.random(3000) < np.where(is_rare & is_b, 0.9, 0.05)
        sums = LogSums(0, 1)
        sums.add(1.0 * is_b, np.where(is_b, chance, 1 - chance), 1.0 * rewards)
        estimate = sums.estimate(0.05)
        covered.append(estimate.low <= 0.03 * 0.9 + 0.97 * 0.05 <= estimate.high)
    assert np.mean(covered) >= 0.93
