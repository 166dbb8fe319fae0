"""Three classes with unequal costs: calling a faulty part good is the expensive mistake."""

import numpy as np

import stochad as sa

rng = np.random.default_rng(0)
classes = ["good", "worn", "faulty"]
vibration = rng.random(20_000)
states = np.array(classes)[np.digitize(vibration + rng.normal(0, 0.1, 20_000), [0.5, 0.8])]
costs = [[0, 1, 2], [1, 0, 1], [5, 2, 0]]  # costs[true][predicted]

learner = sa.EStochAd(sa.Intervals(), classes, costs=costs, seed=0)
run = learner.run(vibration, states)
best = sa.best_in_hindsight(sa.Intervals(), vibration, states, classes=classes, costs=costs)

print(f"cost {run.losses.sum():.0f}; the best rule in hindsight would have paid {best.loss:.0f}")
print(learner.leaders(1)[0][1])
