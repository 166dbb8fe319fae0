"""A good plane in any number of features, with no proof that it is the best.

It fits a logistic model that allows for wrong labels, sharpens it by degrees into the 0/1 loss, and
then walks among the nearby planes. Rows are signed, so that each belongs above the plane.
"""

import math
from collections.abc import Iterator

import numpy as np

from stochad._base.types import Floats

SHARPENING = 1.3
MOST_STAGES = 80
FAR = 12  # a row with a larger margin has no pull
WALKS = 8
STEPS_A_WALK = 80
MOST_WORK = 2 * 10**11  # products, past which only a sample of the rows is fitted


def good_plane(rows: Floats, costs: Floats) -> Floats:
    """A normal v with little total cost on the `rows`, of length 1, that have rows @ v <= 0."""
    rng = np.random.default_rng(0)
    most = max(2 * rows.shape[1], MOST_WORK // (20 * rows.shape[1] ** 2))
    rows = rows[:most]  # the caller has shuffled them
    costs = costs[:most] / costs.max()
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    used = variances > 1e-14 * variances[-1]
    whitening = axes[:, used] / np.sqrt(variances[used])
    rows = rows @ whitening
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-100)

    def cost(v: Floats) -> float:
        return float(costs @ (rows @ v <= 0))

    best = min(_sharpened(rows, costs), key=cost)
    for walk in range(WALKS):
        if cost(best) > 0:
            best = min(best, _walked(rows, costs, best, 4 << walk % 4, rng), key=cost)
    return whitening @ best


def _sharpened(rows: Floats, costs: Floats) -> Iterator[Floats]:
    """Fisher scoring, with the normal's length raised at each stage."""
    size = rows.shape[1]
    v = costs @ rows + 1e-9
    v *= math.sqrt(size) / np.linalg.norm(v)
    yield v
    for _ in range(MOST_STAGES):
        length = SHARPENING * np.linalg.norm(v)
        for _ in range(3):
            v = v * (length / np.linalg.norm(v))
            margins = rows @ v
            noise = min(max(float(costs @ (margins <= 0) / costs.sum()), 1e-3), 0.4)
            near = np.flatnonzero(np.abs(margins) < FAR)
            if len(near) < size:
                return
            clean = (1 + np.tanh(margins[near] / 2)) / 2
            chance = noise + (1 - 2 * noise) * clean
            slope = (1 - 2 * noise) * clean * (1 - clean)
            pulls = costs[near] * slope / chance
            active = rows[near]
            information = (active.T * (pulls * slope / (1 - chance))) @ active
            # The ridge keeps each step within a unit or two of margin.
            v = v + np.linalg.solve(information + 0.1 / size * np.eye(size), pulls @ active)
            yield v


def _walked(rows: Floats, costs: Floats, v: Floats, reach: int, rng: np.random.Generator) -> Floats:
    """The best plane met in Gibbs sampling along random lines, among the rows nearest to `v`."""
    size = rows.shape[1]
    margins = rows @ v
    count = min(len(rows), reach * (size + 10))
    near = np.argpartition(np.abs(margins), count - 1)[:count]
    rows = rows[near]
    costs = costs[near]
    margins = margins[near]
    # Rows left out must not be crossed unseen, so the plane stays well inside their band.
    band = np.abs(margins).max()
    heat = 0.4 * costs.mean()
    start = margins.copy()
    best = v
    least = costs @ (margins <= 0)
    for direction in rng.normal(size=(STEPS_A_WALK + 2 * size, size)):
        slopes = rows @ direction
        with np.errstate(all="ignore"):
            crossings = -margins / slopes
            order = np.argsort(crossings)
            crossings = crossings[order]
            totals = costs @ (slopes > 0) - np.cumsum((costs * np.sign(slopes))[order])[:-1]
            steps = (crossings[:-1] + crossings[1:]) / 2
            shift = margins - start
            moved = shift @ shift + steps * (2 * shift @ slopes + steps * (slopes @ slopes))
            allowed = (moved < count * band**2 / 4) & (crossings[:-1] < crossings[1:])
        if not allowed.any():
            continue
        totals = np.where(allowed, totals, np.inf)
        lowest = totals.argmin()
        if totals[lowest] < least:
            best = v + steps[lowest] * direction
            least = totals[lowest]
        step = steps[np.argmin(totals - heat * rng.gumbel(size=len(totals)))]
        v = v + step * direction
        margins = margins + step * slopes
    return best
