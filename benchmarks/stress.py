"""Auto against an adversary, and on rare positives.

python benchmarks/stress.py [--write] [NAME ...]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from harness import main, report
from joblib import Parallel, delayed
from river import forest, linear_model, preprocessing
from sklearn.metrics import average_precision_score

import stochad as sa

PAGE = "benchmarks/stress.md"
MISS_COST = 50  # of a missed positive, where a false alarm costs 1
PEERS = {
    "Adaptive forest": lambda seed: forest.ARFClassifier(seed=seed),
    "Mondrian forest": lambda seed: forest.AMFClassifier(seed=seed),
    "Logistic": lambda seed: preprocessing.StandardScaler() | linear_model.LogisticRegression(),
}


def play_adaptive(name, rounds, seed):
    """Expected regret to the best halfplane, when each label is the one played less often."""
    X = np.random.default_rng(seed).random((rounds, 2))
    model = sa.EStochAd(classes=2, seed=seed) if name == "Auto" else PEERS[name](seed)
    labels, loss = [], 0.0
    for row in X.tolist():
        x = dict(enumerate(row))
        chance = model.policy(x)[1] if name == "Auto" else model.predict_proba_one(x).get(1, 0.0)
        labels.append(int(chance < 0.5))
        loss += max(chance, 1 - chance)
        (model.learn if name == "Auto" else model.learn_one)(x, labels[-1])
    return loss - sa.best_in_hindsight(sa.Halfspaces(), X, labels).loss


def rare_stream(rounds, seed):
    """Positives are 0.2% of the rows, and lie round a centre that moves a quarter of a circle."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rounds, 6)), (rng.random(rounds) < 0.002).astype(int)
    angle = np.linspace(0, np.pi / 2, rounds)[y == 1]
    X[y == 1, :3] = 0.4 * X[y == 1, :3] + np.c_[2 * np.cos(angle), 2 * np.sin(angle), 0 * angle + 1]
    return X, y


def find_rare(name, rounds, seed):
    """The total cost and the average precision. Peers, too, decide by expected cost."""
    X, y = rare_stream(rounds, seed)
    if name == "Auto":
        run = sa.EStochAd(classes=2, costs=[[0, 1], [MISS_COST, 0]], seed=seed).run(X, y)
        chances, alarms = run.probabilities[:, 1], run.predictions == 1
    else:
        model, chances = PEERS[name](seed), np.empty(rounds)
        for t, (row, label) in enumerate(zip(X.tolist(), y.tolist(), strict=True)):
            x = dict(enumerate(row))
            chances[t] = model.predict_proba_one(x).get(1, 0.0)
            model.learn_one(x, label)
        alarms = chances > 1 / (1 + MISS_COST)
    cost = MISS_COST * (~alarms[y == 1]).sum() + alarms[y == 0].sum()
    return cost, average_precision_score(y, chances)


def adversary():
    rows = []
    for name in ("Auto", *PEERS):
        regrets = Parallel(2)(delayed(play_adaptive)(name, 10_000, seed) for seed in range(3))
        rows.append([name, f"{np.mean(regrets):.0f}", f"{max(regrets):.0f}"])
    report(PAGE, "adversary", ["Learner", "Mean regret", "Worst seed"], rows)


def rare():
    rows = []
    for name in ("Auto", *PEERS):
        found = Parallel(2)(delayed(find_rare)(name, 50_000, seed) for seed in range(2))
        cost, precision = np.mean(found, axis=0)
        rows.append([name, f"{cost:.0f}", f"{precision:.3f}"])
    report(PAGE, "rare", ["Learner", "Cost", "Average precision"], rows)


if __name__ == "__main__":
    main(adversary, rare)
