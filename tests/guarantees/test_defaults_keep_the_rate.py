"""The defaults' regret to a planted rule stays under sqrt(n V ln n), which is far below n here."""

import math
import pickle

import numpy as np
import pytest

import stochad as sa
from stochad import sim
from stochad.learners import internals


def rate(rounds, dimension):
    return math.sqrt(rounds * dimension * math.log(rounds))


def planted(width, classes):
    weights = np.random.default_rng(width).normal(size=(width, classes))
    return lambda X: (X @ weights).argmax(axis=1)


def regret(make, inputs, adversary, concept, rounds):
    settings = {"space": sa.Halfspaces(), "rounds": rounds, "replicates": 1, "checkpoints": 1}
    study = sim.simulate({"learner": make}, inputs, adversary, comparator=concept, **settings)
    return study.table["expected_regret"].item()


@pytest.mark.parametrize("kind", [sim.Flatterer, sim.Turncoat, sim.Herder])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("bandit", [False, True])
def test_halfspaces_against_labels_that_turn_on_it(bandit, classes, kind):
    learner = sa.BanditEStochAd if bandit else sa.EStochAd
    concept, rounds = planted(5, classes), 2**17
    adversary = kind(concept, 0.8) if bandit else kind(concept)
    found = regret(
        lambda seed: learner(sa.Halfspaces(), classes, seed=seed),
        sim.Gaussian(5),
        adversary,
        concept,
        rounds,
    )
    dimension = 6 * (classes if classes > 2 else 1) * (classes if bandit else 1)
    assert found < rate(rounds, dimension) < rounds / 10


@pytest.mark.parametrize(("kind", "share"), [(sim.NoisyConcept, 1 / 3), (sim.Flatterer, 1)])
def test_auto_keeps_up_with_a_plane(kind, share):
    concept, rounds = planted(10, 2), 2**16
    found = regret(
        lambda seed: sa.EStochAd(classes=2, seed=seed),
        sim.Gaussian(10),
        kind(concept),
        concept,
        rounds,
    )
    assert found < share * rate(rounds, 11)


def test_autos_forecast_gains_from_the_plane():
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    y = 1 * ((X.sum(axis=1) > 0.3) ^ (np.random.default_rng(1).random(len(X)) < 0.1))
    chances = sa.EStochAd(classes=2, seed=0).run(X, y).probabilities[np.arange(len(X)), y]
    assert -np.log(chances[-10_000:]).mean() < 0.35  # the truth has 0.325


def test_auto_against_a_flatterer_on_categories():
    rng, rounds = np.random.default_rng(0), 2**15
    rule, learner, found = rng.integers(2, size=20), sa.EStochAd(classes=2, seed=0), 0
    for code in rng.integers(20, size=rounds):
        policy = learner.policy(x := {"kind": f"k{code}"})
        y = rule[code] ^ (policy[rule[code]] >= 0.9)
        learner.learn(x, y)
        found += (y == rule[code]) - policy[y]
    assert found < rate(rounds, 20) / 2


def test_a_bandits_cells_learn_while_another_lane_does_the_choosing():
    # Outside the ambush the main lane hardly explores, and the cells must still learn from it.
    rng, rounds = np.random.default_rng(0), 2**16
    rule, codes = rng.integers(4, size=20), rng.integers(20, size=(rounds, 1))
    adversary = sim.Ambush(lambda X: rule[X[:, 0]], 0.8, region=lambda X: X[:, 0] % 2)
    t = np.arange(rounds)
    labels = adversary.plan(t, codes, 4, rng)
    turns = adversary.turns(t, codes, labels, 4, rng)
    names = np.array([f"k{code}" for code in range(20)], object)[codes]
    learner = sa.BanditEStochAd(actions=4, seed=0)
    _, policies = internals.play_game(learner, names, labels, turns, adversary.reacts_at())
    found = ((rule[codes[:, 0]] == labels) - policies[t, labels]).sum()
    assert found < rate(rounds, 4 * 20)


def test_ids_that_change_late_are_learned_again_quickly():
    ids, before = np.random.default_rng(0).integers(300, size=65_000), 60_000
    table, y = [{"id": f"u{one}"} for one in ids], np.r_[ids[:before] % 2, ids[before:] // 2 % 2]
    old = sa.EStochAd(classes=2, seed=0).run(table, y).expected_losses[before:]
    fresh = sa.EStochAd(classes=2, seed=0).run(table[before:], y[before:]).expected_losses
    assert old.sum() < 3 * fresh.sum()


@pytest.mark.parametrize("width", [1, 2, 3])
def test_three_classes_are_told_apart_at_any_width(width):
    X = np.random.default_rng(0).normal(size=(4000, width))
    y = np.digitize(X.sum(axis=1), [-0.5, 0.5])
    learner = sa.EStochAd(sa.Halfspaces(), 3, seed=0)
    assert learner.run(X, y).expected_losses[2000:].mean() < 0.02
    assert (learner.freeze().predict_many(X) != y).mean() < 0.03
    assert ("O(sqrt" in learner.guarantee()) == (width < 3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("bandit", [False, True])
def test_it_leaves_a_wrong_basin(bandit, seed):
    rng, rounds = np.random.default_rng(seed), 2**17
    centres, labels = rng.normal(size=(30, 4)), rng.integers(2, size=30)
    which = rng.integers(30, size=rounds)
    X = centres[which] + 1e-3 * rng.normal(size=(rounds, 4))
    y = labels[which] ^ (rng.random(rounds) < 0.05)
    best = sa.best_in_hindsight(sa.Halfspaces(), centres, labels).hypothesis.predict(centres)
    learner = (sa.BanditEStochAd if bandit else sa.EStochAd)(sa.Halfspaces(), seed=seed)
    run = learner.run(X, 1 - np.eye(2)[y] if bandit else y)
    assert (run.expected_losses - (best[which] != y)).sum() < rate(rounds, 5 * (1 + bandit))


@pytest.mark.parametrize("rounds", [128, 600, 2048])
@pytest.mark.parametrize("bandit", [False, True])
@pytest.mark.parametrize("space", [sa.Auto(), sa.Halfspaces()], ids=repr)
def test_a_learner_saved_at_or_between_audits_goes_on_alike(space, bandit, rounds):
    X = np.random.default_rng(0).normal(size=(rounds + 200, 3)).round(1)
    y = planted(3, 3)(X)
    feedback = 1 - np.eye(3)[y] if bandit else y
    learner = (sa.BanditEStochAd if bandit else sa.EStochAd)(space, 3, seed=0)
    learner.run(X[:rounds], feedback[:rounds])
    twin = pickle.loads(pickle.dumps(learner))
    ours, theirs = (one.run(X[rounds:], feedback[rounds:]).policies for one in (learner, twin))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)
