"""Auto's accuracy on real tables, each as `read_csv` gives it, with one set of defaults.

python benchmarks/tables.py [--write] [NAME ...]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from harness import main, report
from peers import refitted_lightgbm
from streams import GENERATED, RECORDED, TASKS, scores, stream

import stochad as sa

PAGE = "benchmarks/tables.md"


def measure(name):
    """Auto's two scores, as means over seeds."""
    X, y = stream(name)
    found = []
    for seed in range(np.clip(12_000 // len(y), 2, 8)):
        if y.dtype == float:
            forecasts = sa.EStochAdRegressor(seed=seed).run(X, y).predictions
        else:
            forecasts = sa.EStochAd(seed=seed).run(X, y).probabilities
        found.append(scores(forecasts, y))
    return np.mean(found, axis=0)


def best_peer(peers, column):
    best = peers.loc[peers[column].idxmin()]
    return f"{best[column]:#.3g} {best.peer}"


def accuracy():
    rows = []
    for name, task in TASKS.items():
        peers = RECORDED.query("stream == @name and task != 'bandit'")
        error, loss = measure(name)
        row = [name, f"{error:#.3g}", best_peer(peers, "loss")]
        row += ["", ""] if task == "regression" else [f"{loss:#.3g}", best_peer(peers, "log_loss")]
        rows.append(row)
    report(PAGE, "accuracy", ["Stream", "Error", "Best peer", "Log loss", "Best peer"], rows)


def long():
    rows = []
    for name in GENERATED:
        X, y = stream(name)
        theirs = refitted_lightgbm(X, y, n_estimators=300, num_leaves=63)
        rows.append([name, f"{len(y):,}", f"{measure(name)[1]:.4f}", f"{scores(theirs, y)[1]:.4f}"])
    report(PAGE, "long", ["Stream", "Rows", "Auto's log loss", "LightGBM's"], rows)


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


if __name__ == "__main__":
    main(accuracy, long, bandits)
