"""Remakes the figures and tables of docs/benchmarks/experiments.md.

    python benchmarks/experiments.py [--write] [--quick] [NAME ...]

Without --write the figures go to a temporary folder. --quick uses fewer and shorter games.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import DOCS, WRITE, report
from matplotlib.figure import Figure

import stochad as sa
from stochad import baselines, bounds, games, sim

QUICK = "--quick" in sys.argv
LONG = 10_000 if QUICK else 100_000
THRESHOLDS, HALFPLANES = sa.Thresholds(), sa.Halfspaces("grid")


def concept(X):
    return X.mean(axis=1) > 0.4


NOISY = sim.NoisyConcept(concept, 0.2)


def replicates(count):
    return 2 if QUICK else count


def study(learners, adversary, rounds, count=20, inputs=None, space=THRESHOLDS, **settings):
    inputs = inputs or sim.Uniform(2 if space is HALFPLANES else 1)
    settings |= {"space": space, "rounds": rounds, "replicates": replicates(count), "n_jobs": 2}
    return sim.simulate(learners, inputs, adversary, **settings)


def joined(studies):
    return sim.Study({k: np.concatenate([s.table[k] for s in studies]) for k in studies[0].table})


def measured(rows):
    """A study from rows of (learner, round, regret), for games that `simulate` does not play."""
    columns = map(np.array, zip(*rows, strict=True))
    return sim.Study(dict(zip(("learner", "round", "expected_regret"), columns, strict=True)))


def horizons(longest=LONG):
    return np.geomspace(100, longest, 7).round().astype(int).tolist()


def panels(rows=1, columns=2):
    figure = Figure(figsize=(5 * columns, 4.6 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def default(space=THRESHOLDS, *args, **settings):
    return lambda seed: sa.EStochAd(space, *args, seed=seed, **settings)


def paper(space=THRESHOLDS):
    return lambda seed: sa.EStochAd.paper(space, seed=seed)


def theorem_1():
    rows, experts = [], 100
    for seed in range(replicates(20)):
        coins = np.random.default_rng(seed).integers(2, size=(LONG, experts), dtype=np.int8)
        for n in horizons():
            best = coins[:n].sum(axis=0).min()
            for name, eta in (("Hedge", np.sqrt(8 * np.log(experts) / n)), ("AdaHedge", None)):
                rows.append(
                    (name, n, sa.Hedge(experts, eta).run(coins[:n]).expected_losses.sum() - best)
                )
    limits = {
        "Theorem 1": partial(bounds.hedge, experts=experts),
        "AdaHedge's bound": partial(bounds.adahedge, experts=experts),
    }
    figure, (ax,) = panels(columns=1)
    sim.plot_regret(measured(rows), limits, title="100 experts, fair coins", ax=ax)
    return figure


def tracking():
    learners = {
        "plain": default(),
        "tracking=True": default(tracking=True),
        "Auto": default(sa.Auto()),
    }
    concepts = [lambda X: X[:, 0] > 0.3, lambda X: X[:, 0] < 0.5, lambda X: X[:, 0] > 0.8]
    labels = sim.SwitchingConcepts(concepts, period=2000, noise=0.1)
    marks = range(500, 2**15, 500)
    results = study(learners, labels, 2**15, count=8, comparator="concept", checkpoints=marks)
    figure, (ax,) = panels(columns=1)
    sim.plot_regret(results, title="Thresholds that switch", ax=ax)
    return figure


def theorem_2():
    learners = {
        "auxiliary sample": lambda seed, inputs: sa.EStochAd.paper(
            THRESHOLDS, seed=seed, unlabelled=np.random.default_rng(seed).random(len(inputs))
        ),
        "known inputs": lambda seed, inputs: sa.EStochAd.paper(
            THRESHOLDS, seed=seed, known_inputs=inputs
        ),
        "epochs": paper(),
    }
    limits = {
        "Theorem 2": lambda n: bounds.auxiliary_sample(n, n, 2),
        "Lemma 2": lambda n: bounds.known_inputs(n, 2),
    }
    figure, axes = panels()
    for ax, (title, adversary) in zip(axes, labellers(), strict=True):
        result = joined([study(learners, adversary, n, 10, checkpoints=1) for n in horizons()])
        sim.plot_regret(result, limits, title=f"Thresholds, {title}", ax=ax)
    return figure


def labellers():
    return ("against the policy", sim.AgainstPolicy()), ("20% label noise", NOISY)


def theorem_3():
    figure, (left, right) = panels()
    adversaries = {
        "against the policy": sim.AgainstPolicy(),
        "fair coins": sim.FairCoins(),
        "20% label noise": NOISY,
        "epoch attack": sim.EpochAttack(concept),
    }
    ends = [2**k - 1 for k in range(4, LONG.bit_length() + 1)]
    result = joined([
        study({name: paper()}, adversary, ends[-1], 10, checkpoints=ends)
        for name, adversary in adversaries.items()
    ])  # fmt: skip
    limits = {
        "Theorem 3": partial(bounds.theorem_3, dimension=2),
        "bounds.epochs": partial(bounds.epochs, THRESHOLDS, width=1, paper=True),
    }
    sim.plot_regret(result, limits, title="Thresholds, the paper's learner", ax=left)
    result = joined([
        study({name: make}, sim.AgainstPolicy(), rounds, 6, space=HALFPLANES)
        for name, make, rounds in (
            ("the paper's", paper(HALFPLANES), 500 if QUICK else 2047),
            ("default", default(HALFPLANES), LONG // 10),
        )
    ])  # fmt: skip
    limits = {
        "Theorem 3": partial(bounds.theorem_3, dimension=3),
        "bounds.epochs": partial(bounds.epochs, HALFPLANES, width=2, paper=True),
    }
    sim.plot_regret(result, limits, title="Halfplanes, against the policy", ax=right)
    return figure


def theorem_4():
    figure, axes = panels()
    limits = {"bounds.epochs, 8 classes": partial(bounds.epochs, THRESHOLDS, width=1, classes=8)}
    for ax, (title, adversary) in zip(axes, labellers(), strict=True):
        studies = [
            study({f"{m} classes": default(THRESHOLDS, m)}, adversary, LONG, 6) for m in (2, 4, 8)
        ]
        sim.plot_regret(joined(studies), limits, title=f"Thresholds, {title}", ax=ax)
    return figure


def theorem_5():
    learners = {
        "bandit, Exp4-IX": lambda seed: sa.BanditEStochAd(THRESHOLDS, 3, seed=seed),
        "bandit, Exp4": lambda seed: sa.BanditEStochAd.paper(THRESHOLDS, 3, seed=seed),
        "full information": default(THRESHOLDS, 3),
    }
    limits = {"bounds.bandit": partial(bounds.bandit, THRESHOLDS, width=1, actions=3)}
    figure, axes = panels()
    for ax, (title, adversary) in zip(axes, labellers(), strict=True):
        result = study(learners, adversary, LONG, 10)
        sim.plot_regret(result, limits, title=f"Three actions, {title}", ax=ax)
    return figure


def theorem_6():
    figure, axes = panels()
    rounds = LONG // 5
    for ax, space in zip(axes, (sa.Linear(), sa.Monotone()), strict=True):
        rows = []
        for seed in range(replicates(6)):
            rng = np.random.default_rng(seed)
            X = rng.random(rounds)
            noisy = np.clip(0.3 + 0.4 * X + rng.normal(0, 0.1, rounds), 0, 1)
            streams = {"noisy line": noisy, "against the prediction": np.empty(rounds)}
            for name, y in streams.items():
                learner = sa.EStochAdRegressor(space, (0, 1), "squared", seed=seed)
                losses = learner.run(X, y).losses if y is noisy else contradict(learner, X, y)
                for n in horizons(rounds):
                    best = sa.best_in_hindsight(space, X[:n], y[:n], loss="squared")
                    rows.append((name, n, losses[:n].sum() - best.loss))
        linear = space == sa.Linear()
        limits = (
            {"Theorem 6": partial(bounds.regression, dimension=2, lipschitz=2)} if linear else {}
        )
        sim.plot_regret(measured(rows), limits, title=f"{space!r}, squared loss", ax=ax)
    return figure


def contradict(learner, X, y):
    """Fill `y` with the end of [0, 1] that is farther from each prediction, and give the losses."""
    predictions = np.empty(len(X))
    for t, x in enumerate(X.tolist()):
        predictions[t] = prediction = learner.predict(x)
        y[t] = target = float(prediction < 0.5)
        learner.learn(x, target)
    return (predictions - y) ** 2


def theorem_7():
    mixed = [[[1, 0], [0, 1]], [[0.9, 0.2], [0.3, 0.6]]]
    pure = [[[0, 0.4], [0.6, 1]], [[0.8, 0.6], [0.2, 0]]]
    contests = {
        "a bit, mixed equilibrium": (lambda x: mixed[x], [0, 1]),
        "a bit, pure equilibrium": (lambda x: pure[x], [0, 1]),
        "a uniform number": (lambda x: [[x, 0], [0, 1 - x]], lambda n, rng: rng.random(n)),
    }
    figure, axes = panels()
    for ax, feedback in zip(axes, ("full", "bandit"), strict=True):
        matches = {
            name: games.play(
                losses, LONG, inputs=inputs, space=THRESHOLDS, feedback=feedback, seed=0
            )
            for name, (losses, inputs) in contests.items()
        }
        sim.plot_gap(matches, title=f"{feedback.capitalize()} feedback", ax=ax)
    return figure


def erm():
    learners = {
        "EStochAd": default(),
        "online ERM": lambda seed: baselines.OnlineERM(THRESHOLDS),
        "Perceptron": lambda seed: baselines.Perceptron(),
    }
    rounds = LONG // 50
    marks = np.linspace(0, rounds, 17, dtype=int)[1:]
    cases = ("An adversary sets the labels", sim.AgainstLeader()), ("Labels are only noisy", NOISY)
    figure, axes = panels()
    for ax, (title, adversary) in zip(axes, cases, strict=True):
        result = study(learners, adversary, rounds, 10, checkpoints=marks)
        sim.plot_regret(result, log=False, title=title, ax=ax)
    axes[1].set_ylim(axes[0].get_ylim())
    return figure


def defaults():
    """The README's figure."""
    from river import forest, linear_model, preprocessing

    def plane(X):
        return X @ np.arange(1, 6) > 0.5

    def scaled_logistic():
        return preprocessing.StandardScaler() | linear_model.LogisticRegression()

    learners = {
        "stochad, Auto()": default(sa.Auto()),
        "stochad, Halfspaces()": default(sa.Halfspaces()),
        "River, adaptive forest": lambda seed: RiverPlayer(forest.ARFClassifier(seed=seed)),
        "River, logistic regression": lambda seed: RiverPlayer(scaled_logistic()),
    }
    rounds = LONG // 2
    game = {"inputs": sim.Gaussian(5), "space": None, "comparator": "concept"}
    marks = np.linspace(0, rounds, 21, dtype=int)[1:]
    result = study(learners, sim.Flatterer(plane), rounds, 4, checkpoints=marks, **game)
    figure, (ax,) = panels(columns=1)
    figure.set_size_inches(7, 4.6)
    rate = {"sqrt(n V ln n)": lambda n: np.sqrt(n * 6 * np.log(n))}
    sim.plot_regret(result, rate, log=False, title="Labels that turn on a sure learner", ax=ax)
    ax.set_ylabel("regret to the plane")
    return figure


class RiverPlayer:
    """It draws from the model's probabilities, which is kinder to it than its likeliest class."""

    def __init__(self, model):
        self._model = model

    def policy(self, x):
        chance = self._model.predict_proba_one(dict(enumerate(x.tolist()))).get(1, 0.5)
        return [1 - chance, chance]

    def learn(self, x, y):
        self._model.learn_one(dict(enumerate(x.tolist())), y)


def bisection():
    learners = {"EStochAd": default(), "online ERM": lambda seed: baselines.OnlineERM(THRESHOLDS)}
    figure, (left, right) = panels()
    result = study(learners, None, 53, 2, sim.Bisection(), checkpoints=range(1, 54, 4))
    sim.plot_regret(result, {"n / 2": lambda n: n / 2}, log=False, title="Bisection", ax=left)
    sources = {
        "i.i.d.": sim.Uniform(),
        "smoothed": sim.Smoothed(sigma=0.25),
        "drifting": sim.Drifting(sim.Uniform(1, 0, 0.1), shift=0.45),
    }
    clean = sim.NoisyConcept(concept, 0)
    result = joined([
        study({name: default()}, clean, n, 10, source, checkpoints=1)
        for name, source in sources.items()
        for n in (2**k - 1 for k in range(7, LONG.bit_length()))
    ])  # fmt: skip
    sim.plot_regret(result, title="EStochAd on clean labels, by source", ax=right)
    return figure


def beside_baselines():
    rounds = LONG // 100
    fixed = THRESHOLDS.grid(np.linspace(-1, 2, 61))
    full = {
        "EStochAd": default(),
        "EStochAd, warm": default(warm=True),
        "online ERM": lambda seed: baselines.OnlineERM(THRESHOLDS),
        "EWF, fixed grid": lambda seed: baselines.EWF(fixed, rounds=rounds, seed=seed),
        "Perceptron": lambda seed: baselines.Perceptron(),
        "BBQ": lambda seed: baselines.BBQ(),
        "Kakade-Kalai": lambda seed, inputs: baselines.KakadeKalai(THRESHOLDS, inputs, seed=seed),
        "perturbed leader": lambda seed: baselines.GaussianPerturbedLeader(
            THRESHOLDS, samples=2, seed=seed
        ),
    }
    bandits = {
        "BanditEStochAd": lambda seed: sa.BanditEStochAd(THRESHOLDS, seed=seed),
        "Exp4, fixed grid": lambda seed: baselines.Exp4(fixed, rounds=rounds, seed=seed),
        "Epoch-Greedy": lambda seed: baselines.EpochGreedy(THRESHOLDS, seed=seed),
        "Banditron": lambda seed: baselines.Banditron(seed=seed),
    }
    cases = {
        "20% label noise": (NOISY, None),
        "against the policy": (sim.AgainstPolicy(), None),
        "far outliers": (sim.FarOutliers(concept, 5), lambda n, rng: rng.standard_t(1.5, n)),
    }
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    columns = []
    for ax, (title, (adversary, inputs)) in zip(
        figure.subplots(1, 3, sharey=True), cases.items(), strict=True
    ):
        result = study(full | bandits, adversary, rounds, 8, inputs, checkpoints=1)
        names, _, _, mean, _, high = result.summary("regret").values()
        colours = ["C0" if "EStochAd" in name else "0.7" for name in names]
        places = np.arange(len(names)) + 0.7 * (np.arange(len(names)) >= len(full))
        ax.barh(-places, mean, xerr=high - mean, color=colours, tick_label=names)
        ax.set(title=title.capitalize(), xlabel=f"realised regret after {rounds:,} rounds")
        columns.append([f"{m:,.0f} ± {h - m:,.0f}" for m, h in zip(mean, high, strict=True)])
    report(
        "benchmarks/experiments.md",
        "baselines",
        ["Learner", *cases],
        list(zip(names, *columns, strict=True)),
    )
    return figure


def by_size(ax, sizes, studies, **labels):
    """Final regret against a size of the problem, with 95% bands."""
    summaries = [result.summary() for result in studies]
    for place, name in enumerate(summaries[0]["learner"]):
        mean, low, high = ([s[key][place] for s in summaries] for key in ("mean", "low", "high"))
        ax.plot(sizes, mean, marker="o", label=name)
        ax.fill_between(sizes, low, high, alpha=0.2)
    ax.set(xscale="log", ylim=(0, None), **labels)
    ax.set_xticks(sizes, map(str, sizes))
    ax.minorticks_off()


def dimension():
    figure, (left, right) = panels()
    rounds, widths, pieces = LONG // 25, (2, 3, 5, 10, 30, 100), (1, 2, 4, 8, 16)
    learners = {
        "grid": default(sa.Halfspaces("grid"), max_experts=2**16),
        "Gaussian mix": default(sa.Halfspaces("gaussian")),
        "Perceptron": lambda seed: baselines.Perceptron(),
    }

    def plane(X):
        return X.sum(axis=1) > 0.3 * np.sqrt(X.shape[1])

    settings = {"space": HALFPLANES, "checkpoints": 1, "comparator": "found"}
    noisy = sim.NoisyConcept(plane, 0.1)
    studies = [study(learners, noisy, rounds, 6, sim.Gaussian(d), **settings) for d in widths]
    title = f"Halfspaces, 10% noise, {rounds:,} rounds"
    by_size(left, widths, studies, title=title, xlabel="features", ylabel="regret, at least")
    studies = []
    for space in map(sa.Intervals, pieces):
        learners = {"EStochAd": default(space), "the paper's": paper(space)}
        studies.append(study(learners, sim.AgainstPolicy(), rounds, space=space, checkpoints=1))
    title = f"Intervals(k), against the policy, {rounds:,} rounds"
    by_size(right, pieces, studies, title=title, xlabel="k", ylabel="exact regret")
    for ax in (left, right):
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=3, frameon=False)
    return figure


def surface():
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    rng = np.random.default_rng(0)
    X = rng.random((4000, 2))
    y = concept(X) ^ (rng.random(len(X)) < 0.2)
    learner = sa.EStochAd(HALFPLANES, seed=0, max_experts=2**16)
    for ax, n in zip(figure.subplots(1, 3), (60, 500, 4000), strict=True):
        learner.run(X[learner.rounds : n], y[learner.rounds : n])
        shown = min(n, 300)
        sim.plot_surface(
            learner, X[:shown], y[:shown], limits=[(0, 1)] * 2, title=f"{n:,} rounds", ax=ax
        )
    return figure


EXPERIMENTS = [
    *(theorem_1, theorem_2, theorem_3, theorem_4, theorem_5, theorem_6, theorem_7),
    *(defaults, erm, tracking, bisection, beside_baselines, dimension, surface),
]


def main():
    by_name = {experiment.__name__: experiment for experiment in EXPERIMENTS}
    names = [word for word in sys.argv[1:] if word not in ("--write", "--quick")] or list(by_name)
    if not set(names) <= set(by_name):
        raise SystemExit(f"{__doc__}\nThe names are {', '.join(by_name)}.")
    folder = DOCS / "figures" if WRITE else Path(tempfile.mkdtemp())
    for name in names:
        path = folder / f"{name.replace('_', '-')}.png"
        by_name[name]().savefig(path, dpi=100)
        print(path, flush=True)


if __name__ == "__main__":
    main()
