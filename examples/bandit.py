"""Choose a page layout for each visitor. Only the chosen layout's result is seen, and late."""

import numpy as np

import stochad as sa

rng = np.random.default_rng(0)
bandit = sa.BanditEStochAd(sa.Stumps(), actions=["compact", "wide"], seed=0)


def visitor_leaves(visitor, layout):
    fits = (visitor["screen"] > 900) == (layout == "wide")
    return rng.random() < (0.2 if fits else 0.7)


for day in range(1, 41):
    log = []
    for _ in range(250):
        visitor = {"screen": rng.uniform(300, 1500), "hour": rng.integers(24)}
        layout, probability = bandit.choose(visitor)
        log.append((visitor, layout, visitor_leaves(visitor, layout), probability))
    for entry in log:
        bandit.learn(*entry)
    if day % 10 == 0:
        print(f"day {day}: {np.mean([left for _, _, left, _ in log]):.0%} left")

print(bandit.leaders(1)[0][1])
