"""The streams that Auto is measured on, and how forecasts of them are scored."""

from functools import cache

import numpy as np
import pandas as pd
from harness import DATA

RECORDED = pd.read_csv(DATA / "peers.csv").query("not peer.str.startswith('stochad')")
TASKS = dict(RECORDED.query("task != 'bandit'").groupby("stream").task.first())


def labels_for(log_odds, rng):
    return (rng.random(len(log_odds)) < 1 / (1 + np.exp(-log_odds))).astype(int)


def smooth(rows=500_000):
    """One rule of curves, products and boxes on 16 of 20 columns. The least log loss is 0.457."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, 20))
    for column in range(1, 20, 4):
        X[:, column] = 0.6 * X[:, column - 1] + 0.8 * X[:, column]
    x = X.T
    curves = np.sin(2 * x[0]) + x[1] ** 2 / 2 + 0.6 * x[2] - 0.7 * abs(x[3])
    ridges = np.tanh(x[7] + x[8] - x[9]) + 0.7 * np.cos(x[5] + x[10])
    products = 0.8 * x[4] * x[6] + 1.5 * np.tanh(x[[2, 11, 12]]).prod(axis=0)
    parity = 0.6 * np.sign(x[[0, 3, 13, 14]] + 0.5).prod(axis=0)
    good_box = (x[15] > 0.3) & (x[6] < 0) & (x[8] > -0.5)
    bad_box = (x[13] > 0.8) & (x[10] > 0)
    y = labels_for(curves + ridges + products + parity + 2 * good_box - 2 * bad_box, rng)
    X[:, 2::5] = np.exp(X[:, 2::5])  # the learner sees these skewed
    return X, y


def drift(rows=400_000):
    """One rule stays, while three others come and go in turn. The first column creeps upwards."""
    rng = np.random.default_rng(2)
    X = rng.normal(size=(rows, 20))
    angle = np.linspace(0, np.pi, rows)
    strengths = [1, np.sin(angle), np.cos(angle).clip(0), (-np.cos(angle)).clip(0)]
    log_odds = np.zeros(rows)
    for strength in strengths:
        x = X.T[rng.permutation(16)]
        curves = 0.7 * x[0] + np.sin(2 * x[1])
        products = 0.7 * x[2] * x[3] + np.sign(x[4] - 0.4) * np.tanh(x[5])
        box = (x[6] > 0) & (x[7] > -0.5) & (x[8] < 0.5)
        log_odds += strength * (curves + products + 1.5 * box - 0.4)
    X[:, 0] += angle / np.pi
    return X, labels_for(log_odds, rng)


GENERATED = {"smooth": smooth, "drift": drift}


@cache
def stream(name):
    """A frame, and its targets as floats or its labels as whole numbers from 0."""
    if name in GENERATED:
        X, y = GENERATED[name]()
        return pd.DataFrame(X).add_prefix("x"), y
    frame = pd.read_csv(DATA / f"{name}.csv.gz")
    y = frame.pop("label").to_numpy()
    if TASKS[name] == "regression":
        return frame, y.astype(float)
    return frame, np.unique(y, return_inverse=True)[1]


def scores(forecasts, y):
    """Error and log loss, or twice the mean absolute error. A class's first row has no log loss."""
    if y.dtype == float:
        return [np.abs(forecasts - y).mean()] * 2
    classes = forecasts.shape[1]
    chances = np.where(forecasts.any(axis=1), forecasts[np.arange(len(y)), y], 1 / classes)
    losses = np.delete(-np.log(0.999 * chances + 0.001 / classes), np.unique(y, True)[1])
    return (forecasts.argmax(axis=1) != y).mean(), losses.mean()
