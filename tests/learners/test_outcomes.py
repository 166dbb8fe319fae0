"""Rows that wait under ids."""

import pickle

import numpy as np
import pytest
from cases import CASES
from hypothesis import given
from hypothesis import strategies as st

import stochad as sa

NAMES = [name for name, case in CASES.items() if case.task != "bandit" and name != "experts"]


def started(**options):
    X, y = CASES["auto"].stream(100)
    learner = sa.EStochAd(seed=0, **options)
    learner.run(X[:50], y[:50])
    return learner, X[50:], y[50:]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("first", [0, 40])
def test_outcomes_in_any_order_through_a_checkpoint_are_a_run_with_decisions(name, first, tmp_path):
    case = CASES[name]
    X, y = case.stream(100)
    by_id, by_decision = case.make(), case.make()
    for learner in (by_id, by_decision):
        learner.run(X[:first], y[:first])
    ids = np.arange(first, 100)
    served = by_id.decide_many(X[first:], ids=ids)
    by_id.save(tmp_path / "model")
    by_id = sa.load(tmp_path / "model", **case.supplied)
    assert by_id.pending == len(ids)
    ids = np.random.default_rng(0).permutation(ids)
    assert by_id.learn_outcomes(ids.astype(str), y[ids]) == (len(ids), 0, 0)
    run = by_decision.run(X[first:], y[first:], decisions=by_decision.decide_many(X[first:]))
    assert run.predictions.tolist() == served.predictions.tolist()
    assert (by_id.pending, by_id.rounds) == (0, 100)
    assert by_id.predict_many(X) == pytest.approx(by_decision.predict_many(X))
    assert by_id.certificate().loss == pytest.approx(by_decision.certificate().loss)


def test_words_and_new_columns_wait_too():
    rows = [{"review": f"it was {mood} today", "n": 1} for mood in ["great", "awful"] * 100]
    learner = sa.EStochAd(seed=0)
    learner.run([{"n": 1}] * 2, [True, False])
    learner.decide_many(rows, ids=range(200))
    learner = pickle.loads(pickle.dumps(learner))
    learner.learn_outcomes(range(200), [True, False] * 100)
    assert learner.predict_proba({"review": "simply awful", "n": 1})[0] > 0.6
    assert learner.predict_proba({"review": "simply great", "n": 1})[0] < 0.4


IDS = st.lists(st.integers(0, 11), max_size=6)


@given(st.lists(st.tuples(st.booleans(), IDS), max_size=12))
def test_the_counts_are_those_of_a_plain_ledger(calls):
    learner, X, y = started(max_pending=5)
    waiting, learned, expired = [], [], 0
    for is_served, ids in calls:
        if is_served:
            ids = list(dict.fromkeys(ids))
            learner.decide_many(X[ids], ids=ids)
            for one in [one for one in ids if one not in learned]:
                waiting = [other for other in waiting if other != one] + [one]
                expired += len(waiting) > 5
                waiting = waiting[-5:]
        else:
            fresh = [one for one in waiting if one in ids]
            unknown = sum(one not in waiting + learned for one in ids)
            counts = learner.learn_outcomes(ids, y[ids])
            assert counts == (len(fresh), len(ids) - len(fresh) - unknown, unknown)
            waiting = [one for one in waiting if one not in fresh]
            learned = (learned + fresh)[-5:]
        learner = pickle.loads(pickle.dumps(learner))
        assert (learner.pending, learner.expired) == (len(waiting), expired)


def test_a_row_that_is_learned_without_its_id_no_longer_waits():
    learner, X, y = started()
    learner.decide_many(X, ids=range(50))
    learner.run(X[:10], y[:10])
    assert learner.learn_outcomes(range(50), y) == (40, 10, 0)


def test_an_id_may_come_again_with_another_row():
    learner, X, y = started()
    for row in (0, 1):
        learner.decide_many(X[[row]], ids=["customer"])
        assert learner.learn_outcomes(["customer"], y[[row]]).learned == 1


def test_bad_ids_and_outcomes_are_refused_and_change_nothing():
    learner, X, _ = started()
    learner.decide_many(X[:2], ids=["a", "b"])
    before = pickle.dumps(learner)
    for call, words in [
        (lambda: learner.decide_many(X[:3], ids=[7, "c", "7"]), "row 2: the id '7' is that of an"),
        (lambda: learner.decide_many(X[:2], ids=["c", None]), "row 1: its id is missing"),
        (lambda: learner.decide_many(X[:2], ids=[1e17, 2e17]), "has been rounded"),
        (lambda: learner.decide_many(X[:2], ids=["c"]), "2 rows but ids has 1"),
        (lambda: learner.decide_many(X[:2], ids="ab"), "an id for each row"),
        (lambda: learner.learn_outcomes(["a", "b"], [0, None]), "row 1: .* missing"),
        (lambda: learner.learn_outcomes(["a", "b"], [0]), "2 rows but y has 1"),
        (lambda: learner.learn_outcomes(["a", "b"], [0, 1], [1, -1]), "row 1: the weight"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert pickle.dumps(learner) == before


def test_experts_need_decisions():
    with pytest.raises(ValueError, match="keep the rows and the decisions"):
        CASES["experts"].make().decide_many(np.zeros((1, 2)), ids=[1])
