import copy
import itertools
import multiprocessing
import signal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.halfspace_engines import (
    STREAMS,
    by_the_book,
    make_grid,
    make_stream,
    outputs_at,
    play,
)

import stochad as sa
from stochad._core.pools.halfspace_dense import DensePool
from stochad._core.pools.halfspace_tree import TreePool
from stochad.spaces.halfspaces.grid import HalfspaceGrid

ENGINES = pytest.mark.parametrize("engine", [DensePool, TreePool])


def case(kind, planes, width, classes, rounds, seed=0):
    grid = make_grid(planes, width, classes, seed, lattice=kind in ("lattice", "far"))
    return grid, *make_stream(kind, grid, rounds, seed + 1)


def same_state(first, second):
    return all(first[name].tobytes() == second[name].tobytes() for name in first)


@ENGINES
@given(
    kind=st.sampled_from(STREAMS),
    planes=st.sampled_from([1, 5, 16, 17, 130, 1100]),
    width=st.sampled_from([1, 2, 2, 3, 9]),
    classes=st.sampled_from([2, 2, 3, 5]),
    eta=st.sampled_from([0, 1e-320, 0.05, 1, 30]),
    seed=st.integers(0, 99),
)
def test_follows_the_book(engine, kind, planes, width, classes, eta, seed):
    grid, X, losses = case(kind, planes, width, classes, 60, seed)
    masses, totals = by_the_book(grid, eta, X, losses)
    pool = engine(grid, eta)
    assert np.abs(play(pool, X, losses) - masses).max() < 1e-9
    assert pool.best_loss() == pytest.approx(totals.min(), abs=1e-10)


@ENGINES
@pytest.mark.parametrize("eta", [250, 720, 1e300, 1.7e308])
def test_a_huge_rate_follows_the_leaders(engine, eta):
    grid, X, losses = case("flip", 3000, 2, 2, 200)
    masses, _ = by_the_book(grid, eta, X, losses)
    assert np.abs(play(engine(grid, eta), X, losses) - masses).max() < 1e-9


@ENGINES
def test_a_huge_charge_does_not_blur_the_survivors(engine):
    grid, X, losses = case("friendly", 3000, 2, 2, 200)
    losses[50] = 1e100, 0
    losses[90] = 0, 1.7e308
    X[90] = X[50] + 9
    masses, totals = by_the_book(grid, 0.3, X, losses)
    pool = engine(grid, 0.3)
    assert np.abs(play(pool, X, losses) - masses).max() < 1e-9
    assert pool.best_loss() == totals.min() < 200


@pytest.mark.parametrize(("planes", "classes"), [(0, 2), (0, 7), (3, 60)])
def test_dense_takes_few_planes_and_many_classes(planes, classes):
    grid, X, losses = case("real", planes, 2, classes, 20)
    masses, totals = by_the_book(grid, 0.5, X, losses)
    pool = DensePool(grid, 0.5)
    assert np.abs(play(pool, X, losses) - masses).max() < 1e-12
    twin = DensePool(grid, 0.5)
    twin.restore(pool.state())
    assert twin.best_loss() == pytest.approx(totals.min())


@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize(
    ("planes", "width", "classes"), [(20000, 2, 2), (9000, 3, 2), (4000, 2, 4)]
)
def test_sleeping_changes_nothing(kind, planes, width, classes):
    grid, X, losses = case(kind, planes, width, classes, 2500)
    dense, tree = DensePool(grid, 0.6), TreePool(grid, 0.6, patience=500)
    assert np.abs(play(dense, X, losses) - play(tree, X, losses)).max() < 1e-9
    assert tree.best_loss() == pytest.approx(dense.best_loss(), rel=1e-12)
    if kind == "friendly":
        assert 0 < tree.awake_leaves < planes / 16 / 4
    assert len(tree.state()["pending"]) <= 1250


@ENGINES
def test_a_hypothesis_20000_behind_takes_the_lead(engine):
    grid = make_grid(3000, 1, 2)
    X = np.tile([[-4.0], [4.0]], (20050, 1))
    losses = np.tile([[0.0, 1], [1, 0]], (20050, 1))
    losses[20000:] = 1 - losses[20000:]
    masses = play(engine(grid, 1.0), X, losses)
    right = (masses * (1 - losses)).sum(axis=1)
    assert right[39970] < 1e-9
    assert right[40000] == pytest.approx(0.5, abs=1e-9)
    assert right[40030] > 1 - 1e-9


@ENGINES
@pytest.mark.parametrize(("width", "classes"), [(2, 2), (4, 2), (2, 3)])
@pytest.mark.parametrize("widest", [1, 2])
def test_every_path_gives_the_same_bits(engine, width, classes, widest):
    for kind in ["far", "real"]:
        grid, X, losses = case(kind, 5000, width, classes, 500)
        fast, plain = engine(grid, 2.0), engine(grid, 2.0, widest=widest)
        assert np.array_equal(play(fast, X, losses), play(plain, X, losses))
        assert same_state(fast.state(), plain.state())


@ENGINES
def test_chunks_and_questions_change_no_bit(engine):
    grid, X, losses = case("real", 9000, 2, 2, 1500)
    whole, pieces = engine(grid, 1.5), engine(grid, 1.5)
    masses = play(whole, X, losses)
    cuts = np.unique([0, *range(700, 740), *np.random.default_rng(0).integers(1500, size=20), 1500])
    for begin, end in itertools.pairwise(cuts):
        before = pieces.state()
        assert np.array_equal(pieces.mass_at(X[begin]), masses[begin])
        pieces.mass_at(X[0])
        pieces.best_loss()
        grid.leaders(pieces, 2)
        assert same_state(before, pieces.state())
        assert np.array_equal(play(pieces, X[begin:end], losses[begin:end]), masses[begin:end])
    assert same_state(whole.state(), pieces.state())


def threaded_masses(threads):
    grid, X, losses = case("real", 30000, 2, 2, 300)
    return play(DensePool(grid, 0.2, threads), X, losses)


def test_threads_change_no_bit():
    assert np.array_equal(threaded_masses(1), threaded_masses(3))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    masses = threaded_masses(2)
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert np.array_equal(children.apply_async(threaded_masses, [2]).get(120), masses)


@ENGINES
@pytest.mark.parametrize("kind", ["flip", "bandit"])
def test_a_warm_start_is_like_playing(engine, kind):
    grid, X, losses = case(kind, 5000, 2, 2, 20000)
    masses = play(DensePool(grid, 0.1), X, losses)
    pool = engine(grid, 0.1)
    pool.replay(X[:-50], losses[:-50])
    assert np.abs(play(pool, X[-50:], losses[-50:]) - masses[-50:]).max() < 1e-9


@ENGINES
@pytest.mark.parametrize("saver", [DensePool, TreePool])
@pytest.mark.parametrize("classes", [2, 3])
def test_any_engine_goes_on_from_any_state(engine, saver, classes):
    grid, X, losses = case("flip", 12000, 2, classes, 2400)
    first, second = saver(grid, 1.0), engine(grid, 1.0)
    play(first, X[:800], losses[:800])
    state = first.state()
    assert (len(state["pending"]) > 400) == (saver is TreePool)
    second.restore(state)
    assert second.best_loss() == first.best_loss()
    later = X[800:], losses[800:]
    assert np.abs(play(first, *later) - play(second, *later)).max() < 1e-9


@pytest.mark.parametrize("engine", [DensePool, lambda *both: TreePool(*both, patience=4)])
def test_a_state_may_stop_each_plane_at_its_own_round(engine):
    grid, X, losses = case("noise", 2500, 2, 3, 30)
    paid = np.cumsum([loss[outputs_at(grid, x)] for x, loss in zip(X, losses, strict=True)], axis=0)
    charged = np.random.default_rng(0).choice(np.int32([1, 7, 29]), 2500)
    pool = engine(grid, 0.01)
    pool.restore(
        {
            "shared": np.zeros(1),
            "constants": paid[-1, :3],
            "losses": paid[:, 3:].reshape(30, 2500, 6)[charged - 1, np.arange(2500)],
            "charged": charged,
            "pending": np.hstack([(X - grid.centre) / grid.scale, losses]),
        }
    )
    assert np.array_equal(pool.contenders(), paid[-1])


@ENGINES
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("shared", np.nan),
        ("constants", -1),
        ("losses", 1e308),
        ("charged", -1),
        ("charged", 10**6),
        ("pending", np.nan),
        ("pending", np.inf),
    ],
)
def test_a_crafted_state_is_refused(engine, name, value):
    grid, X, losses = case("friendly", 100, 2, 2, 5)
    pool = TreePool(grid, 0.1)
    play(pool, X, losses)
    state = pool.state()
    short = {**state, name: state[name][..., :-1]}
    spoilt = copy.deepcopy(state)
    spoilt[name][-1] = value
    for bad in [short, spoilt]:
        with pytest.raises(ValueError, match="saved"):
            engine(grid, 0.1).restore(bad)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="no interval timer")
def test_an_interrupted_awakening_can_go_on():
    grid, X, losses = case("friendly", 60000, 2, 2, 40000)
    # A huge charge on every leader wakes the whole tree at once.
    X[-2:], losses[-2:] = np.add(grid.centre, [[2, 0.5], [-2, -0.5]]), [[0, 1e6], [1e6, 0]]
    calm, troubled = TreePool(grid, 0.01), TreePool(grid, 0.01)
    for pool in calm, troubled:
        pool.replay(X, losses)

    def stop(*_):
        raise InterruptedError

    previous = signal.signal(signal.SIGVTALRM, stop)
    try:
        with pytest.raises(InterruptedError):  # noqa: PT012
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
            troubled.mass_at(X[0])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert (
        np.abs(play(calm, X[:99], losses[:99]) - play(troubled, X[:99], losses[:99])).max() < 1e-9
    )
    assert calm.best_loss() == troubled.best_loss()


@ENGINES
def test_leaders_are_the_heaviest(engine):
    grid, X, losses = case("real", 4000, 2, 3, 400)
    _, totals = by_the_book(grid, 0.8, X, losses)
    pool = engine(grid, 0.8)
    play(pool, X, losses)
    weights = np.exp(-0.8 * (totals - totals.min()))
    shares, members = zip(*grid.leaders(pool, 4), strict=True)
    assert shares == pytest.approx(np.sort(weights)[:-5:-1] / weights.sum())
    paid = [losses[np.arange(400), member.predict(X)].sum() for member in members]
    assert paid == pytest.approx(np.sort(totals)[:4])


def test_the_grid_on_no_rows_plays_class_0():
    grid = HalfspaceGrid(np.zeros(2), np.ones(2), np.empty((0, 3)), 3, 1)
    pool = grid.engine(1.0, 5)
    assert play(pool, np.ones((2, 2)), np.array([[1.0, 0, 0]] * 2)).tolist() == [[1, 0, 0]] * 2
    assert pool.best_loss() == 2
    assert [share for share, _ in grid.leaders(pool, 3)] == [1]


def test_looking_ahead_changes_no_bit():
    """A bandit's `run` lets a large dense pool test many rows at once; its step calls cannot."""
    rng = np.random.default_rng(0)
    X, losses = rng.normal(size=(250, 7)), rng.random((250, 2))
    X[140:145] = X[139]
    batch, steps = (sa.BanditEStochAd(sa.Halfspaces(), 2, seed=0, max_experts=70000) for _ in "ab")
    policies = batch.run(X, losses).policies
    for x, loss, policy in zip(X, losses, policies, strict=True):
        assert np.array_equal(steps.policy(x), policy)
        action, probability = steps.choose(x)
        steps.learn(x, action, loss[action], probability)


@pytest.mark.parametrize(
    ("planes", "width", "horizon", "engine"),
    [
        (50000, 2, 4096, TreePool),
        (50000, 2, 16, DensePool),
        (100, 2, 4096, DensePool),
        (50000, 5, 512, DensePool),
        (50000, 5, 65536, TreePool),
        (5000, 40, 65536, DensePool),
    ],
)
def test_the_grid_chooses_its_engine_whatever_the_threads(planes, width, horizon, engine):
    grid = make_grid(planes, width, 2)
    assert {type(grid.engine(10 / horizon**0.5, horizon, threads)) for threads in (1, 4)} == {
        engine
    }
