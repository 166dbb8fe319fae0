"""Sources and adversaries, each against its definition."""

import numpy as np
import pytest
from numpy.random import default_rng

import stochad as sa
from stochad import sim
from stochad.data.labels import Labels
from stochad.sim.game import bisect, play


def right(X):
    return X[:, 0] > 0.5


ADVERSARIES = [
    sim.NoisyConcept(right, 0.2),
    sim.SwitchingConcepts([right, lambda X: ~right(X)], 30, 0.1),
    sim.FairCoins(),
    sim.AgainstPolicy(),
    sim.AgainstPolicy(right, 0.4),
    sim.AgainstLeader(),
    sim.FarOutliers(right, 0.9),
    sim.EpochAttack(right),
    sim.Flatterer(right, 0.6),
    sim.Turncoat(right, 0.6, honest=20),
    sim.Ambush(right, 0.6, region=lambda X: X[:, 0] > 0.7),
    sim.Herder(right),
]


class Constant:
    def __init__(self, *policy):
        self.chances = policy

    def policy(self, x):
        return self.chances

    def learn(self, x, y):
        pass


def game(learner, X, adversary, classes=2):
    return play(learner, X, adversary, Labels(range(classes), "label"), *default_rng(1).spawn(2))


def labels(adversary, X, policy=(0.5, 0.5)):
    return game(Constant(*policy), X, adversary, len(policy)).losses.argmin(axis=1)


@pytest.mark.parametrize(
    ("source", "mean", "deviation"),
    [
        (sim.Uniform(2, -1, 3), 1, 4 / 12**0.5),
        (sim.Gaussian(2, 3, 2), 3, 2),
        (sim.Lattice(2, 3), 1, (2 / 3) ** 0.5),
        (sim.Resample([[0, 0], [2, 2]]), 1, 1),
        (sim.Smoothed(2, 1), 0.5, 1 / 12**0.5),
    ],
)
def test_iid_sources_have_their_moments(source, mean, deviation):
    X = source(20_000, default_rng(0))
    assert X.shape == (20_000, 2)
    assert X.mean(axis=0) == pytest.approx(mean, abs=0.05)
    assert X.std(axis=0) == pytest.approx(deviation, abs=0.05)


def test_smoothed_inputs_fill_one_window_an_epoch():
    X = sim.Smoothed(2, 0.01)(4095, default_rng(0))
    assert np.ptp(X[2047:], axis=0) == pytest.approx(0.1, abs=0.002)
    assert np.ptp(X[2046:], axis=0).max() > 0.11
    cornered = sim.Smoothed(2, 0.01, lambda n, rng: np.full((n, 2), 5))(1000, default_rng(0))
    assert 0.9 <= cornered.min() < cornered.max() <= 1


def test_drifting_inputs_move_each_feature_by_its_shift():
    X = sim.Drifting(sim.Lattice(2, 1), [2, -4])(3, default_rng(0))
    assert X.tolist() == [[0, 0], [1, -2], [2, -4]]


def test_noise_is_spread_evenly_over_the_other_classes():
    found = labels(sim.NoisyConcept(right, 0.3), np.ones((6000, 1)), [0.25] * 4)
    assert np.bincount(found) / 6000 == pytest.approx([0.1, 0.7, 0.1, 0.1], abs=0.02)
    coins = labels(sim.FairCoins(), np.ones((6000, 1)), [1, 0, 0])
    assert np.bincount(coins) / 6000 == pytest.approx(1 / 3, abs=0.02)


def test_adversaries_follow_their_rules():
    ones = np.ones((15, 1))
    assert "".join(map(str, labels(sim.EpochAttack(right, 0.5), ones))) == "001001100001111"
    switching = sim.SwitchingConcepts([right, lambda X: ~right(X)], 4)
    assert "".join(map(str, labels(switching, ones))) == "111100001111000"
    X = np.array([[1, 1], [3, 4.1], [3, 3.9], [-1e300, 0]])
    assert labels(sim.FarOutliers(right, 5), X).tolist() == [1, 0, 1, 1]
    assert set(labels(sim.AgainstPolicy(), ones, [0.5, 0.3, 0.2])) == {2}
    assert set(labels(sim.AgainstLeader(0.6), ones, [0.3, 0.5, 0.2])) == {1}
    assert set(labels(sim.AgainstLeader(0.5), ones, [0.3, 0.5, 0.2])) == {2}
    partly = labels(sim.AgainstPolicy(right, 0.3), np.ones((4000, 1)), [0.1, 0.9])
    assert partly.mean() == pytest.approx(0.7, abs=0.03)


def test_flatterers_turn_only_on_a_policy_that_is_sure_of_the_concept():
    X, sure, unsure = np.linspace(0.6, 1, 600)[:, None], [0.05, 0.9, 0.05], [0.1, 0.8, 0.1]
    assert set(labels(sim.Flatterer(right), X, unsure)) == {1}
    assert set(labels(sim.Flatterer(right), X, [1, 0, 0])) == {1}
    assert np.bincount(labels(sim.Flatterer(right), X, sure)) == pytest.approx(
        [300, 0, 300], abs=40
    )
    assert set(labels(sim.Herder(right), X, unsure)) == {2}
    assert (labels(sim.Turncoat(right, honest=9), X, sure) == 1).tolist() == [1] * 9 + [0] * 591
    ambush = sim.Ambush(right, region=lambda X: X[:, 0] > 0.8)
    assert (labels(ambush, X, sure) == 1).tolist() == [1] * 300 + [0] * 300
    with pytest.raises(ValueError, match="a region must be a function"):
        sim.Ambush(right, region=3)


def test_clusters_are_tight_and_equally_likely():
    X = sim.Clusters(3, count=4, spread=1e-6)(8000, default_rng(0))
    counts = np.unique(X.round(2), axis=0, return_counts=True)[1]
    assert counts == pytest.approx([2000] * 4, abs=150)
    with pytest.raises(ValueError, match="spread"):
        sim.Clusters(3, 4, -1)


def test_a_hypothesis_can_be_the_concept():
    best = sa.best_in_hindsight(sa.Thresholds(), [0, 1], [1, 0])
    assert labels(sim.NoisyConcept(best.hypothesis, 0), np.array([[-5.0], [5]])).tolist() == [1, 0]


@pytest.mark.parametrize("adversary", ADVERSARIES, ids=lambda a: type(a).__name__)
@pytest.mark.parametrize(
    "make",
    [
        lambda: sa.EStochAd(sa.Thresholds(), 3, seed=0, loss_range=(-1, 2)),
        lambda: sa.EStochAd(sa.Stumps(), 3, seed=0, warm=True),
        lambda: sa.BanditEStochAd.paper(sa.Thresholds(), 3, seed=0),
    ],
    ids=["cold", "warm", "bandit"],
)
def test_a_compiled_game_is_the_game_of_the_step_calls(make, adversary):
    X = default_rng(0).random((100, 1))
    learners = make(), make()
    compiled = game(learners[0], X, adversary, 3)
    stepped = game(learners[1], X, lambda *seen: adversary(*seen), 3)
    for found, expected in zip(compiled, stepped, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    assert learners[0].rounds == 100
    assert learners[0].policy(0.3) == pytest.approx(learners[1].policy(0.3))


def test_a_compiled_game_checks_the_papers_budget_first():
    learner = sa.EStochAd.paper(sa.Halfspaces(), max_experts=100)
    with pytest.raises(sa.GridTooLarge):
        game(learner, default_rng(0).random((100, 2)), sim.AgainstPolicy())
    assert learner.rounds == 0


@pytest.mark.parametrize(
    "learner", [Constant(1, 0), Constant(0, 1), sa.EStochAd.paper(sa.Thresholds(), seed=0)]
)
def test_bisection_leaves_a_perfect_threshold_and_costs_half_the_rounds(learner):
    played = bisect(learner, 53, Labels((0, 1), "label"), default_rng(0))
    low, high = 0, 1
    for (x,), losses in zip(played.inputs, played.losses, strict=True):
        assert low < x == (low + high) / 2 < high
        low, high = (low, x) if losses[0] else (x, high)
    assert played.expected().min() >= 0.5
    assert sa.best_in_hindsight(sa.Thresholds(), played.inputs, losses=played.losses).loss == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sim.Uniform(0), "dimension"),
        (lambda: sim.Uniform(1, 1, 1), "low < high"),
        (lambda: sim.Gaussian(scale=0), "scale"),
        (lambda: sim.Resample([]), "no rows"),
        (lambda: sim.Resample([[0], [np.nan]]), "row 1"),
        (lambda: sim.Smoothed(sigma=2), "sigma"),
        (lambda: sim.Drifting(sim.Uniform), "class"),
        (lambda: sim.Drifting(sim.Uniform(), [1, 2])(3, default_rng(0)), "2 entries"),
        (lambda: sim.NoisyConcept(0.1), "concept"),
        (lambda: sim.NoisyConcept(right, 1.5), "noise"),
        (lambda: sim.SwitchingConcepts([], 1), "at least one"),
        (lambda: sim.AgainstPolicy(rate=0.5), "concept"),
        (lambda: sim.AgainstPolicy(right), "no effect"),
        (lambda: labels(sim.NoisyConcept(lambda x: x[0] > 0), np.ones((3, 1))), "block of rows"),
        (lambda: labels(sim.NoisyConcept(lambda X: -X), np.ones((3, 1))), "class indices"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
