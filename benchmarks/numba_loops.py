"""The bare kernels beside Numba loops that multiply weights, and the engines from Python.

python benchmarks/numba_loops.py [--write]
"""

import time

import numpy as np
from harness import report, seconds
from numba import njit

import stochad as sa

PAGE, ETA, ACTIONS = "benchmarks/kernels.md", 0.05, 4
SIZES = [(10, 100_000), (1_000, 20_000), (100_000, 128)]  # experts and rounds
compiled = njit(fastmath=True, error_model="numpy")


@compiled
def update(weights, total, losses):
    """`total` holds the weights' sum, so that one pass also normalises them."""
    scale, lost, kept = 1 / total[0], 0.0, 0.0
    for i in range(len(weights)):
        weight = weights[i] * scale
        lost += weight * losses[i]
        weights[i] = weight * np.exp(-ETA * losses[i])
        kept += weights[i]
    total[0] = kept
    return lost


@compiled
def hedge(table):
    weights, total = np.ones(table.shape[1]), np.full(1, 1.0 * table.shape[1])
    return np.array([update(weights, total, losses) for losses in table])


@compiled
def hedge_on_flags(table):
    weights, expected = np.ones(table.shape[1]), np.empty(len(table))
    total, change = 1.0 * len(weights), np.expm1(-ETA)
    for t in range(len(table)):
        scale, lost, total = 1 / total, 0.0, 0.0
        for i in range(len(weights)):
            wrong = weights[i] * scale * table[t, i]
            weights[i] = weights[i] * scale + change * wrong
            lost += wrong
            total += weights[i]
        expected[t] = lost
    return expected


@compiled
def exp4(advice, losses, uniforms):
    weights, expected, mass = np.ones(advice.shape[1]), np.empty(len(advice)), np.empty(ACTIONS)
    for t in range(len(advice)):
        mass[:] = 0
        for i in range(len(weights)):
            mass[advice[t, i]] += weights[i]
        total, action, reached = mass.sum(), 0, mass[0]
        while reached < uniforms[t] * total and action < ACTIONS - 1:
            action += 1
            reached += mass[action]
        expected[t] = 0
        for other in range(ACTIONS):
            expected[t] += mass[other] * losses[t, other] / total
        factor = np.exp(-ETA * losses[t, action] / (mass[action] / total + ETA / 2)) / total
        for i in range(len(weights)):
            weights[i] *= factor if advice[t, i] == action else 1 / total
    return expected


def cases(experts, rounds, rng):
    """For each, our call and Numba's."""
    table, losses = rng.random((rounds, experts)), rng.random((rounds, ACTIONS))
    flags, rows, advice = table < 0.5, list(table), rng.integers(ACTIONS, size=table.shape)
    weights, total, uniforms = np.ones(experts), np.full(1, 1.0 * experts), rng.random(rounds)
    ours, bandit = sa.Hedge(experts, ETA), sa.Exp4(experts, ACTIONS, ETA, seed=0)
    for given, loop in ((table, hedge), (flags, hedge_on_flags)):
        assert np.allclose(sa.Hedge(experts, ETA).run(given).expected_losses, loop(given))
    return {
        "Hedge, real losses": (lambda: ours.run(table), lambda: hedge(table)),
        "Hedge, boolean table": (lambda: ours.run(flags), lambda: hedge_on_flags(flags)),
        "Hedge, `update` from Python": (
            lambda: [ours.update(row) for row in rows],
            lambda: [update(weights, total, row) for row in rows],
        ),
        "Exp4, table of actions": (
            lambda: bandit.run(advice, losses),
            lambda: exp4(advice, losses, uniforms),
        ),
    }


def least_times(works):
    return np.min(
        [[seconds(work, 1, time.thread_time) for work in works] for _ in range(9)], axis=0
    )


def beside_numba():
    rows = {}
    for experts, rounds in SIZES:
        for name, works in cases(experts, rounds, np.random.default_rng(0)).items():
            ours, theirs = least_times(works) * 1e6 / rounds
            rows.setdefault(name, [name]).append(f"{ours:.3g} / {theirs:.3g}")
    header = ["Microseconds a round, ours / Numba's", *(f"{n:,} experts" for n, _ in SIZES)]
    report(PAGE, "numba", header, list(rows.values()))


def from_python():
    noise, X = np.random.default_rng(0).random((1000, 10)), np.random.default_rng(0).random(10_000)

    def replicates():
        many = sa.Hedge(10, ETA, replicates=1000)
        for _ in range(1000):
            many.update(many.weights + noise)

    def batched():
        weights = np.full((1000, 10), 0.1)
        for _ in range(1000):
            losses = weights + noise
            np.einsum("ij,ij->i", weights, losses)
            weights *= np.exp(-ETA * losses)
            weights /= weights.sum(axis=1, keepdims=True)

    grid, inputs = sa.Thresholds().grid(X), X.tolist()
    pool, weights, cuts = grid.pool(ETA), np.ones(len(X)), np.sort(X)
    calls = [
        lambda: [(pool.mass(x), pool.charge(x, (0.0, 1.0))) for x in inputs],
        lambda: [
            (weights @ (x >= cuts), np.multiply(weights, 0.99, weights, where=x >= cuts))
            for x in inputs
        ],
    ]
    rows = [
        ["1,000 replicates of 10 experts, a round", *least_times([replicates, batched]) * 1e3],
        ["A call of a pool on 10,000 thresholds", *least_times(calls) * 1e6 / (2 * len(X))],
    ]
    rows = [[name, f"{ours:.2f}", f"{theirs:.2f}"] for name, ours, theirs in rows]
    report(PAGE, "from Python", ["Microseconds", "Ours", "NumPy"], rows)


if __name__ == "__main__":
    beside_numba()
    from_python()
