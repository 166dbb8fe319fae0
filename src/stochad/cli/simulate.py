"""`stochad simulate`: a study of built-in learners, sources and adversaries."""

from __future__ import annotations

import argparse
import warnings
from typing import Any

import stochad as sa
from stochad._base.figures import require_matplotlib
from stochad._base.limits import MAX_CLASSES
from stochad.cli.options import add_overwrite, count, words
from stochad.cli.outputs import Outputs, check_outputs, holds_a_figure, holds_a_study, summarising
from stochad.cli.terminal import UsageError, say
from stochad.spaces.halfspaces import METHODS

SPACES = ("thresholds", "intervals", "stumps", "halfspaces")
LEARNERS = (
    *("estochad", "paper", "warm", "tracking", "auto", "bandit"),
    *("erm", "perceptron", "bbq", "banditron"),
)
INPUTS = ("uniform", "gaussian", "lattice", "clusters", "smoothed", "drifting", "bisection")
ADVERSARIES = (
    *("noisy", "switching", "coins", "policy", "leader", "outliers", "epochs"),
    *("flatterer", "turncoat", "ambush", "herder"),
)
_FIGURES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the game").add_argument
    add("--learners", type=words, default=["estochad"], metavar="NAME,...",
        help=f"{', '.join(LEARNERS)} (default: estochad)")  # fmt: skip
    for option, names in (("space", SPACES), ("inputs", INPUTS), ("adversary", ADVERSARIES)):
        add(f"--{option}", type=str.lower, choices=names, metavar="NAME",
            help=f"{', '.join(names)} (default: {names[0]})")  # fmt: skip
    add("--method", choices=METHODS, help="for --space halfspaces (default: auto)")
    add("--dimension", type=count, metavar="N", help="default: 2 for stumps and halfspaces, else 1")
    add("--classes", type=count, default=2, metavar="N", help="default: 2")
    add("--noise", type=float, metavar="P", help="for noisy and switching labels (default: 0.1)")
    add("--rounds", type=count, metavar="N", help="default: 2000, or 50 for bisection")

    add = parser.add_argument_group("the study").add_argument
    add("--comparator", choices=["exact", "found", "concept"], default="exact",
        help="found is a quick search in any dimension; concept is the one in force")  # fmt: skip
    add("--replicates", type=count, default=20, metavar="N", help="default: 20")
    add("--seed", type=count, default=0, metavar="N", help="default: 0")
    add("--jobs", type=int, default=1, metavar="N", help="worker processes; -1 is every core")
    add("--resume", metavar="FOLDER", help="keep finished replicates here, and use them again")
    add("--table", default="study.csv", metavar="FILE", help="default: study.csv")
    add("--plot", default="study.png", metavar="FILE", help="png, svg or pdf (default: study.png)")
    add("--no-plot", dest="plot", action="store_const", const=None, help="draw no figure")
    add_overwrite(add)


def main(args: argparse.Namespace) -> int:
    from stochad.sim import plots, runner, simulate
    from stochad.sim.study import csv_of

    if args.plot is not None:
        if not args.plot.lower().endswith(_FIGURES):
            raise UsageError(f"the name given to --plot must end in {', '.join(_FIGURES)}")
        try:
            require_matplotlib()
        except ImportError as error:
            raise UsageError(f"{error}, or pass --no-plot") from None
    if args.table == "-":
        raise UsageError("--table needs the name of a file")
    check_outputs({"--table": args.table, "--plot": args.plot}, [])
    outputs = Outputs(args.overwrite)
    outputs.claim("--table", args.table, holds_a_study)
    outputs.claim("--plot", args.plot, holds_a_figure)

    if args.method and args.space != "halfspaces":
        raise UsageError("--method needs --space halfspaces")
    if args.method:
        space = sa.Halfspaces(args.method)
    else:
        space = getattr(sa, (args.space or SPACES[0]).title())()
    rounds = args.rounds
    if rounds is None:
        rounds = 50 if args.inputs == "bisection" else 2000
    limits = {"rounds": (rounds, 1, runner.MAX_ROUNDS), "classes": (args.classes, 2, MAX_CLASSES)}
    limits["replicates"] = args.replicates, 1, runner.MAX_REPLICATES
    for name, (value, least, most) in limits.items():
        if not least <= value <= most:
            raise UsageError(f"--{name} must be from {least} to {most:,}, not {value:,}")
    if not 0 < abs(args.jobs) <= 2**16:
        raise UsageError("--jobs must be a number of processes, or -1 for every core")
    learners = _learners(args.learners, space, args.classes)
    inputs, adversary = _opponents(args, rounds)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"\d+ game\(s\) failed")  # reported below
        study = simulate(
            learners,
            inputs,
            adversary,
            space=space,
            rounds=rounds,
            comparator=args.comparator,
            replicates=args.replicates,
            seed=args.seed,
            n_jobs=args.jobs,
            classes=args.classes,
            resume=args.resume,
        )
    with outputs:
        draft = outputs.draft(args.table)
        with draft.blamed():
            draft.file.write(csv_of(study).encode())
        if args.plot is not None:
            labels = "" if adversary is None else f", {type(adversary).__name__}"
            title = f"{type(space).__name__}, {type(inputs).__name__} inputs{labels}"
            outputs.save_figure(plots.plot_regret(study, title=title), args.plot, dpi=150)
        with summarising():
            print(study)
    say(f"wrote {' and '.join(filter(None, (args.table, args.plot)))}")
    if study.failures:
        raise ValueError(f"some games failed and are left out; the first: {study.failures[0]}")
    return 0


def _learners(names: list[str], space: Any, classes: int) -> dict[str, Any]:
    from stochad import baselines

    factories = {
        "estochad": lambda seed: sa.EStochAd(space, classes, seed=seed),
        "paper": lambda seed: sa.EStochAd.paper(space, classes, seed=seed),
        "warm": lambda seed: sa.EStochAd(space, classes, seed=seed, warm=True),
        "tracking": lambda seed: sa.EStochAd(space, classes, seed=seed, tracking=True),
        "auto": lambda seed: sa.EStochAd(sa.Auto(), classes, seed=seed),
        "bandit": lambda seed: sa.BanditEStochAd(space, classes, seed=seed),
        "erm": lambda seed: baselines.OnlineERM(space, classes, seed=seed),
        "perceptron": lambda seed: baselines.Perceptron(classes, seed=seed),
        "bbq": lambda seed: baselines.BBQ(classes, seed=seed),
        "banditron": lambda seed: baselines.Banditron(classes, seed=seed),
    }
    chosen = [name.lower() for name in names] or [""]
    for name in chosen:
        if name not in factories:
            raise UsageError(f"unknown learner {name!r}; choose from {', '.join(LEARNERS)}")
        try:
            factories[name](0)
        except ValueError as error:
            raise UsageError(f"the learner {name} cannot play this game: {error}") from None
    return {name: factories[name] for name in chosen}


def _opponents(args: argparse.Namespace, rounds: int) -> tuple[Any, Any]:
    """The source and the adversary. The concept cuts through the middle of the inputs."""
    from stochad import sim

    if args.noise is not None and args.adversary not in (None, "noisy", "switching"):
        raise UsageError("--noise is for --adversary noisy or switching")
    if args.inputs == "bisection":
        if (args.adversary, args.noise) != (None, None) or args.dimension not in (None, 1):
            raise UsageError("--inputs bisection has one feature, and sets the labels itself")
        return sim.Bisection(), None
    width = args.dimension
    if width is None:
        width = 2 if args.space in ("stumps", "halfspaces") else 1
    if not 1 <= width <= 10_000:
        raise UsageError("--dimension must lie between 1 and 10,000")
    source = {
        "uniform": sim.Uniform(width),
        "gaussian": sim.Gaussian(width, 0.5, 0.25),
        "lattice": sim.Lattice(width, 10),
        "clusters": sim.Clusters(width, 30, 0.01),
        "smoothed": sim.Smoothed(width),
        "drifting": sim.Drifting(sim.Uniform(width, -0.5, 0.5)),
    }[args.inputs or INPUTS[0]]
    used = width if args.space == "halfspaces" else 1
    middle, radius = {"lattice": (4.5, 8.0), "clusters": (0.0, 1.6)}.get(args.inputs, (0.5, 0.9))

    def concept(X: Any) -> Any:
        return X[:, :used].mean(axis=1) > middle

    noise = 0.1 if args.noise is None else args.noise
    period = max(1, rounds // 3)
    return source, {
        "noisy": sim.NoisyConcept(concept, noise),
        "switching": sim.SwitchingConcepts([concept, lambda X: ~concept(X)], period, noise),
        "coins": sim.FairCoins(),
        "policy": sim.AgainstPolicy(),
        "leader": sim.AgainstLeader(),
        "outliers": sim.FarOutliers(concept, radius * (width + 1) ** 0.5 / 2**0.5),
        "epochs": sim.EpochAttack(concept),
        "flatterer": sim.Flatterer(concept),
        "turncoat": sim.Turncoat(concept, honest=period),
        "ambush": sim.Ambush(concept, region=lambda X: X[:, -1] > middle),
        "herder": sim.Herder(concept),
    }[args.adversary or ADVERSARIES[0]]
