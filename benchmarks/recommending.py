"""The recommender beside Vowpal Wabbit, and the coverage of `evaluate`.

python benchmarks/recommending.py [--write] [NAME ...]
"""

import time
import warnings

import numpy as np
import pandas as pd
import vowpalwabbit
from harness import DATA, main, report
from scipy.special import expit

import stochad as sa

PAGE = "benchmarks/recommending.md"
ROUNDS, LIVE, OFFERED, TASTES, SEEDS = 20_000, 300, 10, 5, 3
CATALOGUES = ("Rolling, with features", "Only ids", "Tastes switch")


def requests(kind, seed):
    """Each request's user, its offer, and the chance that each offered item is clicked."""
    rng = np.random.default_rng(seed)
    traits, appeal = rng.normal(size=(LIVE + ROUNDS, TASTES)), rng.normal(0, 0.3, LIVE + ROUNDS)
    tastes = rng.normal(size=(2, TASTES, TASTES)) / TASTES
    rows = [{f"t{i}": value for i, value in enumerate(row)} for row in traits.tolist()]
    for t in range(ROUNDS):
        user, oldest = rng.normal(size=TASTES), 0 if kind == "Only ids" else t // 20
        ids = oldest + rng.choice(LIVE, OFFERED, replace=False)
        taste = tastes[int(kind == "Tastes switch" and t >= ROUNDS // 2)]
        chances = expit(-2.3 + appeal[ids] + traits[ids] @ taste @ user)
        offer = ids.tolist() if kind == "Only ids" else {i: rows[i] for i in ids.tolist()}
        yield (
            {f"u{i}": value for i, value in enumerate(user.tolist())},
            offer,
            chances,
            rng.random(),
        )


class VowpalWabbit:
    def __init__(self, options, seed):
        self._model = vowpalwabbit.Workspace(f"--cb_explore_adf -q ua {options} --quiet")
        self._rng = np.random.default_rng(seed)

    def choose(self, x, items):
        def words(row):
            return " ".join(f"{name}:{value:.4f}" for name, value in row.items())

        traits = items if isinstance(items, dict) else {}
        self._lines = [f"shared |u {words(x)}"]
        self._lines += [f"|a i{item} {words(traits.get(item, {}))}" for item in items]
        chances = np.array(self._model.predict(self._lines))
        place = min(int(chances.cumsum().searchsorted(self._rng.random())), len(chances) - 1)
        return list(items)[place], chances[place]

    def learn(self, x, item, reward, probability, items):
        place = 1 + list(items).index(item)
        self._lines[place] = f"0:{-reward}:{probability} {self._lines[place]}"
        self._model.learn(self._lines)


LEARNERS = {
    "Recommender": lambda seed: sa.Recommender(seed=seed),
    "VW epsilon-greedy": lambda seed: VowpalWabbit("--epsilon 0.05", seed),
    "VW SquareCB": lambda seed: VowpalWabbit("--squarecb", seed),
}


def play(learner, stream):
    """The mean chance of a click, and the microseconds a request."""
    earned, start = 0.0, time.perf_counter()
    for x, offer, chances, luck in stream:
        item, probability = learner.choose(x, offer)
        chance = chances.item(list(offer).index(item))
        learner.learn(x, item, float(luck < chance), probability, offer)
        earned += chance
    return earned / ROUNDS, 1e6 * (time.perf_counter() - start) / ROUNDS


def catalogues():
    rows = []
    for kind in CATALOGUES:
        streams = [list(requests(kind, seed)) for seed in range(SEEDS)]
        chances = np.array([[request[2] for request in stream] for stream in streams])
        rewards, times = np.array(
            [
                np.mean([play(make(seed), stream) for seed, stream in enumerate(streams)], axis=0)
                for make in LEARNERS.values()
            ]
        ).T
        figures = chances.mean(), *rewards, chances.max(axis=2).mean()
        cells = [f"{times[0]:.0f}", f"{times[0] / times[1:].min():.2f}x"]
        rows.append([kind, *(f"{figure:.3f}" for figure in figures), *cells])
    header = ["Catalogue", "Random", *LEARNERS, "Best possible", "Microseconds", "Time over VW's"]
    report(PAGE, "catalogues", header, rows)


def coverage():
    logs = {
        "Even, 30% clicks": ([0.5, 0.5], [0.9, 0.1], [0.3, 0.2], 2000),
        "Even, 1% clicks": ([0.5, 0.5], [0.9, 0.1], [0.01, 0.005], 20_000),
        "Short, 1% clicks": ([0.1, 0.9], [1.0, 0.0], [0.01, 0.005], 1000),
        "Propensity 0.001": ([0.001, 0.999], [0.3, 0.7], [0.5, 0.1], 3000),
        "Both": ([0.001, 0.999], [0.5, 0.5], [0.03, 0.01], 20_000),
    }
    rng, rows = np.random.default_rng(0), []
    for name, (*shares, size) in logs.items():
        (logger, own, clicks), found = map(np.array, shares), []
        for _ in range(300):
            actions = rng.choice(2, size, p=logger)
            rewards, weights = rng.random(size) < clicks[actions], (own / logger)[actions]
            policy = dict(enumerate(own.tolist()))
            with warnings.catch_warnings(action="ignore"):
                one = sa.evaluate(lambda x, p=policy: p, None, actions, rewards, logger[actions])
            half = 1.96 * np.linalg.norm(weights * (rewards - one.value)) / weights.sum()
            covered = one.low <= own @ clicks <= one.high, abs(one.value - own @ clicks) <= half
            found.append([*covered, one.high - one.low, 2 * half])
        ours, normal, width, normal_width = np.mean(found, axis=0)
        rows.append(
            [name, f"{size:,}", f"{ours:.0%}", f"{normal:.0%}", f"{width / normal_width:.1f}x"]
        )
    report(
        PAGE,
        "coverage",
        ["Log", "Rows", "Covered", "By the normal interval", "Width over its"],
        rows,
    )


def real_log():
    log = pd.read_csv(DATA / "obd_men.csv.gz")
    actions, chances, clicks = (
        log.pop(name).to_numpy() for name in ("action", "propensity", "label")
    )
    log, items, half = log.drop(columns="logger"), sorted(set(actions.tolist())), len(log) // 2
    recommender = sa.Recommender(seed=0)
    for row, x in enumerate(log[:half].to_dict("records")):
        recommender.learn(x, actions[row], clicks[row], chances[row], items)
    with warnings.catch_warnings(action="ignore"):
        one = sa.evaluate(
            recommender, log[half:], actions[half:], clicks[half:], chances[half:], items
        )
    row = [f"{one.value:.2%}", f"{one.low:.2%} to {one.high:.2%}", f"{one.effective_rows:,.0f}"]
    header = ["Estimate", "95% interval", "Effective rows", "The log's own", "Caveat"]
    report(PAGE, "real", header, [[*row, f"{one.logged_value:.2%}", one.caveat or "None"]])


if __name__ == "__main__":
    main(catalogues, coverage, real_log)
