"""`Hedge` and `Exp4` beside the NumPy loops that they replace."""

import time
from functools import partial

import numpy as np
from harness import report, seconds
from threadpoolctl import threadpool_limits

import stochad as sa
from stochad._core.hedge.hedge import HedgeKernel

ETA, ACTIONS = 0.05, 4
SIZES = [(10, 10_000), (1_000, 2_000), (1_000_000, 12)]  # experts and rounds


def numpy_hedge(table):
    totals, expected = np.zeros(table.shape[1]), np.empty(len(table))
    for t, losses in enumerate(table):
        weights = np.exp(-ETA * (totals - totals.min()))
        weights /= weights.sum()
        expected[t] = weights @ losses
        totals += losses
    return expected


def numpy_adahedge(table):
    totals, expected, gap = np.zeros(table.shape[1]), np.empty(len(table)), 1e-300
    for t, losses in enumerate(table):
        eta, least = np.log(len(totals)) / gap, totals.min()
        weights = np.exp(-eta * (totals - least))
        mass = weights.sum()
        expected[t] = weights @ losses / mass
        totals += losses
        new_least = totals.min()
        mix = new_least - least - np.log(np.exp(-eta * (totals - new_least)).sum() / mass) / eta
        gap += max(0.0, expected[t] - mix)
    return expected


def numpy_share(table):
    weights, expected = np.full(table.shape[1], 1 / table.shape[1]), np.empty(len(table))
    for t, losses in enumerate(table):
        expected[t] = weights @ losses
        weights *= np.exp(-ETA * losses)
        weights = weights * (0.99 / weights.sum()) + 0.01 / len(weights)
    return expected


def numpy_exp4(advice, losses, uniforms):
    totals, expected = np.zeros(advice.shape[1]), np.empty(len(advice))
    for t, row in enumerate(advice):
        weights = np.exp(-ETA * (totals - totals.min()))
        policy = np.bincount(row, weights, ACTIONS) if row.ndim == 1 else weights @ row
        policy /= policy.sum()
        action = policy.cumsum().searchsorted(uniforms[t])
        expected[t] = policy @ losses[t]
        followed = row == action if row.ndim == 1 else row[:, action]
        totals += followed * (losses[t, action] / (policy[action] + ETA / 2))
    return expected


def hedge_cases(table):
    experts = table.shape[1]
    yield "Hedge", sa.Hedge(experts, ETA), numpy_hedge, [table], []
    yield "Hedge, float32", sa.Hedge(experts, ETA), numpy_hedge, [table.astype(np.float32)], []
    yield "AdaHedge", sa.Hedge(experts), numpy_adahedge, [table], []
    yield "Hedge, fixed share", sa.Hedge(experts, ETA, share=0.01), numpy_share, [table], []


def exp4_cases(rounds, experts, rng):
    losses = rng.random((rounds, ACTIONS))
    chances = rng.random((rounds, experts, ACTIONS))
    chances /= chances.sum(axis=2, keepdims=True)
    choices = rng.integers(ACTIONS, size=(rounds, experts))
    for name, advice in (("actions", choices), ("distributions", chances)):
        # Numbers that make the NumPy loop draw the same actions.
        run = sa.Exp4(experts, ACTIONS, ETA, seed=0).run(advice, losses)
        uniforms = (
            run.policies.cumsum(axis=1)[range(rounds), run.predictions] - run.probabilities / 2
        )
        kernel = sa.Exp4(experts, ACTIONS, ETA, seed=0)
        yield f"Exp4-IX, {name}", kernel, numpy_exp4, [advice, losses], [uniforms]


def compare(kernel, loop, tables, extra):
    """Microseconds a round for the loop and the kernel, and how far apart they begin."""
    difference = np.abs(kernel.run(*tables).expected_losses - loop(*tables, *extra))[:500].max()
    works = (lambda: loop(*tables, *extra), lambda: kernel.run(*tables))
    times = np.min([[seconds(w, 1, time.thread_time) for w in works] for _ in range(4)], axis=0)
    return *(times * 1e6 / len(tables[0])), difference


def kernels():
    rng = np.random.default_rng(0)
    rows = []
    for experts, rounds in SIZES:
        for cases in (hedge_cases(rng.random((rounds, experts))), exp4_cases(rounds, experts, rng)):
            for name, *case in cases:
                slow, fast, difference = compare(*case)
                figures = f"{slow:,.2f}", f"{fast:,.3f}", f"{slow / fast:.1f}x"
                rows.append([name, f"{experts:,}", *figures, f"{difference:.0e}"])
    header = ["Kernel", "Experts", "NumPy, µs", "stochad, µs", "Speed-up", "Difference"]
    report("benchmarks/kernels.md", "kernels", header, rows)


def hedge_microseconds(table, widths):
    """CPU time a round with registers of each width, taken in turns so that noise falls on all."""
    kernels = [HedgeKernel(table.shape[1], ETA, None, 0, widest) for widest in widths]
    works = [partial(kernel.play, table, np.empty(len(table))) for kernel in kernels]
    times = [[seconds(work, 1, time.thread_time) for work in works] for _ in range(15)]
    return np.median(times, axis=0) * 1e6 / len(table)


def instruction_sets():
    rows = []
    for experts, rounds in SIZES:
        table = np.random.default_rng(0).random((rounds, experts))
        portable, *others = hedge_microseconds(table, (1, 2, 4))
        rows.append([f"{experts:,}", f"{portable:,.3f}", *(f"{portable / t:.1f}x" for t in others)])
    header = ["Experts", "Portable, µs", "128-bit", "AVX2"]
    report("benchmarks/kernels.md", "instruction sets", header, rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        kernels()
        instruction_sets()
