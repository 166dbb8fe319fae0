"""Pages beside Vowpal Wabbit's conditional contextual bandit, and the coverage of their intervals.

python benchmarks/pages.py [--write] [NAME ...]
"""

import time
import warnings

import numpy as np
import vowpalwabbit
from harness import main, report, seconds
from scipy.special import expit

import stochad as sa

PAGE = "benchmarks/recommending.md"
ITEMS, TASTES, SEEDS = 40, 3, 3
LOOKED_AT = np.array([1, 0.7, 0.5, 0.35, 0.25])
SIZE = len(LOOKED_AT)


class Site:
    """A click needs a look at the position, and a liking for the item."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self._traits = self.rng.normal(size=(ITEMS, TASTES))
        self._appeal = self.rng.normal(size=ITEMS)
        self.offer = {item: named("t", row) for item, row in enumerate(self._traits)}

    def visit(self):
        """The user's features, and the chance that they like each item."""
        user = self.rng.normal(size=TASTES)
        return named("u", user), expit(-2.5 + 0.6 * self._traits @ user + 0.5 * self._appeal)


def named(letter, values):
    return {f"{letter}{place}": value for place, value in enumerate(values.tolist())}


def words(row):
    return " ".join(f"{name}:{value:.4f}" for name, value in row.items())


class VowpalWabbit:
    def __init__(self, options, seed):
        options = f"--ccb_explore_adf -q ua {options} --random_seed {seed} --quiet"
        self._model = vowpalwabbit.Workspace(options)
        self._items = None

    def choose_page(self, x, items, size):
        # The offer never changes, so its lines are written once.
        if self._items is None:
            self._items = [f"ccb action |a i{item} {words(row)}" for item, row in items.items()]
        self._lines = [f"ccb shared |u {words(x)}", *self._items]
        slots = self._model.predict(self._lines + [f"ccb slot |s p{j}" for j in range(size)])
        return [slot[0][0] for slot in slots], [slot[0][1] for slot in slots]

    def learn_page(self, x, page, rewards, probabilities, items):
        slots = [
            f"ccb slot {item}:{-reward}:{chance} |s p{position}"
            for position, (item, reward, chance) in enumerate(
                zip(page, rewards, probabilities, strict=True)
            )
        ]
        self._model.learn(self._lines + slots)


LEARNERS = {
    "Recommender": lambda seed: sa.Recommender(seed=seed),
    "VW epsilon-greedy": lambda seed: VowpalWabbit("--epsilon 0.05", seed),
    "VW SquareCB": lambda seed: VowpalWabbit("--squarecb", seed),
}


def play(learner, seed, pages):
    """The expected clicks a page, the best possible, and the learner's microseconds a page."""
    site = Site(seed)
    earned = best = spent = 0.0
    for _ in range(pages):
        user, liking = site.visit()
        luck = site.rng.random(SIZE)
        start = time.perf_counter()
        page, probabilities = learner.choose_page(user, site.offer, SIZE)
        chances = LOOKED_AT * liking[page]
        learner.learn_page(user, page, (luck < chances) * 1.0, probabilities, site.offer)
        spent += time.perf_counter() - start
        earned += chances.sum()
        best += LOOKED_AT @ np.sort(liking)[::-1][:SIZE]
    return np.array([earned, best, 1e6 * spent]) / pages


def pages():
    results = {
        name: np.mean([play(make(seed), seed, 3000) for seed in range(SEEDS)], axis=0)
        for name, make in LEARNERS.items()
    }
    fastest = min(spent for name, (*_, spent) in results.items() if name != "Recommender")
    rows = [
        [name, f"{earned:.3f}", f"{best:.3f}", f"{spent / fastest:.2f}x"]
        for name, (earned, best, spent) in results.items()
    ]
    report(PAGE, "pages", ["Learner", "Clicks a page", "Best possible", "Time over VW's"], rows)


def page_cost():
    recommender, site = sa.Recommender(seed=0), Site(0)
    play(recommender, 0, 500)
    users = [site.visit()[0] for _ in range(500)]
    one = seconds(lambda: [recommender.choose(x, site.offer) for x in users], 5)
    page = seconds(lambda: [recommender.choose_page(x, site.offer, SIZE) for x in users], 5)
    row = [f"{1e6 * one / len(users):.0f}", f"{page / one:.2f}x"]
    report(PAGE, "page_cost", ["Microseconds a `choose`", "A page of five over that"], [row])


def page_coverage():
    """Logs are drawn from one pool of visits, on which the policy's value is known."""
    policy, site, visits = sa.Recommender(seed=1), Site(0), 20_000
    play(policy, 0, 2000)
    policy = policy.freeze(0)
    users, likings = zip(*(site.visit() for _ in range(visits)), strict=True)
    # Some visitors click far more than others, so a page's clicks are not independent.
    likings = np.array(likings) * site.rng.choice([0.2, 1], (visits, 1))

    def chances_on(pages):
        return LOOKED_AT * np.take_along_axis(likings, np.array(pages), axis=1)

    own_pages = [policy.choose_page(x, site.offer, SIZE)[0] for x in users]
    truth = chances_on(own_pages).sum(axis=1).mean()
    rows = []
    for name, taught in (("Random pages", 0), ("A recommender after 300 pages", 300)):
        logger = sa.Recommender(seed=2)
        if taught:
            play(logger, 0, taught)
        found = []
        for _ in range(200):
            chosen = site.rng.integers(visits, size=1000)
            X = [users[visit] for visit in chosen]
            drawn = [logger.choose_page(x, site.offer, SIZE) for x in X]
            shown, probabilities = map(np.array, zip(*drawn, strict=True))
            chances = LOOKED_AT * np.take_along_axis(likings[chosen], shown, axis=1)
            clicks = site.rng.random(chances.shape) < chances
            with warnings.catch_warnings(action="ignore"):
                one = sa.evaluate(policy, X, shown, clicks, probabilities, site.offer)
            found.append([one.low <= truth <= one.high, one.value, one.high - one.low])
        covered, value, width = np.mean(found, axis=0)
        rows.append([name, f"{truth:.2f}", f"{value:.2f}", f"{covered:.1%}", f"{width:.2f}"])
    header = ["Logger", "True value", "Mean estimate", "Covered", "Mean width"]
    report(PAGE, "page_coverage", header, rows)


if __name__ == "__main__":
    main(pages, page_cost, page_coverage)
