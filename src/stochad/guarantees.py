"""What a cold lane promises in advance, and what its record proves afterwards."""

import math
from dataclasses import dataclass
from typing import Any

from stochad import bounds
from stochad.epochs import ColdLane, Epoch
from stochad.spaces.auto import AutoStumps
from stochad.spaces.custom import CustomSpace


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
        loss: The learner's realised loss in those rounds.
        assumptions: What it assumes of the inputs and of the feedback.
    """

    regret_bound: float
    space: Any
    alpha: float
    rounds: int
    loss: float
    assumptions: str

    def __str__(self) -> str:
        return (
            f"With probability {1 - self.alpha:.6g}, regret against {self.space} over "
            f"{self.rounds:,} rounds is at most {math.ceil(self.regret_bound * 10) / 10:,.1f}. "
            f"{self.assumptions}"
        )


def least_loss(lane: ColdLane, alpha: float) -> float:
    """A lower bound, with probability 1 - alpha, on the loss of every member of the space."""
    epochs = lane.epochs()
    total = 0.0
    for number, epoch in enumerate(epochs):
        delta = alpha * _share(lane, number, epoch)
        best = epoch.best
        if lane.plan.bandit:
            delta /= 2
            # Neu (2015), Lemma 1: no estimate of Exp4-IX runs far above the true loss.
            excess = math.log(epoch.size) - math.log(delta)
            best -= excess / epoch.eta if epoch.eta > 0 else best
        total += max(0.0, best - epoch_gap(lane, epoch, delta))
    return total


def _share(lane: ColdLane, number: int, epoch: Epoch) -> float:
    """The epoch's part of alpha. The parts of all the epochs that could occur add up to 1."""
    if not isinstance(lane.plan.space, AutoStumps):
        return 1 / ((number + 1) * (number + 2))
    # Under Auto the stream decides when a pool starts, and how many classes and columns it has.
    starts = (epoch.start + 1) * (epoch.start + 2)
    return 1 / (starts * epoch.outputs * (epoch.outputs + 1) * lane.width * (lane.width + 1))


def epoch_gap(lane: ColdLane, epoch: Epoch, delta: float) -> int:
    """On how many of the epoch's rounds a hypothesis may differ from its twin in the grid."""
    space = lane.plan.space
    if isinstance(space, CustomSpace) or (isinstance(space, AutoStumps) and epoch.outputs == 1):
        return 0
    # How many repeats fit depends on the inputs, so only two sizes are claimed: all, or capacity.
    sampled = epoch.used if epoch.used == epoch.kept else epoch.capacity
    if epoch.capacity < epoch.kept:
        delta /= 2
    others, strays = epoch.length, 0
    if lane.plan.known is not None and epoch.start < len(lane.plan.known):
        others, strays = epoch.available - sampled, lane.stray_rounds()
    if others == 0:
        return strays
    events = space._gap_events(sampled, others, lane.width, epoch.outputs)
    return strays + bounds.gap(sampled, others, events, delta)


def shortfalls(lane: ColdLane) -> list[str]:
    """A sentence for each way in which this run has fallen short of the paper's rate."""
    space, sentences = lane.plan.space, []
    if strays := lane.stray_rounds():
        sentences.append(f"{strays:,} inputs were not among the known ones; each can add 1.")
    if isinstance(space, CustomSpace):
        return sentences
    for epoch in lane.epochs(scored=False):
        if epoch.used == epoch.available:
            continue
        dimension = space._dimension(lane.width, epoch.outputs)
        needed = min(epoch.available, bounds.sample_size(epoch.length, dimension))
        if epoch.used < needed:
            if isinstance(space, AutoStumps):
                cause = "Auto's fixed sample"
            else:
                cause = "history" if epoch.used == epoch.kept else "max_experts"
            sentences.append(
                f"The budget ({cause}) has cost the paper's rate: an epoch of {epoch.length:,} "
                f"rounds had a grid on {epoch.used:,} inputs, where the rate needs {needed:,}. "
                "Regret gains a term of order n d log(n) / s for s inputs; "
                "the certificate includes it."
            )
            break
    return sentences
