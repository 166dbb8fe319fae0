"""Decisions: scoring the learner on what it served."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from cases import CASES

import stochad as sa

FULL_INFORMATION = [name for name, case in CASES.items() if case.task != "bandit"]


def log_loss(run, y):
    return -np.log(run.probabilities[np.arange(len(y)), y]).mean()


@pytest.mark.parametrize("name", FULL_INFORMATION)
def test_a_prompt_decision_changes_nothing(name):
    case = CASES[name]
    X, y = case.stream(70)
    plain, deciding = case.make(), case.make()
    for learner in (plain, deciding):
        learner.run(X[:10], y[:10])  # so that Auto knows the classes
    for x, label in zip(X, y, strict=True):
        decision = deciding.decide(x)
        assert decision.prediction == case.step(plain, x, label)
        deciding.learn(x, label, decision=decision)
    assert deciding.certificate().loss == plain.certificate().loss


@pytest.mark.parametrize("name", FULL_INFORMATION)
def test_the_certificate_counts_what_was_paid_in_any_order(name):
    case, paid = CASES[name], 0.0
    (X, y), learner = case.stream(90), case.make()
    for rows in np.random.default_rng(0).permutation(90).reshape(3, 30):
        decisions = {row: learner.decide(X[row]) for row in rows}
        for row in sorted(rows):
            learner.learn(X[row], y[row], decision=bytes(decisions[row]))
            served = decisions[row].prediction
            if case.task == "regress":
                paid += abs(served - y[row])
            else:
                paid += (served != y[row]) * (5 if name == "stumps-costs" and y[row] else 1)
    assert learner.certificate().loss == pytest.approx(paid)


@pytest.mark.parametrize("name", ["auto", "stumps-warm", "regress-auto"])
def test_run_with_a_delay_is_the_step_calls(name):
    case = CASES[name]
    (X, y), learner, decisions = case.stream(100), case.make(), []
    for row in range(107):
        if row < 100:
            decisions.append(learner.decide(X[row]))
        if row >= 7:
            learner.learn(X[row - 7], y[row - 7], decision=decisions[row - 7])
    other = case.make()
    assert list(other.run(X, y, delay=7).predictions) == [made.prediction for made in decisions]
    assert other.certificate() == learner.certificate()


def test_alternating_labels_one_round_late_do_not_fool_auto():
    X, y = np.random.default_rng(0).random((3000, 2)), np.arange(3000) % 2
    run = sa.EStochAd(classes=2, seed=0).run(X, y, delay=1)
    assert run.expected_losses.mean() < 0.52
    assert log_loss(run, y) < 0.72


def test_nor_do_runs_of_labels_that_are_long_over():
    rng = np.random.default_rng(1)
    X, y = rng.random((12_000, 2)), np.cumsum(rng.random(12_000) < 1 / 200) % 2
    assert log_loss(sa.EStochAd(classes=2, seed=0).run(X, y, delay=2000), y) < 0.72


def test_nor_is_a_regressor_fooled():
    X, y = np.random.default_rng(0).random((3000, 2)), np.arange(3000) % 2.0
    assert sa.EStochAdRegressor(loss="squared", seed=0).run(X, y, delay=1).losses.mean() < 0.27


def test_nor_a_bandit():
    X, y = np.random.default_rng(0).random((4000, 2)), np.arange(4000) % 2
    run = sa.BanditEStochAd(seed=0).run(X, 1 - np.eye(2)[y], delay=1)
    assert run.expected_losses.mean() < 0.53


def test_another_process_learns_from_the_bytes(tmp_path):
    X, y = CASES["auto"].stream(60)
    learner = sa.EStochAd(seed=0)
    learner.run(X[:59], y[:59])
    learner.save(tmp_path / "model")
    (tmp_path / "decision").write_bytes(bytes(decision := learner.decide(X[59])))
    script = (
        "import stochad; learner = stochad.load('model'); "
        f"learner.learn({X[59].tolist()}, 0, decision=open('decision', 'rb').read()); "
        "learner.save('model')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    learner.learn(X[59], 0, decision=decision)
    there = sa.load(tmp_path / "model")
    assert there.predict_proba_many(X).tolist() == learner.predict_proba_many(X).tolist()


def test_a_bad_decision_is_refused_and_changes_nothing():
    X, y = CASES["auto"].stream(60)
    learner, reseeded, retrained = (sa.EStochAd(seed=seed) for seed in (0, 1, 0))
    for one, rows in ((learner, slice(50)), (reseeded, slice(50)), (retrained, slice(1, 50))):
        one.run(X[rows], y[rows])
    good = bytes(learner.decide(X[50]))
    flipped = good[:40] + bytes([good[40] ^ 1]) + good[41:]
    before = pickle.dumps(learner)
    for decision, words in [
        (reseeded.decide(X[50]), "another learner"),
        (retrained.decide(X[50]), "another learner"),
        (flipped, "damaged"),
        (good[:-9], "damaged"),
        (b"", "damaged"),
        ("a decision", "not a str"),
    ]:
        with pytest.raises(ValueError, match=words):
            learner.learn(X[50], y[50], decision=decision)
    assert pickle.dumps(learner) == before
