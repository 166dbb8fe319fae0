"""Copies of a learner that was given no seed make draws of their own."""

import copy
import os
import pickle
import threading

import numpy as np
import pytest

import stochad as sa

KINDS = {
    "bandit": (lambda seed: sa.BanditEStochAd(actions=4, seed=seed), [{"hour": 9}]),
    "recommender": (lambda seed: sa.Recommender(seed=seed), [None, range(4)]),
    "exp4": (lambda seed: sa.Exp4(actions=4, seed=seed), []),
}
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def in_a_fork(work):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writing, repr(work()).encode())
        except RuntimeError as error:
            os.write(writing, str(error).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return answer


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("seed", "distinct"), [(None, 6), (0, 1)])
def test_only_a_seed_makes_copies_draw_alike(kind, seed, distinct, tmp_path):
    make, request = KINDS[kind]
    learner = make(seed)
    learner.save(tmp_path / "model")

    def draws(one=learner):
        return [one.choose(*request)[0] for _ in range(40)]

    copies = sa.load(tmp_path / "model"), copy.copy(learner), pickle.loads(pickle.dumps(learner))
    found = [*map(repr, map(draws, copies)), in_a_fork(draws), in_a_fork(draws), repr(draws())]
    assert len(set(found)) == distinct


def test_a_copy_learns_alike_and_takes_the_original_s_decisions():
    X = np.random.default_rng(0).normal(size=(600, 2))
    learner = sa.EStochAd()
    learner.run(X[:300], X[:300, 0] > 0)
    twin = copy.deepcopy(learner)
    decision = learner.decide(X[300])
    for one in (learner, twin):
        one.learn(X[300], True, decision=decision)
        one.run(X[301:], X[301:, 0] > 0)
    assert twin.predict_proba_many(X) == pytest.approx(learner.predict_proba_many(X))


@forks
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_another_thread_s_call_gets_an_error():
    is_inside, may_leave = threading.Event(), threading.Event()

    def expert(x):
        is_inside.set()
        may_leave.wait()
        return 0

    learner = sa.EStochAd(classes=2, experts=[expert])
    thread = threading.Thread(target=learner.predict, args=([1.0],))
    thread.start()
    is_inside.wait()
    try:
        assert "forked while another thread" in in_a_fork(lambda: learner.predict([1.0]))
    finally:
        may_leave.set()
        thread.join()
