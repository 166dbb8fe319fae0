"""Other libraries, set up as their users would."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import vowpalwabbit
from harness import DATA, seconds
from lightgbm import LGBMClassifier, LGBMRegressor
from river import linear_model, multiclass, preprocessing

IDS = ("userId", "movieId")
TIMES = ("arrival", "date", "time", "timestamp")
TEXTS = ("text", "title")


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


def prepared(frame):
    """Ids as categories, and a time as hour, weekday and days elapsed."""
    frame = frame.copy()
    for name in list(frame):
        if name in TIMES:
            when = pd.to_datetime(frame.pop(name))
            frame["hour"], frame["weekday"] = when.dt.hour, when.dt.weekday
            frame["days"] = (when - when[0]).dt.days
        elif name in IDS or not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].astype("category")
    return frame.set_axis(
        [name if name in TEXTS else f"c{i}" for i, name in enumerate(frame)], axis=1
    )


def refitted_lightgbm(frame, y, **options):
    """Forecasts, or predictions of a target, refitted each time that the stream grows by 25%."""
    X, start, regression = prepared(frame), 50, y.dtype == float
    found = np.zeros(len(y)) if regression else np.zeros((len(y), y.max() + 1))
    options |= {"n_jobs": 1, "verbose": -1}
    while start < len(y):
        rows = slice(start, start + start // 4)
        if regression:
            found[rows] = LGBMRegressor(**options).fit(X[:start], y[:start]).predict(X[rows])
        elif len(classes := np.unique(y[:start])) > 1:
            model = LGBMClassifier(**options).fit(X[:start], y[:start])
            found[rows, classes] = model.predict_proba(X[rows])
        start = rows.stop
    found[:50] = y[0] if regression else 0
    return found


def vw_own_loop(frame, y):
    """Its test-then-train error or absolute loss, and its CPU seconds from file to file."""
    X, classes = prepared(frame), 0 if y.dtype == float else y.max() + 1
    lines = pd.Series({0: y, 2: 2 * y - 1}.get(classes, y + 1)).astype(str) + " |"
    for name, cells in X.items():
        if name in TEXTS:
            lines += " " + cells.astype(str).str.lower().str.replace(r"\W+", " ", regex=True)
        elif cells.dtype == "category":
            lines += f" {name}=" + cells.cat.codes.astype(str)
        else:
            standard = ((cells - cells.mean()) / (cells.std() or 1)).fillna(0)
            lines += f" {name}:" + standard.round(4).astype(str)
    options = {0: "", 2: "--loss_function logistic"}.get(classes, f"--oaa {classes}")
    with tempfile.TemporaryDirectory() as folder:
        rows, out = Path(folder, "rows"), Path(folder, "out")
        rows.write_text("\n".join(lines) + "\n", "utf-8")
        command = f"-d {rows} -p {out} {options} --quiet"
        taken = seconds(lambda: vowpalwabbit.Workspace(command).finish(), 3, time.process_time)
        outputs = np.loadtxt(out)
    wrong = {0: np.abs(outputs - y), 2: (outputs > 0) != y}.get(classes, outputs - 1 != y)
    return wrong.mean(), taken


def no_change(X, y, seed):
    return np.r_[0, y[:-1]]


def river(make):
    return partial(river_predictions, make)


SIMPLE = {
    "VW": partial(vw_predictions, False),
    "VW, scaled": partial(vw_predictions, True),
    "No change": no_change,
}
