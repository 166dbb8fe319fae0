"""A recipe says what a learner is made of. This is the plain one, for a named space."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from stochad._base.limits import MAX_EXPERTS, MOST_ROUNDS
from stochad.data.schema import Schema
from stochad.lanes.epochs import Epoch
from stochad.lanes.mixing import Member, Problem
from stochad.spaces.base import LaneSpace, Space
from stochad.spaces.custom import CustomSpace, as_space
from stochad.spaces.finite import Finite
from stochad.spaces.linear import Linear, LinearCover
from stochad.spaces.monotone import Monotone, MonotoneCover
from stochad.spaces.regression.cover import Cover, FiniteCover, Purpose
from stochad.spaces.regression.custom import CustomCover

COVERS: dict[type, type[Cover]] = {
    Finite: FiniteCover,
    Linear: LinearCover,
    Monotone: MonotoneCover,
}
LEAST_HISTORY = 256


class Recipe:
    """The paper's lane on `space`, and no other.

    Attributes:
        space: The user's own object.
        parameters: What a checkpoint must hold to make this recipe again.
        discovers_classes: Whether classes need not be declared.
        rests_cold_lane: Whether a classifier's cold lane may rest while it is far behind.
        first_epochs: The lengths of the first epochs, where they are not the paper's.
        proves_rate: Whether the cold lane's grid is large enough for the paper's rate.
        freezes_grid: Whether that grid is good enough for a frozen model to play.
    """

    discovers_classes = False
    rests_cold_lane = False
    first_epochs: tuple[int, ...] = ()
    proves_rate = True
    freezes_grid = True

    def __init__(self, space: Any) -> None:
        self.space = space
        self.parameters: dict[str, Any] = {}

    def first_schema(self) -> Schema:
        """How rows are read before any is learned: as numbers, with no gaps."""
        return Schema()

    def given(self, option: str) -> Recipe:
        """The recipe beside an option that needs a grid, such as `eta=`, or a ValueError."""
        return self

    def for_problem(self, problem: Problem) -> Recipe:
        """The recipe for rows of this shape."""
        return self

    def cold_budget(self, problem: Problem) -> int:
        """The most hypotheses in the cold lane's grid, whatever the user says."""
        return MAX_EXPERTS

    def cold_space(self, labels: Sequence[Hashable]) -> Space:
        """What the cold lane of a classifier or a bandit builds its grids from."""
        return as_space(self.space).with_labels(labels)

    def cold_cover(self, purpose: Purpose) -> Cover:
        """The same for a regressor."""
        for kind, cover in COVERS.items():
            if isinstance(self.space, kind):
                return cover(self.space, purpose)
        if isinstance(self.space, Space | type) or not callable(getattr(self.space, "grid", None)):
            raise ValueError(
                "regression needs Linear(), Monotone(), Finite, Auto() or a space of your own, "
                f"not {self.space!r}"
            )
        return CustomCover(self.space, purpose)

    def lanes(self, problem: Problem, history: int, seed: int) -> list[Member]:
        """The lanes to mix with the cold one. Each may keep `history` rows."""
        return []

    def measured(self, problem_kind: str, outputs: int) -> str:
        """What its lanes do that is only measured, in words."""
        return ""

    def default_history(self, width: int) -> int:
        """The past rows that a lane keeps unless the user says."""
        return max(LEAST_HISTORY, min(2**20, 2**24 // width))

    def cold_history(self, width: int) -> int:
        """The most that the cold lane keeps, whatever the user says."""
        return MOST_ROUNDS

    def comparator(self, cold_space: LaneSpace) -> Any:
        """What regret is measured against: a space, or words."""
        if isinstance(cold_space, CustomSpace | CustomCover):
            return f"each epoch's grid of {cold_space!r}"
        return self.space

    def failure_share(self, number: int, epoch: Epoch, width: int) -> float:
        """An epoch's part of a certificate's alpha. Those of all possible epochs add up to 1."""
        return 1 / ((number + 1) * (number + 2))

    def budget_name(self, epoch: Epoch) -> str:
        """What kept this epoch's grid from using every past input."""
        return "history" if epoch.used == epoch.kept else "max_experts"
