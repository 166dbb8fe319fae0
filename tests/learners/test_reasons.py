"""`explain` and `importances`."""

import pickle

import numpy as np
import pytest

import stochad as sa


def shoppers(rng, rows=3000):
    X = {name: rng.normal(size=rows) for name in ("noise", "age", "more noise")}
    X["city"] = rng.choice(["Oslo", "Rome", "Lima"], rows)
    return X, 2 * X["age"] + 3 * (X["city"] == "Rome")


def trained(rng, task):
    X, score = shoppers(rng)
    if task == "regress":
        learner, y = sa.EStochAdRegressor(seed=0), score + 0.1 * rng.normal(size=len(score))
    else:
        learner, y = sa.EStochAd(seed=0), np.where(score > 1, "yes", "no")
    learner.run(X, y)
    return learner


ROW = {"noise": 1.0, "age": 1.0, "more noise": -1.0, "city": "Rome"}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_reasons_add_up_and_find_a_planted_rule(rng, task, frozen):
    model = trained(rng, task)
    model = pickle.loads(pickle.dumps(model.freeze())) if frozen else model
    reasons, shares = model.explain(ROW), model.importances()
    assert reasons.base + sum(reasons.contributions.values()) == pytest.approx(reasons.forecast)
    assert set(list(reasons.contributions)[:2]) == {"age", "city"}
    assert list(shares)[:2] == ["age", "city"]
    assert sum(shares.values()) == pytest.approx(1)
    if task == "regress":
        assert reasons.forecast == model.predict(ROW)
        assert reasons.contributions["age"] == pytest.approx(2, abs=0.3)
        assert reasons.contributions["city"] == pytest.approx(2, abs=0.4)
    else:
        assert (reasons.label, reasons.forecast) == ("yes", model.predict_proba(ROW)[1])
        other = model.explain(ROW, label="no").contributions
        assert other["age"] == pytest.approx(-reasons.contributions["age"])


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_they_change_nothing(rng, task):
    learner = trained(rng, task)
    before = pickle.dumps(learner)
    first = learner.explain(ROW | {"a new column": 3})
    learner.importances()
    assert pickle.dumps(learner) == before
    assert learner.explain(ROW | {"a new column": 3}) == first


def test_a_text_names_its_words(rng):
    filler = ["the", "parcel", "came", "on", "monday", "with", "a", "note"]
    y = rng.integers(2, size=1500)
    texts = [" ".join([*rng.choice(filler, 6), ["fine", "broken"][label]]) for label in y]
    learner = sa.EStochAd(seed=0)
    learner.run({"size": rng.random(1500), "review": texts}, y)
    reasons = learner.explain({"size": 0.5, "review": "the parcel came broken on monday"})
    assert next(iter(reasons.contributions)) == next(iter(learner.importances())) == "review"
    assert next(iter(reasons.words)) == "broken"


def test_a_named_space_is_explained_by_place(rng):
    X = rng.random((2000, 3))
    learner = sa.EStochAd(sa.Stumps(), seed=0)
    learner.run(X, (X[:, 2] > 0.5).astype(int))
    assert next(iter(learner.explain([0.5, 0.5, 0.9]).contributions)) == 2


def test_what_cannot_be_explained_is_refused(rng):
    with pytest.raises(ValueError, match="maybe"):
        trained(rng, "classify").explain(ROW, label="maybe")
    with pytest.raises(ValueError, match="label"):
        trained(rng, "regress").explain(ROW, label=1)
    with pytest.raises(ValueError, match="nothing to explain"):
        sa.EStochAd().explain(ROW)
