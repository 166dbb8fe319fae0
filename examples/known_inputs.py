"""Sorted inputs are far from i.i.d. Knowing them in advance restores the guarantee."""

import numpy as np

import stochad as sa

rng = np.random.default_rng(0)
X = np.sort(rng.random(10_000))
y = X > 0.7
shuffled = rng.permutation(len(X))

learners = {
    "sorted, nothing known": (sa.EStochAd(sa.Thresholds(), seed=0), slice(None)),
    "sorted, inputs known": (sa.EStochAd(sa.Thresholds(), known_inputs=X, seed=0), slice(None)),
    "i.i.d., nothing known": (sa.EStochAd(sa.Thresholds(), seed=0), shuffled),
    "i.i.d., unlabelled sample": (
        sa.EStochAd(sa.Thresholds(), unlabelled=rng.random(10_000), seed=0),
        shuffled,
    ),
}
for name, (learner, order) in learners.items():
    print(f"{name}: {learner.run(X[order], y[order]).losses.sum():.0f} mistakes")
