"""Tracking on oriented thresholds, with every block and every weight written out."""

import math

import numpy as np


def cuts_of(values):
    """The thresholds of a grid: one below all, one between each two, and one above all."""
    values = np.unique(values)
    return np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]


def policies(x, losses):
    """The chance of class 1 in each round. It is for runs too short for a grid to be rebuilt."""
    grids, blocks, played = {}, {}, []
    for t, (value, loss) in enumerate(zip(x, losses, strict=True)):
        for length in (64 * 2**level for level in range(20)):
            if t % length == length // 2:
                sample = min(length // 2, math.ceil(math.sqrt(length * (1 + math.log(length)))))
                cuts = grids.setdefault(length, cuts_of(x[t - sample : t]))
                rates = np.array([min(0.5, math.sqrt(math.log(t + length) / length)), 0.5])
                totals = np.zeros(len(cuts))
                blocks[length] = {"totals": totals, "rates": rates, "wealth": np.ones(2)}
        advice = {}
        for length, block in blocks.items():
            cuts = grids[length]
            eta = 3 * math.sqrt(8 * math.log(len(cuts)) / length)
            weights = np.exp(-eta * (block["totals"] - block["totals"].min()))
            advice[length] = weights[value >= cuts].sum() / weights.sum()
        stakes = [block["rates"] @ block["wealth"] for block in blocks.values()]
        played.append(np.average(list(advice.values()), weights=stakes) if blocks else 0.5)
        for length, block in blocks.items():
            saved = (played[-1] - advice[length]) * (loss[1] - loss[0])
            block["wealth"] *= 1 + block["rates"] * saved
            block["totals"] += np.where(value >= grids[length], loss[1], loss[0])
    return np.array(played)
