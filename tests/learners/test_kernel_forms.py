"""The kernels' quick paths, replicates and Exp3 give what the general path gives."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stochad as sa
from stochad._core.hedge.exp4 import Exp4Kernel
from stochad._core.hedge.hedge import HedgeKernel

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("widest", [1, 2, 4, 8])
@given(
    seeds, st.sampled_from([1, 3, 10, 1024, 1030]), st.sampled_from([0.01, 0.3, 1.0]), st.booleans()
)
def test_a_boolean_table_gives_exponential_weights(widest, seed, experts, eta, uniform):
    rng = np.random.default_rng(seed)
    table = rng.random((rng.integers(1, 300), experts)) < rng.random(experts) ** rng.random()
    prior = np.ones(experts) if uniform else rng.random(experts)
    kernel = HedgeKernel(experts, eta, None if uniform else prior / prior.sum(), 0, widest)
    kernel.play(table, expected := np.empty(len(table)))
    weights = prior * np.exp(-eta * (table.cumsum(axis=0) - table))
    assert expected == pytest.approx((weights * table).sum(axis=1) / weights.sum(axis=1), abs=1e-12)
    assert kernel.values().tolist() == table.sum(axis=0).tolist()


def test_a_weight_that_underflowed_in_a_boolean_table_comes_back():
    table = np.repeat([[True, False], [False, True]], [3000, 3100], axis=0)
    assert sa.Hedge(2, 1.0).run(table).expected_losses[-1] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("widest", [1, 2, 4, 8])
@pytest.mark.parametrize("actions", [3, 6, 11])
def test_integer_advice_is_read_as_its_values(widest, actions):
    kernel = Exp4Kernel(13, actions, 0.1, -1, True, (0, 1), 0, widest)
    advice, policy = np.arange(13)[None] % actions, np.empty(actions)
    assert kernel.policy(advice, policy)
    assert policy == pytest.approx(np.bincount(advice[0]) / 13)
    for bad in (-1, actions, 2**52, 0x3CC8 << 48, -(2**63), 0x4330 << 48):
        advice[0, 11] = bad
        assert not kernel.policy(advice, policy)


@given(seeds, st.sampled_from([None, 0.4]), st.sampled_from([0, 0.05]), st.booleans())
def test_replicates_are_separate_hedges(seed, eta, share, uniform):
    table = np.random.default_rng(seed).normal(size=(3, 30, 5))
    settings = {"prior": None if uniform else [1, 2, 0, 4, 5], "share": share}
    many = sa.Hedge(5, eta, replicates=3, **settings)
    first = many.run(table[:, :29]).expected_losses
    many = pickle.loads(pickle.dumps(many))
    expected = np.column_stack([first, many.update(table[:, 29])])
    for replicate, losses in enumerate(table):
        one = sa.Hedge(5, eta, **settings)
        assert [one.update(row) for row in losses] == pytest.approx(expected[replicate])
        assert one.weights == pytest.approx(many.weights[replicate])
        for totals in (pickle.loads(pickle.dumps(one)).losses, many.losses[replicate]):
            assert totals == pytest.approx(losses.sum(axis=0))
    assert many.rounds == 30


def test_a_bad_loss_in_a_replicate_changes_nothing():
    many, table = sa.Hedge(2, replicates=2), np.ones((2, 4, 2))
    table[1, 3, 0] = np.nan
    with pytest.raises(ValueError, match="row 3: in replicate 1 the loss of expert 0"):
        many.run(table)
    assert (many.rounds, many.losses.sum()) == (0, 0)


def test_exp3_is_exp4_whose_experts_are_the_actions():
    losses = np.random.default_rng(0).random((200, 3)) * [1, 0.2, 1]
    exp3, exp4 = sa.Exp4(actions=3, seed=0), sa.Exp4(3, 3, seed=0)
    run = exp4.run([[0, 1, 2]] * 200, losses)
    assert exp3.run(losses=losses).policies.tolist() == run.policies.tolist()
    assert exp3.choose() == exp4.choose([0, 1, 2])
    assert exp3.policy().argmax() == 1
    with pytest.raises(ValueError, match="one expert for each action"):
        sa.Exp4(4, 3).choose()
