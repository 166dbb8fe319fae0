"""Predicting tables, frozen models, new draws and weighted rows."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import CASES, spread

import stochad as sa
from stochad.compat.sklearn import Classifier


def trained(name, rounds):
    learner = CASES[name].make()
    learner.run(*CASES[name].stream(rounds))
    return learner


def answers(model, name, X):
    method = {"classify": "predict_proba", "bandit": "policy", "regress": "predict"}
    return np.array([getattr(model, method[CASES[name].task])(x) for x in X])


@pytest.mark.parametrize("rounds", [1, 63, 100])
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].task != "bandit"])
def test_a_table_is_predicted_as_its_rows_are_and_nothing_is_learned(name, rounds):
    learner, twin, X = trained(name, rounds), trained(name, rounds), spread(30, CASES[name].width)
    assert list(learner.predict_many(X)) == [twin.predict(x) for x in X]
    if CASES[name].task == "classify":
        assert learner.predict_proba_many(X) == pytest.approx(answers(twin, name, X), abs=1e-12)
    more = CASES[name].stream(40)
    assert learner.run(*more).expected_losses == pytest.approx(twin.run(*more).expected_losses)


@pytest.mark.parametrize("rounds", [63, 100])
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"experts"}))
def test_a_frozen_model_is_saved_whole(name, rounds, tmp_path):
    learner, X = trained(name, rounds), spread(20, CASES[name].width)
    model = learner.freeze(seed=1)
    model.save(tmp_path / "model")
    expected = answers(model, name, X)
    loaded = sa.load(tmp_path / "model", **CASES[name].supplied)
    assert answers(loaded, name, X).tolist() == expected.tolist()
    assert loaded.rounds == rounds
    assert not hasattr(loaded, "learn")


@pytest.mark.parametrize("name", ["intervals", "stumps-costs", "finite", "regress-linear"])
def test_a_frozen_grid_answers_as_its_learner_once_its_epoch_is_ripe(name):
    learner, X = trained(name, 100), spread(20, CASES[name].width)
    assert answers(learner.freeze(), name, X) == pytest.approx(answers(learner, name, X))


@pytest.mark.parametrize("rows", [1023, 1024, 1030])
@pytest.mark.parametrize("space", [sa.Thresholds(), sa.Stumps(), sa.Halfspaces("grid")], ids=repr)
def test_a_model_frozen_or_fitted_as_an_epoch_ends_has_not_forgotten(space, rows):
    X, fresh = spread(rows, 1), spread(500, 2)[:, 1:]
    learner = sa.EStochAd(space, seed=0)
    learner.run(X, X[:, 0] > 0.3)
    truth = fresh[:, 0] > 0.3
    assert (
        np.array([learner.policy(x) for x in fresh])[np.arange(500), 1 * truth] < 0.9
    ).mean() > 0.2
    for frozen in (learner.freeze(), pickle.loads(pickle.dumps(learner)).freeze()):
        assert np.abs(frozen.predict_proba_many(fresh)[:, 1] - truth).mean() < 0.02
    fitted = Classifier(space, random_state=0).fit(X, X[:, 0] > 0.3)
    assert np.abs(fitted.predict_proba(fresh)[:, 1] - truth).mean() < 0.02


def test_a_frozen_auto_holds_no_row_and_ignores_the_last_label():
    rng = np.random.default_rng(0)
    X, y = rng.random((3000, 2)), np.arange(3000) // 50 % 2
    learner = sa.EStochAd(seed=0)
    learner.run(X, y)
    model, new = learner.freeze(), rng.random((500, 2))
    assert learner.predict_proba_many(new)[:, 1].mean() > 0.9
    assert model.predict_proba_many(new)[:, 1].mean() == pytest.approx(0.5, abs=0.1)
    held = pickle.dumps(model._state)
    assert X[-1].tobytes() in pickle.dumps(learner)
    assert not any(row.tobytes() in held for row in X)
    assert len(pickle.dumps(model)) < len(pickle.dumps(learner)) / 3


def test_threads_share_a_frozen_model():
    model, X = trained("auto", 300).freeze(), spread(2000, 2)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(model.predict_proba_many, [X] * 8))
    assert all(np.array_equal(result, results[0]) for result in results)


def test_what_cannot_be_frozen_says_why():
    with pytest.raises(ValueError, match="no row has been learned"):
        sa.EStochAd().freeze()
    with pytest.raises(ValueError, match="experts="):
        trained("experts", 5).freeze()


def draws(bandit):
    return [bandit.choose([0.5, 0.5])[0] for _ in range(200)]


def test_copies_draw_alike_until_they_are_reseeded():
    content = pickle.dumps(trained("bandit-paper", 5))
    copies = [pickle.loads(content) for _ in range(6)]
    for copy, seed in zip(copies[2:], (7, 7, None, None), strict=True):
        copy.reseed(seed)
    copies[3] = pickle.loads(pickle.dumps(copies[3]))
    found = [tuple(draws(copy)) for copy in copies]
    assert (found[0], found[2]) == (found[1], found[3])
    assert len(set(found)) == 4


def test_frozen_copies_draw_afresh_unless_seeded():
    learner = trained("bandit-paper", 5)
    for seed in (None, 3):
        content = pickle.dumps(learner.freeze(seed))
        assert (draws(pickle.loads(content)) == draws(pickle.loads(content))) == (seed == 3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_frozen_model_draws_afresh():
    model, (reader, writer) = trained("bandit-paper", 5).freeze(), os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, bytes(draws(model)))
        finally:
            os._exit(0)
    os.close(writer)
    theirs = list(os.read(reader, 200))
    os.waitpid(child, 0)
    assert len(theirs) == 200
    assert theirs != draws(model)


def test_forecasts_follow_the_weighted_rates():
    rng = np.random.default_rng(0)
    X, y = rng.random((6000, 2)), rng.random(6000) < 0.1
    learner = sa.EStochAd(seed=0)
    learner.run(X, y, weights=np.where(y, 27, 1))
    assert learner.predict_proba_many(rng.random(X.shape))[:, 1].mean() == pytest.approx(
        0.75, abs=0.06
    )
    regressor = sa.EStochAdRegressor(loss="squared", seed=0)
    regressor.run(X, y * 1.0, weights=np.where(y, 27, 1))
    assert regressor.predict_many(X).mean() == pytest.approx(0.75, abs=0.06)


@pytest.mark.parametrize("name", ["auto", "halfspaces", "intervals", "regress-auto"])
def test_weights_in_run_are_those_of_the_step_calls(name):
    (X, y), weights = CASES[name].stream(80), np.arange(80) % 4 * 1.5
    whole, stepped = CASES[name].make(), CASES[name].make()
    run = whole.run(X, y, weights=weights)
    for x, label, weight in zip(X, y, weights, strict=True):
        stepped.learn(x, label, weight=weight)
    assert whole.certificate().regret_bound == pytest.approx(stepped.certificate().regret_bound)
    assert whole.certificate().loss == pytest.approx(run.losses @ weights)


@pytest.mark.parametrize("name", ["auto", "regress-auto"])
@pytest.mark.parametrize("weight", [-1, np.inf, np.nan, "heavy"])
def test_a_bad_weight_is_refused_and_changes_nothing(name, weight):
    learner, (X, y) = trained(name, 10), CASES[name].stream(3)
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match="weight"):
        learner.learn(X[0], y[0], weight=weight)
    with pytest.raises(ValueError, match=r"row 2.*weight"):
        learner.run(X, y, weights=[1, 1, weight])
    assert pickle.dumps(learner) == before
