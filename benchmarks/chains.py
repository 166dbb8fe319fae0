"""Thresholds, Intervals, Stumps and regression, beside plain NumPy and River."""

import math
import time
from functools import partial

import numpy as np
from harness import report, seconds
from river import linear_model, preprocessing, tree
from threadpoolctl import threadpool_limits

import stochad as sa

PAGE = "benchmarks/chains.md"
NUMPY_ROUNDS = 100
LENGTHS = (1000, 100_000)
FORMS = {"default": sa.EStochAdRegressor, "paper": sa.EStochAdRegressor.paper}


def cpu(work, repeats=1):
    return seconds(work, repeats, time.process_time)


def labelled(rounds, width=1, classes=2):
    """Uniform inputs, classes in bands of the first feature, and a fifth of the labels wrong."""
    rng = np.random.default_rng(0)
    X = rng.random((rounds, width))
    shifts = (rng.random(rounds) < 0.2) * rng.integers(1, classes, rounds)
    return X, ((X[:, 0] * classes).astype(int) + shifts) % classes


def measured(rounds, width=1):
    rng = np.random.default_rng(0)
    X = rng.random((rounds, width))
    return X, np.clip(0.2 + 0.6 * X.mean(axis=1) + rng.normal(0, 0.1, rounds), 0, 1)


def numpy_thresholds(cuts, eta, x, y):
    """Each round's chance of class 1. Only slices are summed and scaled."""
    rising, falling = np.ones((2, len(cuts) + 1))
    factor, chances = math.exp(-eta), []
    for cell, label in zip(cuts.searchsorted(x, "right") + 1, y, strict=True):
        ones, zeros = (rising[:cell], falling[cell:]), (falling[:cell], rising[cell:])
        one, zero = (first.sum() + second.sum() for first, second in (ones, zeros))
        chances.append(one / (one + zero))
        for wrong in zeros if label else ones:
            wrong *= factor
    return chances


def numpy_intervals(cuts, eta, x, y, most_cuts=6):
    """The same by dynamic programming, in O(k t) a round for t^(2k) hypotheses."""

    def by_cuts(factors, first):
        weights, totals = np.ones(factors.shape[1] + 1), [1.0]
        for count in range(most_cuts):
            np.cumsum(weights[:-1] * factors[(first + count) % 2], out=weights[1:])
            weights[0] = 0
            totals.append(weights[-1])
        return np.array(totals)

    # The factors for a cut up to class 1, for one down to class 0, and for ending in each class.
    factors, ends, chances = np.ones((2, len(cuts))), np.ones(2), []
    counts = np.arange(most_cuts + 1)
    for cell, label in zip(cuts.searchsorted(x, "right"), y, strict=True):
        heads = np.array([by_cuts(factors[:, :cell], first) for first in (0, 1)])
        zero, one = (
            heads[(here + counts) % 2, counts]
            @ np.cumsum(by_cuts(factors[:, cell:], here) * ends[(here + counts) % 2])[::-1]
            for here in (0, 1)
        )
        chances.append(one / (one + zero))
        gain = math.exp(eta if label else -eta)
        factors[:, cell:] *= [[1 / gain], [gain]]
        ends[1] *= gain
    return chances


def numpy_seconds(space, play, x, y, chances):
    """A whole run's time, from the first rounds of each epoch, which must agree with `chances`."""
    total, start = 0, 1
    while start < len(x):
        ordered, played = np.sort(x[:start]), min(start + 1, len(x) - start)
        eta = math.sqrt(2 * math.log(space.grid(ordered).size) / (start + 1))
        timed = slice(start, start + min(played, NUMPY_ROUNDS))
        began = time.process_time()
        found = play((ordered[1:] + ordered[:-1]) / 2, eta, x[timed], y[timed])
        total += (time.process_time() - began) * played / len(found)
        assert np.allclose(found, chances[timed], 0, 1e-9)
        start = 2 * start + 1
    return total


def whole_runs():
    for space, rounds, play in [
        (sa.Thresholds(), 1_000_000, numpy_thresholds),
        (sa.Intervals(k=3), 100_000, numpy_intervals),
    ]:
        X, y = labelled(rounds)
        chances = sa.EStochAd.paper(space, seed=0).run(X, y).policies[:, 1]
        ours = cpu(lambda: sa.EStochAd.paper(space, seed=0).run(X, y), 2)  # noqa: B023
        theirs = numpy_seconds(space, play, X[:, 0], y, chances)
        size = space.grid(X[: 2 ** (rounds.bit_length() - 1) - 1]).size
        yield space, f"{rounds:,}", f"{size:.1e}", f"{ours:.2f}", f"{theirs / ours:,.0f}x"


def step_pairs():
    X, y = labelled(100_000)
    numbers, labels = X[:, 0].tolist(), y.tolist()
    dicts = [{"x": number} for number in numbers]

    def pair(make, calls, rows):
        def work():
            model = make()
            predict, learn = (getattr(model, call) for call in calls)
            for x, label in zip(rows, labels, strict=True):
                predict(x)
                learn(x, label)

        return cpu(work, 3) / len(rows) * 1e6

    theirs = pair(tree.HoeffdingTreeClassifier, ("predict_one", "learn_one"), dicts)
    yield "River's Hoeffding tree", "dict", f"{theirs:.2f}", "1.00"
    for name, rows in [("float", numbers), ("dict", dicts)]:
        ours = pair(lambda: sa.EStochAd(sa.Thresholds(), seed=0), ("predict", "learn"), rows)
        yield "Thresholds", name, f"{ours:.2f}", f"{ours / theirs:.2f}"


def round_cost(make, X, *feedback, grid_rows):
    """Microseconds a round on one grid, which is built beforehand from other rows."""
    times = []
    for _ in range(2):
        learner = make(unlabelled=X[:grid_rows])
        learner.run(X[-1:], *(values[-1:] for values in feedback))
        rest = [values[grid_rows:-1] for values in (X, *feedback)]
        times.append(cpu(lambda: learner.run(*rest)) / len(rest[0]) * 1e6)  # noqa: B023
    return min(times)


def bandit_rounds():
    for space, width, rows in [
        (sa.Thresholds(), 1, 200_000),
        (sa.Stumps(), 10, 30_000),
        (sa.Intervals(k=3), 1, 20_000),
    ]:
        X, y = labelled(2 * rows, width)
        full, bandit = (
            round_cost(partial(kind, space, 2, seed=0), X, feedback, grid_rows=rows)
            for kind, feedback in [(sa.EStochAd, y), (sa.BanditEStochAd, 1 - np.eye(2)[y])]
        )
        yield space, width, f"{full:.2f}", f"{bandit:.2f}", f"{bandit / full:.2f}"


def class_growth():
    for space, width, rows in [
        (sa.Thresholds(), 1, 4096),
        (sa.Stumps(), 20, 256),
        (sa.Stumps(), 300, 256),
        (sa.Intervals(), 1, 1024),
    ]:
        costs = []
        for classes in (2, 3, 5, 10, 30):
            X, y = labelled(rows + min(rows, 10_000 // classes**2 + 40), width, classes)
            costs.append(round_cost(partial(sa.EStochAd, space, classes), X, y, grid_rows=rows))
        yield space, width, f"{rows:,}", *(f"{cost:,.1f}" for cost in costs)


def numpy_descent(X, y):
    """One epoch's loop for the squared loss, on inputs that are already whitened."""
    point, squares = np.zeros(X.shape[1] + 1), 1e-300
    for x, target in zip(np.column_stack([X, np.ones(len(X))]), y, strict=True):
        gradient = 2 * (min(max(0.5 + point @ x, 0), 1) - target) * x
        squares += gradient @ gradient
        point -= 0.25 / math.sqrt(squares) * gradient
        point *= min(1, 0.5 / math.sqrt(point @ point + 1e-300))


def numpy_hedge(table, y):
    """One epoch's loop over a cover, given each function's values."""
    totals = np.zeros(table.shape[1])
    for values, target in zip(table, y, strict=True):
        weights = np.exp(-0.01 * (totals - totals.min()))
        weights @ values / weights.sum()
        totals += (values - target) ** 2


def numpy_levels(cuts, levels, x, y):
    """One epoch's loop over a stack of thresholds."""
    weights, middles = np.ones((levels, len(cuts) + 2)), (np.arange(levels) + 0.5) / levels
    for cell, target in zip(cuts.searchsorted(x) + 1, y, strict=True):
        yes = weights[:, :cell].sum(axis=1)
        np.mean(yes / (yes + weights[:, cell:].sum(axis=1)))
        weights[:, :cell] *= np.exp(-0.01 * (middles - target))[:, None]


def river_regression(X, y):
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    for row, target in zip(X.tolist(), y.tolist(), strict=True):
        x = dict(enumerate(row))
        model.predict_one(x)
        model.learn_one(x, target)


def regression_rounds():
    rows, default, paper = 16_384, sa.EStochAdRegressor, sa.EStochAdRegressor.paper
    (x, y), (X, Y) = measured(rows + 4000), measured(rows + 4000, 10)
    cuts, table = np.sort(x[:rows, 0]), np.random.default_rng(0).random((200, int(0.7 * rows)))
    stack, thin_stack = (cuts, 64, x[:200, 0]), (cuts[::8], 32, x[:200, 0])
    for name, make, space, inputs, targets, peer, work in [
        ("Linear, 10 features", default, sa.Linear(), X, Y, "NumPy", (numpy_descent, X[:200])),
        ("Linear, 10 features", default, sa.Linear(), X, Y, "River", (river_regression, X[:200])),
        ("Linear, paper", paper, sa.Linear(), x, y, "NumPy", (numpy_hedge, table)),
        ("Monotone", default, sa.Monotone(), x, y, "NumPy", (numpy_levels, *thin_stack)),
        ("Monotone, paper", paper, sa.Monotone(), x, y, "NumPy", (numpy_levels, *stack)),
    ]:
        ours = round_cost(partial(make, space, (0, 1), "squared"), inputs, targets, grid_rows=rows)
        theirs = cpu(partial(*work, targets[:200]), 2) / 200 * 1e6
        yield name, f"{ours:.2f}", peer, f"{theirs:,.1f}", f"{theirs / ours:.0f}x"


def regression_regret():
    X, y = measured(100_000)
    for space in (sa.Linear(), sa.Monotone()):
        for loss in ("absolute", "squared"):
            bests = {n: sa.best_in_hindsight(space, X[:n], y[:n], loss=loss).loss for n in LENGTHS}
            for form, make in FORMS.items():
                losses = make(space, (0, 1), loss, seed=0).run(X, y).losses
                early, late = (losses[:n].sum() - best for n, best in bests.items())
                exponent = math.log(late / early) / math.log(LENGTHS[1] / LENGTHS[0])
                yield space, loss, form, f"{early:.1f}", f"{late:.1f}", f"{exponent:.2f}"


TABLES = {
    "runs": (whole_runs, "Space|Rounds|Hypotheses at the end|Seconds|Faster than NumPy"),
    "steps": (step_pairs, "Learner|x|Microseconds a pair|Ratio to River"),
    "bandit": (bandit_rounds, "Space|Features|Full information|Bandit|Ratio"),
    "classes": (class_growth, "Space|Features|Grid inputs|2 classes|3|5|10|30"),
    "regression": (regression_rounds, "Learner|Microseconds a round|Peer|Peer's|Faster by"),
    "regret": (regression_regret, "Space|Loss|Form|1,000 rounds|100,000 rounds|Exponent"),
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name, (rows, header) in TABLES.items():
            report(PAGE, name, header.split("|"), list(rows()))
