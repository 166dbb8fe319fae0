import numpy as np
import pytest
from cases import Strips
from reference.learner import doubling

import stochad as sa
from stochad import bounds


def noisy(rounds, width, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((rounds, width))
    return X, (X.mean(axis=1) > 0.5) ^ (rng.random(rounds) < 0.2)


def regret(certificate, X, y):
    return certificate.loss - sa.best_in_hindsight(certificate.space, X, y).loss


class WithoutTally(sa.EStochAd):
    """As a learner from format 1 is."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._predictor.new_tallies = lambda width: {}


def test_it_is_the_observed_regret_to_each_grid_plus_each_gap():
    (X, y), space = noisy(3000, 1, 0), sa.Thresholds(oriented=True)
    learner = WithoutTally(space, seed=0)
    expected = learner.run(X, y).losses.sum()
    for k, (start, length) in enumerate(doubling(3000)):
        rounds = slice(start, start + length)
        best = (space.grid(X[:start]).predict(X[rounds]) != y[rounds]).sum(axis=1).min()
        expected -= max(0, best - bounds.gap(start, length, start + 1, 0.1 / ((k + 1) * (k + 2))))
    assert learner.certificate(0.1).regret_bound == pytest.approx(expected)


@pytest.mark.parametrize(("space", "width"), [(sa.Thresholds(), 1), (sa.Halfspaces(), 2)], ids=repr)
def test_it_is_informative_at_ten_thousand_rounds(space, width):
    X, y = noisy(10_000, width, 1)
    learner = WithoutTally(space, seed=0, max_experts=2**17)
    learner.run(X, y)
    certificate = learner.certificate()
    assert regret(certificate, X, y) <= certificate.regret_bound < 2500
    assert repr(space) in str(certificate)
    assert "i.i.d." in certificate.assumptions
    assert not certificate.sure


def against_the_policy(learner, X):
    labels = []
    for x in X:
        labels.append(int(learner.policy(x)[1] < 0.5))
        learner.learn(x, labels[-1])
    return labels


@pytest.mark.parametrize(
    "settings",
    [
        {"space": sa.Thresholds()},
        {"space": sa.Thresholds(), "history": 8},
        {"space": sa.Thresholds(), "warm": True},
        {"space": sa.Halfspaces(), "max_experts": 16},
        {"space": sa.Auto(), "classes": 2},
    ],
    ids=repr,
)
@pytest.mark.parametrize("adaptive", [False, True])
def test_it_holds_against_exact_regret(settings, adaptive):
    held = 0
    for seed in range(10):
        X, y = noisy(1000, 1, seed)
        learner = sa.EStochAd(seed=seed, **settings)
        if adaptive:
            y = against_the_policy(learner, X)
        else:
            learner.run(X, y)
        certificate = learner.certificate(0.1)
        assert certificate.regret_bound < 1000
        held += regret(certificate, X, y) <= certificate.regret_bound
    assert held >= 9


def test_it_pays_for_a_concept_that_a_thin_grid_cannot_express():
    X = np.random.default_rng(2).random(4000)
    y = X > 0.37
    learner = sa.EStochAd(sa.Thresholds(), history=3, seed=0)
    mistakes = learner.run(X, y).losses.sum()
    regret_to_grids = mistakes - sum(epoch.best for epoch in learner._predictor.cold.epochs())
    assert regret_to_grids < mistakes / 2
    assert learner.certificate().regret_bound >= mistakes


def test_a_bandit_certificate_holds_and_says_something():
    for seed in range(5):
        X, y = noisy(20_000, 1, seed)
        bandit = sa.BanditEStochAd(sa.Thresholds(), seed=seed)
        bandit.run(X, 1 - np.eye(2)[y.astype(int)])
        certificate = bandit.certificate()
        assert regret(certificate, X, y) <= certificate.regret_bound < 0.8 * certificate.loss
    with pytest.raises(ValueError, match="no bound that holds with high probability"):
        sa.BanditEStochAd.paper(sa.Thresholds()).certificate()


def test_with_known_inputs_it_is_exact_in_any_order_and_counts_strays():
    X, y = noisy(500, 1, 3)
    order = np.argsort(X[:, 0])
    learner = sa.EStochAd(sa.Thresholds(), known_inputs=X, seed=0)
    learner.run(X[order], y[order])
    assert learner.certificate().regret_bound == regret(learner.certificate(), X, y)
    assert "i.i.d." not in learner.certificate().assumptions
    misled = sa.EStochAd(sa.Thresholds(), known_inputs=X + 5, seed=0)
    misled.run(X, y)
    assert misled.certificate().regret_bound >= regret(misled.certificate(), X, y)
    assert "500 inputs were not among the known ones" in misled.guarantee()


def test_it_is_in_the_users_units():
    X, y = noisy(3000, 1, 4)
    plain, scaled = (sa.EStochAd(sa.Stumps(), seed=0, loss_range=r) for r in [(0, 1), (-3, 7)])
    plain.run(X, y)
    scaled.run(X, losses=7 - 10 * np.eye(2)[y.astype(int)])
    assert scaled.certificate().regret_bound == pytest.approx(10 * plain.certificate().regret_bound)


def test_it_names_what_it_is_against():
    assert sa.EStochAd().certificate().space == sa.Stumps()
    assert sa.EStochAd().certificate().regret_bound == 0
    assert sa.EStochAd(Strips()).certificate().space == "each epoch's grid of Strips()"
    for alpha in (0, 1, np.nan, "small"):
        with pytest.raises(ValueError, match="alpha"):
            sa.EStochAd().certificate(alpha)
