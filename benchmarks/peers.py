"""Auto beside River and Vowpal Wabbit on real streams, all at their default settings.

python benchmarks/peers.py [--write] [--rows N]
"""

import argparse
import os
import time
from collections import defaultdict
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import vowpalwabbit
from harness import DATA, report
from joblib import Parallel, delayed
from river import forest, linear_model, multiclass, preprocessing, tree
from scipy.stats import rankdata

import stochad as sa

PAGE = "benchmarks/peers.md"
STREAMS = {
    "classification": "haberman phishing banknote bananas elec skin magic segments wall",
    "regression": "trump powerplant",
    "bandit": "banknote segments wall",
}
SEEDS = 5
SEED_ROWS = 6000  # a River forest gets as many seeds as fit in this many rows, and at least one


def load(name, rows):
    table = np.loadtxt(DATA / f"{name}.csv.gz", delimiter=",", skiprows=1, max_rows=rows)
    return table[:, :-1].copy(), table[:, -1].copy()


def dicts(X):
    return [dict(enumerate(row)) for row in X.tolist()]


def scaled(model):
    return preprocessing.StandardScaler() | model


def river_predictions(make, X, y, seed):
    model, predictions = make(seed, len(set(y))), []
    for x, target in zip(dicts(X), y.tolist(), strict=True):
        prediction = model.predict_one(x)
        predictions.append(-1 if prediction is None else prediction)
        model.learn_one(x, target)
    return np.array(predictions)


def river_logistic(seed, classes):
    model = linear_model.LogisticRegression()
    return scaled(model if classes == 2 else multiclass.OneVsRestClassifier(model))


def vw_features(X, standardise):
    scaler = preprocessing.StandardScaler()
    for x in dicts(X):
        if standardise:
            scaler.learn_one(x)
            x = scaler.transform_one(x)
        yield "| " + " ".join(f"f{column}:{value!r}" for column, value in x.items())


def vw_predictions(standardise, X, y, seed):
    classes = 0 if y.dtype == float else y.max() + 1
    options = {0: "", 2: "--loss_function logistic"}.get(classes, f"--oaa {classes}")
    labels = {0: y, 2: 2 * y - 1}.get(classes, y + 1)
    model, outputs = vowpalwabbit.Workspace(f"{options} --quiet"), []
    for features, label in zip(vw_features(X, standardise), labels.tolist(), strict=True):
        outputs.append(model.predict(features))
        model.learn(f"{label} {features}")
    model.finish()
    outputs = np.array(outputs)
    return {0: outputs, 2: outputs > 0}.get(classes, outputs - 1)


def vw_actions(options, standardise, X, y, seed):
    model, actions = vowpalwabbit.Workspace(f"--cb_explore_adf {options} -q sa --quiet"), []
    rng = np.random.default_rng(seed)
    for features, label in zip(vw_features(X, standardise), y, strict=True):
        lines = [f"shared |s{features[1:]}", *(f"|a action{a}" for a in range(y.max() + 1))]
        chances = np.array(model.predict(lines))
        action = rng.choice(len(chances), p=chances / chances.sum())
        lines[1 + action] = f"0:{int(action != label)}:{chances[action]} {lines[1 + action]}"
        model.learn(lines)
        actions.append(action)
    model.finish()
    return np.array(actions)


def no_change(X, y, seed):
    return np.r_[0, y[:-1]]


def auto_classes(X, y, seed):
    predictions = sa.EStochAd(seed=seed).run(X, y).predictions
    return np.array([-1 if label is None else label for label in predictions])


def auto_targets(X, y, seed):
    return sa.EStochAdRegressor(seed=seed).run(X, y).predictions


def auto_actions(X, y, seed):
    losses = 1 - np.eye(y.max() + 1)[y]
    return sa.BanditEStochAd(sa.Auto(), losses.shape[1], seed=seed).run(X, losses).predictions


def river(make):
    return partial(river_predictions, make)


SIMPLE = {
    "VW": partial(vw_predictions, False),
    "VW, scaled": partial(vw_predictions, True),
    "No change": no_change,
}
LEARNERS = {
    "classification": {
        "Auto": auto_classes,
        "Adaptive forest": river(lambda seed, _: forest.ARFClassifier(seed=seed)),
        "Mondrian forest": river(lambda seed, _: forest.AMFClassifier(seed=seed)),
        "Hoeffding tree": river(lambda *_: tree.HoeffdingTreeClassifier()),
        "Logistic": river(river_logistic),
        "Softmax": river(lambda *_: scaled(linear_model.SoftmaxRegression())),
        **SIMPLE,
    },
    "regression": {
        "Auto": auto_targets,
        "Adaptive forest": river(lambda seed, _: scaled(forest.ARFRegressor(seed=seed))),
        "Mondrian forest": river(lambda seed, _: forest.AMFRegressor(seed=seed)),
        "Hoeffding tree": river(lambda *_: scaled(tree.HoeffdingTreeRegressor())),
        "Linear": river(lambda *_: scaled(linear_model.LinearRegression())),
        **SIMPLE,
    },
    "bandit": {
        "Auto": auto_actions,
        "VW epsilon": partial(vw_actions, "", False),
        "VW epsilon, scaled": partial(vw_actions, "", True),
        "VW SquareCB": partial(vw_actions, "--squarecb", False),
        "VW SquareCB, scaled": partial(vw_actions, "--squarecb", True),
    },
}


def seeds_for(task, name, rows):
    if name == "Auto" or task == "bandit":
        return SEEDS
    return min(SEEDS, max(1, SEED_ROWS // rows)) if "forest" in name else 1


def measure(task, stream, name, rows):
    """The mean loss over seeds, and the CPU microseconds a row."""
    X, y = load(stream, rows)
    y = y if task == "regression" else y.astype(int)
    losses, times = [], []
    for seed in range(seeds_for(task, name, len(y))):
        start = time.process_time()
        predictions = LEARNERS[task][name](X, y, seed)
        times.append(time.process_time() - start)
        losses.append(
            np.mean(np.abs(predictions - y) if task == "regression" else predictions != y)
        )
    return np.mean(losses), 1e6 * np.median(times) / len(y)


def time_steps(stream, rows):
    """The CPU microseconds for `predict` and `learn` on a dict, as River is called."""
    X, y = load(stream, rows)
    learner, start = sa.EStochAd(seed=0), time.process_time()
    for x, label in zip(dicts(X), y.astype(int).tolist(), strict=True):
        learner.predict(x)
        learner.learn(x, label)
    return 1e6 * (time.process_time() - start) / len(y)


def report_losses(task, results):
    names, streams = list(LEARNERS[task]), STREAMS[task].split()
    losses = np.array([[results[task, stream][name][0] for name in names] for stream in streams])
    rows = [
        [stream, *(f"**{loss:#.4g}**" if loss == row.min() else f"{loss:#.4g}" for loss in row)]
        for stream, row in zip(streams, losses, strict=True)
    ]
    rows.append(["Mean rank", *(f"{rank:.2f}" for rank in rankdata(losses, axis=1).mean(axis=0))])
    if task == "classification":
        close = (losses <= losses[:, 1:].min(axis=1, keepdims=True) + 0.005).sum(axis=0)
        rows.append(["Within 0.005 of the best peer", *(f"{n} of {len(streams)}" for n in close)])
    report(PAGE, task, ["Stream", *names], rows)


def report_speed(results, steps):
    rows = []
    for stream, step in zip(STREAMS["classification"].split(), steps, strict=True):
        run, peer = (results["classification", stream][n][1] for n in ("Auto", "Adaptive forest"))
        ratios = [f"{peer / run:.1f}x", f"{peer / step:.1f}x"]
        rows.append([stream, f"{peer:.0f}", f"{run:.1f}", f"{step:.1f}", *ratios])
    header = ["Stream", "Adaptive forest", "`run`", "Step calls", "`run` ratio", "Step ratio"]
    report(PAGE, "speed", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="fill the tables in the manual")
    parser.add_argument("--rows", type=int, help="use only each stream's first rows")
    rows = parser.parse_args().rows
    jobs = [
        (task, stream, name)
        for task in ("regression", "classification", "bandit")  # the slowest first
        for stream in STREAMS[task].split()
        for name in LEARNERS[task]
    ]
    results = defaultdict(dict)
    with Parallel(n_jobs=2, batch_size=1) as parallel:
        outcomes = parallel(delayed(measure)(*job, rows) for job in jobs)
        steps = parallel(delayed(time_steps)(s, rows) for s in STREAMS["classification"].split())
    for (task, stream, name), outcome in zip(jobs, outcomes, strict=True):
        results[task, stream][name] = outcome
    for task in STREAMS:
        report_losses(task, results)
    report_speed(results, steps)


if __name__ == "__main__":
    main()
