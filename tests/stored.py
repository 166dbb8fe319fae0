"""The things of which `fixtures/` keeps files, and the questions that are put to each.

`python tests/stored.py` adds the files that the current format lacks. Run it for a release.
"""

import contextlib
import io
import json
import pickle
import shutil
import tempfile
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path

import numpy as np
from cases import CASES, always_zero, finite, first_feature, first_is_high, spread

import stochad as sa
from stochad import baselines, games, sim
from stochad.checkpoint.file import VERSION, version_of
from stochad.cli import main
from stochad.compat import coba, river, sklearn

FIXTURES = Path(__file__).resolve().parent / "fixtures"
MORE = 12  # rounds played after loading


@dataclass
class Saved:
    """A learner that is saved after `rounds` rounds of `stream(rows)`, the arguments of `run`."""

    make: object
    stream: object
    supplied: dict = field(default_factory=dict)
    rounds: int = 40

    def trained(self):
        learner = self.make()
        learner.run(*(part[: self.rounds] for part in self.stream(self.rounds + MORE)))
        return learner

    def rest(self):
        return [part[self.rounds :] for part in self.stream(self.rounds + MORE)]

    def answers(self, learner):
        """What it says before it learns anything more."""
        found = {"rounds": learner.rounds}
        for name in ("weights", "classes", "actions", "columns"):
            if hasattr(learner, name):
                found[name] = getattr(learner, name)
        for name in ("policy", "predict_proba", "predict", "choose"):
            if hasattr(learner, name):
                found[name] = [getattr(learner, name)(x) for x in self.rest()[0]]
        if getattr(learner, "quantiles", None):
            found["quantiles"] = learner.predict_quantiles(self.rest()[0])
        if hasattr(learner, "leaders"):
            found["leaders"] = learner.leaders(3)
        return plain(found)

    def going_on(self, learner):
        run = learner.run(*self.rest())
        return [*run.expected_losses.tolist(), *getattr(run, "losses", np.empty(0)).tolist()]


def words(rows):
    X = [{"word": "abc"[t % 3], "size": t % 7 or None} for t in range(rows)]
    return X, [row["word"] for row in X]


def advice(rows):
    return (spread(rows, 4) > 0.5).astype(int), spread(rows, 2)


def planted_line(rows):
    X = spread(rows, 3)
    return X[:, :2], (X[:, 0] > X[:, 1]) ^ (X[:, 2] < 0.05)


def chequers(rows):
    """No stump fits these labels, so Auto rests its cold lane."""
    X = spread(rows, 3)
    table = [{"a": a, "b": b, "shop": "nsew"[int(4 * c)]} for a, b, c in X.tolist()]
    return table, (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)


LEARNERS = {
    **{name: Saved(case.make, case.stream, case.supplied) for name, case in CASES.items()},
    "auto-text": Saved(lambda: sa.EStochAd(seed=1), words),
    "hedge": Saved(lambda: sa.Hedge(4, prior=[1, 2, 3, 4], share=0.01), lambda n: [spread(n, 4)]),
    "exp4": Saved(lambda: sa.Exp4(4, 2, seed=1), advice),
    "long-halfspaces": Saved(
        lambda: sa.EStochAd(sa.Halfspaces(), seed=1, max_experts=12_000, history=128, eta=0.5),
        planted_line,
        rounds=5000,
    ),
    "long-gaussian": Saved(
        lambda: sa.EStochAd(sa.Halfspaces("gaussian"), seed=1, history=200),
        planted_line,
        rounds=400,
    ),
    "plane": Saved(lambda: sa.EStochAd(sa.Halfspaces(), seed=1), planted_line),
    "plane-warm": Saved(lambda: sa.EStochAd(sa.Halfspaces(), seed=1, warm=True), planted_line),
    "plane-paper": Saved(lambda: sa.EStochAd.paper(sa.Halfspaces(), seed=1), planted_line),
    "auto-warm": Saved(lambda: sa.EStochAd(seed=1, warm=True, history=16), chequers),
    "long-auto": Saved(lambda: sa.EStochAd(seed=1, history=256), chequers, rounds=1500),
    "long-bandit-auto": Saved(
        lambda: sa.BanditEStochAd(seed=1, history=64),
        CASES["bandit-warm"].stream,
        rounds=1200,
    ),
    "long-regress-auto": Saved(
        lambda: sa.EStochAdRegressor(seed=1, history=32), CASES["regress-auto"].stream, rounds=600
    ),
    "regress-auto-quantiles": Saved(
        lambda: sa.EStochAdRegressor(seed=1, history=32, quantiles=(0.1, 0.9)),
        CASES["regress-auto"].stream,
        rounds=200,
    ),
    "stumps-tracking": Saved(
        lambda: sa.EStochAd(sa.Stumps(), seed=1, tracking=True), planted_line, rounds=300
    ),
}
# These learn by the newest rules, so their later rounds are not pinned.
MIXES = {name for name in LEARNERS if "auto" in name or "gaussian" in name} | {"command-auto"}
MIXES.add("stumps-tracking")
PLANES = {"halfspaces", "bandit-halfspaces", "plane", "plane-warm"}  # plain grids in format 1
PICKLED_LEARNERS = ["halfspaces", "auto-text", "bandit-warm", "experts", "finite", "exp4", "hedge"]
PICKLED_LEARNERS += ["regress-finite"]

X, Y = planted_line(52)
LINE, NAMED = X[:, :1], {"a": X[:, 0], "b": X[:, 1]}


def above_half(X):
    return X[:, 0] > 0.5


def stumps_learner(seed):
    return sa.EStochAd(sa.Stumps(), seed=seed)


def caught(call):
    try:
        call()
    except ValueError as error:
        return error
    raise AssertionError("the call did not fail")


def stepped(learner, rows=range(40)):
    """`learner` after these rows, by whichever step calls it has."""
    for x, y in zip(X[rows].tolist(), Y[rows].astype(int).tolist(), strict=True):
        if hasattr(learner, "learn_one"):
            learner.learn_one({"b": x[1], "a": x[0]}, y)
        elif hasattr(learner, "partial_fit"):
            learner.partial_fit([x], [y], *[[0, 1]] * hasattr(learner, "draw"))
        elif hasattr(learner, "score"):
            action, probability = learner.predict(x, [0, 1])
            learner.learn(x, action, float(action == y), probability)
        elif hasattr(learner, "choose"):
            action, probability = learner.choose(x)
            learner.learn(x, action, float(action != y), probability)
        else:
            learner.learn(x, y)
    return learner


def after_more_steps(learner):
    learner, rows = stepped(learner, range(40, 52)), X[:4].tolist()
    if hasattr(learner, "predict_proba_one"):
        # What is pinned is the grid's policy. The forecast is calibrated by the newest rules.
        policies = np.array([learner.learner.policy({"a": a, "b": b}) for a, b in rows])
        return [{False: low, True: high} for low, high in policies]
    if hasattr(learner, "draw"):
        return np.array([learner.learner_.policy(x) for x in rows])
    if hasattr(learner, "learn_one"):
        return [learner.predict_one({"a": a, "b": b}) for a, b in rows]
    if hasattr(learner, "partial_fit"):
        return learner.predict(rows)
    if hasattr(learner, "score"):
        return [learner.score(x, [0, 1], 1) for x in rows]
    return [learner.policy(x) for x in rows]


OFFER = {"boots": {"price": 80.5}, "hat": {"price": 15.5, "words": "a warm hat"}}


def recommender():
    learner = sa.Recommender(seed=1)
    for x, y in zip(X, Y, strict=True):
        item, probability = learner.choose(x, OFFER)
        learner.learn(x, item, y == (item == "hat"), probability, OFFER)
    return learner, learner.freeze(seed=1)


def pages():
    learner = sa.Recommender(seed=1)
    for x, y in zip(X, Y, strict=True):
        page, probabilities = learner.choose_page(x, OFFER, 2)
        learner.learn_page(x, page, [y == (item == "hat") for item in page], probabilities, OFFER)
    return learner, learner.freeze(seed=1)


def waiting():
    learner = LEARNERS["long-auto"].trained()
    learner.decide_many(chequers(3)[0], ["first", "second", "third"])
    return learner


def after_an_outcome(learner):
    before = learner.pending
    learner.learn_outcomes(["second"], [True])
    return [before, learner.pending, learner.rounds]


def study():
    learners = {"stumps": stumps_learner}
    found = sim.simulate(
        learners, sim.Uniform(), sim.FairCoins(), space=sa.Stumps(), rounds=30, replicates=2
    )
    # A real failure would hold a traceback, with the paths of the machine that made it.
    return replace(found, failures=(sim.study.Failure("stumps", 2, ValueError("it broke")),))


def public_fields(value):
    return {f.name: getattr(value, f.name) for f in fields(value) if not f.name.startswith("_")}


def hindsight(space, table, y=Y):
    return (
        lambda: sa.best_in_hindsight(space, table, y),
        lambda best: [best.loss, best.lower_bound, best.hypothesis.predict(table)],
    )


def grid(space, table):
    return lambda: space.grid(table[:5]), lambda found: [found.size, found.predict(table[:8])]


def result(name):
    saved = LEARNERS[name]
    return lambda: saved.trained().run(*saved.rest()), public_fields


def in_service(name, folder=None):
    """A learner, its frozen model and a decision that waits. `folder` holds an older learner."""
    saved = LEARNERS[name]
    rows = saved.rest()[0]

    def make():
        learner = sa.load(FIXTURES / folder / f"{name}.stochad") if folder else saved.trained()
        decision = learner.decide(rows[0]) if hasattr(learner, "decide") else None
        return learner, learner.freeze(seed=1), decision

    def ask(found):
        calls = [name for name in ("policy", "predict_proba", "predict") if hasattr(found[0], name)]
        return [[getattr(model, call)(x) for x in rows] for model in found[:2] for call in calls]

    return make, ask


IN_SERVICE = ["auto-warm", "bandit-gaussian", "bandit-halfspaces", "gaussian", "intervals", "plane"]
IN_SERVICE += ["plane-warm", "regress-linear", "stumps-warm"]
FROM_VERSION_1 = ["auto-text", "bandit-auto", "regress-auto"]


def steps(make):
    return lambda: stepped(make()), after_more_steps


SPACES = [sa.Auto(), sa.Thresholds(True), sa.Intervals(2), sa.Stumps(), sa.Halfspaces(), finite()]
SPACES += [sa.Linear(), sa.Monotone()]
SOURCES = [sim.Uniform(2), sim.Gaussian(), sim.Lattice(), sim.Resample(X), sim.Smoothed()]
SOURCES += [sim.Drifting(sim.Uniform())]
ADVERSARIES = [sim.NoisyConcept(above_half), sim.SwitchingConcepts([above_half], 3)]
ADVERSARIES += [sim.FairCoins(), sim.AgainstPolicy(above_half, 0.5), sim.AgainstLeader()]
ADVERSARIES += [sim.FarOutliers(above_half, 0.5), sim.EpochAttack(above_half)]
RULES = [always_zero, first_is_high]

# For each name, how to make the object and what to ask of it.
OBJECTS = {
    "spaces": (lambda: SPACES, lambda spaces: [type(space).__name__ for space in spaces]),
    "sources": (
        lambda: [*SOURCES, sim.Bisection()],
        lambda sources: [source(3, np.random.default_rng(0)).shape for source in sources[:-1]],
    ),
    "adversaries": (
        lambda: ADVERSARIES,
        lambda found: [one(0, [0.7], [0.4, 0.6], np.random.default_rng(0)) for one in found],
    ),
    "errors": (
        lambda: [
            caught(lambda: sa.EStochAd(sa.Stumps()).run([[0], [np.nan]], [0, 1])),
            caught(lambda: sa.EStochAd.paper(sa.Halfspaces(), max_experts=9, known_inputs=X)),
        ],
        lambda errors: [[type(error).__name__, str(error)] for error in errors],
    ),
    "grid-thresholds": grid(sa.Thresholds(), LINE),
    "grid-intervals": grid(sa.Intervals(1), LINE),
    "grid-halfspaces": grid(sa.Halfspaces(), X),
    "grid-finite": grid(finite(), X),
    "best-stump": hindsight(sa.Stumps(), NAMED),
    "best-halfspace": hindsight(sa.Halfspaces(), X),
    "best-function": hindsight(finite(), X),
    "best-linear": hindsight(sa.Linear(), X, X[:, 0] ** 2),
    "best-monotone": hindsight(sa.Monotone(), LINE, X[:, 0] + Y),
    "best-real-function": (
        lambda: sa.best_in_hindsight(sa.Finite([first_feature]), X, X[:, 1], loss="squared"),
        lambda best: [best.loss, best.hypothesis.predict(X)],
    ),
    "run": result("intervals"),
    "bandit-run": result("bandit-warm"),
    "regression-run": result("regress-linear"),
    "hedge-run": result("hedge"),
    "certificate": (lambda: LEARNERS["intervals"].trained().certificate(), str),
    "frozen": (
        lambda: LEARNERS["long-auto"].trained().freeze(seed=1),
        lambda model: model.predict_proba_many(chequers(12)[0]),
    ),
    "recommender": (
        recommender,
        lambda found: [[one.policy(X[0], OFFER), one.choose(X[1], OFFER)] for one in found],
    ),
    "pages": (
        pages,
        lambda found: [[one.scores(X[0], OFFER), one.choose_page(X[1], OFFER, 2)] for one in found],
    ),
    "waiting": (waiting, after_an_outcome),
    "estimate": (lambda: sa.evaluate(always_zero, X, Y * 0, X[:, 0], [1.0] * 52, alpha=0.5), str),
    "decision": (
        lambda: (learner := LEARNERS["stumps-warm"].trained(), learner.decide(X[0])),
        lambda pair: [pair[0].learn(X[0], 1, decision=pair[1]), pair[0].policy(X[1])],
    ),
    **{f"serving-{name}": in_service(name) for name in IN_SERVICE},
    **{f"serving-older-{name}": in_service(name, "v1") for name in FROM_VERSION_1},
    "study": (study, lambda found: [found.table, found.summary(), list(map(str, found.failures))]),
    "equilibrium": (lambda: games.solve([[0.9, 0.2], [0.3, 0.6]]), public_fields),
    "match": (
        lambda: games.play([[0.9, 0.2], [0.3, 0.6]], 30, seed=0),
        lambda match: [match.value, match.average, match.gaps, match.players[0].policy([0])],
    ),
    "agnostic-online": steps(lambda: baselines.AgnosticOnline(sa.Finite(RULES), X, 60, seed=1)),
    "banditron": steps(lambda: baselines.Banditron(seed=1)),
    "bbq": steps(lambda: baselines.BBQ(seed=1)),
    "epoch-greedy": steps(lambda: baselines.EpochGreedy(sa.Stumps(), seed=1)),
    "erm": steps(lambda: baselines.OnlineERM(sa.Halfspaces(), seed=1)),
    "ewf": steps(lambda: baselines.EWF(sa.Stumps().grid(X[:5]), seed=1)),
    "baseline-exp4": steps(lambda: baselines.Exp4(RULES, seed=1)),
    "kakade-kalai": steps(lambda: baselines.KakadeKalai(sa.Stumps(), X, seed=1)),
    "perceptron": steps(lambda: baselines.Perceptron(seed=1)),
    "perturbed-leader": steps(lambda: baselines.GaussianPerturbedLeader(finite(), seed=1)),
    "river-classifier": steps(lambda: river.Classifier(sa.Stumps(), seed=1)),
    "river-regressor": steps(lambda: river.Regressor(sa.Linear(), seed=1)),
    "sklearn-classifier": steps(lambda: sklearn.Classifier(sa.Stumps(), random_state=1)),
    "sklearn-regressor": steps(lambda: sklearn.Regressor(sa.Linear(), random_state=1)),
    "coba": steps(lambda: coba.Learner(sa.Stumps())),
}

# For each name, the options of a `stochad run` that stopped after 300 rows.
COMMANDS = {"command-auto": "--history 64", "command-stumps": "--space stumps --ignore shop"}


def write_rows(rows):
    lines = [
        f"{x['a']:.6f};{x['b']:.6f};{x['shop']};{y}\n" for x, y in zip(*chequers(rows), strict=True)
    ]
    Path("rows.csv").write_text("a;b;shop;label\n" + "".join(lines))


def printed(command):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(command.split()) == 0
    return out.getvalue()


def command_answers(name):
    """In a folder that holds the checkpoint as `model`: its scores, and its run on more rows."""
    write_rows(MORE)
    printed("predict model rows.csv --predictions scores.csv")
    scores = [line.split(",") for line in Path("scores.csv").read_text().splitlines()[1:]]
    write_rows(300 + MORE)
    # From format 3, only a model that was given a seed repeats its draws.
    seed = "--seed 1" if version_of(Path("model").read_bytes()) >= 3 else ""
    facts = json.loads(printed(f"run rows.csv --json {seed} --checkpoint model {COMMANDS[name]}"))
    return {
        "scores": [[*line[:3], *map(float, line[3:])] for line in scores],
        "resumed": {key: facts[key] for key in ("resumed_at", "rounds", "features", "classes")},
        "mean_expected_loss": facts["mean_expected_loss"],
    }


def plain(value):
    """`value` as JSON would give it back."""
    if is_dataclass(value):
        value = public_fields(value)
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def add_missing_files(folder):
    def add(name, content):
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            made = content()
            path.write_bytes(made if isinstance(made, bytes) else f"{json.dumps(made)}\n".encode())

    def checkpoint(saved):
        saved.trained().save("model")
        return Path("model").read_bytes()

    def command(name):
        Path("model").unlink(missing_ok=True)
        write_rows(300)
        printed(f"run rows.csv --seed 1 --checkpoint model {COMMANDS[name]}")
        return Path("model").read_bytes()

    for name, saved in LEARNERS.items():
        add(f"{name}.stochad", lambda saved=saved: checkpoint(saved))
        if name in PICKLED_LEARNERS:
            add(f"{name}.pkl", lambda saved=saved: pickle.dumps(saved.trained()))
        questions = {"answers.json": saved.answers}
        if name not in MIXES | PLANES:
            questions["json"] = saved.going_on
        for suffix, ask in questions.items():
            learner = sa.load(folder / f"{name}.stochad", **saved.supplied)
            add(f"{name}.{suffix}", lambda ask=ask, learner=learner: ask(learner))
    for name, (make, ask) in OBJECTS.items():
        add(f"objects/{name}.pkl", lambda make=make: pickle.dumps(make()))
        loaded = pickle.loads((folder / f"objects/{name}.pkl").read_bytes())
        add(f"objects/{name}.json", lambda ask=ask, loaded=loaded: plain(ask(loaded)))
    for name in COMMANDS:
        add(f"commands/{name}.stochad", lambda name=name: command(name))
        shutil.copy(folder / f"commands/{name}.stochad", "model")
        add(f"commands/{name}.json", lambda name=name: command_answers(name))


if __name__ == "__main__":
    import stored  # so that pickles name this module's functions as the tests will find them

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        stored.add_missing_files(FIXTURES / f"v{VERSION}")
