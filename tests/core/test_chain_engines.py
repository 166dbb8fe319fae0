"""The chain engines against exponential weights over the enumerated grid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stochad as sa
from stochad._core.pools.cut_scan import CutScan
from stochad._core.pools.cuts import CutTree
from stochad._core.pools.intervals import IntervalTree

# The space, features, classes and grid rows, and the engine that they must choose.
CASES = [
    (sa.Thresholds(), 1, 2, 37, CutTree),
    (sa.Thresholds(oriented=True), 1, 2, 300, CutTree),
    (sa.Stumps(), 3, 2, 22, CutTree),
    (sa.Stumps(), 2, 3, 150, CutTree),
    (sa.Stumps(), 3, 6, 12, CutScan),
    (sa.Intervals(2), 1, 2, 13, IntervalTree),
    (sa.Intervals(1), 1, 3, 11, IntervalTree),
]
every_case = pytest.mark.parametrize(("space", "width", "classes", "rows", "engine"), CASES)


def dense(grid, X, losses, eta):
    """The mass before each round, and each hypothesis's total loss."""
    totals, masses = np.zeros(grid.size), []
    for outputs, loss in zip(grid.predict(X).T, losses, strict=True):
        with np.errstate(over="ignore"):
            weights = np.exp(-eta * (totals - totals.min()))
        masses.append(np.bincount(outputs, weights, len(loss)) / weights.sum())
        totals += loss[outputs]
    return np.array(masses), totals


def stream(kind, rounds, width, classes, rng):
    X = rng.random((rounds, width))
    if kind == "lattice":
        X = np.floor(X * 5) / 4
    y = np.where(rng.random(rounds) < 0.1, rng.integers(classes, size=rounds), X[:, -1] > 0.4)
    if kind == "noise":
        y = rng.integers(classes, size=rounds)
    if kind == "flip":
        y[rounds // 3 :] = classes - 1 - y[rounds // 3 :]
    if kind == "real":
        return X, rng.random((rounds, classes))
    if kind == "bandit":
        return X, np.eye(classes)[y] * rng.integers(2, size=(rounds, 1)) / rng.random((rounds, 1))
    return X, 1 - np.eye(classes)[y]


def played(pool, X, losses):
    masses = np.empty_like(losses)
    pool.replay(X, losses, masses)
    return masses


@every_case
@pytest.mark.parametrize("kind", ["friendly", "noise", "flip", "lattice", "real", "bandit"])
def test_engines_match_the_dense_reference(space, width, classes, rows, engine, kind):
    X, losses = stream(kind, rows + 600, width, classes, np.random.default_rng(0))
    grid, X, losses = space.grid(X[:rows], classes), X[rows:], losses[rows:]
    # With whole losses even ties are exact, so an eta that follows the leader can be checked.
    for eta in [0, 0.1, 3, 100 if kind in ("real", "bandit") else 1e308]:
        pool = grid.engine(eta, len(X))
        assert kind == "lattice" or type(pool) is engine
        masses, totals = dense(grid, X, losses, eta)
        assert np.abs(played(pool, X, losses) - masses).max() < 1e-9
        assert pool.best_loss() == pytest.approx(totals.min(), rel=1e-12)


@given(st.sampled_from(CASES), st.integers(1, 9), st.integers(0, 1000))
def test_trees_of_every_shape(case, rows, seed):
    space, width, classes, _, _ = case
    X, losses = stream("real", 40, width, classes, np.random.default_rng(seed))
    grid = space.grid(X[:rows], classes)
    assert np.allclose(played(grid.engine(2, 40), X, losses), dense(grid, X, losses, 2)[0], 0, 1e-9)


@every_case
def test_a_hypothesis_far_behind_takes_the_lead(space, width, classes, rows, engine):
    grid = space.grid(np.random.default_rng(1).random((rows, width)), classes)
    pool, X = grid.engine(1.0, 40_000), np.full((20_000, width), 0.5)
    first, second = (np.tile(1 - np.eye(classes)[label], (len(X), 1)) for label in (0, 1))
    played(pool, X[:1], 20_000 * first[:1])
    masses = played(pool, X, second)
    assert masses[-50, 1] < 1e-9
    start = grid.engine(1.0, 1).mass_at(X[0])
    assert pool.mass_at(X[0])[1] == pytest.approx(start[1] / start[:2].sum(), abs=1e-9)
    assert played(pool, X[:50], second[:50])[-1, 1] > 1 - 1e-9


@every_case
def test_enormous_charges_leave_a_distribution(space, width, classes, rows, engine):
    X, losses = stream("real", rows, width, classes, np.random.default_rng(2))
    for eta in (0, 1e-320, 1, 1e308):
        masses = played(space.grid(X, classes).engine(eta, rows), X, losses * 1.7e308)
        assert masses.min() >= 0
        assert np.allclose(masses.sum(axis=1), 1)


@every_case
def test_chunks_queries_and_restoring_change_nothing(space, width, classes, rows, engine):
    X, losses = stream("flip", 300, width, classes, np.random.default_rng(3))
    grid = space.grid(X[:rows], classes)
    whole, stepped, restored, silent = (grid.engine(0.7, 300) for _ in range(4))
    expected = played(whole, X, losses)
    for row in range(200):
        stepped.mass_at(X[-row])
        assert np.array_equal(stepped.mass_at(X[row]), expected[row])
        stepped.replay(X[row : row + 1], losses[row : row + 1], np.empty((1, classes)))
    restored.restore(stepped.state())
    silent.replay(X[:200], losses[:200])
    for pool in (restored, silent):
        assert np.allclose(played(pool, X[200:], losses[200:]), expected[200:], 0, 1e-9)
        assert pool.best_loss() == whole.best_loss()
    state = whole.state()
    for damaged in (state["cell_losses"][1:], state["cell_losses"] + 1e308):
        with pytest.raises(ValueError, match="saved"):
            restored.restore(state | {"cell_losses": damaged})


@every_case
def test_leaders_are_the_heaviest(space, width, classes, rows, engine):
    X, losses = stream("real", 200, width, classes, np.random.default_rng(4))
    grid = space.grid(X[:rows], classes)
    pool = grid.engine(0.5, 200)
    pool.replay(X, losses)
    totals = np.sort(dense(grid, X, losses, 0.5)[1])
    weights = np.exp(-0.5 * (totals - totals[0]))
    leaders = grid.leaders(pool, 5)
    assert len(leaders) == (1 if engine is IntervalTree else 5)
    for rank, (share, hypothesis) in enumerate(leaders):
        assert share == pytest.approx(weights[rank] / weights.sum())
        assert losses[np.arange(200), hypothesis.predict(X)].sum() == pytest.approx(totals[rank])


@pytest.mark.parametrize("classes", [2, 6])
def test_gaps_lie_below_every_cut(classes):
    rng = np.random.default_rng(5)
    X, losses = stream("friendly", 200, 3, classes, rng)
    X[rng.random(X.shape) < 0.3] = np.nan
    grid = sa.Stumps().build_grid(X[:20], classes)
    expected = dense(grid, np.nan_to_num(X, nan=-1e308), losses, 0.3)[0]
    assert np.allclose(played(grid.engine(0.3, 200), X, losses), expected, 0, 1e-9)
