"""The halfspace engines beside plain NumPy, in about a minute. Name parts to run only those."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from halfspace_streams import (
    NumpyPool,
    chances,
    default_eta,
    grid_of,
    in_new_process,
    mistakes,
    peak_megabytes,
    stream,
)
from harness import main, report, seconds

import stochad as sa
from stochad._core.pools.halfspace_dense import DensePool
from stochad._core.pools.halfspace_tree import TreePool

table = partial(report, "benchmarks/engines.md")
cpu_seconds = partial(seconds, clock=time.process_time)


def micros(pool, X, y, repeats=1):
    """Microseconds a round."""
    return cpu_seconds(lambda: chances(pool, X, y), repeats) / len(X) * 1e6


@cache
def numpy_micros(experts, width=2):
    return micros(NumpyPool(grid_of(experts, width), 0.05), *stream(2**26 // experts, width), 3)


def kernels():
    grid, (X, y) = grid_of(2**18), stream(4096, noise=0.5)
    eta, baseline = default_eta(grid, 4 * len(X)), numpy_micros(2**18)
    truth = chances(DensePool(grid, eta), X, y)
    rows = []
    for name, engine, rounds in [
        ("NumPy", NumpyPool, 256),
        ("NumPy, in blocks", partial(NumpyPool, block=2**14), 256),
        ("dense, portable", partial(DensePool, widest=1), 256),
        ("dense", DensePool, 1024),
        ("tree, portable", partial(TreePool, widest=1), 4096),
        ("tree", TreePool, 4096),
    ]:
        pool, part = engine(grid, eta), (X[:rounds], y[:rounds])
        gap = np.abs(chances(pool, *part) - truth[:rounds]).max()
        cost = baseline if engine is NumpyPool else micros(pool, *part, 3)
        rows.append([name, f"{cost:,.1f}", f"{baseline / cost:,.1f}x", f"{gap:.0e}"])
    table("kernels", ["engine", "µs a round", "speed-up", "gap to dense"], rows)


def million():
    rows = []
    for name, width, rounds, options in [
        ("20% label noise", 2, 2**19, {}),
        ("20% label noise", 2, 2**16, {}),
        ("pure noise", 2, 2**16, {"noise": 0.5}),
        ("labels invert at 40%", 2, 2**19, {"flip_at": 2**20 // 5}),
        ("20% label noise", 3, 2**17, {}),
        ("20% label noise", 5, 2**15, {}),
    ]:
        grid, (X, y) = grid_of(2**20, width), stream(rounds, width, **options)
        eta, baseline = default_eta(grid, rounds), numpy_micros(2**20, width)
        dense = micros(DensePool(grid, eta), X[:256], y[:256], 2)
        start = time.process_time()
        chances(grid.engine(eta, rounds), X, y)
        cost = (time.process_time() - start) / rounds * 1e6
        costs = [f"{baseline:,.0f}", f"{dense:,.0f}", f"{cost:,.1f}"]
        rows.append([name, width, f"{rounds:,}", *costs, f"{baseline / cost:,.0f}x"])
    header = ["stream", "features", "rounds", "NumPy µs", "dense µs", "tree µs"]
    table("million", [*header, "speed-up"], rows)


def long_run():
    X, y = stream(10**6)
    learner, runs = sa.EStochAd(sa.Halfspaces("grid"), seed=0), []
    took = cpu_seconds(lambda: runs.append(learner.run(X, y)))
    peak = peak_megabytes()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "learner"
        saving = cpu_seconds(lambda: learner.save(path))
        loading = cpu_seconds(lambda: sa.load(path).policy(X[0]))
    n = 100_000
    regret = runs[0].losses[:n].sum() - sa.best_in_hindsight(sa.Halfspaces(), X[:n], y[:n]).loss
    return [
        ["a million rows: rounds a second", f"{len(X) / took:,.0f}"],
        ["the same: peak memory, MB", f"{peak:.0f}"],
        ["the same: exact regret on the first 100,000", f"{regret:,.0f}"],
        ["then `save`, s", f"{saving:.1f}"],
        ["then `load` and a first prediction, s", f"{loading:.1f}"],
    ]


def learners():
    rows = in_new_process(long_run)
    X, y = stream(10**6)
    pool = TreePool(grid_of(2**20), default_eta(grid_of(2**20), 2**20))
    warming = cpu_seconds(lambda: (pool.replay(X, mistakes(y)), pool.mass_at(X[0])))
    paper = cpu_seconds(lambda: sa.EStochAd.paper(sa.Halfspaces(), seed=0).run(X[:4095], y[:4095]))
    # NumPy's cost is in proportion to the experts, and epoch k has about 4^k for 2^k rounds.
    baseline = numpy_micros(2**20) / 2**20 * sum(8**k for k in range(12)) / 1e6
    rows += [
        ["a warm start on a million past rows, s", f"{warming:.1f}"],
        ["`.paper` for 4,095 rounds, s", f"{paper:.1f}"],
        ["the same: speed-up over NumPy's rounds, extrapolated", f"{baseline / paper:.0f}x"],
    ]
    table("learners", ["measure", "result"], rows)


def epoch_seconds(learner, X, clock=time.process_time, **columns):
    """The time a round in the epoch that takes up the second half of `X`, its grid being built."""
    half = len(X) // 2 + 1
    learner.run(X[:half], **{name: column[:half] for name, column in columns.items()})
    rest = {name: column[half:] for name, column in columns.items()}
    return seconds(lambda: learner.run(X[half:], **rest), clock=clock) / (len(X) - half)


def threads():
    X, y = stream(2047, 8)
    one, two = (
        epoch_seconds(
            sa.EStochAd(sa.Halfspaces("grid"), seed=0, threads=count), X, time.perf_counter, y=y
        )
        for count in (1, 2)
    )
    row = [f"{one * 1e6:,.0f}", f"{two * 1e6:,.0f}", f"{one / two:.2f}x"]
    table("threads", ["one thread, µs a round", "two", "speed-up"], [row])


def bandit():
    rows, grid = [], sa.Halfspaces("grid")
    for name, noise, width, epoch in [
        ("pure noise", 0.5, 2, 2**13),
        ("20% label noise", 0.2, 2, 2**11),
        ("20% label noise", 0.2, 2, 2**13),
        ("20% label noise", 0.2, 2, 2**16),
        ("20% label noise", 0.2, 8, 2**9),
    ]:
        X, y = stream(2 * epoch - 1, width, noise)
        full = epoch_seconds(sa.EStochAd(grid, seed=0), X, y=y)
        blind = epoch_seconds(sa.BanditEStochAd(grid, 2, seed=0), X, losses=mistakes(y))
        costs = [f"{full * 1e6:,.1f}", f"{blind * 1e6:,.1f}", f"{blind / full:.2f}x"]
        rows.append([name, width, f"{epoch:,}", *costs])
    header = ["stream", "features", "epoch", "binary µs", "bandit µs", "ratio"]
    table("bandit", header, rows)


def classes():
    rows, points = [], stream(128, seed=1)[0]
    for count in (2, 3, 5, 10, 30):
        X, y = stream(2048, noise=1 - 1 / count, classes=count)
        row = [count]
        for grid in sa.Halfspaces().grid(points, count), grid_of(2**20, 2, count):
            pool = grid.engine(default_eta(grid, len(X)), len(X))
            row += [f"{grid.size:,}", f"{micros(pool, X, y):,.1f}"]
        rows.append(row)
    header = ["classes", "experts on 128 inputs", "µs a round", "experts by default", "µs a round"]
    table("classes", header, rows)


if __name__ == "__main__":
    main(kernels, million, learners, threads, bandit, classes)
