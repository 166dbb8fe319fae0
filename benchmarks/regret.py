"""The defaults' regret to a planted rule, as a share of the rate.

python benchmarks/regret.py [--write] [NAME ...]

All of it takes about half an hour on two cores. NAME is linear, long, categories, clusters, switch
or certificates.
"""

import itertools
import math
import os
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from harness import DOCS, WRITE, main, report
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from sklearn.svm import SVC

import stochad as sa
from stochad import sim
from stochad.learners import internals

PAGE = "benchmarks/regret.md"
ROUNDS = (2**14, 2**16, 2**18)
WIDTHS = (2, 5, 10, 30)
SEEDS = 3
CATEGORIES = 20
MATTERS = 0.1  # below this share of the rate, an exponent says little


class Player(NamedTuple):
    space: str
    bandit: bool
    classes: int

    def __str__(self):
        return f"`{self.space}`{', bandit' * self.bandit}, {self.classes} classes"

    def build(self, seed):
        kind = sa.BanditEStochAd if self.bandit else sa.EStochAd
        return kind(getattr(sa, self.space)(), self.classes, seed=seed)

    def rate(self, rounds, dimension):
        arms = self.classes if self.bandit else 1
        return np.sqrt(arms * dimension * np.asarray(rounds) * np.log(rounds))

    def linear_rate(self, rounds, width):
        return self.rate(rounds, (width + 1) * (self.classes if self.classes > 2 else 1))


PLAYERS = [
    Player(*choice) for choice in itertools.product(("Auto", "Halfspaces"), (False, True), (2, 4))
]


def adversaries(concept, region, confidence, radius):
    return {
        "10% noise": sim.NoisyConcept(concept, 0.1),
        "Flatterer": sim.Flatterer(concept, confidence),
        "Turncoat": sim.Turncoat(concept, confidence),
        "Ambush": sim.Ambush(concept, confidence, region=region),
        "Herder": sim.Herder(concept),
        "AgainstPolicy": sim.AgainstPolicy(concept, 0.3),
        "FarOutliers": sim.FarOutliers(concept, radius),
        "EpochAttack": sim.EpochAttack(concept),
    }


ADVERSARIES = list(adversaries(len, len, 0.9, 1))


def regrets(player, name, X, shown, concept, region, radius, seed):
    """Expected regret to `concept` after each round. The learner sees `shown` in place of X."""
    rng, rounds, classes = np.random.default_rng(seed), np.arange(len(X)), player.classes
    adversary = adversaries(concept, region, 0.8 if player.bandit else 0.9, radius)[name]
    labels = adversary.plan(rounds, X, classes, rng)
    turns = adversary.turns(rounds, X, labels, classes, rng)
    _, policies = internals.play_game(
        player.build(seed), shown, labels, turns, adversary.reacts_at()
    )
    return np.cumsum((concept(X) == labels) - policies[rounds, labels])


def linear_game(player, name, width, seed, horizons=ROUNDS):
    rng = np.random.default_rng([seed, width, player.classes])
    weights = rng.normal(size=(width, player.classes))
    offsets = 0.3 * rng.normal(size=player.classes)
    side = rng.normal(size=width)
    X = rng.normal(size=(horizons[-1], width))
    radius = np.quantile(np.linalg.norm(X, axis=1), 0.95)

    def concept(X):
        return (X @ weights + offsets).argmax(axis=1)

    found = regrets(player, name, X, X, concept, lambda X: X @ side > 0, radius, seed)
    return found[np.subtract(horizons, 1)]


def category_game(player, name, seed):
    rng = np.random.default_rng([seed, player.classes])
    rule = rng.integers(player.classes, size=CATEGORIES)
    codes = rng.integers(CATEGORIES, size=(ROUNDS[-1], 1))
    shown = np.array([f"kind{code}" for code in range(CATEGORIES)], object)[codes]

    def concept(X):
        return rule[X[:, 0]]

    rare = CATEGORIES - 1.5  # only the last category lies beyond it
    found = regrets(player, name, codes, shown, concept, lambda X: X[:, 0] % 2, rare, seed)
    return found[np.subtract(ROUNDS, 1)]


def cluster_game(player, width, seed, count=30):
    """Regret to the best plane for the centres, whose labels are coins, under 5% noise."""
    rng, rounds = np.random.default_rng([seed, width]), ROUNDS[-1]
    centres, labels = rng.normal(size=(count, width)), rng.integers(2, size=count)
    which = rng.integers(count, size=rounds)
    X = centres[which] + 0.01 * rng.normal(size=(rounds, width))
    y = labels[which] ^ (rng.random(rounds) < 0.05)
    best = sa.best_in_hindsight(sa.Halfspaces(), centres, labels, interval=True).hypothesis
    # The widest margin keeps the clusters whole.
    plane = SVC(kernel="linear", C=1e5).fit(centres, best.predict(centres))
    rival = X @ plane.coef_[0] + plane.intercept_[0] > 0
    run = player.build(seed).run(X, 1 - np.eye(2)[y] if player.bandit else y)
    return (run.expected_losses - (rival != y)).sum()


def played(game, *choices):
    """`game` for every combination of the choices, with an axis for each."""
    results = Parallel(2)(delayed(game)(*choice) for choice in itertools.product(*choices))
    return np.reshape(results, [*map(len, choices), -1])


def exponent(curve):
    return np.polyfit(np.log(ROUNDS), np.log(np.maximum(curve, 1)), 1)[0]


def verdict(curves, rates):
    """The largest share of the rate, and the largest exponent of the curves that matter."""
    shares = curves / rates
    exponents = [exponent(curve) for curve in curves[shares[:, -1] > MATTERS]]
    return f"{shares.max():.2f}" + (f" ({max(exponents):.2f})" if exponents else "")


def linear():
    games = played(linear_game, PLAYERS, ADVERSARIES, WIDTHS, range(SEEDS))
    means, rows = games.mean(axis=3), []
    for player, by_adversary, seeds in zip(PLAYERS, means, games, strict=True):
        rates = np.array([player.linear_rate(ROUNDS, width) for width in WIDTHS])
        worst = (seeds / rates[:, None]).max()
        rows.append([player, *(verdict(curves, rates) for curves in by_adversary), f"{worst:.2f}"])
    report(PAGE, "linear", ["Learner", *ADVERSARIES, "Worst single game"], rows)
    draw(means[:, :, WIDTHS.index(10)])


def draw(means):
    figure = Figure(figsize=(13, 6.5), layout="constrained")
    for axes, player, curves in zip(figure.subplots(2, 4).ravel(), PLAYERS, means, strict=True):
        axes.loglog(ROUNDS, player.linear_rate(ROUNDS, 10), "k--", label="the rate")
        for name, curve in zip(ADVERSARIES, curves, strict=True):
            axes.loglog(ROUNDS, np.where(curve >= 10, curve, np.nan), "o-", ms=3, label=name)
        axes.set(title=str(player).replace("`", ""), ylim=(10, 4e4), xlabel="rounds")
        axes.set_xticks(ROUNDS, [f"$2^{{{math.log2(n):.0f}}}$" for n in ROUNDS])
        axes.set_xticks([], minor=True)
    figure.supylabel("regret to the planted rule, 10 features")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=9)
    path = (DOCS / "figures" if WRITE else Path(tempfile.mkdtemp())) / "regret.png"
    figure.savefig(path, dpi=100)
    print("drew", path)


def long():
    players, horizons = [player for player in PLAYERS if not player.bandit], (*ROUNDS, 2**20)
    games = played(linear_game, players, ["10% noise"], WIDTHS, range(SEEDS), [horizons])
    rows = []
    for player, means in zip(players, games[:, 0, :, :, 0].mean(axis=2), strict=True):
        rates = [player.linear_rate(horizons, width) for width in WIDTHS]
        rows.append([player, *(f"{share:.2f}" for share in (means / rates)[:, -1])])
    report(PAGE, "long", ["Learner", *(f"{width} features" for width in WIDTHS)], rows)


def categories():
    players, rows = [player for player in PLAYERS if player.space == "Auto"], []
    games = played(category_game, players, ADVERSARIES, range(SEEDS))
    for player, seeds in zip(players, games, strict=True):
        rates = player.rate(ROUNDS, CATEGORIES)
        verdicts = [verdict(curve[None], rates) for curve in seeds.mean(axis=1)]
        rows.append([player, *verdicts, f"{(seeds / rates).max():.2f}"])
    report(PAGE, "categories", ["Learner", *ADVERSARIES, "Worst single game"], rows)


def clusters():
    players, widths, rows = [player for player in PLAYERS if player.classes == 2], (2, 3, 5, 10), []
    games = played(cluster_game, players, widths, range(8))
    for player, by_width in zip(players, games, strict=True):
        rates = [player.linear_rate(ROUNDS[-1], width) for width in widths]
        shares = by_width[:, :, 0] / np.array(rates)[:, None]
        rows.append([player, *(f"{seeds.max():.2f} ({(seeds > 1).sum()})" for seeds in shares)])
    report(PAGE, "clusters", ["Learner", *(f"{width} features" for width in widths)], rows)


def switch(before=200_000, after=5000):
    rows = []
    for seed in range(SEEDS):
        ids = np.random.default_rng(seed).integers(300, size=before + after)
        names, y = [f"u{one}" for one in ids], np.r_[ids[:before] % 2, ids[before:] // 2 % 2]
        old = sa.EStochAd(classes=2, seed=seed).run({"id": names}, y).expected_losses[before:].sum()
        new = sa.EStochAd(classes=2, seed=seed).run({"id": names[before:]}, y[before:])
        fresh = new.expected_losses.sum()
        rows.append([seed, f"{old:.0f}", f"{fresh:.0f}", f"{old / fresh:.2f}"])
    report(PAGE, "switch", ["Seed", "Mistakes", "A fresh learner's", "Ratio"], rows)


def certificates():
    rows = []
    for width, rounds, noise in itertools.product((1, 2, 3), (2**11, 2**15), (0.1, 0.3)):
        rng = np.random.default_rng([width, rounds])
        X = rng.normal(size=(rounds, width))
        clean = X.sum(axis=1) > 0.3
        y = clean ^ (rng.random(rounds) < noise)
        learner = sa.EStochAd(sa.Halfspaces(), seed=0)
        learner.run(X, y)
        start = time.perf_counter()
        certificate = learner.certificate()
        taken = time.perf_counter() - start
        # Any plane's loss is at least the best one's, so the true slack is no larger than this.
        found = sa.best_in_hindsight(sa.Halfspaces(), X, y, interval=True).loss
        regret = certificate.loss - min(found, (clean != y).sum())
        slack = (certificate.regret_bound - regret) / rounds
        figures = f"{regret:,.0f}", f"{certificate.regret_bound:,.0f}", f"{slack:.2%}"
        rows.append([width, f"{rounds:,}", f"{noise:.0%}", *figures, f"{1e6 * taken / rounds:.0f}"])
    header = ["Features", "Rounds", "Noise", "Regret", "Certificate", "Slack over n", "µs a row"]
    report(PAGE, "certificates", header, rows)


if __name__ == "__main__":
    main(certificates, switch, clusters, categories, long, linear)
