"""One replicate of a study: the work that a worker is sent."""

from __future__ import annotations

import copy
import inspect
import pickle
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SeedSequence, default_rng

from stochad._base.checks import finite_number
from stochad._base.types import Floats, Indices
from stochad._core.base.losses import TargetLoss
from stochad.data.labels import Labels
from stochad.learners import internals
from stochad.learners.base import Learner
from stochad.learners.classifier import EStochAd
from stochad.learners.regressor import EStochAdRegressor
from stochad.sim import regression
from stochad.sim.adversaries import concept_labels
from stochad.sim.comparator import Comparator, check_reach, comparator_kind
from stochad.sim.game import bisect, play
from stochad.sim.players import declared_classes
from stochad.sim.sources import Bisection, Source, draw
from stochad.sim.study import CONCEPT, EXPECTED, FIRST_METRIC, IN_SPACE, REALISED, RULE, SECONDS
from stochad.spaces.base import LOST_RATE
from stochad.spaces.custom import CustomSpace
from stochad.spaces.finite import Finite
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone

_REGRESSION_SPACES = (Linear, Monotone, Finite, CustomSpace, type(None))


@dataclass(frozen=True)
class Design:
    """All that a replicate's result depends on, apart from its number."""

    learners: dict[str, Callable[..., Any]]
    inputs: Source | Bisection
    adversary: Any
    space: Any
    comparator: Any
    classes: Labels | None
    checkpoints: Indices
    max_experts: int
    entropy: Any
    spawn_key: tuple[int, ...]
    regression: bool
    metrics: dict[str, Callable[[Any], float]]

    @property
    def rounds(self) -> int:
        return int(self.checkpoints[-1])

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of a replicate's figures: learners, the rows that `study` names, checkpoints."""
        return len(self.learners), FIRST_METRIC + len(self.metrics), len(self.checkpoints)


class Outcome(NamedTuple):
    replicate: int
    figures: Floats  # NaN for a learner that failed
    errors: dict[str, Exception]
    thinned: set[str]  # the learners whose budget cost them their rate
    refusal: Exception | None = None  # a fault in the design, which stops the study


def failed(design: Design, replicate: int, error: Exception) -> Outcome:
    errors = dict.fromkeys(design.learners, _portable(error))
    return Outcome(replicate, np.full(design.shape, np.nan), errors, set())


def play_replicate(design: Design, replicate: int) -> Outcome:
    # This is child number `replicate` of the study's seed, without spawning the ones before it.
    seeds = SeedSequence(design.entropy, spawn_key=(*design.spawn_key, replicate))
    for_inputs, for_adversary, for_learner, for_draws = seeds.spawn(4)
    X = None
    try:
        if not isinstance(design.inputs, Bisection):
            X = draw(design.inputs, design.rounds, default_rng(for_inputs)).copy()
    except Exception as error:
        return failed(design, replicate, error)

    outcome = Outcome(replicate, np.full(design.shape, np.nan), {}, set())
    learners = {}
    for name, factory in design.learners.items():
        try:
            learners[name] = _make(factory, int(for_learner.generate_state(1)[0]), X)
        except Exception as error:
            outcome.errors[name] = _portable(error)
    if design.regression or any(isinstance(one, EStochAdRegressor) for one in learners.values()):
        return _play_regression(design, outcome, learners, X, for_adversary)
    return _play_classes(design, outcome, learners, X, for_adversary, for_draws)


def _play_classes(
    design: Design,
    outcome: Outcome,
    learners: dict[str, Any],
    X: Any,
    for_adversary: SeedSequence,
    for_draws: SeedSequence,
) -> Outcome:
    try:
        classes = _common_classes(design, learners)
        sample = np.zeros((1, 1)) if X is None else X
        check_reach(design.space, design.comparator, sample, design.rounds, len(classes))
    except ValueError as error:
        return outcome._replace(refusal=error)
    against = design.space, design.comparator, design.adversary
    comparator = Comparator(*against, classes, design.checkpoints, design.max_experts)
    for name, figures in zip(design.learners, outcome.figures, strict=True):
        if name not in learners:
            continue
        learner = learners.pop(name)  # so that it is freed after its game
        draws = default_rng(for_draws)
        try:
            if isinstance(learner, EStochAd):
                internals.declare_classes(learner, classes)
            began = time.perf_counter()
            if X is None:
                game = bisect(learner, design.rounds, classes, draws)
            else:
                rng = default_rng(for_adversary)
                game = play(learner, X, design.adversary, classes, rng, draws)
            seconds = time.perf_counter() - began
            least = comparator.least_losses(game.inputs, game.losses)
            paid = game.realised(), game.expected()
            figures[:] = _figures(design, game, paid, least, seconds, comparator.is_in_space)
            if _is_thinned(learner):
                outcome.thinned.add(name)
        except Exception as error:
            if comparator.refusal is not None:
                return outcome._replace(refusal=comparator.refusal)
            outcome.errors[name] = _portable(error)
    return outcome


def _play_regression(
    design: Design, outcome: Outcome, learners: dict[str, Any], X: Any, seeds: SeedSequence
) -> Outcome:
    regressors = [one for one in learners.values() if isinstance(one, EStochAdRegressor)]
    losses = set(map(internals.named_loss, regressors))
    try:
        if X is None or not isinstance(design.space, _REGRESSION_SPACES):
            raise ValueError(
                "regression needs a source of inputs, and Linear, Monotone, Finite or your own"
            )
        if len(losses) > 1 or any(kind == "custom" for kind, _ in losses):
            raise ValueError("the regressors of a study must share one named loss")
    except ValueError as error:
        return outcome._replace(refusal=error)
    loss = TargetLoss(*next(iter(losses), ("absolute", 0.5)))
    rules = {RULE: design.comparator, CONCEPT: partial(concept_labels, design.adversary, classes=2)}
    rule = rules.get(comparator_kind(design.comparator, design.space))
    for name, figures in zip(design.learners, outcome.figures, strict=True):
        if name not in learners:
            continue
        learner = learners.pop(name)
        try:
            began = time.perf_counter()
            game = regression.play(learner, X, design.adversary, default_rng(seeds))
            seconds = time.perf_counter() - began
            least = regression.least_losses(game, design.space, rule, loss, design.checkpoints)
            paid = game.losses(game.predictions, loss)
            figures[:] = _figures(design, game, (paid, paid), least, seconds, rule is None)
            if _is_thinned(learner):
                outcome.thinned.add(name)
        except Exception as error:
            outcome.errors[name] = _portable(error)
    return outcome


def _figures(
    design: Design,
    game: Any,
    paid: tuple[Floats, Floats],
    least: Floats,
    seconds: float,
    is_in_space: bool,
) -> Floats:
    """`paid` holds each round's realised loss, and then its expected loss."""
    figures = np.empty(design.shape[1:])
    for row, losses in zip((REALISED, EXPECTED), paid, strict=True):
        figures[row] = losses.cumsum()[design.checkpoints - 1] - least
    figures[SECONDS] = seconds / design.rounds
    figures[IN_SPACE] = is_in_space
    for row, (name, metric) in enumerate(design.metrics.items(), FIRST_METRIC):
        for place, rounds in enumerate(design.checkpoints.tolist()):
            # A copy, since other metrics and learners are to see the same game.
            value = metric(copy.deepcopy(game.first(rounds)))
            figures[row, place] = finite_number(f"the metric {name!r}", value)
    return figures


def _is_thinned(learner: Any) -> bool:
    return isinstance(learner, Learner) and LOST_RATE in learner.guarantee()


def _make(factory: Callable[..., Any], seed: int, X: Floats | None) -> Any:
    try:
        wanted = inspect.signature(factory).parameters.get("inputs")
    except ValueError:  # a compiled callable
        wanted = None
    if wanted is None or wanted.default is not wanted.empty:
        return factory(seed)
    if X is None:
        raise ValueError("under Bisection the inputs cannot be known in advance")
    return factory(seed, inputs=X.copy())


def _common_classes(design: Design, learners: dict[str, Any]) -> Labels:
    classes = design.classes
    for name, learner in learners.items():
        own = declared_classes(learner)
        classes = classes or own
        if own and classes and own.values != classes.values:
            raise ValueError(
                f"learner {name!r} has the classes {own.values}, but the study has {classes.values}"
            )
    classes = classes or Labels((0, 1), "label")
    if isinstance(design.inputs, Bisection) and len(classes) != 2:
        raise ValueError(f"Bisection needs two classes, not {len(classes)}")
    return classes


def _portable(error: Exception) -> Exception:
    """`error` with its traceback as text, so that it holds no learner and can leave a worker."""
    trace = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    try:
        twin = pickle.loads(pickle.dumps(error))
    except Exception:
        twin = RuntimeError(f"{type(error).__name__}: {error}")
    twin.add_note(trace)
    return twin
