"""The mixers, on lanes whose play is scripted, against plain references."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stochad as sa
from stochad._core.bandit_loop import BanditLoop
from stochad._core.base.extras import Extras
from stochad._core.base.lane import ModelLane
from stochad._core.base.losses import TargetLoss
from stochad._core.loop import Loop
from stochad._core.mixers.actions import BanditMixer, CentredMixer
from stochad._core.mixers.classes import ClassMixer
from stochad._core.mixers.targets import TargetMixer
from stochad.lanes import mixing

seeds = st.integers(0, 2**32)


class PlainAdaHedge:
    def __init__(self, prior):
        self.prior = np.array(prior) / sum(prior)
        self.totals, self.gap = np.zeros(len(prior)), 0.0

    def tilted(self):
        lags = self.totals - self.totals.min()
        if self.gap == 0:
            return self.prior * (lags == 0), self.totals.min()
        eta = -math.log(self.prior.min()) / self.gap
        weights = self.prior * np.exp(-eta * lags)
        return weights, self.totals.min() - math.log(weights.sum()) / eta

    @property
    def weights(self):
        return self.tilted()[0] / self.tilted()[0].sum()

    def charge(self, losses):
        paid, before = self.weights @ losses, self.tilted()[1]
        self.totals = self.totals + losses
        self.gap += max(0.0, paid - self.tilted()[1] + before)


class ScriptedLane(ModelLane):
    def advise(self):
        return self.policy, self.policy

    def state(self):
        return {}


def scripted(count, outputs):
    return {f"lane {number}": ScriptedLane(1, outputs) for number in range(count)}


def show(loop, mixer, advice):
    if loop.lane is None:
        loop.attach(mixer, None)
    for lane, policy in zip(mixer.lanes.values(), advice, strict=True):
        lane.policy = policy
    loop.set_row(np.zeros(1), Extras(), None, 0)
    return np.array(loop.policy())


@given(seeds)
def test_a_centred_mix_is_adahedge_on_estimates_from_the_mean_cost(seed):
    rng, prior = np.random.default_rng(seed), [4, 1, 1]
    mixer, twin, loop = (
        CentredMixer(1, 2, scripted(3, 2), prior),
        PlainAdaHedge(prior),
        BanditLoop(0, 2),
    )
    costs = rng.random(30)
    for t, cost in enumerate(costs, 1):
        advice, action = rng.dirichlet([1, 1], 3), rng.integers(2)
        policy = show(loop, mixer, advice)
        assert policy == pytest.approx(twin.weights @ advice, abs=1e-6)
        loop.learn_tried(action, cost, policy[action])
        estimate = (cost - costs[:t].mean()) / (policy[action] + 0.5 / math.sqrt(2 * t))
        twin.charge(advice[:, action] * estimate)


def test_the_known_trace_of_adahedge():
    members = [mixing.Member(*pair) for pair in scripted(3, 3).items()]
    mixer = mixing.mix(mixing.Problem("classify", 1, 3), members, seed=0)
    loop, paid, gaps = Loop(0), [], []
    for losses in [(0, 1, 1), (1, 0, 1), (0, 1, 0), (0, 0, 1), (1, 0, 0)]:
        paid.append(show(loop, mixer, np.eye(3)) @ losses)
        loop.learn(losses, -1)
        gaps.append(mixer.state()["temperature"] * math.log(3))
    assert paid == pytest.approx([0.666667, 0.861037, 0.443245, 0.193968, 0.684744], abs=1e-6)
    assert gaps == pytest.approx([0.666667, 0.806474, 0.956024, 1.026302, 1.152596], abs=1e-6)


@given(seeds, st.integers(2, 5), st.integers(2, 4))
def test_classes_match_the_reference(seed, count, outputs):
    rng = np.random.default_rng(seed)
    prior = rng.random(count) + 0.05
    mixer = ClassMixer(1, outputs, scripted(count, outputs), prior)
    loop, plain = Loop(0), PlainAdaHedge(prior)
    for _ in range(30):
        advice, losses = rng.dirichlet(np.ones(outputs), count), rng.random(outputs)
        assert show(loop, mixer, advice) == pytest.approx(plain.weights @ advice, abs=1e-9)
        loop.learn(losses, -1)
        plain.charge(advice @ losses)


@given(seeds, st.integers(2, 4))
def test_bandits_match_the_reference_on_logged_feedback(seed, actions):
    rng = np.random.default_rng(seed)
    mixer = BanditMixer(1, actions, scripted(3, actions), [1, 2, 3])
    loop, plain = BanditLoop(0, actions), PlainAdaHedge([1, 2, 3])
    for t in range(1, 30):
        advice = rng.dirichlet(np.ones(actions), 3)
        assert show(loop, mixer, advice) == pytest.approx(plain.weights @ advice, abs=1e-9)
        action, cost, chance = rng.integers(actions), rng.random(), rng.random() ** 4
        loop.learn_tried(action, cost, chance)
        plain.charge(advice[:, action] * cost / (chance + 0.5 / math.sqrt(actions * t)))


def test_a_pool_is_charged_its_mix_loss_and_a_toll_under_bandit_feedback():
    space = sa.Finite([lambda x: 0, lambda x: 1])
    learner = sa.BanditEStochAd(space, 2, eta=0.1, experts=[lambda x: 0], known_inputs=[0.0] * 9)
    learner.learn(0.0, 0, 1.0, 0.25)
    estimate = 1 / (0.25 + 0.5 / math.sqrt(2))
    pool_loss = -math.log(0.5 + 0.5 * math.exp(-0.1 * estimate)) / 0.1 + 3 * 2 * 0.1
    assert learner._loop.lane.state()["lags"] == pytest.approx([0, estimate - pool_loss])


@given(seeds, st.sampled_from([1e-250, 1.0, 1e300]), st.sampled_from(["absolute", "squared"]))
def test_regression_matches_the_reference_at_any_scale(seed, scale, loss):
    rng = np.random.default_rng(seed)
    mixer = TargetMixer(1, scripted(3, 1), [1, 1, 1], TargetLoss(loss), 0)
    loop, plain = Loop(0), PlainAdaHedge([1, 1, 1])
    low, high = -np.inf, np.inf  # it plays no sign that no target has had
    for t in range(30):
        advice, target = rng.normal(size=3) * (1 + t), rng.normal()
        played = show(loop, mixer, advice[:, None] * scale)[0] / scale
        assert played == pytest.approx(np.clip(plain.weights @ advice, low, high), abs=1e-7)
        low = -np.inf if target < 0 or (t and low) else 0
        high = np.inf if target > 0 or (t and high) else 0
        loop.learn([target * scale], -1)
        plain.charge(np.abs(advice - target) ** (2 if loss == "squared" else 1))


def test_a_loss_that_is_not_convex_draws_a_lane():
    mixer = TargetMixer(1, scripted(2, 1), [3, 1], TargetLoss(lambda p, y: float(p == 0)), 0)
    loop, played = Loop(0), []
    for _ in range(400):
        played.append(show(loop, mixer, [[-1], [1]])[0])
        loop.learn([0], -1)
    assert set(played) == {-1, 1}
    assert np.mean(played) == pytest.approx(-0.5, abs=0.15)


def test_the_forecast_learns_how_often_a_sure_lane_is_wrong():
    rng = np.random.default_rng(0)
    mixer, loop = ClassMixer(1, 2, scripted(2, 2), [1, 1]), Loop(0)
    for label in rng.integers(2, size=3000):
        said = label ^ (rng.random() < 0.1)
        show(loop, mixer, [[0.5, 0.5], np.eye(2)[said]])
        chance = loop.forecast()[said]
        loop.learn(1 - np.eye(2)[label], label)
    assert chance == pytest.approx(0.9, abs=0.03)


def test_the_cold_lane_rests_only_on_credit_and_wakes_for_an_adversary():
    X = np.random.default_rng(0).random((6000, 2))
    labels = list(((X[:3000, 0] > 0.5) ^ (X[:3000, 1] > 0.5)).astype(int))
    learner = sa.EStochAd(classes=2, seed=0)
    loss = learner.run(X[:3000], labels).expected_losses.sum()
    awake = learner._predictor.cold.rounds
    assert awake < 600
    assert loss < awake
    for x in X[3000:]:
        labels.append(int(learner.policy(x)[1] < 0.5))
        learner.learn(x, labels[-1])
    assert learner._predictor.cold.rounds > awake + 2800


def test_any_lane_that_may_rest_does_so_while_it_is_far_behind():
    class Counted(ScriptedLane):
        asked = 0

        def advise(self):
            self.asked += 1
            return super().advise()

    lanes = {name: Counted(1, 2) for name in ("right", "main", "wrong", "also wrong")}
    mixer, loop, paid = ClassMixer(1, 2, lanes, [1, 4, 1, 1], [0, 2]), Loop(0), 0
    for label in [0] * 2000 + [1] * 2000:
        paid += 1 - show(loop, mixer, np.eye(2)[[0, 0, 1, 1]])[label]
        loop.learn(1 - np.eye(2)[label], label)
    assert lanes["main"].asked == lanes["also wrong"].asked >= 4000
    assert 1900 < lanes["wrong"].asked < 2200
    assert paid < 100  # it was charged nothing while it rested, so it soon led
    with pytest.raises(ValueError, match="may rest"):
        ClassMixer(1, 2, lanes, [1, 4, 1, 1], [1])


def test_an_adversary_that_reads_the_policy_gains_little():
    X = np.random.default_rng(1).random((10_000, 2))
    learner, labels, loss = sa.EStochAd(classes=2, seed=0), [], 0.0
    for x in X:
        policy = learner.policy(x)
        labels.append(int(policy[1] < 0.5))
        loss += 1 - policy[labels[-1]]
        learner.learn(x, labels[-1])
    assert loss - sa.best_in_hindsight(sa.Halfspaces(), X, labels).loss < 250


def test_lanes_that_have_come_to_one_rule_are_one_leader():
    X = np.random.default_rng(0).random((20_000, 2))
    learner = sa.EStochAd(sa.Halfspaces(), seed=0)
    learner.run(X, (X[:, 0] > X[:, 1]) ^ (np.arange(len(X)) % 10 == 0))
    shares, rules = zip(*learner.leaders(20), strict=True)
    assert len(set(rules)) == len(rules)
    assert sum(shares) == pytest.approx(1)
