"""Boosted trees against a plain twin, and the sleep of Auto's sources."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import boosting as plain

import stochad as sa
from stochad._core.auto.classes import AutoClassifierLane
from stochad._core.auto.targets import AutoRegressorLane
from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.losses import TargetLoss
from stochad._core.loop import Loop
from stochad.lanes.auto_parameters import TABLE
from stochad.lanes.parameters import checked_parameters

BOOSTED_VIEW = 5  # its place among a class's 15


def new_lane(width, classes, widest=8, **changes):
    parameters = checked_parameters(TABLE, changes)
    if classes:
        return AutoClassifierLane(
            width, ExtrasCursor(), classes, None, 2**15, 7, parameters, widest
        )
    loss = TargetLoss("squared")
    return AutoRegressorLane(width, ExtrasCursor(), loss, 2**15, 7, parameters, widest)


def play(lane, X, y):
    loop = Loop(0)
    loop.attach(lane, None)
    if isinstance(lane, AutoClassifierLane):
        return loop.run(X, 1 - np.eye(lane.outputs)[y], y)[2]
    return loop.run(X, y[:, None].astype(float), np.full(len(y), -1))[1]


def stack_of(lane):
    return lane.stack if isinstance(lane, AutoClassifierLane) else lane.model


def boosted(lane):
    return stack_of(lane).state()["sources"]["boosted"]["own"]


def asleep(lane):
    stack = stack_of(lane)
    return {source.name for source in stack.sources if stack.is_asleep(source)}


def stream(rng, rows, width, classes):
    X = rng.normal(size=(rows, width))
    score = X[:, 0] * X[:, -1] + np.sin(2 * X[:, width // 2]) + rng.normal(size=rows) / 3
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, np.digitize(score, np.linspace(-1, 1, classes + 1)[1:-1]) if classes else score


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from([1, 9, 17, 70]), st.sampled_from([0, 2, 5]))
def test_every_instruction_set_gives_the_same_bits(seed, width, classes):
    X, y = stream(np.random.default_rng(seed), 1300, width, classes)
    lanes = [new_lane(width, classes, widest, blocks=2) for widest in (1, 2, 4)]
    assert len({play(lane, X, y).tobytes() for lane in lanes}) == 1
    assert len({pickle.dumps(boosted(lane)) for lane in lanes}) == 1
    assert len(boosted(lanes[0])["trees"]["blocks"]) == 2


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("width", [3, 40])
def test_its_view_is_the_sum_of_the_leaves_that_a_row_reaches(width, classes):
    X, y = stream(np.random.default_rng(0), 1520, width, classes)
    learner = sa.EStochAd(classes=classes, seed=0)
    learner.run(X[:1500], y[:1500])
    saved = learner._saved_state()["loop"]["lane"]["lanes"][1]["stack"]["sources"]["boosted"]["own"]
    scores = plain.scores_of(plain.codes_of(X[1500:], saved["codes"]), saved["trees"])
    if classes == 2:
        scores[:, 0] = 0
    for x, score in zip(X[1500:], scores, strict=True):
        # A decision holds 6 lanes' forecasts and shares, two lanes' policies, and then the views.
        values = np.frombuffer(bytes(learner.decide(x))[56:-4])[2 * classes :]
        views = values[6 * (classes + 1) + 2 * classes :][: 15 * classes].reshape(classes, 15)
        assert views[:, BOOSTED_VIEW] == pytest.approx((score - score.max()).clip(-12), abs=1e-4)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("seed", range(2))
def test_a_block_is_greedy_newton_boosting(seed, classes):
    # With few values and few columns, a tree's bins and slots leave out no cut.
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, (512, 4)).astype(float)
    y = X[:, 0] * X[:, 1] - 2 * X[:, 2] + 2 * rng.normal(size=512)
    y = (y > 0) * 1 if classes else y
    ridges = {"class_ridge": 3.0, "target_ridge": 3.0}
    lane = new_lane(4, classes, boosted_first=512, bag_share=0.999, wild_spans=1e3, **ridges)
    play(lane, X, y)
    while not len(boosted(lane)["trees"]["blocks"]):
        play(lane, X[:1], y[:1])
    saved, ridge = boosted(lane), 3 * 0.5**0.5
    codes, (origin, unit, _) = plain.codes_of(X, saved["codes"]), saved["scale"]
    scores = np.full(512, saved["trees"]["biases"][-1])
    for levels, values in zip(
        plain.trees_of(saved["trees"]), saved["trees"]["values"], strict=True
    ):
        if classes:
            chances = 1 / (1 + np.exp(-scores))
            sums = y - chances, chances * (1 - chances), ridge
        else:
            sums = (y / 2**24 - origin) / unit - scores, np.ones(512), ridge
        for depth, level in enumerate(level for level in levels if level[1] < 255):
            rivals = [(slot, cut) for slot in range(4) for cut in np.unique(codes[:, slot])]
            gains = [
                plain.gain_of(plain.leaves_of(codes, [*levels[:depth], one]), *sums)
                for one in [level, *rivals]
            ]
            assert gains[0] == pytest.approx(max(gains), rel=2e-3)
        leaves = plain.leaves_of(codes, levels)
        assert values == pytest.approx(0.15 * plain.newton_values(leaves, *sums), abs=1e-4)
        scores += values[leaves]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_lane_goes_on_identically_from_any_step_of_a_fitting_or_a_nap(classes):
    X, y = stream(np.random.default_rng(1), 1500, 5, classes)
    X[:, 1] = (np.uint64(0x7FF8 << 48) | (y > 0).astype(np.uint64) * 2 + 1).view(float)
    options = {"review_period": 128, "blocks": 2, "nap_ratio": 0.5, "sleep_doubt": 1e-3}
    options |= {"forest_price": 0.9, "additive_price": 0.9}
    expected = play(new_lane(5, classes, **options), X, y)
    lane, naps, fittings = new_lane(5, classes, **options), 0, 0
    stops = sorted({*range(0, 1501, 50), *range(768, 776)})
    for start, stop in zip(stops, stops[1:], strict=False):  # noqa: RUF007
        assert play(lane, X[start:stop], y[start:stop]).tobytes() == expected[start:stop].tobytes()
        state, lane = lane.state(), new_lane(5, classes, **options)
        lane.restore(state)
        naps += bool(asleep(lane))
        fittings += boosted(lane)["fitting"] is not None
    assert fittings > 0
    assert naps > 0


def test_it_keeps_improving_after_the_window_is_full():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 8))
    y = (np.sign(X[:, :3] + 0.4).prod(axis=1) + np.sin(3 * X[:, 3]) + X[:, 4] * X[:, 5] > 0) * 1
    chances = sa.EStochAd(history=4096, seed=0).run(X, y).probabilities[np.arange(len(y)), y]
    early, late = -np.log(chances[8000:16_000]).mean(), -np.log(chances[-8000:]).mean()
    assert late < 0.85 * early


def test_a_source_that_earns_nothing_sleeps_and_wakes_when_the_loss_rises():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, 4))
    y = (rng.random(15_000) < 1 / (1 + np.exp(-3 * X[:, 0]))) * 1
    lane = new_lane(4, 2, nap_ratio=100.0)
    play(lane, X[:14_000], y[:14_000])
    assert {"forest", "neighbours", "additive"} <= asleep(lane)
    assert not any(words.startswith("trees") for _, words in lane.leaders(9, "abcd", [0, 1]))
    play(lane, X[14_000:14_200], 1 * (X[14_000:14_200, 1] > 0))
    assert not asleep(lane)


def test_a_source_that_earns_stays_awake():
    X = np.random.default_rng(0).random((9000, 2))
    lane = new_lane(2, 2)
    play(lane, X, 1 * (np.sin(9 * X[:, 0] + 7 * X[:, 1]) > 0))
    assert "forest" not in asleep(lane)
