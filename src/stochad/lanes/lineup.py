"""Builds all of a learner's lanes from its settings."""

from collections import defaultdict
from collections.abc import Sequence

from stochad._base.checks import whole_number
from stochad._base.limits import MOST_ROUNDS
from stochad._base.seeds import COLD_LANE_STREAM, MIX_STREAM
from stochad._base.types import Floats
from stochad._core.base.lane import Lane
from stochad._core.mixers.mixer import Mixer
from stochad.lanes.cover import CoverLane
from stochad.lanes.epochs import ColdLane, Plan
from stochad.lanes.experts import Panel
from stochad.lanes.mixing import Member, Problem, as_one_member, mix, weights_by_lane
from stochad.lanes.settings import Settings
from stochad.lanes.tracking import TrackingLane
from stochad.lanes.warm import WarmLane
from stochad.spaces.base import LaneSpace

MAIN = 1  # the place of a recipe's main lane
CLEAR_LEAD = 20  # times the main lane's weight, past which a frozen model keeps another lane


class Lineup:
    """The cold lane, then the recipe's lanes, warm and tracking lanes, and the user's models.

    Checkpoints hold the lanes in that order.

    Attributes:
        recipe: The settings' recipe, for this problem.
        cold: The paper's lane.
        members: All the lanes.
        recipe_lanes: How many of them come before the warm lane and the user's models.
        lane: What plays: their mix, or the cold lane if it is alone.
    """

    def __init__(
        self,
        settings: Settings,
        problem: Problem,
        space: LaneSpace,
        panel: Panel,
        key: int,
        known: Floats | None,
        unlabelled: Floats | None,
    ) -> None:
        self.settings = settings
        self.kind = problem.kind
        self.recipe = recipe = settings.recipe.for_problem(problem)
        width = problem.width
        seed = key ^ MIX_STREAM
        plan = Plan(
            space,
            problem.kind == "bandit",
            settings.paper,
            settings.eta,
            min(settings.max_experts, recipe.cold_budget(problem)),
            settings.threads,
            key ^ COLD_LANE_STREAM,
            known,
            unlabelled,
            recipe.first_epochs if settings.growth == 2 else (),
            settings.growth,
        )
        kind = CoverLane if problem.kind == "regress" else ColdLane
        self.cold = kind(plan, width, problem.outputs, self._cold_rows_kept(width))
        # A warm lane follows the cold lane's epochs, so beside one the cold lane cannot rest.
        rests = recipe.rests_cold_lane and not settings.warm
        self.members = [Member(f"cold {space!r}", self.cold, rests=rests)]
        self.members += recipe.lanes(problem, self._rows_kept(width), seed)
        self.recipe_lanes = len(self.members)
        if settings.warm:
            warm = WarmLane(self.cold, self._rows_kept(width + problem.outputs))
            self.members.append(Member(f"warm {space!r}", warm))
        if settings.tracking:
            tracking = TrackingLane(plan, width, problem.outputs, self._rows_kept(width))
            self.members.append(Member("tracking", tracking))
        self.members += panel.lanes(problem)
        self.lane: Lane = self.cold
        if len(self.members) > 1:
            members = list(self.members)
            if problem.kind == "bandit" and self.recipe_lanes > 1:
                own = slice(MAIN, self.recipe_lanes)
                members[own] = [as_one_member(problem, members[own])]
            self.lane = mix(problem, members, seed)
        elif problem.kind == "classify":
            self.cold.calibrate()
        # A warm lane starts each epoch ready, and must share the cold lane's grid.
        self.cold.keeps_elder = recipe.freezes_grid and not settings.warm

    def member_to_freeze(self) -> int | None:
        """The place of the one lane that a frozen model keeps, or None if it keeps them all.

        It is the main lane, unless another is clearly better both to play and to forecast.
        """
        if self.recipe_lanes == 1:
            return None
        if self.kind == "regress":
            return MAIN
        assert isinstance(self.lane, Mixer)
        _, played, trusted = zip(*weights_by_lane(self.lane), strict=True)
        on_grid = 1 - sum(played[MAIN : self.recipe_lanes])
        if self.recipe.freezes_grid and on_grid > CLEAR_LEAD * (1 - on_grid):
            return None if self.settings.warm else 0
        weights = self._by_frozen_lane(played)
        trust = self._by_frozen_lane(trusted)
        best = max(weights, key=weights.__getitem__)
        if weights[best] > CLEAR_LEAD * weights[MAIN] and trust[best] > trust[MAIN]:
            return best
        return MAIN

    def _by_frozen_lane(self, weights: Sequence[float]) -> dict[int, float]:
        """The total weight that each lane would stand for in a frozen model, by its place."""
        lanes = [member.lane for member in self.members]
        totals = defaultdict[int, float](float)
        for member, weight in zip(self.members, weights, strict=True):
            if member.frozen_as is not None:
                totals[lanes.index(member.frozen_as)] += weight
        return totals

    def frozen_lane(self, member: int | None) -> Lane:
        """What a frozen model plays, given what `member_to_freeze` said."""
        if member is None:
            return self.lane
        return self.members[whole_number("the frozen lane", member, 0, len(self.members) - 1)].lane

    def _rows_kept(self, width: int) -> int:
        history = self.settings.history
        if history is None:
            return MOST_ROUNDS
        return self.recipe.default_history(width) if history == "auto" else history

    def _cold_rows_kept(self, width: int) -> int:
        return min(self.recipe.cold_history(width), self._rows_kept(width))

    def grow(self, width: int, outputs: int) -> None:
        """Add columns and classes to every lane."""
        self.lane.grow(width, outputs)
        self.cold.limit_history(self._cold_rows_kept(width))

    def range_grew(self) -> None:
        """End the pools of a regressor, which were built for the old range of the targets."""
        assert isinstance(self.cold, CoverLane)
        self.cold.start_again()
        for member in self.members:
            if isinstance(member.lane, WarmLane):
                member.lane.end()
