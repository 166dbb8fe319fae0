"""Bounds on the regret so far, from the tallies or the cold lane's record."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from stochad import bounds
from stochad._base.views import as_html
from stochad._core.loop import Loop
from stochad.guarantees.sentences import assumptions
from stochad.guarantees.tallies import sure_bound
from stochad.lanes.epochs import ColdLane, Epoch
from stochad.lanes.lineup import Lineup
from stochad.lanes.recipe import Recipe
from stochad.spaces.base import ProofSpace
from stochad.spaces.linear import LinearCover
from stochad.spaces.regression.cover import Cover

NO_ASSUMPTIONS = "It assumes nothing of the inputs, the labels or their order."


@dataclass(frozen=True)
class Certificate:
    """A bound on the realised regret so far, from what the run observed.

    Attributes:
        regret_bound: With probability at least 1 - `alpha`, at all rounds at once, the learner's
            loss exceeds that of the best member of `space` by no more than this. It is negative
            when the learner has provably beaten them all.
        space: What the bound is against.
        alpha: The chance that the bound fails.
        rounds: The rounds that it covers.
        loss: The learner's realised loss in those rounds, each times its weight.
        assumptions: What it assumes of the inputs and of the feedback.
        informative: False if the run proved nothing of the best member's loss, so that the bound
            is only the learner's whole loss above the least possible.
        sure: True if the bound cannot fail, whatever `alpha` is.
        unmatched: The labels that came while served rows were waiting, and matched none of them.
            Each was scored on a prediction made just before it, which nobody received.
    """

    regret_bound: float
    space: Any
    alpha: float
    rounds: int
    loss: float
    assumptions: str
    informative: bool = True
    sure: bool = False
    unmatched: int = field(default=0, compare=False)

    def __str__(self) -> str:
        claim = (
            f"regret against {self.space} over {self.rounds:,} rounds is at most "
            f"{math.ceil(self.regret_bound * 10) / 10:,.1f}"
        )
        caveat = ""
        if self.unmatched:
            caveat = (
                f" Of its labels, {self.unmatched:,} were unmatched to any row that it had served, "
                "so it counts new predictions for those."
            )
        if not self.informative:
            return f"It has nothing to say: {claim}, but that is the learner's whole loss.{caveat}"
        chance = "Surely" if self.sure else f"With probability {1 - self.alpha:.6g}"
        return f"{chance}, {claim}.{caveat} {self.assumptions}"

    def _repr_html_(self) -> str:
        claim = str(self).removesuffix(self.assumptions)
        return as_html([claim, self.assumptions] if self.informative else [claim])


def certify(
    lineup: Lineup,
    loop: Loop,
    alpha: float,
    in_units: Callable[[float, float], float],
    columns: Sequence[str],
) -> Certificate:
    """`in_units(total, weight)` turns a total of the loop's losses into the user's units."""
    if not loop.tallies:
        least = _likely_least_loss(lineup, loop, alpha)
        sure = False
        assumed = assumptions(lineup, loop.rounds)
    else:
        found = sure_bound(loop.tallies, lineup.settings.space, loop.rounds, columns)
        least = found.least
        sure = True
        assumed = " ".join([NO_ASSUMPTIONS, *found.remarks])
        likely = least if found.is_whole else _likely_least_loss(lineup, loop, alpha)
        if likely > least:
            least = likely
            sure = False
            assumed = assumptions(lineup, loop.rounds)
    loss = in_units(loop.loss, loop.weight)
    bound = loss - in_units(least, loop.weight)
    informative = sure or least > 0
    comparator = lineup.recipe.comparator(lineup.cold.plan.space)
    unmatched = 0 if loop.pending is None else loop.pending.unmatched
    return Certificate(
        bound, comparator, alpha, loop.rounds, loss, assumed, informative, sure, unmatched
    )


def _likely_least_loss(lineup: Lineup, loop: Loop, alpha: float) -> float:
    """What the cold lane's record proves, with probability 1 - alpha."""
    cold = lineup.cold
    space = lineup.cold.plan.space
    if not isinstance(space, Cover):
        return _least_loss(cold, lineup.recipe, alpha, loop.units)
    least = _least_regression_loss(cold, space, alpha)
    # A cover's record is of weights over the largest so far, which it does not keep.
    return 0 if loop.weighted or space.purpose.targets.departures else least


def _least_loss(lane: ColdLane, recipe: Recipe, alpha: float, units: list[float]) -> float:
    """A lower bound, with probability 1 - alpha, on the loss of every member of the space.

    `units` holds pairs of a round and a weight that a loss of 1 was worth, at least, from then on.
    """
    if lane.plan.bandit and lane.plan.paper:
        raise ValueError(
            "plain Exp4 has no bound that holds with high probability, so it has no "
            "certificate; the default BanditEStochAd has one"
        )
    total = 0.0
    for number, epoch in enumerate(lane.epochs()):
        delta = alpha * recipe.failure_share(number, epoch, lane.width)
        best = epoch.best
        if lane.plan.bandit:
            delta /= 2
            # Neu (2015), Lemma 1: no estimate of Exp4-IX runs far above the true loss.
            excess = math.log(epoch.size) - math.log(delta)
            best -= excess / epoch.eta if epoch.eta > 0 else best
        # Before the first positive weight there is no loss, so the first unit serves there too.
        unit = units[2 * max(1, bisect_right(units[::2], epoch.start)) - 1] if units else 0
        total += unit * max(0.0, best - _disagreements(lane, epoch, delta))
    return total


def _least_regression_loss(lane: ColdLane, cover: Cover, alpha: float) -> float:
    """The same for a regressor, in the user's units."""
    targets = cover.purpose.targets
    total = 0.0
    if cover.approximates and targets.loss.function and not targets.lipschitz:
        raise ValueError("a certificate for your own loss needs its slope: pass lipschitz=")
    if isinstance(cover, LinearCover) and lane.plan.unlabelled is not None:
        return 0.0  # one far row among those shuts functions out of the cover that fit the inputs
    for number, epoch in enumerate(lane.epochs()):
        # Where the range is learned, the targets decide at which rounds pools start.
        place = number if targets.stated else epoch.start
        rounds = _disagreements(lane, epoch, alpha / ((place + 1) * (place + 2)))
        total += max(0.0, epoch.best - targets.scale.steepness * rounds)
    return total * targets.scale.unit


def _disagreements(lane: ColdLane, epoch: Epoch, delta: float) -> int:
    """On how many of the epoch's rounds a hypothesis may differ from its twin in the grid."""
    space = lane.plan.space
    if not isinstance(space, ProofSpace):
        return 0  # the claim is about the grids alone
    # How many repeats fit depends on the inputs, so only two sizes are claimed: all, or capacity.
    sampled = epoch.used if epoch.used == epoch.kept else epoch.capacity
    if epoch.capacity < epoch.kept:
        delta /= 2
    others = epoch.length
    strays = 0
    if lane.plan.known is not None and epoch.start < len(lane.plan.known):
        others = epoch.available - sampled
        strays = lane.stray_rounds()
    events = space.gap_events(sampled, others, lane.width, epoch.outputs)
    if events == 0:
        return 0
    return strays + (bounds.gap(sampled, others, events, delta) if others else 0)
