"""Auto's own lanes: their kernels against plain references, and their state."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stochad as sa
from stochad._core.auto.classes import AutoClassifierLane
from stochad._core.auto.targets import AutoRegressorLane
from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.losses import TargetLoss
from stochad._core.loop import Loop
from stochad.lanes.auto_parameters import TABLE
from stochad.lanes.parameters import checked_parameters

PARAMETERS = checked_parameters(TABLE, {})
seeds = st.integers(0, 2**32)
EXTREMES = [0.0, -0.0, 1.0, 1e-320, 1e-200, 1e9 + 1e-6, 1e200, 1.79e308, -1.79e308]


def awkward_rows(rng, count):
    """Columns that are smooth, tied, constant, far from 0, gappy, extreme and categorical."""
    X = rng.normal(size=(count, 7))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 1].round(), 5, X[:, 3] + 1e9
    X[rng.random(count) < 0.3, 4] = np.nan
    X[:, 5] = rng.choice(EXTREMES, count)
    X[:, 6] = (np.uint64(0x7FF8 << 48) | rng.integers(1, 5, count, np.uint64)).view(float)
    return X


def play(lane, X, y):
    loop = Loop(0)
    loop.attach(lane, None)
    if isinstance(lane, AutoClassifierLane):
        return loop.run(X, 1 - np.eye(lane.outputs)[y], y)[2]
    return loop.run(X, y[:, None].copy(), np.full(len(y), -1))[1]


def rows_by_node(tree, X):
    reached = {0: np.arange(len(X))}
    for node in np.flatnonzero(tree["children"]):
        rows, cut, child = reached[node], tree["cuts"][node], tree["children"][node]
        first, second = X[rows, tree["firsts"][node]], X[rows, tree["seconds"][node]]
        with np.errstate(all="ignore"):
            right = first + tree["slopes"][node] * second >= cut
        right |= first.view(np.uint64) == cut.view(np.uint64)
        reached[child], reached[child + 1] = rows[~right], rows[right]
    return reached


@settings(max_examples=4)
@given(seeds, st.integers(2, 5))
def test_leaves_count_the_rows_that_reach_them_and_are_pure_or_small(seed, classes):
    rng = np.random.default_rng(seed)
    X, y = awkward_rows(rng, 400), rng.integers(classes, size=400)
    lane = AutoClassifierLane(7, ExtrasCursor(), classes, None, 1000, seed, PARAMETERS)
    play(lane, X, y)
    for tree in lane.state()["stack"]["sources"]["forest"]["trees"]:
        reached, labels = rows_by_node(tree, X[tree["base"] :]), y[tree["base"] :]
        for leaf in np.flatnonzero(tree["children"] == 0):
            counts = np.bincount(labels[reached[leaf]], minlength=classes)
            assert tree["sums"][leaf].tolist() == counts.tolist()
            assert tree["rows"][leaf] == counts.sum() > 0
            assert counts.sum() == counts.max() or counts.sum() <= 25


def test_the_linear_filter_is_ridge_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 4)) * [1, 1e-9, 1e9, 3] + [0, 0, 0, 1e6]
    standard = (X - X.mean(0)) / X.std(0)
    y = standard @ [1, -2, 3, 0.5] + 100 + rng.normal(size=3000)
    lane = AutoRegressorLane(4, ExtrasCursor(), TargetLoss("squared"), 100, 0, PARAMETERS)
    play(lane, X, y)
    source = lane.state()["model"]["sources"]["level"]
    level, origin = source["model"], source["origin"]
    inputs = np.c_[np.ones(3000), (X / 2 - level["centres"]) / level["scales"]]
    ridge = np.linalg.solve(inputs.T @ inputs + np.eye(5) / 2, inputs.T @ (y - y[0]))
    fitted = 2**24 * (origin + inputs @ level["weights"][0])
    assert np.abs(fitted - y[0] - inputs @ ridge).mean() < 0.02


def new_lane(kind, width, history):
    if kind == "classify":
        return AutoClassifierLane(width, ExtrasCursor(), 3, None, history, 7, PARAMETERS)
    return AutoRegressorLane(width, ExtrasCursor(), TargetLoss(kind), history, 7, PARAMETERS)


@settings(max_examples=15)
@given(seeds, st.sampled_from(["classify", "absolute", "squared"]), st.sampled_from([1, 50, 999]))
def test_a_restored_lane_goes_on_identically_and_stays_finite(seed, kind, history):
    rng = np.random.default_rng(seed)
    X, y, stop = awkward_rows(rng, 700), rng.integers(3, size=700), rng.integers(1, 600)
    if kind != "classify":
        y = np.where(rng.random(700) < rng.random() ** 4, rng.choice(EXTREMES, 700), X[:, 0])
    whole, first, second = (new_lane(kind, 7, history) for _ in range(3))
    expected = play(whole, X, y)
    play(first, X[:stop], y[:stop])
    second.restore(first.state())
    assert pickle.dumps(second.state()) == pickle.dumps(first.state())
    assert np.array_equal(play(second, X[stop:], y[stop:]), expected[stop:])
    assert np.isfinite(expected[1:]).all()


@pytest.mark.parametrize("kind", ["classify", "absolute"])
def test_late_columns_change_no_forecast(kind):
    rng = np.random.default_rng(0)
    X, y = (
        rng.normal(size=(301, 70)),
        rng.integers(3, size=301) * (1 if kind == "classify" else 1.0),
    )
    narrow, wide = new_lane(kind, 2, 99), new_lane(kind, 2, 99)
    expected = play(narrow, X[:, :2].copy(), y)[-1]
    play(wide, X[:300, :2].copy(), y[:300])
    wide.grow(70, wide.outputs)
    X[:, 2:] = np.nan
    assert play(wide, X[300:], y[300:])[0] == pytest.approx(expected, abs=1e-12)


def arrays_in(state):
    for value in state.values() if isinstance(state, dict) else state:
        if isinstance(value, dict | list):
            yield from arrays_in(value)
        elif isinstance(value, np.ndarray) and value.size:
            yield value


@pytest.mark.parametrize("kind", ["classify", "absolute"])
def test_a_damaged_state_is_refused_or_harmless(kind):
    rng = np.random.default_rng(0)
    X, y = awkward_rows(rng, 120), rng.integers(3, size=120) * (1 if kind == "classify" else 1.0)
    lane, refused = new_lane(kind, 7, 64), 0
    play(lane, X, y)
    saved = lane.state()
    for _ in range(60):
        state = copy.deepcopy(saved)
        arrays = list(arrays_in(state))
        array = arrays[rng.integers(len(arrays))]
        faults = [-1, 0, 1, 6, 2**31 - 1] + [np.nan, np.inf, 1e300] * (array.dtype == float)
        array.flat[rng.integers(array.size)] = rng.choice(faults)
        lane = new_lane(kind, 7, 64)
        try:
            lane.restore(state)
        except ValueError:
            refused += 1
        else:
            play(lane, X[:40], y[:40])
    assert 10 < refused < 60


def test_memory_stops_growing():
    rng = np.random.default_rng(0)
    learner, sizes = sa.EStochAd(history=256, seed=0), []
    for _ in range(240):  # often, since a learner is larger while it fits a block of trees
        learner.run(rng.random((750, 2)), rng.integers(2, size=750))
        sizes.append(len(pickle.dumps(learner)))
    assert max(sizes) < 1.3 * max(sizes[:60])
