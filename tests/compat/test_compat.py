import importlib
import pickle
import subprocess
import sys

import coba
import numpy as np
import pandas as pd
import pytest
from river import checks, compose, datasets, evaluate, metrics, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import stochad as sa
from stochad.compat import river, sklearn
from stochad.compat.coba import Learner

RNG = np.random.default_rng(0)
X = RNG.random((400, 2))
Y = ((X[:, 0] > 0.4) ^ (RNG.random(400) < 0.1)).astype(int)
TARGETS = 5 * X[:, 0] + RNG.random(400)


@pytest.mark.parametrize("name", ["river", "sklearn", "coba"])
def test_a_missing_library_names_the_extra(name, monkeypatch):
    for module in [module for module in sys.modules if module.split(".")[0] == name]:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"stochad.compat.{name}")
    with pytest.raises(ImportError, match=rf"pip install 'stochad\[{name}\]'"):
        importlib.import_module(f"stochad.compat.{name}")


def test_the_package_alone_loads_no_other_library():
    code = "import sys, stochad.compat; print({'river', 'sklearn', 'coba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


PHISHING = tuple(next(iter(datasets.Phishing()))[0])


@pytest.mark.parametrize(
    "make",
    [river.Classifier, river.Regressor, lambda: river.Classifier(sa.Stumps(), features=PHISHING)],
    ids=["classifier", "regressor", "named space"],
)
def test_rivers_own_checks(make):
    assert not make()._unit_test_skips()
    checks.check_estimator(make())


def test_river_draws_what_the_learner_draws():
    model = river.Classifier(sa.Stumps(), seed=3, draw=True, warm=True).clone()
    draws = []
    for (a, b), label in zip(X.tolist(), Y.tolist(), strict=True):
        draws.append(model.predict_one({"b": b, "a": a}))
        model.learn_one({"b": b, "a": a}, label)
    assert draws == sa.EStochAd(sa.Stumps(), seed=3, warm=True).run(X, Y).predictions.tolist()


def test_river_predicts_the_likeliest_class_unless_asked_to_draw():
    model = river.Classifier(sa.Thresholds(), seed=0)
    for x, label in zip(X[:9, 0].tolist(), Y[:9].tolist(), strict=True):
        model.learn_one({"x": x}, label)
    chances = model.predict_proba_one({"x": 0.9})
    assert {model.predict_one({"x": 0.9}) for _ in range(50)} == {max(chances, key=chances.get)}
    assert {model.draw_one({"x": 0.9}) for _ in range(200)} == {False, True}


def test_river_pipelines_with_delayed_labels():
    model = compose.Pipeline(preprocessing.StandardScaler(), river.Classifier(seed=0))
    score = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy(), delay=20)
    assert score.get() > 0.8
    model = compose.Pipeline(preprocessing.StandardScaler(), river.Regressor(seed=0))
    rows = [({"a": a, "b": b}, y) for (a, b), y in zip(X.tolist(), TARGETS.tolist(), strict=True)]
    assert evaluate.progressive_val_score(rows, model, metrics.MAE(), delay=5).get() < 0.6


def test_river_keys_of_any_type_in_any_order():
    first, second = river.Classifier(seed=0), river.Classifier(seed=0)
    for (a, b), label in zip(X[:50].tolist(), Y[:50].tolist(), strict=True):
        first.learn_one({1: a, "b": b}, label)
        second.learn_one({"b": b, 1: a}, label)
    assert pickle.dumps(first) == pickle.dumps(second)


@pytest.mark.parametrize(
    "model",
    [sklearn.Classifier(), sklearn.Regressor(), sklearn.Classifier(sa.Stumps())],
    ids=["classifier", "regressor", "named space"],
)
def test_scikit_learns_own_checks(model):
    results = check_estimator(model, on_skip=None, on_fail=None)
    unmet = {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"}
    # scikit-learn skips this one itself unless SciPy was imported in its array API mode.
    unmet.pop("check_array_api_input", None)
    # A weight is not a repeat: an online learner plays one round a row, in order.
    unmet.pop("check_sample_weight_equivalence_on_dense_data")
    unmet.pop("check_sample_weight_equivalence_on_sparse_data", None)
    assert len(results) > 40
    assert unmet == {}


def test_partial_fit_is_fit_is_the_learner():
    words = np.array(["no", "yes"])[Y]
    learner = sa.EStochAd(classes=["no", "yes"], seed=7)
    learner.run(X, words)
    whole, parts = sklearn.Classifier(random_state=7), sklearn.Classifier(random_state=7)
    whole.fit(X[:, :1], Y).fit(X, words)
    for rows in np.array_split(np.arange(400), 9):
        parts.partial_fit(X[rows], words[rows], classes=["yes", "no"])
    expected, draws = [learner.predict_proba(x) for x in X], [learner.predict(x) for x in X]
    for model in (whole, parts):
        np.testing.assert_array_equal(model.predict_proba(X), expected)
        assert model.draw(X).tolist() == draws


def test_partial_fit_refuses_and_changes_nothing():
    model = sklearn.Classifier(random_state=0)
    with pytest.raises(ValueError, match="first call"):
        model.partial_fit(X, Y)
    with pytest.raises(ValueError, match="unknown label"):
        model.partial_fit(X, Y + 1, classes=[0, 1])
    with pytest.raises(NotFittedError):
        model.draw(X)
    model.partial_fit(X, Y, classes=[0, 1])
    for arguments in ((X, Y + 1), (X, Y, [0, 1, 2]), (X[:, :1], Y)):
        with pytest.raises(ValueError, match=r"label|classes|features"):
            model.partial_fit(*arguments)
    assert model.learner_.rounds == 400


def test_scikit_learn_takes_text_and_gaps_under_auto():
    colours, sizes = np.array(["red", "blue"])[Y], np.where(X[:, 1] < 0.3, np.nan, X[:, 1])
    frame = pd.DataFrame({"colour": colours, "size": sizes})
    model = sklearn.Classifier(random_state=0).fit(frame, Y)
    assert model.score(frame, Y) == 1
    assert model.learner_.columns == ("colour", "size")
    rows = frame.to_numpy().tolist()
    from_lists = sklearn.Classifier(random_state=0).fit(rows, Y)
    np.testing.assert_array_equal(from_lists.predict_proba(rows), model.predict_proba(frame))


def test_a_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), sklearn.Regressor(random_state=0))
    search = GridSearchCV(pipeline, {"regressor__loss": ["absolute", "squared"]}, cv=2)
    assert search.fit(X, TARGETS).best_score_ > 0.9


def mean_rewards(environments, learners, evaluator=None, **options):
    evaluators = [evaluator or coba.SequentialCB()]
    result = coba.Experiment(environments, learners, evaluators).run(quiet=True, **options)
    rounds = result.interactions.to_pandas()
    assert len(set(rounds.groupby("learner_id").size())) == 1
    assert rounds.learner_id.nunique() == len(learners)  # coba logs a failure and goes on
    return rounds.groupby("learner_id").reward.mean().tolist()


def labelled():
    words = np.array(["no", "yes"])[Y].tolist()
    return coba.Environments.from_supervised(X.tolist(), words).materialize()


def test_a_coba_experiment_beside_its_own_learners():
    learners = [Learner(), Learner(sa.Stumps()), coba.RandomLearner(), coba.BanditEpsilonLearner()]
    auto, stumps, random, blind = mean_rewards(labelled(), learners)
    assert auto > max(random, blind) + 0.1
    assert stumps > random
    assert mean_rewards(labelled(), [Learner()]) == [auto]


@pytest.mark.filterwarnings("ignore:rewards outside")
@pytest.mark.parametrize(
    "environments",
    [
        lambda: coba.Environments.from_linear_synthetic(60),
        lambda: coba.Environments.from_linear_synthetic(60, n_action_features=0),
        lambda: coba.Environments.from_linear_synthetic(60, n_context_features=0),
        lambda: coba.Environments.from_linear_synthetic(60).batch(4),
        lambda: coba.Environments.from_bandit_synthetic(60),
        lambda: labelled().take(60).sparse(),
        lambda: labelled().take(60).repr("string", "string"),
    ],
)
def test_cobas_forms_of_context_and_action(environments):
    mean_rewards(environments(), [Learner()])


@pytest.mark.filterwarnings("ignore:rewards outside")
@pytest.mark.parametrize("learn", ["off", "ips"])
def test_coba_off_policy(learn):
    logged = labelled().logged(coba.RandomLearner(seed=5))
    learners = [Learner(reward_range=(0, 2 if learn == "ips" else 1)), coba.RandomLearner()]
    ours, random = mean_rewards(logged, learners, coba.SequentialCB(learn=learn, eval="ips"))
    assert ours > random + 0.1


def test_coba_plays_what_the_bandit_plays_in_any_order_of_actions():
    learner, actions, chosen = Learner(sa.Stumps(), seed=2), [{"k": 0}, {"k": 1}], []
    for t, (x, label) in enumerate(zip(X.tolist(), Y, strict=True)):
        offered = [dict(action) for action in actions[:: -1 if t % 2 else 1]]
        action, probability = learner.predict(x, offered)
        assert any(action is one for one in offered)
        assert learner.score(x, offered, action) == pytest.approx(probability)
        learner.learn(x, action, float(action["k"] == label), probability)
        chosen.append(action["k"])
    bandit = sa.BanditEStochAd(sa.Stumps(), 2, seed=2)
    assert chosen == bandit.run(X, 1 - np.eye(2)[Y]).predictions.tolist()


def test_coba_says_what_it_assumes_and_what_it_cannot_do():
    learner = Learner(sa.Stumps())
    learner.learn(0.5, "a", 1, 0.5)
    learner.predict(0.5, ["a", "b"])
    assert learner.learner.rounds == 1
    with pytest.warns(UserWarning, match="uniformly"):
        learner.learn(0.5, "a", 1, None)
    with pytest.raises(ValueError, match="can change only under Auto"):
        learner.predict(0.5, ["a", "b", "c"])
    with pytest.raises(ValueError, match="was not offered"):
        learner.learn(0.5, "z", 1, 0.5)


@pytest.mark.parametrize("options", [{}, {"warm": True}])
def test_one_other_offer_does_not_spoil_later_rounds(options):
    learner, picks = Learner(seed=0, **options), []
    for actions in [["a", "b"], ["b", "c"], *[["a", "b"]] * 400]:
        action, probability = learner.predict(None, actions)
        learner.learn(None, action, 0.7 * (action == "a"), probability)
        picks.append(action)
    assert picks[200:].count("b") < 20


def test_coba_keeps_what_it_learned_when_the_offers_change():
    learner = Learner(seed=0)
    for _ in range(300):
        action, probability = learner.predict(None, ["a", "b"])
        learner.learn(None, action, action == "a", probability)
    assert learner.score(None, ["c", "b", "a"], "a") > 0.6
    assert learner.predict(None, ["c"]) == ("c", 1)


def test_coba_learns_from_a_log_alone():
    learner = Learner()
    for size in RNG.normal(size=500):
        learner.learn(None, {"size": size}, float(size > 0), None)
    assert learner.score(None, [{"size": -1.5}, {"size": 1.5}], {"size": 1.5}) > 0.9


@pytest.mark.parametrize("space", [None, sa.Thresholds()])
@pytest.mark.parametrize("rewards", [(2, 5), (-30, -20)])
def test_coba_learns_rewards_of_any_size(space, rewards):
    learner, better = pytest.importorskip("stochad.compat.coba").Learner(space), []
    for _ in range(3000):
        action, probability = learner.predict([0.5], ["low", "high"])
        better.append(action == "high")
        learner.learn([0.5], action, rewards[better[-1]], probability)
    assert np.mean(better[2000:]) > 0.8
    assert learner.learner.rounds == 3000
