"""What Auto learns, on generated streams and on real ones."""

import numpy as np
import pytest

import stochad as sa


def late_error(X, y, **options):
    return sa.EStochAd(seed=0, **options).run(X, y).losses[len(y) // 2 :].mean()


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-300, 0), (1e307, 0), (1e-3, 1e9)])
def test_scales_and_outliers_do_not_matter(rng, scale, offset):
    X = rng.normal(size=(1500, 6))
    y = X @ rng.normal(size=6) > 0
    X = X * scale + offset
    X[0], X[700, 2] = 1.7e308, -1.7e308
    assert late_error(X, y) < 0.04


def test_it_finds_two_columns_among_hundreds_and_names_them(rng):
    X = rng.normal(size=(2000, 200))
    learner = sa.EStochAd(seed=0)
    assert learner.run(X, (X[:, 3] > 0.3) ^ (X[:, 77] > 0.7)).losses[1000:].mean() < 0.03
    words = learner.leaders()[0][1]
    assert words.startswith("trees")
    assert "x[3]" in words
    assert "x[77]" in words


def test_many_categories_and_gaps_are_evidence(rng):
    shop, gap = rng.integers(200, size=5000), rng.random(5000) < 0.2
    rows = [
        {"shop": f"shop {s}", "price": None if missing else rng.random()}
        for s, missing in zip(shop, gap, strict=True)
    ]
    assert late_error(rows, (rng.random(200) < 0.5)[shop] | gap) < 0.03


def test_sparse_keys_are_evidence(rng):
    words, tone = rng.integers(300, size=(3000, 8)), rng.normal(size=300)
    rows = [{f"word {word}": 1.0 for word in row} for row in words]
    assert late_error(rows, tone[words].sum(axis=1) > 0) < 0.2


def test_late_classes_are_learned_and_early_ones_kept(rng):
    y = rng.integers(1 + np.minimum(np.arange(3000) // 50, 24))
    assert late_error(rng.normal(size=(25, 5))[y] + 0.1 * rng.normal(size=(3000, 5)), y) < 0.02


def test_it_recovers_from_a_flip(rng):
    X = rng.random((12_000, 2))
    y = (X[:, 1] < 0.5 + 0.4 * np.sin(6 * X[:, 0])) ^ (np.arange(12_000) >= 10_000)
    losses = sa.EStochAd(seed=0).run(X, y).losses
    assert losses[10_200:10_700].mean() < 0.1
    assert losses[11_000:].mean() < 0.04


def test_forecasts_are_calibrated_and_never_sure(rng):
    X = rng.random((6000, 3))
    chance = np.clip(2 * X[:, 0] * X[:, 1], 0, 1)
    forecasts = sa.EStochAd(classes=2, seed=0).run(X, 1 * (rng.random(6000) < chance)).probabilities
    assert np.abs(forecasts[3000:, 1] - chance[3000:]).mean() < 0.05
    sure = sa.EStochAd(classes=2, seed=0).run(X, np.zeros(6000, int)).probabilities
    assert 0 < sure.min() < sure.max() < 1


def test_it_votes_by_cost_and_finds_a_rare_class(rng):
    X = rng.random((40_000, 4))
    y = 1 * ((np.abs(X[:, :2] - 0.6) < 0.05).all(axis=1) & (rng.random(40_000) < 0.2))
    run = sa.EStochAd(costs=[[0, 1], [50, 0]], seed=0).run(X, y)
    assert run.losses[20_000:].sum() < 0.35 * 50 * y[20_000:].sum()


def test_it_learns_from_loss_vectors_alone(rng):
    X = rng.random((4000, 2))
    means = np.c_[X[:, 0], 1 - X[:, 0], np.where(X[:, 1] > 0.5, 0.1, 0.9)]
    losses = 0.7 * means + 0.3 * rng.random((4000, 3))
    run = sa.EStochAd(classes=3, seed=0).run(X, losses=losses)
    assert ((run.policies * means).sum(axis=1) - means.min(axis=1))[2000:].mean() < 0.03


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("spread", [1, 0.01])
def test_the_bandit_learns_a_curved_rule_at_any_scale_of_loss(spread, seed):
    X = np.random.default_rng(seed).normal(size=(4000, 2))
    wrong = 1 - np.eye(3)[np.digitize(np.hypot(*X.T), [0.9, 1.5])]
    run = sa.BanditEStochAd(sa.Auto(), 3, seed=0).run(X, spread * wrong + (1 - spread) / 2)
    assert (run.policies * wrong).sum(axis=1)[2000:].mean() < 0.2


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"loss": "squared"}, 1.0),
        ({"loss": "absolute"}, np.log(2)),
        ({"loss": "pinball", "quantile": 0.9}, np.log(10)),
        ({"loss": lambda p, y: max(0.8 * (y - p), 0.2 * (p - y))}, np.log(5)),
    ],
)
def test_regression_aims_where_its_loss_asks(rng, options, best):
    X = rng.random((4000, 2))
    spread = np.where(X[:, 0] > 0.5, 3.0, 1.0)
    y = 10 * X[:, 1] + spread * rng.exponential(size=4000)
    predictions = sa.EStochAdRegressor(seed=0, **options).run(X, y).predictions
    multiples = ((predictions - 10 * X[:, 1]) / spread)[2000:]
    assert multiples.mean() == pytest.approx(best, rel=0.15)
    for side in (1.0, 3.0):
        assert multiples[spread[2000:] == side].mean() == pytest.approx(best, rel=0.3)


@pytest.mark.parametrize("row", [0, 1, 500])
def test_regression_recovers_from_a_wild_target(rng, row):
    X = rng.normal(size=(2000, 5))
    y = X @ np.arange(5.0) + 0.1 * rng.normal(size=2000)
    y[row] = 1e30
    assert np.median(sa.EStochAdRegressor(seed=0).run(X, y).losses[1000:]) < 0.2


@pytest.mark.parametrize(
    ("name", "best_peer"),
    [("phishing", 0.092), ("bananas", 0.111), ("segments", 0.060), ("wall", 0.023)],
)
def test_real_streams(streams, name, best_peer):
    table = np.loadtxt(streams / f"{name}.csv.gz", delimiter=",", skiprows=1)
    run = sa.EStochAd(seed=0).run(table[:, :-1], table[:, -1].astype(int))
    assert run.losses.mean() < best_peer + 0.005
