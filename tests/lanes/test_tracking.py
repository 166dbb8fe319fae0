import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import tracking as reference

import stochad as sa
from stochad import bounds, sim
from stochad._core.base.extras import Extras
from stochad._core.loop import Loop
from stochad.lanes.epochs import Plan
from stochad.lanes.tracking import TrackingLane


class Cuts:
    def __init__(self, cuts):
        self.cuts, self.size = cuts, 2 * len(cuts)

    def predict(self, Z):
        above = Z[:, 0] >= self.cuts[:, None]
        return np.vstack([above, ~above])


class OwnThresholds:
    def grid(self, X):
        return Cuts(np.append(np.unique(X), np.inf))


SPACES = [
    (sa.Thresholds(), 1),
    (sa.Intervals(k=1), 1),
    (sa.Stumps(), 3),
    (sa.Halfspaces(), 2),
    (OwnThresholds(), 1),
]
CONCEPTS = [lambda X: X[:, 0] > 0.3, lambda X: X[:, 0] < 0.6]


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1, 700))
def test_it_matches_the_reference(seed, rounds):
    rng = np.random.default_rng(seed)
    X, losses = rng.random((rounds, 1)), rng.random((rounds, 2)) ** 3
    plan = Plan(sa.Thresholds(oriented=True), False, False, None, 2**20, 1, 0)
    loop = Loop(0)
    loop.attach(TrackingLane(plan, 1, 2, 10_000), None)
    loop.set_row(X[0], Extras(), None, 0)
    policies = loop.run(X, losses, np.full(rounds, -1))[1]
    assert policies[:, 1] == pytest.approx(reference.policies(X[:, 0], losses), abs=1e-9)


@pytest.mark.parametrize(("space", "width"), SPACES)
def test_it_follows_a_concept_that_switches(space, width):
    rounds, switches = 2**13, 11
    learners = {
        "tracking": lambda seed: sa.EStochAd(space, seed=seed, tracking=True),
        "plain": lambda seed: sa.EStochAd(space, seed=seed, growth=2.001),
    }
    labels = sim.SwitchingConcepts(CONCEPTS, rounds // (switches + 1), noise=0.1)
    settings = {"rounds": rounds, "comparator": "concept", "replicates": 1, "checkpoints": 1}
    study = sim.simulate(learners, sim.Uniform(width), labels, **settings)
    tracking, plain = study.table["expected_regret"]
    assert tracking < 0.5 * math.sqrt(rounds * (switches + 1) * 2 * math.log(rounds)) < plain


@pytest.mark.parametrize("adversary", [sim.AgainstLeader(), sim.Flatterer(CONCEPTS[0])])
def test_it_keeps_the_bound_against_a_fixed_hypothesis(adversary):
    space, rounds = sa.Thresholds(), 2**15
    learners = {"a": lambda seed: sa.EStochAd(space, seed=seed, tracking=True)}
    game = {"space": space, "rounds": rounds, "replicates": 2}
    study = sim.simulate(learners, sim.Uniform(), adversary, **game)
    bound = bounds.epochs(space, rounds, width=1) + bounds.adahedge(rounds, 2)
    assert study.table["expected_regret"].max() < bound < rounds / 10


@pytest.mark.parametrize(("space", "width"), SPACES)
@pytest.mark.parametrize("stop", [1, 32, 128, 203])
def test_steps_a_run_and_a_copy_agree(space, width, stop, rng):
    X, y = rng.random((300, width)), rng.integers(2, size=300)
    whole = sa.EStochAd(space, seed=0, tracking=True).run(X, y)
    learner = sa.EStochAd(space, seed=0, tracking=True)
    for x, label in zip(X[:stop], y, strict=False):
        learner.learn(x, label)
    rest = pickle.loads(pickle.dumps(learner)).run(X[stop:], y[stop:])
    assert rest.policies == pytest.approx(whole.policies[stop:], abs=1e-9)


@pytest.mark.parametrize("rounds", [4095, 4096, 4100])
def test_a_frozen_one_plays_the_latest_concept(rounds, rng):
    x = rng.random(rounds)
    learner = sa.EStochAd(sa.Thresholds(), seed=0, tracking=True)
    learner.run(x, (x > 0.5) ^ (np.arange(rounds) > 3500))
    assert learner.freeze().policy(0.1)[1] > 0.9
    assert "tracking over" in learner.leaders(1)[0][1]


def test_the_bound_grows_as_the_root_of_the_rounds_times_the_switches():
    def bound(rounds, switches):
        return bounds.tracking(sa.Thresholds(), rounds, switches, width=1)

    ratios = [
        bound(rounds, switches) / math.sqrt(rounds * (switches + 1) * 2 * math.log(rounds))
        for rounds in (2**32, 2**38)
        for switches in (15, 255)
    ]
    assert max(ratios) < 1.25 * min(ratios)
    assert bound(1000, 3) == 1000


def test_it_says_what_is_proved_and_when_a_budget_has_cost_that(rng):
    learner = sa.EStochAd(sa.Thresholds(), tracking=True, history=40)
    assert "switches k times is O(sqrt(n (k + 1) d log n))" in learner.guarantee()
    learner.run(rng.random(600), rng.integers(2, size=600))
    assert "for stretches of about 256 rounds" in learner.guarantee()
    with pytest.raises(ValueError, match="Auto follows a change by itself"):
        sa.EStochAd(tracking=True)
