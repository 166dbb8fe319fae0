"""`Halfspaces` on wide rows, as a user meets it."""

import math
import pickle
import re

import numpy as np
import pytest

import stochad as sa
from stochad.cli import main

GAUSSIAN, GRID = sa.Halfspaces("gaussian"), sa.Halfspaces("grid")


def planted(rows, width, noise=0.1):
    rng = np.random.default_rng(width)
    X, wrong = rng.normal(size=(rows, width)), rng.random(rows) < noise
    return X, (X @ rng.normal(size=width) > 0.3) ^ wrong, wrong.sum()


@pytest.mark.parametrize("width", [5, 30, 100])
@pytest.mark.parametrize("columns", ["plain", "any scale", "nearly equal"])
def test_it_loses_little_to_the_planted_plane(width, columns):
    X, y, best = planted(4000, width)
    if columns == "any scale":
        X = (X + 1e6) * 10.0 ** np.linspace(-200, 290, width)
    elif columns == "nearly equal":
        X[:, 1:] = X[:, :1] + 1e-3 * X[:, 1:]
    loss = sa.EStochAd(sa.Halfspaces(), seed=0).run(X, y).expected_losses.sum()
    assert loss - best < math.sqrt(4000 * (width + 1) * math.log(4000)) / 3


def test_it_follows_a_plane_that_turns_round():
    X, y, _ = planted(6000, 5, 0)
    y[3000:] ^= True
    assert sa.EStochAd(GAUSSIAN, seed=0).run(X, y).losses[3500:].mean() < 0.1


def test_it_learns_at_its_widest_and_past_that_gives_way_or_refuses():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=60)
    X = rng.normal(size=(60, 10_001)) + 0.2 * y[:, None]
    assert sa.EStochAd(GAUSSIAN, seed=0).run(X[:, 1:], y).losses[30:].mean() < 0.2
    with pytest.raises(ValueError, match="at most 10,000 features"):
        sa.EStochAd(GAUSSIAN).learn(X[0], 0)
    learner = sa.EStochAd(sa.Halfspaces())
    learner.learn(X[0], 0)
    assert "Gaussian" not in learner.guarantee()


def test_it_takes_classes_costs_losses_and_bandit_feedback():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 6))
    y = (X @ rng.normal(size=(6, 4))).argmax(axis=1)
    mistakes = 1 - np.eye(4)[y]
    assert sa.EStochAd(GAUSSIAN, 4, seed=0).run(X, y).losses[2000:].mean() < 0.05
    assert sa.EStochAd(GAUSSIAN, 4, seed=0).run(X, losses=mistakes / 2).losses[2000:].mean() < 0.03
    assert sa.BanditEStochAd(GAUSSIAN, 4, seed=0).run(X, mistakes).losses[2000:].mean() < 0.1
    clicks = rng.random((4000, 4)) < 0.3 - 0.25 * mistakes
    assert sa.BanditEStochAd(GAUSSIAN, 4, seed=0).run(X, 1.0 - clicks).losses[2000:].mean() < 0.8
    rare = rng.random(4000) < 1 / (1 + np.exp(2 - X[:, 0]))
    plain, wary = (sa.EStochAd(GAUSSIAN, costs=c, seed=0) for c in (None, [[0, 1], [9, 0]]))
    assert plain.run(X, rare).predictions[2000:].mean() < 0.1
    assert wary.run(X, rare).predictions[2000:].mean() > 0.4


def test_wild_rows_leave_no_nan():
    X = planted(3000, 6, 0)[0]
    X[:, 1], X[:, 2], X[::7, 3], X[5::11, 4] = X[:, 0], 5, 1e300, -1.7e308
    run = sa.EStochAd(GAUSSIAN, seed=0).run(X, X[:, 0] > 0)
    assert np.isfinite(run.probabilities).all()
    assert run.losses[1000:].mean() < 0.15


@pytest.mark.parametrize(("width", "history"), [(3, "auto"), (3, 5), (3, 200), (130, "auto")])
def test_steps_batches_and_saved_copies_agree_in_the_middle_of_a_replay(width, history):
    X, y, _ = planted(320, width)
    whole, learner = (sa.EStochAd(GAUSSIAN, seed=0, history=history) for _ in range(2))
    expected, found = whole.run(X, y).policies, []
    for t, (x, label) in enumerate(zip(X, y, strict=True)):
        if t in (8, 64, 128, 131, 256, 260, 300):
            learner = pickle.loads(pickle.dumps(learner))
        found.append(learner.policy(x))
        learner.learn(x, label)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_past_rows_are_dropped_after_the_last_replay():
    X, y, _ = planted(3000, 20)
    learner = sa.EStochAd(GAUSSIAN, seed=0, history=1200)
    learner.run(X[:1000], y[:1000])
    assert X[500].tobytes() in pickle.dumps(learner._saved_state()["loop"]["lane"]["lanes"][1])
    learner.run(X[1000:], y[1000:])
    held = pickle.dumps(learner._saved_state()["loop"]["lane"]["lanes"][1])
    assert not any(row.tobytes() in held for row in X[::100])


def test_leaders_print_the_plane():
    X = np.random.default_rng(0).normal(size=(5000, 3)) * [1, 10, 1] + [0, 0, 100]
    learner = sa.EStochAd(sa.Halfspaces(), ["no", "yes"], seed=0)
    learner.run(dict(zip("abc", X.T, strict=True)), np.where(X @ [3, -0.1, 0] > 1.5, "yes", "no"))
    rule = re.fullmatch(r"Gaussian weights: yes if (.*), else no", learner.leaders(1)[0][1])[1]
    assert (
        np.mean(eval(rule, dict(zip("abc", X.T, strict=True))) == (X @ [3, -0.1, 0] > 1.5)) > 0.99
    )


@pytest.mark.parametrize(
    ("width", "make"),
    [
        (1, sa.EStochAd),
        (3, sa.EStochAd.paper),
        (3, lambda space, seed: sa.EStochAd(space, eta=0.5, seed=seed)),
        (3, lambda space, seed: sa.EStochAd(space, known_inputs=planted(30, 3)[0], seed=seed)),
    ],
)
def test_auto_is_the_grid_on_narrow_rows_and_beside_the_grids_options(width, make):
    X, y, _ = planted(30, width)
    auto, grid = (make(space, seed=0).run(X, y).policies for space in (sa.Halfspaces(), GRID))
    assert np.array_equal(auto, grid)
    if width == 3:
        with pytest.raises(ValueError, match="is for the grid"):
            make(GAUSSIAN, seed=0)


def test_it_says_what_is_proved_and_when_its_certificate_is_empty():
    learner = sa.EStochAd(sa.Halfspaces(), seed=0)
    assert re.match(
        r"With one or two features: .*O\(sqrt.* With more: .*hinge", learner.guarantee()
    )
    learner.run(*planted(2000, 10)[:2])
    assert re.search(r"half the hinge loss.*not 0/1 regret.*only measured", learner.guarantee())
    assert "O(sqrt" not in learner.guarantee()
    certificate = learner.certificate()
    assert (certificate.informative, certificate.regret_bound) == (False, certificate.loss)
    assert "nothing to say" in str(certificate)
    assert "No rate is proved" in sa.BanditEStochAd(GAUSSIAN).guarantee()


def test_an_unknown_method_is_refused():
    with pytest.raises(ValueError, match="method must be"):
        sa.Halfspaces("linear")
    assert main(["run", "-", "--method", "grid"]) == 2


@pytest.mark.parametrize(("name", "error"), [("banknote", 0.02), ("magic", 0.21)])
def test_real_streams(streams, name, error):
    table = np.loadtxt(streams / f"{name}.csv.gz", delimiter=",", skiprows=1)
    run = sa.EStochAd(sa.Halfspaces(), seed=0).run(table[:, :-1], table[:, -1])
    assert run.losses.mean() < error
