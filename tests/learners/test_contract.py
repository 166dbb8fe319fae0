"""What every learner promises, whatever its space and feedback."""

import copy
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import CASES

import stochad as sa

ROUNDS = 150


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


def assert_same(found, expected):
    """Labels match exactly, and a regressor's predictions within rounding."""
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), 0, 1e-9)


def test_run_gives_what_the_step_calls_give(case):
    X, y = case.stream(ROUNDS)
    stepped, batched = case.make(), case.make()
    predictions = [case.step(stepped, x, label) for x, label in zip(X, y, strict=True)]
    assert_same(predictions, batched.run(X, y).predictions)
    assert stepped.rounds == batched.rounds == ROUNDS
    assert_same(stepped.run(X, y).expected_losses, batched.run(X, y).expected_losses)


def test_chunks_and_extra_questions_change_nothing(case):
    X, y = case.stream(ROUNDS)
    learner, found = case.make(), []
    for rows in np.split(np.arange(ROUNDS), [0, 1, 2, 7, 7, 31, 60, 64, 100]):
        case.ask(learner, (X[-1] + X[-2]) / 2)  # a row whose label never comes
        learner.leaders()
        learner.guarantee()
        found.extend(learner.run(X[rows], y[rows]).predictions)
    assert_same(found, case.make().run(X, y).predictions)


@pytest.mark.parametrize("stop", [0, 1, 3, 63, 90])
def test_a_saved_or_copied_learner_goes_on_the_same(case, stop, tmp_path):
    X, y = case.stream(ROUNDS)
    learner = case.make()
    learner.run(X[:stop], y[:stop])
    case.ask(learner, X[0])
    learner.save(tmp_path / "saved")
    assert pickle.dumps(learner) == pickle.dumps(learner)
    twins = [
        sa.load(tmp_path / "saved", **case.supplied),
        pickle.loads(pickle.dumps(learner)),
        copy.deepcopy(learner),
    ]
    draws = [case.ask(learner, x) for x in X[:20]]
    rest = learner.run(X[stop:], y[stop:])
    for twin in twins:
        assert type(twin) is type(learner)
        assert_same([case.ask(twin, x) for x in X[:20]], draws)
        again = twin.run(X[stop:], y[stop:])
        assert_same(again.predictions, rest.predictions)
        assert_same(again.expected_losses, rest.expected_losses)
        assert twin.guarantee() == learner.guarantee()


def test_the_container_does_not_matter(case):
    X, y = case.stream(80)
    X = np.round(X * 64)  # exact in float32 and as integers
    expected = case.make().run(X, y).predictions
    frozen = X.copy()
    frozen.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for table in (X.tolist(), X.astype("f4"), X.astype(int), X.astype(">f8"), frozen, strided):
        assert_same(case.make().run(table, y.tolist()).predictions, expected)
    assert_same(case.make().run(np.asfortranarray(X), y).predictions, expected)


@pytest.mark.parametrize("name", ["halfspaces", "auto", "bandit-auto", "regress-linear"])
def test_columns_match_by_name(name):
    case = CASES[name]
    X, y = case.stream(ROUNDS)
    frame = pd.DataFrame(X, columns=["z", "a"])
    turned = frame[["a", "z"]]
    learner = case.make()
    found = [
        *learner.run(frame[:30], y[:30]).predictions,
        *learner.run(turned[30:50], pd.DataFrame(y[30:50])).predictions,
        *learner.run(pl.DataFrame(turned[50:70].to_dict("list")), y[50:70]).predictions,
        *learner.run(turned[70:90].to_dict("records"), y[70:90]).predictions,
        *(case.step(learner, turned.iloc[t].to_dict(), y[t]) for t in range(90, 110)),
        *(case.step(learner, turned.iloc[t], y[t]) for t in range(110, 120)),
        *learner.run(X[120:], y[120:]).predictions,
    ]
    assert learner.columns == ("z", "a")
    assert_same(found, case.make().run(X, y).predictions)


@pytest.mark.parametrize("learned", [0, 20])
def test_a_bad_batch_names_its_row_and_changes_nothing(case, learned):
    X, y = case.stream(40)
    learner = case.make()
    learner.run(X[:learned], y[:learned])
    before = pickle.dumps(learner)
    infinite, no_label, ragged = X.copy(), y.astype(float), X.tolist()
    infinite[17, 0], no_label[23], ragged[5] = np.inf, np.nan, [0.5] * 7
    for rows, labels, message in [
        (infinite, y, "row 17: .*infinite"),
        (X, no_label, "row 23: .*(nan|NaN)"),
        (ragged, y, "row 5: .*width 7"),
        (X, y[:-1], "40 rows .* 39"),
    ]:
        with pytest.raises(ValueError, match=message):
            learner.run(rows, labels)
    with pytest.raises(ValueError, match=f"row {learned}: .*infinite"):
        case.step(learner, infinite[17], y[0])
    assert pickle.dumps(learner) == before


def test_extreme_features_give_a_distribution(case):
    X, y = case.stream(ROUNDS)
    X = X.copy()
    X[::7], X[3::11], X[5::13] = 1.7e308, -1.7e308, 5e-324
    run = case.make().run(X, y)
    assert np.isfinite(run.expected_losses).all()
    if case.task != "regress":
        np.testing.assert_allclose(run.policies[1:].sum(axis=1), 1)


def test_two_threads_lose_no_round(case):
    X, y = case.stream(100)
    learner = case.make()
    learner.run(X, y)

    def work():
        for t in range(0, 100, 10):
            learner.run(X[t : t + 9], y[t : t + 9])
            case.step(learner, X[t], y[t])

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert copy.deepcopy(learner).rounds == 300
