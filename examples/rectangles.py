"""A study of your own space, adversary and rival learner: rectangles in the unit square."""

import numpy as np

import stochad as sa
from stochad import sim

EDGES = 7
LOW, HIGH = np.triu_indices(EDGES, 1)


class Rectangles:
    """Class 1 inside an axis-aligned rectangle. Edges lie at quantiles of the past inputs."""

    def grid(self, X):
        return RectangleGrid(np.sort(X, axis=0)[(len(X) - 1) * np.arange(EDGES) // (EDGES - 1)])


class RectangleGrid:
    size = len(LOW) ** 2

    def __init__(self, edges):
        self.edges = edges

    def predict(self, Z):
        # One row for each pair of edges, and one column for each row of Z.
        across, up = (
            (edges[LOW, None] <= z) & (z <= edges[HIGH, None])
            for edges, z in zip(self.edges.T, np.transpose(Z), strict=True)
        )
        return (across[:, None] & up).reshape(self.size, len(Z))


def adversary(t, x, policy, rng):
    """Labels a rectangle truly, but now and then contradicts a learner that is sure."""
    if rng.random() < 0.2 and policy.max() > 0.9:
        return policy.argmin()
    return 0.2 < x[0] < 0.8 and 0.3 < x[1] < 0.9


class TightestFit:
    """The textbook learner for clean labels: the least rectangle around every 1 so far."""

    def __init__(self):
        self.low, self.high = np.full(2, np.inf), np.full(2, -np.inf)

    def predict(self, x):
        return self.low[0] <= x[0] <= self.high[0] and self.low[1] <= x[1] <= self.high[1]

    def learn(self, x, y):
        if y:
            self.low, self.high = np.minimum(self.low, x), np.maximum(self.high, x)


study = sim.simulate(
    {
        "EStochAd": lambda seed: sa.EStochAd(Rectangles(), seed=seed),
        "tightest fit": lambda seed: TightestFit(),
    },
    inputs=sim.Uniform(2),
    adversary=adversary,
    space=Rectangles(),
    rounds=127,
    checkpoints=4,
    replicates=200,
    n_jobs=2,
)
print(study)
