"""How time, memory and regret change with the rounds and with the budget. Takes a minute."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time

import numpy as np
from halfspace_streams import (
    NumpyPool,
    chances,
    default_eta,
    in_new_process,
    peak_megabytes,
    stream,
)
from harness import DOCS, WRITE, report

import stochad as sa
from stochad._core.pools.halfspace_dense import DensePool
from stochad._core.pools.halfspace_tree import TreePool

PAGE = "benchmarks/scaling.md"
ROUNDS = [100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000]
# A grid on 256 inputs, of 65,282 halfplanes, is as large as NumPy can carry through three decades.
GRID_INPUTS = 256
BARE_ENGINES = {"NumPy": NumpyPool, "dense": DensePool, "tree": TreePool}
SPACES = {
    'Halfspaces("grid")': (sa.Halfspaces("grid"), 2),
    "Intervals(k=3)": (sa.Intervals(k=3), 1),
    "Stumps()": (sa.Stumps(), 2),
    "Thresholds()": (sa.Thresholds(), 1),
}


def bare_engine(name):
    """Seconds and megabytes so far at each of `ROUNDS`, with doubling epochs on one engine."""
    X, y = stream(100_000)
    sa.Halfspaces().grid(X[:8])  # so that imports are not timed
    start, base, done, end, marks = time.process_time(), peak_megabytes(), 3, 3, []
    for rounds in ROUNDS[: ROUNDS.index(len(X)) + 1]:
        while done < rounds:
            if done == end:
                grid = sa.Halfspaces().grid(X[: min(done, GRID_INPUTS)])
                pool, end = BARE_ENGINES[name](grid, default_eta(grid, done + 1)), 2 * done + 1
            stop = min(end, rounds)
            chances(pool, X[done:stop], y[done:stop])
            done = stop
        marks.append((time.process_time() - start, peak_megabytes() - base))
    return marks


def learner(name):
    """The same for a default learner, fed in chunks so that its results take no room."""
    space, width = SPACES[name]
    model, marks, took = sa.EStochAd(space, seed=0), [], 0
    sa.EStochAd(space).run(*stream(20, width))  # so that imports are not timed
    base = peak_megabytes()
    for rounds in ROUNDS:
        while model.rounds < rounds:
            X, y = stream(min(10_000, rounds - model.rounds), width, seed=model.rounds)
            start = time.process_time()
            model.run(X, y)
            took += time.process_time() - start
        marks.append((took, peak_megabytes() - base))
    return marks


def new_figure():
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    panels = figure.subplots(1, 2)
    for panel in panels:
        panel.set(xscale="log", yscale="log")
        panel.grid(alpha=0.3)
    return figure, panels


def save(figure, name):
    if WRITE:
        (DOCS / "figures").mkdir(exist_ok=True)
        figure.savefig(DOCS / "figures" / name, dpi=90)


def growth():
    curves = {f"{name}, small grid": in_new_process(bare_engine, name) for name in BARE_ENGINES}
    curves |= {name: in_new_process(learner, name) for name in SPACES}
    figure, (left, right) = new_figure()
    for name, marks in curves.items():
        took, memory = np.transpose(marks)
        style = "o-" if name in SPACES else "s--"
        left.plot(ROUNDS[: len(marks)], took, style, markersize=3, label=name)
        right.plot(ROUNDS[: len(marks)], np.maximum(memory, 1), style, markersize=3)
    left.set(xlabel="rounds", ylabel="seconds so far", title="Time")
    right.set(xlabel="rounds", ylabel="MB above the start (at least 1)", title="Peak memory")
    figure.legend(loc="outside right center", frameon=False)
    save(figure, "scaling.png")
    rows = []
    for name, marks in curves.items():
        cells = [f"{took:.3g} s, {memory:.0f} MB" for took, memory in marks[2::2]]
        rows.append([name, *cells, *[""] * (4 - len(cells))])
    report(PAGE, "growth", ["rounds", *(f"{rounds:,}" for rounds in ROUNDS[2::2])], rows)


def thinning():
    budgets, seeds = [4**power for power in range(3, 12)], range(4)
    regrets, times = np.empty((2, len(budgets), len(seeds)))
    for seed in seeds:
        X, y = stream(2**15 - 1, seed=seed)
        best = sa.best_in_hindsight(sa.Halfspaces(), X, y).loss
        for place, budget in enumerate(budgets):
            start = time.process_time()
            run = sa.EStochAd(sa.Halfspaces("grid"), seed=seed, max_experts=budget).run(X, y)
            times[place, seed] = time.process_time() - start
            regrets[place, seed] = run.expected_losses.sum() - best
    figure, (left, right) = new_figure()
    for panel, values in (left, regrets), (right, times):
        panel.plot(budgets, values.mean(axis=1), "o-", markersize=3)
        panel.fill_between(budgets, values.min(axis=1), values.max(axis=1), alpha=0.2)
        panel.axvline(2**20, color="grey", linestyle=":", label="default")
        panel.set(xlabel="max_experts")
    left.set(yscale="linear", ylim=(0, None), ylabel="expected regret", title="What thinning costs")
    right.set(ylabel="seconds", title="What thinning saves")
    right.legend(frameon=False)
    save(figure, "thinning.png")
    rows = [
        [f"{budget:,}", f"{regret:,.0f}", f"{took:.3g}"]
        for budget, regret, took in zip(budgets, regrets.mean(1), times.mean(1), strict=True)
    ]
    report(PAGE, "thinning", ["`max_experts`", "expected regret", "seconds"], rows)


if __name__ == "__main__":
    growth()
    thinning()
