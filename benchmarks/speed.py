"""Auto's time and memory on tables, beside Vowpal Wabbit and LightGBM.

python benchmarks/speed.py [--write] [NAME ...]
"""

import os
import time
from collections import defaultdict
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import psutil
from harness import main, report, seconds
from peers import TEXTS, refitted_lightgbm, vw_own_loop
from scipy.stats import gmean
from streams import GENERATED, TASKS, scores, stream

import stochad as sa

PAGE = "benchmarks/speed.md"
cpu_seconds = partial(seconds, clock=time.process_time)


def new_learner(y):
    return sa.EStochAdRegressor(seed=0) if y.dtype == float else sa.EStochAd(seed=0)


def kind_of(name):
    X, y = stream(name)
    if name in GENERATED:
        return "Long, generated"
    if y.dtype == float:
        return "Regression"
    return "Text" if set(X) & set(TEXTS) else "Classes"


def beside_peers(name):
    """A line of the table, and our time over Vowpal Wabbit's."""
    X, y = stream(name)
    taken = cpu_seconds(lambda: new_learner(y).run(X, y), 3)
    vw_error, vw_taken = vw_own_loop(X, y)
    row = [name, f"{1e6 * taken / len(y):.1f}", f"{taken / vw_taken:.1f}x", f"{vw_error:#.3g}"]
    if kind_of(name) == "Text" or X.shape[1] > 100:
        return [*row, "", ""], taken / vw_taken
    start = time.process_time()
    forecasts = refitted_lightgbm(X, y)
    ratio = taken / (time.process_time() - start)
    return [*row, f"{ratio:.2f}x", f"{scores(forecasts, y)[0]:#.3g}"], taken / vw_taken


def streams():
    rows, ratios = [], defaultdict(list)
    for name in [*TASKS, *GENERATED]:
        if len(stream(name)[1]) >= 5000:
            row, ratio = beside_peers(name)
            rows.append(row)
            ratios[kind_of(name)].append(ratio)
    header = ["Stream", "Microseconds a row", "Over VW's time", "VW's error"]
    report(PAGE, "streams", [*header, "Over LightGBM's time", "LightGBM's error"], rows)
    ratios["All"] = np.concatenate(list(ratios.values()))
    rows = [[kind, len(found), f"{gmean(found):.1f}x"] for kind, found in ratios.items()]
    report(PAGE, "means", ["Streams", "Their number", "Over VW's time"], rows)


def longest():
    rows = []
    for name in ("adult", "banking77", "diamonds", "hotels", "mnist5k", "smooth"):
        X, y = stream(name)
        learn = new_learner(y).learn
        pairs = zip(X.itertuples(index=False, name=None), y.tolist(), strict=True)
        times = [cpu_seconds(partial(learn, x, label)) for x, label in pairs]
        rows.append([name, f"{1e3 * max(times):.0f}"])
    report(PAGE, "longest", ["Stream", "The longest `learn`, in milliseconds"], rows)


def endless():
    rng, learner, rows, batch = np.random.default_rng(0), sa.EStochAd(seed=0), [], 100_000
    for start in range(0, 10**7, batch):
        y, ids = rng.integers(0, 2, batch), start + rng.integers(0, batch, batch)
        text = [
            f"w{word} {label * (word % 3)}"
            for word, label in zip(ids.tolist(), y.tolist(), strict=True)
        ]
        learner.run({"id": ids, "text": text}, y)
        if start + batch in (10**6, 3 * 10**6, 10**7):
            rows.append([f"{start + batch:,}", f"{psutil.Process().memory_info().rss / 2**20:.0f}"])
    report(PAGE, "memory", ["Rows", "The process's megabytes"], rows)


if __name__ == "__main__":
    main(endless, streams, longest)
