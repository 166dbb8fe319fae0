"""The cooling pool, its search and the cells, against their plain twins and at their limits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import cooling as reference

import stochad as sa
from stochad._core.adversary import REACT, play_adaptive
from stochad._core.bandit_loop import BanditLoop
from stochad._core.base.extras import Extras
from stochad._core.categories.cells import BanditCells, Cells
from stochad._core.categories.lane import CategoryLane
from stochad._core.linear.basins import search, summarise
from stochad._core.linear.cooling_pool import CoolingPool
from stochad._core.loop import Loop
from stochad.lanes.cooling import Budget, CoolingLane
from stochad.lanes.mixing import Problem

seeds = st.integers(0, 2**32)


def policies(lane, X, losses, loop=None):
    loop = loop or Loop(0)
    loop.attach(lane, None)
    return loop.run(np.ascontiguousarray(X, float), losses, np.full(len(X), -1))


def cooling_lane(width, classes=2):
    return CoolingLane(Problem("classify", width, classes), Budget(2**11, 2**12), 2048, 0)


@given(seeds, st.sampled_from([(4, 4), (12, 12), (28, 8)]), st.integers(2, 4))
def test_the_pool_matches_its_twin_on_every_instruction_set(seed, shape, classes):
    rng, (width, block) = np.random.default_rng(seed), shape
    X, losses = rng.normal(size=(20, width)), rng.integers(3, size=(20, classes)) / 2
    twin, expected = reference.CoolingWeights(width, classes, 1.0, block), []
    for x, loss in zip(X, losses, strict=True):
        expected.append(twin.mass(x))
        twin.charge(x, loss)
    found = np.empty((3, *losses.shape))
    for masses, widest in zip(found, (1, 2, 4), strict=True):
        CoolingPool(width, classes, 1.0, block, widest).replay(X, losses, masses)
    np.testing.assert_allclose(found[0], expected, rtol=0, atol=1e-7)
    assert (found == found[0]).all()


def test_one_step_has_the_moments_of_exponential_weights():
    rng, pool = np.random.default_rng(0), CoolingPool(4, 2, 2.0, 4)
    x, rules = rng.normal(size=4), rng.normal(size=(400_000, 4))
    pool.replay(x[None], np.array([[1.0, 0]]))
    tilted, state = np.exp(-2.0 * (rules @ x <= 0)), pool.state()
    assert state["means"][0] == pytest.approx(np.average(rules, 0, tilted), abs=0.01)
    assert state["covariances"][0] == pytest.approx(np.cov(rules.T, aweights=tilted), abs=0.01)


def test_noise_does_not_shrink_the_weights_until_idle_columns_swamp_them():
    rng, lane = np.random.default_rng(0), cooling_lane(4)
    X = np.column_stack([rng.normal(size=(60_000, 2)), np.ones(60_000), np.zeros(60_000)])
    y = np.where(np.arange(60_000) < 2000, X[:, 0] > 0, rng.integers(2, size=60_000))
    for start in range(0, 60_000, 2000):
        policies(lane, X[start : start + 2000], 1 - np.eye(2)[y[start : start + 2000]])
        variances = lane.champion.pool.state()["covariances"][0].diagonal()
        assert variances.max() < 1e8 * variances.min()


def test_a_summary_keeps_each_clusters_direction_and_losses():
    rng = np.random.default_rng(0)
    centres, which = rng.normal(size=(7, 8)), np.r_[:7, rng.integers(7, size=300)]
    X = (centres[which] + 1e-3 * rng.normal(size=(307, 8))) * rng.uniform(1, 9, (307, 1))
    losses = rng.random((307, 3))
    points, totals = summarise(X, losses, 20, 0.99)
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    assert directions == pytest.approx(centres / np.linalg.norm(centres, axis=1)[:, None], abs=1e-3)
    assert totals == pytest.approx(np.eye(7)[which].T @ losses)
    assert summarise(X, losses, 3, 0.99)[1].sum(axis=0) == pytest.approx(losses.sum(axis=0))


@pytest.mark.parametrize("seed", range(6))
def test_the_search_finds_the_best_plane_for_a_few_points(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(25, 3)), rng.integers(2, size=25)
    points, losses = np.column_stack([X, np.ones(25)]), 1 - np.eye(2)[y]
    pool = CoolingPool(4, 2, 3.0, 4)
    least = search(pool, points, losses, 400, seed)
    assert least == sa.best_in_hindsight(sa.Halfspaces(), X, y).loss
    assert least == ((points @ pool.state()["means"][0] > 0) != y).sum()


def test_shapes_that_do_not_fit_are_refused():
    pool, X, losses = CoolingPool(4, 2, 1.0, 4), np.zeros((3, 4)), np.zeros((3, 2))
    with pytest.raises(ValueError, match="do not fit"):
        search(pool, np.zeros((3, 8)), losses, 1, 0)
    with pytest.raises(ValueError, match="do not fit"):
        pool.paid(X, np.zeros((2, 2)))
    with pytest.raises(ValueError, match="do not fit"):
        summarise(np.zeros((3, 5)), losses, 4, 0.9)


@given(seeds, st.integers(2, 4), st.integers(1, 3))
def test_the_cells_match_their_twin(seed, classes, width):
    rng = np.random.default_rng(seed)
    X, losses = rng.integers(4, size=(60, width)), rng.random((60, classes))
    found = policies(CategoryLane(width, classes, Cells), X, losses)[1]
    np.testing.assert_allclose(found, reference.cells(X, losses), rtol=0, atol=1e-7)


@given(seeds, st.integers(2, 4))
def test_a_bandits_cell_matches_its_twin(seed, actions):
    rng, twin = np.random.default_rng(seed), reference.ImplicitExploration(actions)
    losses, lane = rng.random((60, actions)), CategoryLane(1, actions, BanditCells)
    choices, found, *_ = policies(lane, np.full((60, 1), 0.5), losses, BanditLoop(0, lane.outputs))
    for action, policy, loss in zip(choices, found, losses, strict=True):
        assert policy == pytest.approx(twin.policy())
        twin.learn(action, loss[action], policy[action])


@given(seeds, st.integers(2, 4))
def test_a_bandits_cell_matches_its_twin_on_another_policys_draws(seed, actions):
    rng, twin = np.random.default_rng(seed), reference.ImplicitExploration(actions)
    loop = BanditLoop(0, actions)
    loop.attach(CategoryLane(1, actions, BanditCells), None)
    for _ in range(30):
        loop.set_row(np.array([0.5]), Extras(), None, -1)
        assert loop.policy() == pytest.approx(twin.policy())
        tried = rng.integers(actions), rng.random(), rng.random() ** 4
        loop.learn_tried(*tried)
        twin.learn(*tried)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_cells_keep_their_bound_against_labels_that_oppose_them(classes):
    rounds, lane, loop = 20_000, CategoryLane(2, classes, Cells), Loop(0)
    X = np.random.default_rng(0).integers(10, size=(rounds, 2)).astype(float)
    loop.attach(lane, None)
    labels, by_label = np.full(rounds, REACT), 1 - np.eye(classes)
    played = play_adaptive(loop, X, labels, labels.copy(), 0.0, by_label)[1]
    regret = (played * by_label[labels]).sum() - reference.best_on_one_column(X, by_label[labels])
    bound = (rounds * classes) ** 0.5 * (11**0.5 + 1) + 2 * (rounds * 2) ** 0.5
    assert 0 < regret <= bound < rounds / 10
