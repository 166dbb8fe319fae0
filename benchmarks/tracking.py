"""Regret to a concept that switches, and what a round of tracking costs.

python benchmarks/tracking.py [--write] [NAME ...]
"""

import math

import numpy as np
from harness import main, report, seconds
from joblib import Parallel, delayed

import stochad as sa

PAGE = "benchmarks/experiments.md"
NOISE = 0.1
# With the features, and the VC dimension.
SPACES = [(sa.Thresholds(), 1, 2), (sa.Stumps(), 4, 4), (sa.Halfspaces("grid"), 2, 3)]


def stream(space, width, rounds, switches, seed):
    """Inputs, labels, and what the concept in force says. It switches at random rounds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rounds, width))
    stretch = np.sort(rng.integers(rounds, size=switches)).searchsorted(np.arange(rounds))
    normals = rng.normal(size=(switches + 1, width))
    if space == sa.Stumps():
        normals *= np.eye(width)[rng.integers(width, size=switches + 1)]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    said = (X * normals[stretch]).sum(axis=1) > 0.5 * rng.normal(size=switches + 1)[stretch]
    return X, said ^ (rng.random(rounds) < NOISE), said


def regret(space, width, rounds, switches, seed, tracking=True):
    X, y, said = stream(space, width, rounds, switches, seed)
    run = sa.EStochAd(space, seed=seed, tracking=tracking).run(X, y)
    return run.expected_losses.sum() - (said != y).sum()


def switches():
    rows = []
    for space, width, dimension in SPACES:
        for rounds in (2**15, 2**18):
            rows.append([type(space).__name__, f"{rounds:,}"])
            for count in (3, 15, 60):
                games = (delayed(regret)(space, width, rounds, count, seed) for seed in range(2))
                mean = np.mean(Parallel(2)(games))
                rate = math.sqrt(rounds * (count + 1) * dimension * math.log(rounds))
                rows[-1].append(f"{mean:,.0f} ({mean / rate:.2f})")
    report(PAGE, "switches", ["Space", "Rounds", "3 switches", "15", "60"], rows)


def tracking_cost():
    rows = []
    for rounds in (2**15, 2**18):
        X, y, _ = stream(sa.Thresholds(), 1, rounds, 15, 0)

        def play(tracking, X=X, y=y):
            return seconds(lambda: sa.EStochAd(sa.Thresholds(), tracking=tracking).run(X, y), 5)

        plain = play(False)
        rows.append([f"{rounds:,}", f"{1e6 * plain / rounds:.2f}", f"{play(True) / plain:.1f}x"])
    report(PAGE, "tracking_cost", ["Rounds", "Microseconds a plain round", "Tracking"], rows)


if __name__ == "__main__":
    main(switches, tracking_cost)
