"""Quantiles never cross, fit each row, and keep their levels on any targets."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stochad as sa

LEVELS = (0.05, 0.5, 0.95)


def regressor(levels=LEVELS, **options):
    return sa.EStochAdRegressor(quantiles=levels, seed=0, **options)


def widening(rng, rows):
    X = rng.random((rows, 3))
    return X, 5 * X[:, 0] + (0.1 + 2 * X[:, 1]) * rng.normal(size=rows)


def excess(quantiles, y, levels=LEVELS):
    """The least b for which the guarantee's two sentences are true."""
    y = np.reshape(y, (-1, 1))
    over = (y < quantiles).mean(axis=0) - levels
    under = levels - (y <= quantiles).mean(axis=0)
    return max(over.max(), under.max())


@pytest.mark.parametrize("delay", [0, 24, 500])
def test_each_kind_of_row_gets_its_own_width(rng, delay):
    X, y = widening(rng, 12_000)
    low, _, high = regressor().run(X, y, delay=delay).quantiles.T
    covered = (low <= y) & (y <= high)
    assert covered[delay:].mean() == pytest.approx(0.9, abs=0.015)
    for kind in (X[:, 1] < 0.3, X[:, 1] > 0.7):
        kind[:4000] = False
        assert covered[kind].mean() == pytest.approx(0.9, abs=0.04)
        true_width = 2 * 1.645 * (0.1 + 2 * X[kind, 1]).mean()
        assert (high - low)[kind].mean() == pytest.approx(true_width, rel=0.25)


ADVERSARIES = {
    "above all": lambda q, t: q[-1] + 0.01,
    "below all": lambda q, t: q[0] - 0.01,
    "just under the top": lambda q, t: np.nextafter(q[-1], -1),
    "at the middle": lambda q, t: q[1],
    "in spells": lambda q, t: q[-1] + 0.1 if t // 300 % 2 else q[0] - 0.1,
    "between the first two": lambda q, t: (q[0] + q[1]) / 2,
}


@pytest.mark.parametrize("stated", [None, (0, 1)])
@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_an_adversary_who_sees_the_quantiles_cannot_move_their_levels(rng, adversary, stated):
    learner, served, targets = regressor(target_range=stated), [], []
    learner.learn([0.5], 0.5)
    for t, x in enumerate(rng.random((4000, 1)).tolist()):
        decision = learner.decide(x)
        served.append(decision.quantiles)
        targets.append(float(np.clip(ADVERSARIES[adversary](decision.quantiles, t), 0, 1)))
        learner.learn(x, targets[-1], decision=decision)
    b = float(learner.guarantee().rpartition("b = ")[2].partition(";")[0])
    assert excess(np.array(served), targets) <= b < 0.06


def test_forcing_matches_a_plain_account_of_the_debts(rng):
    learner, debts, forced = regressor(target_range=(0, 1)), np.zeros(3), 0
    learner.learn([0.5], 0.5)
    for t, x in enumerate(rng.random((3000, 1)).tolist()):
        served = learner.predict_quantiles([x])[0]
        if math.hypot(*debts) > math.sqrt(3) * (10 + math.sqrt(t)) + 1e-9:
            split = min([3, 2, 1, 0], key=lambda k: sum(debts[k:]))
            assert served.tolist() == [0] * split + [1] * (3 - split)
            forced += 1
        target = min(served[2] + 1e-6, 1.0)
        learner.learn(x, target)
        for i, level in enumerate(LEVELS):
            is_tie = target == served[i]
            below = np.clip(level - debts[i], 0, 1) if is_tie else target < served[i]
            debts[i] += below - level
    assert forced > 0
    assert learner._loop.bands.state()["debts"] == pytest.approx(debts)


def test_the_bound_is_as_the_theory_page_writes_it():
    n, levels, d, escapes = 90_000, 3, 8, 5
    root = math.sqrt((10 + math.sqrt(n * 9) + 9) ** 2 + n * 17)
    assert sa.bounds.coverage(n, levels, d, escapes) == pytest.approx(3**0.5 * (root + 5) / n)


@settings(max_examples=25)
@given(
    st.integers(0, 2**32),
    st.lists(st.floats(0.001, 0.999), min_size=1, max_size=7, unique=True).map(sorted),
    st.sampled_from([1e-200, 1.0, 1e90]),
    st.sampled_from([0, 0.9]),
)
def test_they_are_finite_and_never_cross(seed, levels, scale, zeros):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 2))
    y = scale * rng.standard_cauchy(400) * (rng.random(400) >= zeros)
    learner = regressor(levels)
    tables = [learner.run(X, y).quantiles]
    tables += [model.predict_quantiles(100 * X) for model in (learner, learner.freeze())]
    for table in tables:
        assert np.isfinite(table).all()
        assert (np.diff(table, axis=1) >= 0).all()


def test_counts_get_no_negative_bound(rng):
    X = rng.random((3000, 2))
    assert regressor().run(X, rng.poisson(30 * X[:, 0] ** 4)).quantiles.min() == 0


def test_steps_copies_and_runs_agree_and_the_prediction_is_as_without_them(rng):
    X, y = widening(rng, 600)
    run, learner = regressor().run(X, y), regressor()
    for t in range(600):
        if t == 300:
            learner = pickle.loads(pickle.dumps(learner))
        assert learner.predict_quantiles(X[t : t + 1]).tolist() == [run.quantiles[t].tolist()]
        learner.learn(X[t], y[t])
    plain = sa.EStochAdRegressor(seed=0).run(X, y)
    assert plain.quantiles is None
    assert np.array_equal(plain.predictions, run.predictions)


def test_a_frozen_model_keeps_them(rng):
    X, y = widening(rng, 9000)
    learner = regressor()
    learner.run(X[:6000], y[:6000])
    model = pickle.loads(pickle.dumps(learner.freeze()))
    assert model.quantiles == LEVELS
    low, _, high = model.predict_quantiles(X[6000:]).T
    assert np.mean((low <= y[6000:]) & (y[6000:] <= high)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("delay", [0, 3])
def test_an_empty_run_has_a_column_for_each_level(delay):
    assert regressor().run(np.empty((0, 2)), [], delay=delay).quantiles.shape == (0, 3)


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ((0.9, 0.1), "rising order"),
        ((0.5, 0.5), "none twice"),
        ((0, 0.5), "between 0 and 1"),
        ((5, 95), "between 0 and 1"),
        ((), "1 to 99 levels"),
        (0.5, "a sequence"),
    ],
)
def test_bad_levels_are_refused(levels, message):
    with pytest.raises(ValueError, match=message):
        regressor(levels)


def test_a_regressor_without_levels_says_so():
    with pytest.raises(ValueError, match="quantiles="):
        sa.EStochAdRegressor().predict_quantiles([[0.0]])
