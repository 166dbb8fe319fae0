"""Puts lanes together into one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stochad._base.seeds import INNER_MIX_STREAM
from stochad._base.types import Floats
from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.lane import Lane
from stochad._core.mixers.actions import BanditMixer, CentredMixer
from stochad._core.mixers.classes import ClassMixer
from stochad._core.mixers.mixer import Mixer
from stochad._core.mixers.targets import TargetMixer
from stochad.data.targets import Targets


@dataclass(frozen=True)
class Problem:
    """What lanes are built for.

    Attributes:
        kind: The kind of feedback.
        width: The entries in a row.
        outputs: The classes or actions; 1 in regression.
        costs: `costs[true, predicted]`, scaled to [0, 1]. None is the 0/1 loss.
        targets: The loss and the range in regression, and otherwise None.
        extras: Where the loop shows the words and keys of the round's row.
    """

    kind: Literal["classify", "bandit", "regress"]
    width: int
    outputs: int
    costs: Floats | None = None
    targets: Targets | None = None
    extras: ExtrasCursor = field(default_factory=ExtrasCursor)


class Member(NamedTuple):
    """A lane of a mix, with its first weight beside the cold lane's 1.

    Where this lane leads, a frozen model may keep the lane `frozen_as`, and no other. In a
    classifier's mix, a lane that `rests` sits out the rounds in which it is far behind.
    """

    name: str
    lane: Lane
    prior: int = 1
    frozen_as: Lane | None = None
    rests: bool = False


def mix(problem: Problem, members: Sequence[Member], seed: int) -> Mixer:
    """One lane that does about as well as the best of `members`, of which the first is cold."""
    width, (cold, *others) = problem.width, members
    if problem.targets is not None:
        # The cold lane's errors may be as wide as the targets' range. In a mix of their own, the
        # other lanes are told apart at their own scale.
        loss = problem.targets.loss
        inner = TargetMixer(width, *_weighted(others), loss, seed ^ INNER_MIX_STREAM)
        rest = Member("the other lanes", inner, sum(member.prior for member in others))
        return TargetMixer(width, *_weighted([cold, rest]), loss, seed)
    if problem.kind == "bandit":
        return BanditMixer(width, problem.outputs, *_weighted(members))
    may_rest = [place for place, member in enumerate(members) if member.rests]
    return ClassMixer(width, problem.outputs, *_weighted(members), may_rest)


def as_one_member(problem: Problem, members: Sequence[Member]) -> Member:
    """A bandit's measured lanes in a mix of their own, which takes the first one's place."""
    lane = CentredMixer(problem.width, problem.outputs, *_weighted(members))
    return Member("the measured lanes", lane, members[0].prior)


def weights_by_lane(mixer: Mixer) -> Iterator[tuple[Lane, float, float]]:
    """Each lane, through any inner mixes, with its weights in the policy and in the forecast."""
    weights = zip(mixer.lanes.values(), mixer.weights, mixer.forecast_weights, strict=True)
    for lane, weight, trust in weights:
        if isinstance(lane, Mixer):
            for part, share, part_trust in weights_by_lane(lane):
                yield part, weight * share, trust * part_trust
        else:
            yield lane, weight, trust


def _weighted(members: Sequence[Member]) -> tuple[dict[str, Lane], list[int]]:
    return {member.name: member.lane for member in members}, [member.prior for member in members]
