"""Quote a delivery time that nine orders in ten will beat, then measure the regret exactly."""

import numpy as np

import stochad as sa

rng = np.random.default_rng(0)
distance = rng.uniform(0, 20, 20_000)
minutes = np.minimum(10 + 12 * np.sqrt(distance) + rng.exponential(5, len(distance)), 120)
loss = {"loss": "pinball", "quantile": 0.9}

for space in (sa.Linear(), sa.Monotone()):
    learner = sa.EStochAdRegressor(space, target_range=(0, 120), seed=0, **loss)
    run = learner.run(distance, minutes)
    regret = run.losses.sum() - sa.best_in_hindsight(space, distance, minutes, **loss).loss
    print(f"{space}: {np.mean(minutes <= run.predictions):.0%} of orders beat their quote")
    print(f"  mean loss {run.losses.mean():.3f}, of which regret {regret / len(minutes):.3f}")
    print(f"  quote for 5 km: {learner.predict(5):.0f} minutes")
