"""Whether a learner is still working, and which columns have changed."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import stochad as sa


def orders(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=rows), "hours": rng.lognormal(size=rows)})
    X["refund"] = rng.lognormal(size=rows) * (rng.random(rows) < 0.08)
    X["shop"] = rng.choice(["north", "south", "east"], rows)
    X["when"] = pd.date_range(f"{2000 + seed}-01-01", periods=rows, freq="h")
    return X, X["x"].to_numpy() + 0.5 * rng.normal(size=rows)


@pytest.fixture(scope="module", params=["classify", "regress"])
def trained(request):
    X, y = orders(4000, 0)
    if request.param == "classify":
        learner, labels = sa.EStochAd(seed=0), lambda y: y > 0.5
    else:
        learner, labels = sa.EStochAdRegressor(seed=0), lambda y: y
    learner.run(X, labels(y))
    content = pickle.dumps(learner)
    return lambda: (pickle.loads(content), labels)


def test_its_losses_are_those_of_what_was_served():
    (X, y), learner = orders(3000, 0), sa.EStochAd(seed=0)
    y = y > 0.5
    served = learner.run(X, y, delay=100).probabilities[-500:, 1]
    report = learner.report(last=500)
    assert report.loss == pytest.approx(log_loss(y[-500:], served))
    assert report.baseline_loss == pytest.approx(log_loss(y[-500:], [y[-500:].mean()] * 500))
    assert (report.expected, report.observed) == pytest.approx((served.mean(), y[-500:].mean()))


def test_a_steady_stream_is_not_flagged(trained):
    learner, labels = trained()
    for seed in range(1, 6):
        X, y = orders(1000, seed)
        assert learner.report(X).shifted == ()
        learner.run(X, labels(y))
        assert (learner.report().degraded, learner.report().shifted) == (False, ())
    assert str(learner.report()).startswith("It is working.")


def test_shuffled_labels_are_flagged(trained):
    learner, labels = trained()
    X, y = orders(1000, 1)
    learner.run(X, labels(y[::-1]))
    assert (learner.report().degraded, learner.report().shifted) == (True, ())


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("hours", lambda cells: cells * 24, "times what it was"),
        ("refund", lambda cells: cells * 24, "times what it was"),
        ("x", lambda cells: cells + 1, "has shifted"),
        ("x", lambda cells: None, "is empty in 100%"),
        ("shop", lambda cells: cells.str.upper(), "has shifted"),
        ("when", lambda cells: None, "is empty"),
    ],
)
def test_a_changed_column_is_named_before_and_after_it_is_learned(trained, column, change, words):
    learner, labels = trained()
    X, y = orders(1000, 1)
    X[column] = change(X[column])
    before = pickle.dumps(learner)
    reports = [learner.report(X)]
    assert pickle.dumps(learner) == before
    learner.run(X, labels(y))
    for report in [*reports, learner.report()]:
        assert report.shifted == (column,)
        assert words in str(report)


def test_a_column_s_name_cannot_steer_the_terminal():
    learner = sa.EStochAd(seed=0)
    learner.run({"a\x1b[2J": np.arange(300.0)}, np.arange(300) % 2)
    assert learner.report(last=100).shifted == ("a\x1b[2J",)
    assert "\x1b" not in str(learner.report(last=100))


def test_with_few_rows_it_says_so():
    learner = sa.EStochAd(seed=0)
    with pytest.raises(ValueError, match="until a row is learned"):
        learner.report()
    learner.learn([1.0], "a")
    assert not learner.report().degraded
    assert "too few rows" in str(learner.report())
    with pytest.raises(ValueError, match="last"):
        learner.report(last=0)
