"""A game against each built-in adversary, beside `run` on the stream that the game produced."""

import time

import numpy as np
from harness import report, seconds

import stochad as sa
from stochad import sim
from stochad.data.labels import Labels
from stochad.sim.game import play


def concept(X):
    return X.mean(axis=1) > 0.5


ADVERSARIES = [
    sim.NoisyConcept(concept, 0.2),
    sim.SwitchingConcepts([concept, lambda X: ~concept(X)], 3000, 0.1),
    sim.FairCoins(),
    sim.AgainstPolicy(),
    sim.AgainstLeader(),
    sim.FarOutliers(concept, 0.9),
    sim.EpochAttack(concept),
]
# Name, learner, features and rounds.
LEARNERS = [
    ("Thresholds", lambda seed: sa.EStochAd(sa.Thresholds(), seed=seed), 1, 200_000),
    ("Bandit, Thresholds", lambda seed: sa.BanditEStochAd(sa.Thresholds(), seed=seed), 1, 200_000),
    (
        "Halfspaces",
        lambda seed: sa.EStochAd(sa.Halfspaces("grid"), seed=seed, max_experts=2**16),
        2,
        8000,
    ),
]


def ratios(make, width, rounds, adversary):
    source = sim.Uniform(width)
    X = source(rounds, np.random.default_rng(0))

    def game():
        rngs = np.random.default_rng(1).spawn(2)
        return play(make(0), X, adversary, Labels((0, 1), "label"), *rngs)

    def study():
        sim.simulate(
            {"": make}, source, adversary, space=make(0).space, rounds=rounds, replicates=1
        )

    losses = game().losses
    feedback = losses if isinstance(make(0), sa.BanditEStochAd) else losses.argmin(axis=1)
    works = (lambda: make(0).run(X, feedback), game, study)
    times = np.min([[seconds(w, 1, time.process_time) for w in works] for _ in range(2)], axis=0)
    return f"{times[0] / rounds * 1e6:.2f}", *(f"{t / times[0]:.2f}x" for t in times[1:])


if __name__ == "__main__":
    rows = [
        [name, type(adversary).__name__, *ratios(*learner, adversary)]
        for name, *learner in LEARNERS
        for adversary in ADVERSARIES
    ]
    header = ["Learner", "Adversary", "`run`, µs a round", "The game", "With exact regret"]
    report("benchmarks/kernels.md", "games", header, rows)
