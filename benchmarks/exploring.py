"""How soon a bandit and a recommender find the best action, and what more actions cost.

python benchmarks/exploring.py [--write] [NAME ...]
"""

import pickle
from functools import partial

import numpy as np
from harness import main, report, seconds

import stochad as sa

PAGE = "benchmarks/recommending.md"
SEEDS = 8


def bandit_plays(X, rewards, seed):
    """The action of each round. `rewards` has a column an action."""
    bandit = sa.BanditEStochAd(actions=rewards.shape[1], seed=seed)
    return bandit.run(X, 1 - rewards).predictions


def recommender_plays(X, rewards, seed):
    recommender, offer, played = sa.Recommender(seed=seed), range(rewards.shape[1]), []
    for x, earned in zip(X, rewards, strict=True):
        item, probability = recommender.choose(x, offer)
        recommender.learn(x, item, earned[item], probability, offer)
        played.append(item)
    return np.array(played)


def rare_clicks(plays, seed, groups):
    rng = np.random.default_rng(seed)
    best = rng.integers(groups, size=40_000)
    rates = np.where(best[:, np.newaxis] == np.arange(2), 0.04, 0.03)
    X = [{"group": "ab"[group]} for group in best]
    return (plays(X, 1.0 * (rng.random(rates.shape) < rates), seed) == best)[20_000:].mean()


def improvement(plays, seed, others, after):
    rng = np.random.default_rng(seed)
    rates = np.tile(others, (110_000, 1))
    rates[100_000:, -1] = after
    X = [{"group": "a"}] * len(rates)
    played = plays(X, 1.0 * (rng.random(rates.shape) < rates), seed)
    return (played[100_000:] == len(others) - 1).mean()


def exploring():
    cases = {
        "4% against 3%": partial(rare_clicks, groups=1),
        "The same, reversed in a second group": partial(rare_clicks, groups=2),
        "Last of 3 goes from 30% to 80%": partial(improvement, others=[0.5, 0.3, 0.3], after=0.8),
        "Last of 10 goes from 2% to 30%": partial(
            improvement, others=np.linspace(0.1, 0.02, 10), after=0.3
        ),
    }
    rows = []
    for name, case in cases.items():
        rows.append([name])
        for plays in (bandit_plays, recommender_plays):
            shares = [case(plays, seed) for seed in range(SEEDS)]
            rows[-1].append(f"{np.mean(shares):.0%} ({min(shares):.0%})")
    report(PAGE, "exploring", ["Click rates", "Bandit", "Recommender"], rows)


def actions():
    rng, rounds, rows = np.random.default_rng(0), 2000, []
    X = rng.normal(size=(rounds, 10))
    for count in (10, 100, 1000):
        rewards = 1.0 * (rng.random((rounds, count)) < 0.1)
        bandit = sa.BanditEStochAd(actions=count, seed=0)
        spent = seconds(partial(bandit.run, X, 1 - rewards))
        other = seconds(partial(recommender_plays, X, rewards, 0))
        per_action = 1e6 / rounds / count
        size = len(pickle.dumps(bandit)) / 1000 / count
        rows.append([f"{count:,}", f"{spent * per_action:.2f}", f"{size:.0f}"])
        rows[-1].append(f"{other * per_action:.2f}")
    header = [
        "Actions",
        "Bandit's microseconds",
        "Its kilobytes saved",
        "Recommender's microseconds",
    ]
    report(PAGE, "actions", header, rows)


if __name__ == "__main__":
    main(exploring, actions)
