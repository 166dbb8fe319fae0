"""Decisions: scoring the learner on what it served."""

import pickle
import struct
import subprocess
import sys
import zlib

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


@pytest.mark.parametrize("name", FULL_INFORMATION)
@pytest.mark.parametrize("delay", [1, 9])
def test_plain_calls_recognise_what_they_served(name, delay):
    case = CASES[name]
    (X, y), learner, said = case.stream(80), case.make(), []
    learner.run(X[:10], y[:10])
    other = pickle.loads(pickle.dumps(learner))
    for row in range(10, 80 + delay):
        if row < 80:
            said.append(learner.predict(X[row]))
        if row >= 10 + delay:
            learner.learn(X[row - delay], y[row - delay])
    assert other.run(X[10:], y[10:], delay=delay).predictions.tolist() == pytest.approx(said)
    assert learner.certificate().loss == pytest.approx(other.certificate().loss)
    assert learner.certificate().unmatched == 0


@pytest.mark.parametrize("name", FULL_INFORMATION)
def test_run_reports_what_was_served_whatever_the_order(name):
    case = CASES[name]
    (X, y), learner = case.stream(120), case.make()
    learner.run(X[:60], y[:60])
    served = learner.predict_many(X[60:])
    twin = pickle.loads(pickle.dumps(learner))
    order = np.argsort(y[60:], kind="stable")
    assert learner.run(X[60:][order], y[60:][order]).predictions.tolist() == served[order].tolist()
    assert twin.run(X[60:], y[60:]).predictions.tolist() == served.tolist()
    assert learner.predict_many(X).tolist() == twin.predict_many(X).tolist()


def test_classes_that_first_come_in_a_reordered_batch_keep_their_losses():
    X, y = np.arange(30.0), np.array(list("aacdb" * 6))
    learner = sa.EStochAd(seed=0)
    learner.run([-1.0], ["a"])
    learner.predict_many(X)
    order = np.argsort(y, kind="stable")
    run = learner.run(X[order], y[order])
    assert run.losses.tolist() == (y[order] != "a").tolist()
    learner.run(np.tile(X, 20), np.tile(y, 20))
    assert learner.predict_many(X).tolist() == y.tolist()


def rare_labels(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    return X, (rng.random(rows) < 1 / (1 + np.exp(3 - 2 * X[:, 0]))).astype(int)


@pytest.mark.parametrize("has_decisions", [False, True])
def test_sorted_labels_given_one_by_one_are_learned_as_they_were_served(has_decisions):
    X, y = rare_labels(1200)
    learners = [sa.EStochAd(classes=2, seed=0) for _ in range(2)]
    for learner, order in zip(learners, (range(600), np.argsort(y[600:])), strict=True):
        learner.run(X[:600], y[:600])
        served = learner.decide_many(X[600:])
        for row in order:
            decision = served[row] if has_decisions else None
            learner.learn(X[600 + row], y[600 + row], decision=decision)
        assert learner.rounds == 1200
    assert learners[0].predict_proba_many(X).tolist() == learners[1].predict_proba_many(X).tolist()


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_model_frozen_after_sorted_batches_forecasts_the_usual_rate(sign):
    X, y = rare_labels(12_000)
    learner = sa.EStochAd(classes=2, seed=0)
    for day in np.arange(6000).reshape(6, 1000):
        rows = day[np.argsort(sign * y[day], kind="stable")]
        learner.run(X[rows], y[rows])
    forecast = learner.freeze().predict_proba_many(X[6000:])[:, 1].mean()
    assert forecast == pytest.approx(y[:6000].mean(), rel=0.15)


def test_a_quantile_served_a_day_ahead_is_exceeded_as_often_as_it_should_be():
    rng, exceeded = np.random.default_rng(0), []
    learner = sa.EStochAdRegressor(loss="pinball", quantile=0.9, seed=0)
    for _ in range(250):
        X = rng.normal(size=(24, 2))
        y = X[:, 0] + 5 * rng.normal() + rng.normal(size=24)
        exceeded.append(y > learner.predict_many(X))
        learner.run(X, y)
    assert np.mean(exceeded[80:]) == pytest.approx(0.1, abs=0.05)


def test_prompt_labels_are_not_taken_for_late_ones_where_rows_repeat():
    rng = np.random.default_rng(0)
    asked, plain = (sa.EStochAd(classes=2, seed=0) for _ in range(2))
    for x, label in rng.integers(2, size=(300, 2)).tolist():
        asked.predict_proba(1 - x)  # never labelled
        asked.predict_proba(x)
        asked.learn(x, label)
        plain.learn(x, label)
    assert asked.policy(0).tolist() == plain.policy(0).tolist()


def test_a_certificate_counts_the_labels_that_match_no_served_row():
    (X, y), learner = CASES["auto"].stream(100), sa.EStochAd(seed=0)
    learner.run(X[:50], y[:50])
    learner.predict_many(X[50:80])
    learner.run(np.r_[X[50:60], X[60:] + 1], y[50:])
    assert learner.certificate().unmatched == 20
    assert "20 were unmatched" in str(learner.certificate())


def test_a_decision_for_another_row_or_purpose_is_refused():
    X, y = CASES["auto"].stream(60)
    learner, other = (sa.EStochAd(classes=classes, seed=0) for classes in ([0, 1, 2], [2, 1, 0]))
    learner.run(X, y)
    other.run(X, y)
    served = learner.decide_many(X[:3])
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match="another row"):
        learner.learn(X[1], 0, decision=served[0])
    with pytest.raises(ValueError, match="row 1: the decision was made for another row"):
        learner.run(X[:3], y[:3], decisions=[served[0], served[2], served[1]])
    with pytest.raises(ValueError, match="3 rows but decisions has 2"):
        learner.run(X[:3], y[:3], decisions=served[:2])
    with pytest.raises(ValueError, match="another learner"):
        other.learn(X[0], 0, decision=served[0])
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize("name", ["auto", "regress-auto", "halfspaces"])
@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_decision_with_a_right_checksum_and_wild_numbers_is_refused(name, number):
    (X, y), learner = CASES[name].stream(40), CASES[name].make()
    learner.run(X, y)
    body = bytes(learner.decide(X[0]))[:-12] + struct.pack("<d", number)
    with pytest.raises(ValueError, match="damaged"):
        learner.learn(X[0], y[0], decision=body + struct.pack("<I", zlib.crc32(body)))


@pytest.mark.parametrize("name", ["auto", "regress-auto", "intervals"])
def test_a_learner_is_scored_on_its_frozen_model_s_decisions(name):
    case = CASES[name]
    (X, y), learner = case.stream(150), case.make()
    learner.run(X[:100], y[:100])
    served = pickle.loads(pickle.dumps(learner.freeze().decide_many(X[100:])))
    run = learner.run(X[100:], y[100:], decisions=map(bytes, served))
    assert run.predictions.tolist() == served.predictions.tolist()
