import copy
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stochad as sa
from stochad._core.hedge.exp4 import Exp4Kernel
from stochad._core.hedge.hedge import HedgeKernel

TRACE = [(0, 1, 1), (1, 0, 1), (0, 1, 0), (0, 0, 1), (1, 0, 0)]
SIZES = st.sampled_from([1, 2, 3, 4, 5, 10, 129, 1024, 1027, 2500])
SEEDS = st.integers(0, 2**32)


def tilt(prior, losses, eta):
    """The weights proportional to prior * exp(-eta * losses), and the mix loss."""
    least = losses[prior > 0].min()
    lag = np.where(prior > 0, losses - least, 0)
    weights = prior * ((lag == 0) if eta == np.inf else np.exp(-eta * lag))
    return weights / weights.sum(), least - np.log(weights.sum()) / eta


def plain_hedge(table, eta, prior, share):
    prior = prior / prior.sum()
    weights, totals, gap, expected = prior, np.zeros(len(prior)), 0.0, []

    def rate():
        return eta or (np.log(len(prior)) / gap if gap > 0 and len(prior) > 1 else np.inf)

    for losses in table:
        expected.append(weights @ losses)
        if share:
            tilted, mix = tilt(weights, losses, rate())
            weights = (1 - share) * tilted + share * prior
        else:
            mix = tilt(prior, totals + losses, rate())[1] - tilt(prior, totals, rate())[1]
        gap += max(0, expected[-1] - mix)
        totals += losses
        if not share:
            weights = tilt(prior, totals, rate())[0]
    return expected, weights


@pytest.mark.parametrize(
    ("eta", "expected"),
    [
        (0.5, [0.666667, 0.725931, 0.383652, 0.274069, 0.506480]),
        (None, [0.666667, 0.861037, 0.443245, 0.193968, 0.684744]),
    ],
)
def test_hedge_follows_the_known_traces(eta, expected):
    assert sa.Hedge(3, eta).run(TRACE).expected_losses == pytest.approx(expected, abs=1e-6)


def test_adahedge_rate_follows_the_known_gaps():
    hedge = sa.Hedge(3)
    assert hedge.eta == np.inf
    for losses, gap in zip(TRACE, [0.666667, 0.806474, 0.956024, 1.026302, 1.152596], strict=True):
        hedge.update(losses)
        assert np.log(3) / hedge.eta == pytest.approx(gap, abs=1e-6)


@pytest.mark.parametrize("widest", [1, 2, 4, 8])
@pytest.mark.parametrize("share", [0.0, 0.02])
@pytest.mark.parametrize("eta", [None, 0.3, 40.0])
@given(experts=SIZES, uniform=st.booleans(), seed=SEEDS)
def test_hedge_matches_a_plain_loop(widest, share, eta, experts, uniform, seed):
    rng = np.random.default_rng(seed)
    table = rng.uniform(-1, 1, (12, experts))
    prior = np.ones(experts) if uniform else rng.random(experts) * (np.arange(experts) % 3 != 1)
    kernel = HedgeKernel(experts, eta or 0, None if uniform else prior / prior.sum(), share, widest)
    found = np.empty(len(table))
    assert kernel.play(table, found) == -1
    expected, weights = plain_hedge(table, eta, prior, share)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(kernel.weights(), weights, rtol=0, atol=1e-12)


@pytest.mark.parametrize("eta", [None, 0.1])
def test_a_long_run_stays_within_1e_12_in_any_chunks(eta):
    table = np.random.default_rng(0).random((3000, 10))
    whole, parts = sa.Hedge(10, eta), sa.Hedge(10, eta)
    found = whole.run(table).expected_losses
    np.testing.assert_allclose(found, plain_hedge(table, eta, np.ones(10), 0)[0], 0, 1e-12)
    pieces = [parts.update(row) for row in table[:7]]
    assert found.tolist() == [*pieces, *parts.run(table[7:]).expected_losses]


def test_small_weights_keep_their_relative_precision():
    losses = np.linspace(0, 700, 5001)
    hedge = sa.Hedge(len(losses), 1.0)
    hedge.update(losses)
    np.testing.assert_allclose(hedge.weights, np.exp(-losses) / np.exp(-losses).sum(), rtol=1e-14)


def test_an_expert_far_behind_comes_back():
    hedge = sa.Hedge(2, 1.0)
    hedge.run(np.broadcast_to([0, 1], (20_000, 2)))
    assert hedge.weights.tolist() == [1, 0]
    hedge.run(np.broadcast_to([1, 0], (20_000, 2)))
    assert hedge.weights.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("share", [0.0, 1e-320, 1.0])
@pytest.mark.parametrize("eta", [None, 1e-320, 1e308])
def test_extreme_settings_give_distributions(eta, share):
    hedge = sa.Hedge(4, eta, prior=[1e308, 1e308, 1e-12, 0], share=share)
    table = np.random.default_rng(0).choice([-1e100, 0, 1e-320, 1, 1e100], (200, 4))
    assert np.isfinite(hedge.run(table).expected_losses).all()
    assert hedge.weights.sum() == pytest.approx(1)
    assert hedge.weights[3] == 0


def test_a_subnormal_prior_is_overcome_on_time():
    hedge = sa.Hedge(2, 1.0, prior=[1, 2.0**-1070])
    hedge.update([1070 * np.log(2), 0])
    assert hedge.weights == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("dtype", [*"?bhiqBHIQefgO", ">f8"])
def test_every_type_and_layout_gives_the_same_run(dtype):
    table = np.random.default_rng(0).integers(2, size=(6, 1030))
    expected = sa.Hedge(1030).run(table.astype(float)).expected_losses.tolist()
    typed = table.astype(dtype)
    for form in (typed, np.asfortranarray(typed), typed[::-1, ::-1].copy()[::-1, ::-1]):
        assert sa.Hedge(1030).run(form).expected_losses.tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_mapped_tables_are_not_copied(tmp_path, dtype):
    np.save(tmp_path / "table.npy", np.ones((1000, 1000), dtype))
    table = np.load(tmp_path / "table.npy", mmap_mode="r")
    hedge, bandit = sa.Hedge(1000), sa.Exp4(1000, 2)
    tracemalloc.start()
    hedge.run(table)
    bandit.run(table, table[:, :2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 20


@pytest.mark.parametrize("share", [0.0, 0.1])
@pytest.mark.parametrize(
    ("bad", "cause"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e308, "past"), ("a", "not a num")]
)
def test_a_bad_loss_is_named_and_changes_nothing(bad, cause, share):
    hedge = sa.Hedge(3, prior=[1, 1, 0], share=share)
    hedge.run(TRACE)
    before = pickle.dumps(hedge)
    with pytest.raises(ValueError, match=f"row 5: .*expert 2.*{cause}"):
        hedge.run([*TRACE, (0, 0, bad)])
    with pytest.raises(ValueError, match=f"expert 2.*{cause}"):
        hedge.update((0, 0, bad))
    assert pickle.dumps(hedge) == before


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: sa.Hedge(0), "experts"),
        (lambda: sa.Hedge(10**12), "at most"),
        (lambda: sa.Hedge(2, -1), "eta"),
        (lambda: sa.Hedge(2, share=1.5), "share"),
        (lambda: sa.Hedge(2, prior=[0, 0]), "prior"),
        (lambda: sa.Hedge(2, prior=[1, -1]), "prior"),
        (lambda: sa.Hedge(2, prior=[1]), "prior"),
        (lambda: sa.Hedge(2).run(TRACE), "width 3"),
        (lambda: sa.Hedge(2).run([[0, 1], [0]]), "row 1"),
        (lambda: sa.Hedge(2).run([0, 1]), "shape"),
        (lambda: sa.Hedge(2).update(None), "numbers"),
        (lambda: sa.Exp4(2, 1), "actions"),
        (lambda: sa.Exp4(2, 2, gamma=2), "gamma"),
        (lambda: sa.Exp4(2, 2).policy([0, 1, 0]), "shape"),
        (lambda: sa.Exp4(2, 2).run([[0, 1]], [[0, 1, 0]]), "shape"),
        (lambda: sa.Exp4(2, 2).learn([0, 1], 2, 0.5, 0.5), "action"),
        (lambda: sa.Exp4(2, 2).learn([0, 1], 1, 1.5, 0.5), "loss_range"),
        (lambda: sa.Exp4(2, 2).learn([0, 1], 1, 0.5, 0), "probability"),
        (lambda: sa.Exp4(2, 2).learn([0, 2], 1, 0.5, 1), "expert 1"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_empty_runs_are_empty():
    assert len(sa.Hedge(2).run([]).expected_losses) == len(sa.Exp4(2, 2).run([], []).losses) == 0


def plain_exp4(advice, losses, chosen, eta, ix):
    experts, actions = advice.shape[1:]
    totals, policies = np.zeros(experts), []
    for t, action in enumerate(chosen):
        rate = eta or np.sqrt(np.log(experts) / (actions * (t + 1)))
        weights = np.exp(-rate * (totals - totals.min()))
        policy = weights / weights.sum() @ advice[t]
        if not ix:
            gamma = min(0.5, actions * rate / np.sqrt(2))
            policy = (1 - gamma) * policy + gamma / actions
        totals += advice[t, :, action] * losses[t, action] / (policy[action] + ix * rate / 2)
        policies.append(policy)
    return np.array(policies), totals


@pytest.mark.parametrize("widest", [1, 2, 4, 8])
@pytest.mark.parametrize("ix", [True, False])
@pytest.mark.parametrize("indices", [True, False])
@given(SIZES, st.sampled_from([2, 3, 8, 9]), st.sampled_from([None, 0.05]), SEEDS)
def test_exp4_matches_a_plain_loop(widest, ix, indices, experts, actions, eta, seed):
    rng = np.random.default_rng(seed)
    losses = rng.random((8, actions))
    if indices:
        advice = rng.integers(actions, size=(8, experts))
        chances = np.eye(actions)[advice]
    else:
        advice = chances = rng.dirichlet(np.ones(actions), (8, experts))
    kernel = Exp4Kernel(experts, actions, eta or -1, -1, ix, (0, 1), seed, widest)
    policies, chosen = np.empty((8, actions)), np.empty(8, np.intp)
    assert kernel.play(advice, losses[:, None], policies, chosen, *np.empty((3, 8))) == -1
    expected, totals = plain_exp4(chances, losses, chosen, eta, ix)
    np.testing.assert_allclose(policies, expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(kernel.totals(), totals, rtol=1e-12)


def test_exp4_steps_give_its_run_and_draw_from_the_policy():
    rng = np.random.default_rng(0)
    advice, losses = rng.dirichlet([4, 2, 1], (2000, 5)), rng.uniform(-2, 2, (2000, 3))
    whole, stepped = (sa.Exp4(5, 3, loss_range=(-2, 2), seed=1) for _ in range(2))
    run = whole.run(np.asfortranarray(advice), losses)
    for t in range(2000):
        action, probability = stepped.choose(advice[t])
        assert (action, probability) == (run.predictions[t], run.probabilities[t])
        assert losses[t, action] == run.losses[t]
        stepped.learn(advice[t], action, losses[t, action], probability)
    assert stepped.weights.tolist() == whole.weights.tolist()
    assert run.expected_losses == pytest.approx((run.policies * losses).sum(axis=1))
    assert np.bincount(run.predictions) / 2000 == pytest.approx(run.policies.mean(axis=0), abs=0.04)


@pytest.mark.parametrize("actions", [3, 12])
@pytest.mark.parametrize("bad", [-1, 0.5, 12, np.nan, np.inf])
def test_bad_advice_is_named_and_changes_nothing(actions, bad):
    bandit = sa.Exp4(6, actions, seed=0)
    before = pickle.dumps(bandit)
    losses = np.ones((4, actions))
    for advice in (np.zeros((4, 6)), np.eye(actions)[np.ones((4, 6), int)]):
        advice.reshape(4, 6, -1)[2, 5, 0] = bad
        with pytest.raises(ValueError, match="row 2: expert 5 advises"):
            bandit.run(advice, losses)
    losses[3, 1] = bad + 3 * (bad == 0.5)
    with pytest.raises(ValueError, match="row 3: the loss of action 1"):
        bandit.run(np.zeros((4, 6)), losses)
    assert pickle.dumps(bandit) == before


def test_a_tiny_logged_probability_leaves_a_distribution():
    bandit = sa.Exp4(2, 2, ix=False)
    bandit.learn([[1, 0], [0, 1]], 0, 1, 5e-324)
    assert bandit.weights.tolist() == [0, 1]


def test_threads_on_one_object_lose_no_round():
    hedge, bandit = sa.Hedge(50, 0.001), sa.Exp4(50, 2)
    table = np.random.default_rng(0).integers(2, size=(500, 50))

    def work():
        for _ in range(20):
            hedge.run(table)
            bandit.run(table, table[:, :2])

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert hedge.rounds == bandit.rounds == 30_000
    assert hedge.weights == pytest.approx(tilt(np.ones(50), 60.0 * table.sum(axis=0), 0.001)[0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: sa.Hedge(3, prior=[2, 1, 0]),
        lambda: sa.Hedge(3, 0.5, share=0.1),
        lambda: sa.Exp4(3, 3, ix=False, seed=0),
    ],
)
def test_copies_go_on_alike(make, tmp_path):
    original = make()
    tables = [TRACE] if isinstance(original, sa.Hedge) else [TRACE, TRACE]
    original.run(*tables)
    original.save(tmp_path / "saved")
    twins = [
        sa.load(tmp_path / "saved"),
        copy.deepcopy(original),
        pickle.loads(pickle.dumps(original)),
    ]
    expected = original.run(*tables).expected_losses.tolist()
    for twin in twins:
        assert twin.run(*tables).expected_losses.tolist() == expected
        assert twin.rounds == 10


@pytest.mark.parametrize("kernel", [sa.Hedge(2), sa.Exp4(2, 2)], ids=repr)
@pytest.mark.parametrize("totals", [[np.nan, 0], [np.inf, np.inf], [-1e308, 1e308], []])
def test_impossible_saved_totals_are_refused(kernel, totals):
    with pytest.raises(ValueError, match=r"saved|experts"):
        kernel._from_saved_state({**kernel._saved_state(), "totals": np.array(totals, float)}, {})
