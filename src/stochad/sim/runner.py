"""`simulate`: checks a study, then shares out its replicates and gathers them."""

from __future__ import annotations

import numbers
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from stochad._base.checks import whole_number
from stochad._base.limits import DEFAULT_EXPERTS, MAX_EXPERTS
from stochad._base.progress import is_watched
from stochad._base.seeds import Seed, seed_sequence
from stochad._base.types import Indices
from stochad.data.labels import Labels
from stochad.sim import sources
from stochad.sim.adversaries import has_concept
from stochad.sim.comparator import check_reach, comparator_kind, comparison_space
from stochad.sim.fingerprint import fingerprint
from stochad.sim.game import BISECTIONS
from stochad.sim.replicate import Design
from stochad.sim.sources import Bisection, Source
from stochad.sim.store import Store
from stochad.sim.study import CONCEPT, OWN_COLUMNS, Failure, Study, study_of
from stochad.sim.workers import outcomes_of
from stochad.spaces.base import LOST_RATE
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone

MAX_ROUNDS = 10**8
MAX_REPLICATES = 10**6
MAX_TABLE_ROWS = 10**8


def simulate(
    learners: Mapping[str, Callable[..., Any]],
    inputs: Source | Bisection,
    adversary: Callable[..., Any] | None = None,
    *,
    space: Any = None,
    rounds: int,
    comparator: Any = "exact",
    metrics: Mapping[str, Callable[[Any], float]] | None = None,
    replicates: int = 20,
    seed: Seed = 0,
    n_jobs: int | None = None,
    classes: Any = None,
    checkpoints: int | Iterable[int] = 16,
    resume: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    max_experts: int = DEFAULT_EXPERTS,
) -> Study:
    """Play each learner against the adversary many times, and measure its regret.

    In a replicate every learner meets the same inputs, its own copy of the adversary, and a
    comparator for the labels that it got. A game that fails is left out of the table and listed
    in `failures`, with a warning. If all fail, the first error is raised.

    Args:
        learners: For each name, a function `seed -> learner`. One that also has a parameter
            called `inputs` is given the replicate's inputs in advance.
        inputs: A source `(n, rng) -> X`, or `Bisection()`, which needs no adversary.
        adversary: A callable `(t, x, policy, rng) -> label or loss vector`; `t` counts from 0.
            In regression it is `(t, x, prediction, rng) -> target or loss function`.
        space: What regret is measured to. In regression it is `Linear()`, `Monotone()`, `Finite`
            or your own, under the learners' loss. A rule or a concept needs none.
        rounds: The length of a game.
        comparator: "exact" is the best member of `space` in hindsight. "found" is the best that a
            quick search finds, in any dimension. "concept" is the adversary's concept in force in
            each round. A rule of your own maps a block of rows to their classes.
        metrics: For each name, a function from the `Transcript` of a game so far to a number. Each
            becomes a column of the table.
        replicates: How many independent games each learner plays.
        seed: Each replicate's seeds are spawned from it.
        n_jobs: joblib's number of workers; -1 is every core. Results do not depend on it.
        classes: The labels or their number. By default the learners' own, or else (0, 1).
        checkpoints: The rounds at which regret is measured, or how many to space evenly on a
            log scale. The last round is always among them.
        resume: A folder that keeps finished replicates, for a later call with the same settings.
        progress: Whether to show a bar. By default, on a terminal and in a notebook.
        max_experts: The largest grid to compare with, if `space` has no `best_in_hindsight`.

    Returns:
        Each learner's regret, by replicate and checkpoint.

    Raises:
        ValueError: An argument is not valid.
        GridTooLarge: Exact regret is out of reach. Where that depends on the labels, one game is
            played first, and the search is tried on it.

    Examples:
        >>> import stochad as sa
        >>> from stochad.sim import AgainstPolicy, Uniform
        >>> learners = {"EStochAd": lambda seed: sa.EStochAd(sa.Thresholds(), seed=seed)}
        >>> study = simulate(learners, Uniform(), AgainstPolicy(), space=sa.Thresholds(), rounds=99)
        >>> list(study.table)
        ['learner', 'replicate', 'round', 'regret', 'expected_regret']
    """
    rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
    replicates = whole_number("replicates", replicates, 1, MAX_REPLICATES)
    if n_jobs is not None and whole_number("n_jobs", n_jobs, -(2**16), 2**16) == 0:
        raise ValueError("n_jobs must not be 0; -1 is every core")
    _check_players(learners, inputs, adversary, rounds)
    seed = seed_sequence(seed)
    design = Design(
        dict(learners),
        inputs,
        adversary,
        comparison_space(space, comparator),
        comparator,
        None if classes is None else Labels.declared("classes", classes, "label"),
        _checkpoints(checkpoints, rounds),
        whole_number("max_experts", max_experts, 1, MAX_EXPERTS),
        seed.entropy,
        seed.spawn_key,
        isinstance(space, Linear | Monotone),
        _checked_metrics({} if metrics is None else metrics),
    )
    if comparator_kind(comparator, design.space) == CONCEPT and not has_concept(adversary):
        raise ValueError(f"comparator='concept' needs an adversary that has one, not {adversary!r}")
    if replicates * len(learners) * len(design.checkpoints) > MAX_TABLE_ROWS:
        raise ValueError(f"the table would pass {MAX_TABLE_ROWS:,} rows; ask for fewer checkpoints")
    # Each replicate checks again before its first round, when the learners' classes are known.
    cheap_to_ask = type(inputs).__module__ == sources.__name__ or rounds > 10**6
    if callable(inputs) and cheap_to_ask and not design.regression:
        sample = sources.draw(inputs, 2, np.random.default_rng(0))
        check_reach(design.space, comparator, sample, rounds, len(design.classes or (0, 1)))
    store = None if resume is None else Store(resume, fingerprint(design), design.shape)
    return _gather(design, replicates, n_jobs, store, progress)


def _check_players(learners: Any, inputs: Any, adversary: Any, rounds: int) -> None:
    if not isinstance(learners, Mapping) or not learners:
        raise ValueError("learners must be a dict of names and functions `seed -> learner`")
    for name, factory in learners.items():
        if not isinstance(name, str):
            raise ValueError(f"a learner's name must be text, not {name!r}")
        if not callable(factory):
            raise ValueError(f"learner {name!r} must be a function, as in `lambda seed: learner`")
    if isinstance(inputs, Bisection):
        if adversary is not None:
            raise ValueError("Bisection sets the labels too, so it takes no adversary")
        if rounds > BISECTIONS:
            raise ValueError(f"doubles allow Bisection {BISECTIONS} rounds, not {rounds:,}")
        return
    sources.check_source("inputs", inputs)
    if isinstance(adversary, Bisection):
        raise ValueError("Bisection chooses the inputs too; pass it as inputs=, with no adversary")
    if not callable(adversary) or isinstance(adversary, type):
        raise ValueError(
            "adversary must be a callable (t, x, policy, rng), such as FairCoins(), "
            f"not {adversary!r}"
        )


def _checked_metrics(metrics: Any) -> dict[str, Callable[[Any], float]]:
    if not isinstance(metrics, Mapping) or not all(map(callable, metrics.values())):
        raise ValueError("metrics must be a dict of names and functions `transcript -> number`")
    for name in metrics:
        if not isinstance(name, str) or name in OWN_COLUMNS:
            raise ValueError(f"a metric's name must be text, and no column's already: {name!r}")
    return dict(metrics)


def _checkpoints(wanted: Any, rounds: int) -> Indices:
    if isinstance(wanted, numbers.Integral) or not isinstance(wanted, Iterable):
        count = whole_number("checkpoints", wanted, 1, MAX_REPLICATES)
        chosen = np.geomspace(rounds, 10 if rounds >= 100 else 1, count).round().tolist()
    else:
        chosen = [whole_number("a checkpoint", entry, 1, rounds) for entry in wanted]
    return np.unique(np.array([*chosen, rounds], dtype=np.int64))


def _gather(
    design: Design, replicates: int, n_jobs: int | None, store: Store | None, progress: bool | None
) -> Study:
    from tqdm import tqdm

    figures = np.full((replicates, *design.shape), np.nan)
    pending = []
    for replicate in range(replicates):
        saved = None if store is None else store.read(replicate)
        if saved is not None:
            figures[replicate] = saved
        else:
            pending.append(replicate)
    if progress is None:
        progress = is_watched()
    failures = []
    done = replicates - len(pending)
    thinned = set[str]()
    with (
        tqdm(total=replicates, initial=done, unit=" replicates", disable=not progress) as bar,
        closing(outcomes_of(design, pending, n_jobs)) as outcomes,
    ):
        for outcome in outcomes:
            if outcome.refusal is not None:
                raise outcome.refusal
            figures[outcome.replicate] = outcome.figures
            failures += [Failure(name, outcome.replicate, e) for name, e in outcome.errors.items()]
            if store is not None and not outcome.errors:
                store.write(outcome.replicate, outcome.figures)
            thinned |= outcome.thinned
            bar.update()

    names = list(design.learners)
    failures.sort(key=lambda failure: (failure.replicate, names.index(failure.learner)))
    if len(failures) == replicates * len(names):
        raise failures[0].error
    if failures:
        message = f"{len(failures)} game(s) failed and are left out; the first: {failures[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    if thinned:
        warnings.warn(
            f"a budget thinned the grids of {', '.join(map(repr, sorted(thinned)))} and "
            f"{LOST_RATE}, so regret may grow faster than sqrt(n); see guarantee()",
            RuntimeWarning,
            stacklevel=3,
        )
    comparator = comparator_kind(design.comparator, design.space)
    metrics = list(design.metrics)
    return study_of(names, design.checkpoints, figures, comparator, failures, metrics)
