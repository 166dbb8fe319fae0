"""EStochAdRegressor: its rounds, its input and its checkpoints."""

import pickle

import numpy as np
import pandas as pd
import pytest
from reference import regression as reference

import stochad as sa

Regressor = sa.EStochAdRegressor


def rising(x):
    return 0.2 + 0.6 * x[0]


def falling(x):
    return 1 - x[0]


def level(x):
    return 0.5


def capped(prediction, target):
    return min(abs(prediction - target), 0.2)


def huber(prediction, target):
    error = abs(prediction - target)
    return error * error / 0.2 if error < 0.1 else error - 0.05


FINITE = sa.Finite([rising, falling, level])
SPACES = [sa.Linear(), sa.Monotone(), FINITE, sa.Auto()]
every_space = pytest.mark.parametrize("space", SPACES, ids=repr)


def stream(rounds, width=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((rounds, width))
    return X, np.clip(0.2 + 0.6 * X.mean(axis=1) + rng.normal(0, 0.1, rounds), 0, 1)


@pytest.mark.parametrize("loss", reference.LOSSES)
@pytest.mark.parametrize("space", SPACES[:3], ids=repr)
def test_the_papers_form_matches_the_reference(space, loss):
    X, y = stream(400)
    if space == sa.Monotone():
        expected = reference.monotone(X[:, 0], y, loss)
    elif space == sa.Linear():
        expected = reference.hedge(lambda seen: reference.linear_cover(X[:, 0], seen), y, loss)
    else:
        table = np.array([[function(x) for x in X] for function in space.functions])
        expected = reference.hedge(lambda seen: table, y, loss)
    quantile = 0.8 if loss == "pinball" else 0.5
    run = Regressor.paper(space, loss=loss, quantile=quantile).run(X, y)
    assert np.allclose(run.predictions, expected, 0, 1e-9)
    unit = 0.8 if loss == "pinball" else 1
    assert np.allclose(run.losses, unit * reference.LOSSES[loss][0](run.predictions, y))


def test_the_default_form_of_linear_matches_the_reference():
    X, y = stream(400, 2)
    run = Regressor(sa.Linear(), (0, 1), "squared").run(X, y)
    assert np.allclose(run.predictions, reference.descent(X, y), 0, 1e-6)


def test_the_default_form_of_monotone_matches_the_reference():
    # Few distinct inputs, so that none is left out of the sample, and targets that lower the rate.
    x, y = np.random.default_rng(2).integers([[5], [2]], size=(2, 1000))
    run = Regressor(sa.Monotone(), (0, 1), seed=0).run(x, y)
    assert np.allclose(run.predictions, reference.monotone(x, y, "absolute", paper=False), 0, 1e-9)


def test_the_cover_of_linear_has_its_radius():
    rng = np.random.default_rng(1)
    x = rng.standard_cauchy(255)
    cover = reference.linear_cover(x, 255)
    for ends in rng.random((200, 2)):
        line = np.interp(x, [x.min(), x.max()], ends)
        assert np.abs(cover - line).mean(axis=1).min() <= 255**-0.5


@pytest.mark.parametrize("make", [Regressor, Regressor.paper])
@pytest.mark.parametrize("space", SPACES[:2], ids=repr)
def test_units_do_not_matter(space, make):
    X, y = stream(300)
    expected = make(space, (0, 1), "squared", seed=0).run(X, y).predictions
    for size in (1e-200, 1e90):
        run = make(space, (-size, 3 * size), "squared", seed=0).run(1e300 * X, size * (4 * y - 1))
        assert np.allclose((run.predictions / size + 1) / 4, expected, 0, 1e-6)


@pytest.mark.parametrize("space", SPACES[:2], ids=repr)
def test_a_large_offset_does_not_stop_learning(space):
    X, y = stream(2000)
    run = Regressor(space, (1e12, 1e12 + 1), seed=0).run(X + 1e9, y + 1e12)
    assert run.losses[1000:].mean() < 0.1


@every_space
@pytest.mark.parametrize(
    "options",
    [
        {"target_range": (0, 1)},
        {"loss": "squared", "warm": True},
        {"loss": huber, "target_range": (0, 1), "experts": [rising]},
        {"loss": huber, "eta": 2.0, "history": 20},
    ],
)
def test_steps_chunks_and_checkpoints_give_one_run(space, options, tmp_path):
    X, y = stream(150)
    y[100:] *= 1 if "target_range" in options else 3
    expected = Regressor(space, seed=1, **options).run(X, y).predictions
    learner, found = Regressor(space, seed=1, **options), []
    for row in range(40):
        learner.predict(X[-row] / 2)  # a row whose target never comes
        found.append(learner.predict(X[row]))
        learner.learn(X[row], y[row])
    assert np.array_equal(found, expected[:40])
    for start, stop in [(40, 63), (63, 101), (101, 150)]:
        learner.save(tmp_path / "saved")
        again = {"space": space, "loss": huber, "experts": options.get("experts")}
        learner = pickle.loads(pickle.dumps(sa.load(tmp_path / "saved", **again)))
        found += learner.run(X[start:stop], y[start:stop]).predictions.tolist()
    assert np.allclose(found, expected, 0, 1e-9)
    assert all(weight >= 0 and words for weight, words in learner.leaders())
    assert "regret against" in learner.guarantee()


@every_space
def test_a_learned_range_follows_any_scale(space):
    X, y = stream(3000)
    scale, shift = (1, 0) if space is FINITE else (1e6, -3e9)
    run = Regressor(space, seed=0).run(X, scale * y + shift)
    assert run.losses[2000:].mean() < 0.115 * scale
    wild = np.array([0, 5e-324, 1e-320, -1e-200, 1, 1e100, -1e100, 3] * 3)
    inputs = np.resize([1e308, -1e308, 5e-324, 0, 1], 24)
    learner = Regressor(space, loss="squared", seed=0)
    assert np.isfinite(learner.run(inputs, wild).losses).all()
    assert np.isfinite(learner.certificate().regret_bound)


def test_a_loss_that_is_not_convex_is_played_by_drawing():
    # Every function is right half of the time, and their mean never is.
    space, y = sa.Finite([lambda x: 0, lambda x: 1]), np.arange(2000) % 2
    learner = Regressor(space, (0, 1), capped, seed=0)
    run = learner.run(np.zeros(2000), y)
    assert set(run.predictions) == {0, 1}
    assert run.losses.mean() < 0.12
    assert "drawn" in learner.guarantee()
    assert Regressor(space, (0, 1), capped, convex=True).run(np.zeros(2000), y).losses.mean() > 0.19
    assert len(set(Regressor(space, (0, 1), huber).run(np.zeros(50), y[:50]).predictions)) > 2


def test_monotone_refuses_a_loss_that_is_not_convex():
    with pytest.raises(ValueError, match="convex"):
        Regressor(sa.Monotone(), (0, 1), capped)
    with pytest.raises(ValueError, match="convex"):
        Regressor(sa.Monotone(), None, capped).run(*stream(500))


def test_budgets_are_refused_or_reported():
    X, y = stream(600, 3)
    learner = Regressor.paper(sa.Linear(), max_experts=1000)
    with pytest.raises(sa.GridTooLarge, match="would fit"):
        learner.run(X, y)
    assert learner.rounds == 0
    with pytest.raises(sa.GridTooLarge, match="would fit"):
        Regressor.paper(sa.Monotone(), None).run(*stream(300_000))
    for budget, short in [(100, True), (10**5, False)]:
        learner = Regressor(sa.Linear(), (0, 1), capped, max_experts=budget)
        learner.run(X, y)
        assert ("has cost the paper's rate" in learner.guarantee()) == short
    with pytest.raises(ValueError, match="lipschitz="):
        learner.certificate()


def test_frames_dicts_and_gaps():
    X, y = stream(200, 2)
    expected = Regressor(sa.Linear()).run(X, y).predictions
    learner = Regressor(sa.Linear())
    learner.run(pd.DataFrame(X[:150], columns=["a", "b"]), pd.Series(y[:150]))
    assert learner.predict({"b": X[150, 1], "a": X[150, 0]}) == expected[150]
    assert "* a" in learner.leaders()[0][1]
    auto = Regressor(seed=0)
    for row in range(200):
        x = {"a": X[row, 0] if row % 3 else None, "colour": "red", f"late{row // 70}": X[row, 1]}
        assert np.isfinite(auto.predict(x))
        auto.learn(x, y[row])
    assert auto.certificate().space == sa.Linear()


@every_space
@pytest.mark.parametrize("bad", [1.5, -1e-9, np.nan, np.inf, "half", None, [0.1, 0.2], 10**400])
def test_a_bad_target_changes_nothing(space, bad):
    X, y = stream(20)
    learner = Regressor(space, (0, 1), seed=0)
    learner.run(X, y)
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match="row 20"):
        learner.learn(X[0], bad)
    with pytest.raises(ValueError, match="row 2"):
        learner.run(X[:3], [0.5, 0.5, bad])
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Regressor(sa.Thresholds()), "regression needs"),
        (lambda: Regressor(loss="hinge"), "loss must"),
        (lambda: Regressor(loss="pinball", quantile=1), "quantile"),
        (lambda: Regressor(quantile=0.9), "pinball"),
        (lambda: Regressor(convex=True), "your own"),
        (lambda: Regressor(target_range=(1, 1)), "target_range"),
        (lambda: Regressor(target_range=(0, 1), loss=lambda p, y: p - y), "at least 0"),
        (lambda: Regressor(target_range=(0, 1), loss=capped, lipschitz=0.5), "too small"),
        (lambda: Regressor().run([1], [1e101]), "limits"),
        (lambda: Regressor().run([1, 2], [1]), "2 rows"),
        (lambda: Regressor(sa.Monotone()).run([[1, 2]], [1]), "1 feature"),
        (lambda: Regressor(sa.Linear()).run([[np.nan]], [1]), "NaN"),
        (lambda: Regressor(sa.Finite([str])).predict(1), "not a finite number"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
