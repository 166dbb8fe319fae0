"""Late labels and weights through the adapters."""

import numpy as np
import pandas as pd
import pytest

import stochad as sa
from stochad.compat import river, sklearn

X = np.random.default_rng(0).random((1500, 2))
ROWS = [{"a": a, "b": b} for a, b in X.tolist()]


def test_river_matches_late_labels_to_what_it_served():
    model, mistakes = river.Classifier(classes=2, draw=True, seed=0), 0
    for row in range(len(ROWS) + 1):
        if row < len(ROWS):
            mistakes += model.predict_one(ROWS[row]) != row % 2
        if row:
            model.learn_one(ROWS[row - 1], (row - 1) % 2)
    assert model.learner.certificate().loss == mistakes < 0.52 * len(ROWS)


def test_river_weights_reach_the_learner():
    y, weights = X[:50, 0] > 0.5, X[:50, 1] * 3
    one, many, bare = river.Classifier(seed=0), river.Classifier(seed=0), sa.EStochAd(seed=0)
    for row, label, weight in zip(ROWS, y, weights, strict=False):
        one.learn_one(row, label, w=weight)
    many.learn_many(pd.DataFrame(ROWS[:50]), pd.Series(y), w=pd.Series(weights))
    bare.run(ROWS[:50], y, weights=weights)
    assert one.learner.certificate() == many.learner.certificate() == bare.certificate()


def test_balanced_classes_are_equally_likely():
    y = np.arange(len(X)) * np.sqrt(2) % 1 < 0.2
    y = np.random.default_rng(0).permutation(y)
    balanced = sklearn.Classifier(random_state=0, class_weight="balanced").fit(X, y)
    by_hand = sklearn.Classifier(random_state=0).fit(X, y, sample_weight=np.where(y, 4, 1))
    for model in (balanced, by_hand):
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.1)


def test_balanced_classes_have_equal_totals_of_sample_weight(rng):
    X, y = rng.normal(size=(4000, 2)), rng.random(4000) < 0.5
    model = pytest.importorskip("stochad.compat.sklearn").Classifier(class_weight="balanced")
    model.set_params(random_state=0).fit(X, y, sample_weight=np.where(y, 9.0, 1.0))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.1)
