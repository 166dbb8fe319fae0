"""Auto on real tables, each as `read_csv` gives it, with one set of defaults.

python benchmarks/tables.py [--write] [NAME ...]
"""

import os
import sys
import time
from functools import cache

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
import psutil
from harness import DATA, report, seconds
from peers import TEXTS, refitted_lightgbm, vw_own_loop

import stochad as sa

PAGE = "benchmarks/tables.md"
RECORDED = pd.read_csv(DATA / "peers.csv").query("peer != 'stochad_0.1.0'")
TASKS = dict(RECORDED.query("task != 'bandit'").groupby("stream").task.first())


@cache
def stream(name):
    frame = pd.read_csv(DATA / f"{name}.csv.gz")
    y = frame.pop("label").to_numpy()
    return frame, y.astype(float) if TASKS[name] == "regression" else np.unique(
        y, return_inverse=True
    )[1]


def scores(forecasts, y):
    """Error and log loss, or twice the mean absolute error. A class's first row has no log loss."""
    if y.dtype == float:
        return [np.abs(forecasts - y).mean()] * 2
    classes = forecasts.shape[1]
    chances = np.where(forecasts.any(axis=1), forecasts[np.arange(len(y)), y], 1 / classes)
    losses = np.delete(-np.log(0.999 * chances + 0.001 / classes), np.unique(y, True)[1])
    return (forecasts.argmax(axis=1) != y).mean(), losses.mean()


def measure(name, repeats=1):
    """Auto's two scores, as means over seeds, and its least time."""
    (X, y), found = stream(name), []
    for seed in range(max(repeats, min(8, 12_000 // len(y)))):
        start = time.perf_counter()
        if y.dtype == float:
            forecasts = sa.EStochAdRegressor(seed=seed).run(X, y).predictions
        else:
            forecasts = sa.EStochAd(seed=seed).run(X, y).probabilities
        taken = time.perf_counter() - start
        found.append([*scores(forecasts, y), taken])
    return *np.mean(found, axis=0)[:2], np.min(found, axis=0)[2]


def best_peer(peers, column):
    best = peers.loc[peers[column].idxmin()]
    return f"{best[column]:#.3g} {best.peer}"


def accuracy():
    losses, speeds = [], []
    for name, task in TASKS.items():
        (X, y), peers = stream(name), RECORDED.query("stream == @name and task != 'bandit'")
        error, loss, taken = measure(name, repeats=2)
        row = [name, f"{error:#.3g}", best_peer(peers, "loss")]
        row += ["", ""] if task == "regression" else [f"{loss:#.3g}", best_peer(peers, "log_loss")]
        losses.append(row)
        vw_error, vw_taken = vw_own_loop(X, y)
        row = [name, f"{1e6 * taken / len(y):.0f}"]
        row += [f"{vw_taken / taken:.1f}x", f"{vw_error:#.3g}", "", ""]
        if not set(X) & set(TEXTS) and X.shape[1] < 100:
            start, forecasts = time.perf_counter(), refitted_lightgbm(X, y)
            row[-2:] = (
                f"{(time.perf_counter() - start) / taken:.1f}x",
                f"{scores(forecasts, y)[0]:#.3g}",
            )
        speeds.append(row)
    header = ["Stream", "Error", "Best peer", "Log loss", "Best peer"]
    report(PAGE, "accuracy", header, losses)
    header = ["Stream", "Microseconds a row", "Speed over VW's", "VW's error"]
    report(PAGE, "speed", [*header, "Speed over LightGBM's", "LightGBM's error"], speeds)


def bandits():
    rows = []
    for name, peers in RECORDED.query("task == 'bandit'").groupby("stream"):
        X, y = stream(name)
        losses, seeds = 1 - np.eye(y.max() + 1)[y], range(4 if X.size < 10**6 else 1)
        runs = [sa.BanditEStochAd(None, losses.shape[1], seed=s).run(X, losses) for s in seeds]
        rows.append(
            [name, f"{np.mean([run.losses for run in runs]):#.3g}", best_peer(peers, "loss")]
        )
    report(PAGE, "bandits", ["Stream", "Auto", "Best peer"], rows)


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


def longest():
    rows = []
    for name in ("adult", "banking77", "diamonds", "mnist5k"):
        X, y = stream(name)
        learner = sa.EStochAdRegressor(seed=0) if y.dtype == float else sa.EStochAd(seed=0)
        pairs = zip(X.to_dict("records"), y.tolist(), strict=True)
        times = [seconds(lambda pair=pair, learner=learner: learner.learn(*pair)) for pair in pairs]
        rows.append([name, f"{1e3 * max(times):.0f}"])
    report(PAGE, "longest", ["Stream", "The longest `learn`, in milliseconds"], rows)


if __name__ == "__main__":
    for table in (endless, accuracy, bandits, longest):
        if table.__name__ in sys.argv or set(sys.argv[1:]) <= {"--write"}:
            table()
