"""Quantiles, totals and reasons.

python benchmarks/forecasts.py [--write] [NAME ...]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from harness import main, report, seconds
from lightgbm import LGBMRegressor
from peers import prepared, refitted_lightgbm
from streams import stream

import stochad as sa

PAGE = "benchmarks/forecasts.md"
STREAMS = ("bike", "births", "diamonds", "powerplant")
DELAYS = (0, 24, 1000)
LEVELS = (0.05, 0.95)
WARM_UP = 100  # rows after the first label, before which nobody is scored
WINDOW = 1000  # of the conformal shift


def interval_scores(low, high, y):
    """The coverage, and the mean interval score of Gneiting and Raftery (2007)."""
    missed = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return f"{np.mean(missed == 0):.1%}", f"{np.mean(high - low + missed / LEVELS[0]):#.4g}"


def conformal_lightgbm(frame, y, delay):
    """Each quantile is refitted as the stream grows by 25%, and moved by its recent errors."""
    X, bounds = prepared(frame), np.full((2, len(y)), y[0])
    for bound, level in zip(bounds, LEVELS, strict=True):
        known = 50
        while known + delay < len(y):
            rows = slice(known + delay, known + known // 4 + delay)
            model = LGBMRegressor(objective="quantile", alpha=level, n_jobs=1, verbose=-1)
            bound[rows] = model.fit(X[:known], y[:known]).predict(X[rows])
            known += known // 4
        errors = y - bound
        for row in range(2 * delay + 60, len(y), 10):
            recent = errors[max(row - delay - WINDOW, delay + 50) : row - delay]
            bound[row : row + 10] += np.quantile(recent, level)
    return bounds


def intervals():
    rows = []
    for name in STREAMS:
        X, y = stream(name)
        for delay in DELAYS:
            run = sa.EStochAdRegressor(quantiles=LEVELS, seed=0).run(X, y, delay=delay)
            scored = slice(delay + WARM_UP, None)
            own = interval_scores(*run.quantiles[scored].T, y[scored])
            peer = interval_scores(*conformal_lightgbm(X, y, delay)[:, scored], y[scored])
            rows.append([name, f"{delay:,}", *own, *peer])
    header = ["Stream", "Delay", "Coverage", "Score", "LightGBM's coverage", "LightGBM's score"]
    report(PAGE, "intervals", header, rows)


def cost():
    def time_of(name, levels):
        return seconds(
            lambda: sa.EStochAdRegressor(quantiles=levels, seed=0).run(*stream(name)), repeats=2
        )

    ratios = [f"{time_of(name, (0.05, 0.5, 0.95)) / time_of(name, None):.2f}x" for name in STREAMS]
    report(PAGE, "cost", STREAMS, [ratios])


def amounts():
    rows = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.random((50_000, 5)))
        y = (rng.random(len(X)) < 0.2 * X[0]).to_numpy() * rng.gamma(2, 20 + 60 * X[1])
        total = sa.EStochAdRegressor(loss="squared", seed=0).run(X, y).predictions.sum()
        error = sa.EStochAdRegressor(seed=0).run(X, y).losses.mean()
        peer = np.abs(refitted_lightgbm(X, y, objective="l1") - y).mean()
        rows.append([seed, f"{total / y.sum():.3f}", f"{error / peer:.3f}"])
    report(PAGE, "amounts", ["Seed", "Forecast total / true", "Absolute error / LightGBM's"], rows)


def reasons():
    X = np.random.default_rng(0).normal(size=(20_000, 20))
    score = 2 * X[:, 3] + X[:, 7] * X[:, 11]
    rows = []
    for learner, y in [(sa.EStochAd(seed=0), score > 0), (sa.EStochAdRegressor(seed=0), score)]:
        learner.run(X, y)
        for model in (learner, learner.freeze()):
            took = np.median([seconds(lambda m=model, x=x: m.explain(x)) for x in X[:50]])
            forecast = seconds(lambda m=model: m.predict_many(X[:1000]), 3) / 1000
            first = ", ".join(map(str, list(model.importances())[:3]))
            kind = type(learner).__name__ + ", frozen" * (model is not learner)
            rows.append([kind, f"{took * 1000:.1f}", f"{took / forecast:,.0f}x", first])
    report(PAGE, "reasons", ["Model", "Milliseconds", "Beside a forecast", "First columns"], rows)


if __name__ == "__main__":
    main(intervals, cost, amounts, reasons)
