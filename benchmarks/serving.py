"""Late labels, reports, sure certificates and frozen models.

python benchmarks/serving.py [--write] [NAME ...]
"""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import streams
import vowpalwabbit
from harness import main, report, seconds
from lightgbm import LGBMClassifier, LGBMRegressor
from peers import dicts, load, prepared, river_logistic, vw_features
from river import tree

import stochad as sa

PAGE = "benchmarks/serving.md"
IN_TIME_ORDER = ("elec", "occupancy", "wall", "weather")
BATCH = 500
SHUFFLED = ("bananas", "banknote", "htru2", "magic", "pendigits", "phishing", "segments", "skin")


def stream(name):
    X, y = load(name, None)
    return X, y.astype(int)


def log_loss(forecasts, y):
    """With 0.1% of the uniform forecast mixed in, and that alone where there is none."""
    classes, totals = forecasts.shape[1], forecasts.sum(axis=1)
    chances = np.where(totals > 0, forecasts[np.arange(len(y)), y] / (totals + 1e-300), 1 / classes)
    return -np.log(0.999 * chances + 0.001 / classes).mean()


def late_forecasts(predict, learn, y, delay):
    forecasts = np.zeros((len(y), y.max() + 1))
    for row in range(len(y)):
        for label, chance in predict(row).items():
            forecasts[row, int(label)] = chance
        if row >= delay:
            learn(row - delay)
    return forecasts


def river_late(model, X, y, delay):
    rows, labels = dicts(X), y.tolist()
    return late_forecasts(
        lambda t: model.predict_proba_one(rows[t]),
        lambda t: model.learn_one(rows[t], labels[t]),
        y,
        delay,
    )


def vw_late(X, y, delay):
    rows = list(vw_features(X, standardise=True))
    options = f"--oaa {y.max() + 1} --probabilities --loss_function logistic --quiet"
    model = vowpalwabbit.Workspace(options)
    return late_forecasts(
        lambda t: dict(enumerate(model.predict(rows[t]))),
        lambda t: model.learn(f"{y[t] + 1} {rows[t]}"),
        y,
        delay,
    )


def auto(y):
    return sa.EStochAd(classes=int(y.max()) + 1, seed=0)


def hostile():
    rows, rng = [], np.random.default_rng(0)
    X = rng.random((20_000, 2))
    cases = {"Alternating": (np.arange(len(X)) % 2, 1)}
    for length in (100, 500, 2000):
        cases[f"In runs of {length:,} on average"] = (
            np.cumsum(rng.random(len(X)) < 1 / length) % 2,
            2000,
        )
    for name, (y, delay) in cases.items():
        run = auto(y).run(X, y, delay=delay)
        figures = run.expected_losses.mean(), log_loss(run.probabilities, y)
        rows.append([name, f"{delay:,}", *(f"{figure:.3f}" for figure in figures)])
    report(PAGE, "hostile", ["Labels", "Delay", "Error", "Log loss"], rows)


def late():
    rows = []
    for name in IN_TIME_ORDER:
        X, y = stream(name)
        for delay in (48, 1000):
            forecasts = [
                auto(y).run(X, y, delay=delay).probabilities,
                river_late(tree.HoeffdingTreeClassifier(), X, y, delay),
                river_late(river_logistic(0, y.max() + 1), X, y, delay),
                vw_late(X, y, delay),
            ]
            losses = [log_loss(forecast, y) for forecast in forecasts]
            cells = [f"**{loss:.3f}**" if loss == min(losses) else f"{loss:.3f}" for loss in losses]
            rows.append([name, f"{delay:,}", *cells])
    report(PAGE, "late", ["Stream", "Delay", "Auto", "Hoeffding tree", "Logistic", "VW"], rows)


def new_learner(y):
    return sa.EStochAdRegressor(seed=0) if y.dtype == float else auto(y)


def forecasts_of(model, X, y):
    return model.predict_many(X) if y.dtype == float else model.predict_proba_many(X)


def by_id(X, y):
    learner = new_learner(y)
    for start in range(0, len(y), BATCH):
        rows = range(start, min(start + BATCH, len(y)))
        served = learner.decide_many(X[start : rows.stop], ids=rows)
        yield served.predictions if y.dtype == float else served.probabilities
        if start:
            learner.learn_outcomes(range(start - BATCH, start), y[start - BATCH : start])


def refreezing(X, y):
    learner = new_learner(y)
    for start in range(2 * BATCH, len(y), BATCH):
        learner.run(X[start - 2 * BATCH : start - BATCH], y[start - 2 * BATCH : start - BATCH])
        yield forecasts_of(learner.freeze(), X[start : start + BATCH], y)


def refitting(X, y):
    X, kind = prepared(X), LGBMRegressor if y.dtype == float else LGBMClassifier
    for start in range(2 * BATCH, len(y), BATCH):
        rows = X[start : start + BATCH]
        model = kind(n_jobs=1, verbose=-1).fit(X[: start - BATCH], y[: start - BATCH])
        if y.dtype == float:
            yield model.predict(rows)
        else:
            forecasts = np.zeros((len(rows), y.max() + 1))
            forecasts[:, model.classes_] = model.predict_proba(rows)[:, : len(model.classes_)]
            yield forecasts


def batches():
    rows = []
    for name in (*IN_TIME_ORDER, "bike", "births", "cicids", "criteo", "hotels", "movielens"):
        X, y = streams.stream(name)
        X, y = X[:60_000], y[:60_000]
        scored = y[2 * BATCH :]
        found = [np.concatenate(list(way(X, y))) for way in (by_id, refreezing, refitting)]
        losses = [streams.scores(forecasts[-len(scored) :], scored)[1] for forecasts in found]
        cells = [f"**{loss:#.3g}**" if loss == min(losses) else f"{loss:#.3g}" for loss in losses]
        rows.append([name, *cells])
    report(PAGE, "batches", ["Stream", "By id", "Refreezing", "LightGBM"], rows)


def cost_of_delay():
    rows = []
    for name in ("adult", "elec", "magic", "powerplant"):
        X, y = streams.stream(name)
        times = [
            seconds(lambda X=X, y=y, delay=delay: new_learner(y).run(X, y, delay=delay), 5)
            for delay in (0, 1, 1000)
        ]
        rows.append([name, *(f"{taken / times[0]:.1f}x" for taken in times[1:])])
    report(PAGE, "delay", ["Stream", "A delay of 1", "A delay of 1,000"], rows)


def flags():
    rng, rows = np.random.default_rng(0), []
    for name in sorted((*SHUFFLED, "adult", "diamonds", "powerplant", "shuttle")):
        X, y = streams.stream(name)
        if len(y) < 5000:
            continue
        learner, false_alarms = new_learner(y), []
        for start in range(0, len(y) - 2000, 1000):
            learner.run(X[start : start + 1000], y[start : start + 1000])
            found = learner.report()
            false_alarms.append(found.degraded or bool(found.shifted))
        X, y, columns = X[-1000:], y[-1000:], X.select_dtypes("number").columns
        named = [
            column in learner.report(X.assign(**{column: 24 * X[column]})).shifted
            for column in columns
        ]
        learner.run(X, rng.permutation(y))
        cells = [f"{sum(found)} of {len(found)}" for found in (false_alarms, named)]
        rows.append([name, *cells, "Yes" if learner.report().degraded else "No"])
    header = ["Stream", "False alarms", "Columns times 24 found", "Shuffled labels found"]
    report(PAGE, "flags", header, rows)


class WithoutTally(sa.EStochAd):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._predictor.new_tallies = lambda width: {}


def certificates():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(10**6), rng.normal(size=(10**6, 3))])
    drifting = X, ((X[:, 0] > 4e5) ^ (rng.random(10**6) < 0.2)).astype(int)
    rows, streams = [], {name: stream(name) for name in sorted(IN_TIME_ORDER + SHUFFLED)}
    for name, (X, y) in (streams | {"a million rows, one column rising": drifting}).items():
        learner, classes = auto(y), int(y.max()) + 1
        exact = learner.run(X, y).losses.sum() - sa.best_in_hindsight(sa.Stumps(), X, y).loss
        bound = learner.certificate().regret_bound
        times = [
            [
                seconds(lambda k=kind, c=classes, X=X, y=y: k(None, c, seed=0).run(X, y))
                for kind in (sa.EStochAd, WithoutTally)
            ]
            for _ in range(3 if len(y) > 10**5 else 7)
        ]
        cost = np.divide(*np.min(times, axis=0)) - 1
        slack = (bound - exact) / len(y)
        rows.append([name, f"{exact:,.0f}", f"{bound:,.0f}", f"{slack:.2%}", f"{cost:.0%}"])
    header = ["Stream", "Exact regret", "Certified", "Slack over n", "Time added"]
    report(PAGE, "certificates", header, rows)


def file_size(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.stat().st_size


def scoring_ratios(model, peer, X):
    X = np.resize(X, (50_000, X.shape[1]))
    one = seconds(lambda: model.predict_proba_many(X), 5)
    with ThreadPoolExecutor(2) as threads:
        two = seconds(lambda: list(threads.map(model.predict_proba_many, [X, X])), 5)
    return seconds(lambda: peer.predict_proba(X), 2) / one, 2 * one / two


def frozen():
    rows = []
    for name in SHUFFLED + IN_TIME_ORDER:
        X, y = stream(name)
        cut, learner = len(y) * 3 // 4, auto(y)
        learner.run(X[:cut], y[:cut])
        model = learner.freeze()
        peer = LGBMClassifier(n_jobs=1, verbose=-1).fit(X[:cut], y[:cut])
        forecasts = model.predict_proba_many, learner.predict_proba_many, peer.predict_proba
        losses = [f"{log_loss(forecast(X[cut:]), y[cut:]):.3f}" for forecast in forecasts]
        ratios = [f"{ratio:.1f}x" for ratio in scoring_ratios(model, peer, X[cut:])]
        rows.append([name, *losses, f"{file_size(model) / file_size(learner):.0%}", *ratios])
    header = ["Stream", "Frozen", "Learner", "LightGBM", "File", "Speed", "Two threads"]
    report(PAGE, "frozen", header, rows)


if __name__ == "__main__":
    main(batches, hostile, late, cost_of_delay, flags, certificates, frozen)
