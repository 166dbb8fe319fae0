import pickle
import signal

import numpy as np
import pytest
from cases import Strips, finite
from hypothesis import given
from hypothesis import strategies as st
from reference import learner as reference

import stochad as sa
from stochad._core.base.history import History, shuffled

SPACES = {
    "thresholds": (sa.Thresholds(), 1),
    "intervals": (sa.Intervals(), 1),
    "stumps": (sa.Stumps(), 3),
    "halfplanes": (sa.Halfspaces("grid"), 2),
    "finite": (finite(), 1),
}


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", SPACES)
@given(seed=st.integers(0, 999), classes=st.integers(2, 3), paper=st.booleans())
def test_each_round_matches_the_reference(name, seed, classes, paper):
    space, width = SPACES[name]
    rng = np.random.default_rng(seed)
    X, losses = rng.integers(0, 9, (40, width)) / 8, rng.random((40, classes))
    learner = (sa.EStochAd.paper if paper else sa.EStochAd)(space, classes, seed=seed)
    run = learner.run(X, losses=losses)
    close(run.policies, reference.full_information(space, X, losses, 2 if paper else 8))
    close(run.probabilities, reference.calibrated(run.policies, losses.argmin(axis=1)))
    close(run.expected_losses, (run.policies * losses).sum(axis=1))
    assert run.losses.tolist() == losses[np.arange(40), run.predictions].tolist()


def test_the_forecast_of_a_named_space_is_near_the_truth():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 3))
    y = 1 * ((X[:, 0] > 0.5) ^ (rng.random(6000) < 0.2))
    run = sa.EStochAd(sa.Stumps(), seed=0).run(X, y)
    assert -np.log(run.probabilities[np.arange(6000), y][3000:]).mean() < 0.53  # the truth has 0.50
    assert run.policies.max(axis=1)[3000:].mean() > 0.9


def test_labels_costs_and_ranges_are_only_loss_vectors():
    rng = np.random.default_rng(0)
    X, indices = rng.random((100, 2)), rng.integers(0, 3, 100)
    classes, costs = ["b", ("a", 1), 2.5], np.array([[-2, 1, 4], [8, 0, 1], [3, 3, 0]])
    expected = reference.full_information(sa.Stumps(), X, (costs[indices] + 2) / 10, eta=0.7)
    by_label = sa.EStochAd(sa.Stumps(), classes, costs=costs, eta=0.7, seed=0)
    by_loss = sa.EStochAd(sa.Stumps(), classes, loss_range=(-2, 8), eta=0.7, seed=0)
    for run in (
        by_label.run(X, [classes[i] for i in indices]),
        by_loss.run(X, losses=costs[indices]),
    ):
        close(run.policies, expected)
        close(run.expected_losses, (expected * costs[indices]).sum(axis=1))
        assert run.losses.tolist() == [
            costs[i, classes.index(p)] for i, p in zip(indices, run.predictions, strict=True)
        ]
    by_label.learn(X[0], ("a", 1))
    by_loss.learn(X[0], losses=costs[1])
    close(by_label.policy(X[0]), by_loss.policy(X[0]))


@pytest.mark.parametrize("name", SPACES)
def test_warm_mixes_the_cold_lane_with_one_that_remembers(name):
    space, width = SPACES[name]
    rng = np.random.default_rng(1)
    X = rng.random((60, width))
    losses = np.eye(2)[(X[:, 0] < 0.5).astype(int)] * rng.uniform(0.5, 1, (60, 1))
    lanes = [reference.full_information(space, X, losses, warm=warm) for warm in (False, True)]
    run = sa.EStochAd(space, warm=True).run(X, losses=losses)
    # AdaHedge follows the leader while its gap is 0, so rounding in a tie is magnified.
    np.testing.assert_allclose(run.policies, reference.adahedge(lanes, losses), atol=1e-6)


@pytest.mark.parametrize("paper", [False, True])
def test_inputs_given_in_advance_make_the_first_epoch(paper):
    rng = np.random.default_rng(2)
    X, extra, losses = rng.random((50, 2)), rng.random((15, 2)), rng.random((50, 2))
    make, space = sa.EStochAd.paper if paper else sa.EStochAd, sa.Stumps()
    known = make(space, known_inputs=X[::-1]).run(X, losses=losses)
    close(known.policies, reference.full_information(space, X, losses, epochs=[(0, 50, X[::-1])]))
    unlabelled = make(space, unlabelled=extra).run(X[:46], losses=losses[:46])
    first = reference.full_information(space, X, losses, epochs=[(0, 15, extra)])
    second = [(15, 31, np.vstack([extra, X[:15]]))]
    later = reference.full_information(space, X, losses, 2 if paper else 8, epochs=second)
    close(unlabelled.policies, np.vstack([first, later]))


@pytest.mark.parametrize("space", [sa.Thresholds(), sa.Halfspaces(), finite()], ids=repr)
def test_a_hypothesis_far_behind_takes_the_lead_on_time(space):
    known = np.tile([0.0, 1.0], 25_000)
    learner = sa.EStochAd(space, known_inputs=known, eta=0.5)
    learner.run(np.ones(20_000), np.zeros(20_000, int))
    policies = learner.run(np.ones(20_010), np.ones(20_010, int)).policies[:, 1]
    table = space.grid(known).predict([1.0])
    odds = table.mean() / (1 - table.mean()) * np.exp(0.5 * np.arange(-10, 10))
    close(policies[-20:], odds / (1 + odds))


def test_draws_follow_the_policy_and_are_fresh():
    learner = sa.EStochAd(sa.Thresholds(), 3, seed=5)
    learner.run(np.linspace(0, 1, 20), [0, 1, 1, 2] * 5)
    draws = np.array([learner.predict(0.5) for _ in range(20_000)])
    np.testing.assert_allclose(np.bincount(draws) / 20_000, learner.policy(0.5), atol=0.015)
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.03


def test_the_paper_refuses_a_large_grid_before_its_first_round():
    X = np.random.default_rng(3).random((8192, 2))
    learner = sa.EStochAd.paper(sa.Halfspaces())
    with pytest.raises(sa.GridTooLarge, match=r"8,191 rounds.*4,096 inputs would fit"):
        learner.run(X, np.zeros(8192, int))
    assert learner.rounds == 0


def test_the_paper_stops_whole_at_its_budget_but_repeats_are_free():
    X = np.random.default_rng(3).random((15, 2))
    learner = sa.EStochAd.paper(sa.Halfspaces(), max_experts=100)
    learner.run(X, X[:, 0] > 0.5)
    before = pickle.dumps(learner)
    with pytest.raises(sa.GridTooLarge):
        learner.learn(X[0], 1)
    assert pickle.dumps(learner) == before
    repeats = np.tile(X[:5], (100, 1))
    assert sa.EStochAd.paper(sa.Halfspaces(), max_experts=100).run(repeats, [0] * 500)


@pytest.mark.parametrize("space", [sa.Halfspaces(), Strips()], ids=["halfplanes", "own"])
def test_a_thinned_grid_fits_and_nearly_fills_its_budget(space):
    X = np.random.default_rng(4).random((1100, 2))
    learner = sa.EStochAd(space, max_experts=500, seed=0)
    assert learner.run(X, X[:, 0] > 0.5).losses[512:].mean() < 0.25
    assert 400 < learner._predictor.cold.grid.size <= 500


@pytest.mark.parametrize(
    ("space", "settings", "cause"),
    [
        (sa.Halfspaces(), {"max_experts": 100}, "max_experts"),
        (sa.Stumps(), {"history": 10}, "history"),
        (sa.Stumps(), {"max_experts": 100}, None),
        (sa.Halfspaces(), {"max_experts": 20_000}, None),
    ],
)
def test_it_says_when_the_budget_has_cost_the_rate(space, settings, cause):
    X = np.random.default_rng(5).random((400, 2))
    learner = sa.EStochAd(space, **settings)
    learner.run(X, X[:, 0] > 0.5)
    said = learner.guarantee()
    assert f"({cause}) has cost the paper's rate" in said if cause else "cost" not in said


def test_the_history_is_a_bounded_uniform_sample():
    kept = []
    for seed in range(300):
        learner = sa.EStochAd(sa.Thresholds(), history=10, seed=seed)
        learner.run(np.arange(50), np.zeros(50, int))
        kept.append(learner._predictor.cold.past.rows().ravel())
    assert np.shape(kept) == (300, 10)
    assert np.abs(np.bincount(np.ravel(kept).astype(int) // 10) - 600).max() < 80


def test_a_full_history_keeps_its_order_and_shuffles_are_uniform():
    rows = np.arange(10.0).reshape(5, 2)
    assert History(rows, 13, 5).rows().tolist() == rows.tolist()
    orders = np.unique([shuffled(3, key, 0) for key in range(3000)], axis=0, return_counts=True)[1]
    assert len(orders) == 6
    assert np.abs(orders - 500).max() < 80


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_an_interrupted_run_can_go_on():
    X = np.random.default_rng(6).random(400_000)
    y = X > 0.5
    learner = sa.EStochAd(sa.Thresholds(), seed=0)

    def interrupt_once_started(number, frame):
        if learner.rounds > 1000:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt_once_started)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        with pytest.raises(KeyboardInterrupt):
            learner.run(X, y)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    done = learner.rounds
    assert 1000 < done < len(X)
    whole = sa.EStochAd(sa.Thresholds(), seed=0).run(X, y)
    close(learner.run(X[done:], y[done:]).policies, whole.policies[done:])


def test_a_call_from_inside_a_call_raises_and_does_not_hang():
    learner = sa.EStochAd(sa.Finite([lambda x: learner.predict(x)]))
    with pytest.raises(RuntimeError, match="inside one of its own calls"):
        learner.predict(0.0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": [0.5, np.nan], "y": 1}, "row 1: column 1 of x is NaN"),
        ({"x": [0.5, "a"], "y": 1}, "row 1: column 1 of x is 'a', not a number"),
        ({"x": [0.5, 1j], "y": 1}, "not a number"),
        ({"x": [0.5, 10**400], "y": 1}, "infinite"),
        ({"x": [0.5], "y": 1}, "row 1: x has width 1; expected 2"),
        ({"x": np.zeros((2, 2)), "y": 1}, "one row, not 2"),
        ({"x": {"a": 1, "b": 2}, "y": 1}, "earlier rows had no names"),
        ({"x": [0, 0], "y": 2}, "row 1: unknown label 2"),
        ({"x": [0, 0], "y": [1]}, "not hashable"),
        ({"x": [0, 0]}, "missing value"),
        ({"x": [0, 0], "y": 1, "losses": [0, 1]}, "not both"),
        ({"x": [0, 0], "losses": [0, 1.5]}, r"row 1: loss 1 is 1.5, outside the range \[0, 1\]"),
        ({"x": [0, 0], "losses": [0, np.nan]}, "NaN"),
        ({"x": [0, 0], "losses": [0, 0, 1]}, "width 3"),
    ],
)
def test_a_bad_round_is_explained_and_changes_nothing(arguments, message):
    learner = sa.EStochAd(sa.Stumps())
    learner.learn([1, 2], 0)
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match=message):
        learner.learn(**arguments)
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": sa.Stumps}, "not its class"),
        ({"space": "stumps"}, "not a space"),
        ({"classes": [1]}, "2 to 1,000"),
        ({"classes": 10**9}, "at most 1,000"),
        ({"classes": [1, 1.0]}, "twice"),
        ({"eta": 0}, "above 0"),
        ({"eta": np.inf}, "finite"),
        ({"max_experts": 0}, "at least 1"),
        ({"history": 1.5}, "whole number"),
        ({"threads": 0}, "at least 1"),
        ({"seed": -1}, "at least 0"),
        ({"loss_range": (1, 1)}, "low < high"),
        ({"costs": [[0, 1], [1]]}, "costs"),
        ({"costs": [[0, 9], [1, 0]], "loss_range": (0, 1)}, "costs run from 0 to 9"),
        ({"known_inputs": [[0.0]], "unlabelled": [[0.0]]}, "not both"),
        ({"known_inputs": []}, "no rows"),
        ({"unlabelled": [[np.inf]]}, "unlabelled, row 0"),
        ({"experts": [3]}, "expert 0"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        sa.EStochAd(**settings)


def test_a_prediction_does_not_fix_the_width():
    learner = sa.EStochAd(sa.Stumps())
    learner.policy([1, 2, 3])
    learner.learn({"a": 1}, 0)
    assert learner.columns == ("a",)
    with pytest.raises(ValueError, match="column 'b' was not in the first row"):
        learner.policy({"a": 1, "b": 2})
    with pytest.raises(ValueError, match="column 'a' is missing"):
        learner.policy({"b": 2})


def test_leaders_name_the_columns_and_classes():
    X = np.random.default_rng(7).random((500, 2))
    learner = sa.EStochAd(sa.Stumps(), ["ham", "spam"])
    learner.run({"age": X[:, 0], "links": X[:, 1]}, np.where(X[:, 1] > 0.5, "spam", "ham"))
    (weight, rule), (runner_up, _) = learner.leaders(2)
    assert rule.startswith(("spam if links >= 0.5", "spam if links >= 0.49"))
    assert 1 > weight >= runner_up > 0
