"""The recipe of `Auto`: stacked trees and linear models, with a cheap cold lane beside them.

The main lane earns the accuracy. The cold lane, the half-hinge lane and the cells give the mix its
guarantees, and the cooling lane keeps up with linear rules.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from stochad._base.types import Floats, State
from stochad._core.auto.actions import AutoBanditLane
from stochad._core.auto.classes import AutoClassifierLane
from stochad._core.auto.targets import AutoRegressorLane, LastTargetLane
from stochad._core.auto.times import TimePartsLane
from stochad._core.base.lane import NearUniformLane
from stochad._core.categories.cells import BanditCells, Cells
from stochad._core.categories.lane import CategoryLane
from stochad.data.schema import Schema
from stochad.lanes.auto_parameters import TABLE
from stochad.lanes.cooling import Budget, cooling_member
from stochad.lanes.epochs import Epoch
from stochad.lanes.hinge import StumpsHingeLane
from stochad.lanes.mixing import Member, Problem
from stochad.lanes.parameters import checked_parameters
from stochad.lanes.recipe import LEAST_HISTORY, Recipe
from stochad.spaces.auto import Auto
from stochad.spaces.base import Grid, LaneGrid, LaneSpace, Space
from stochad.spaces.finite import Finite
from stochad.spaces.linear import Linear, LinearCover
from stochad.spaces.regression.cover import Cover, Purpose
from stochad.spaces.stumps import Stumps

MAIN_LANE = "the stacked models"
CELLS_LANE = "the cells"
COOLING_BUDGET = Budget(weights=2**11, covariance_cells=2**12)  # a tenth of a round, or so


class AutoRecipe(Recipe):
    """`saved` holds the parameters that are to differ from today's defaults."""

    discovers_classes = True
    rests_cold_lane = True
    freezes_grid = False

    def __init__(self, space: Auto, saved: Mapping[str, Any]) -> None:
        super().__init__(space)
        kinds = ("class_trees", "target_trees", "action_trees") if space.trees else ()
        self.parameters = checked_parameters(TABLE, {**dict.fromkeys(kinds, space.trees), **saved})
        self.first_epochs = self.parameters["first_epoch"], self.parameters["second_epoch"]

    def first_schema(self) -> Schema:
        space = self.space
        return Schema("auto", grows=True, decimal=space.decimal, date_order=space.date_order)

    def given(self, option: str) -> Recipe:
        if option == ".paper":
            raise ValueError("the paper's learner needs a named space, such as Halfspaces()")
        if option == "tracking=":
            raise ValueError("tracking= is for a named space; Auto follows a change by itself")
        return self

    def cold_space(self, labels: Sequence[Hashable]) -> Space:
        return AutoStumps(self.parameters)

    def cold_cover(self, purpose: Purpose) -> Cover:
        return AutoCover(purpose, self.parameters["cold_columns"])

    def lanes(self, problem: Problem, history: int, seed: int) -> list[Member]:
        width = problem.width
        outputs = problem.outputs
        prior = self.parameters["main_prior"]
        extras = problem.extras
        shared = (history, seed, self.parameters)
        if problem.targets is not None:
            main = TimePartsLane(AutoRegressorLane(width, extras, problem.targets.loss, *shared))
            last = Member("the last target", LastTargetLane(width))
            return [Member(MAIN_LANE, main, prior), last]
        cooling = cooling_member(problem, COOLING_BUDGET, history, seed)
        if problem.kind == "bandit":
            main = TimePartsLane(AutoBanditLane(width, extras, outputs, *shared))
            cells = Member(CELLS_LANE, CategoryLane(width, outputs, BanditCells))
            return [Member(MAIN_LANE, main, prior, frozen_as=main), cooling, cells]
        models = AutoClassifierLane(width, extras, outputs, problem.costs, *shared)
        main = TimePartsLane(models)
        wait = min(self.parameters["hinge_wait"], history)
        hinge = StumpsHingeLane(width, outputs, self.parameters["hinge_scale"], wait)
        return [
            Member(MAIN_LANE, main, prior, frozen_as=main),
            Member("a blind guess", NearUniformLane(models, self.parameters["lean"])),
            Member("the half-hinge lane", hinge),
            cooling._replace(rests=True),
            Member(CELLS_LANE, CategoryLane(width, outputs, Cells), rests=True),
        ]

    def measured(self, problem_kind: str, outputs: int) -> str:
        if problem_kind == "regress":
            return ""
        rules = "linear rules on the numeric columns"
        if problem_kind == "bandit":
            rules += ", and against rules on one column of categories,"
        return f"Regret of order sqrt(n) against {rules} is only measured."

    def default_history(self, width: int) -> int:
        return self._rows("history_rows", "history_cells", width)

    def cold_history(self, width: int) -> int:
        return self._rows("cold_rows", "cold_cells", width)

    def _rows(self, rows: str, cells: str, width: int) -> int:
        return max(LEAST_HISTORY, min(self.parameters[rows], self.parameters[cells] // width))

    def comparator(self, cold_space: LaneSpace) -> Any:
        if isinstance(cold_space, AutoCover):
            return Linear() if cold_space.descends else "the constants"
        return Stumps()

    def failure_share(self, number: int, epoch: Epoch, width: int) -> float:
        # The stream decides when a pool starts, and how many classes and columns it has.
        starts = (epoch.start + 1) * (epoch.start + 2)
        return 1 / (starts * epoch.outputs * (epoch.outputs + 1) * width * (width + 1))

    def budget_name(self, epoch: Epoch) -> str:
        return "Auto's fixed sample"


class AutoStumps(Stumps):
    """Stumps that know only one class until a second appears, and stay cheap with many."""

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        self._parameters = parameters

    def __repr__(self) -> str:
        return "Stumps()"

    def build_grid(self, rows: Floats, classes: int, threads: int = 1) -> Grid:
        if classes == 1:
            return _ONLY_CLASS.build_grid(rows[:0], 1)
        return super().build_grid(rows, classes, threads)

    def restore_grid(self, state: State, width: int, classes: int) -> LaneGrid:
        if classes == 1:
            return _ONLY_CLASS.restore_grid(state, width, 1)
        return super().restore_grid(state, width, classes)

    def capacity(self, max_experts: int, width: int, classes: int) -> int:
        capacity = super().capacity(max_experts, width, max(2, classes))
        table = self._parameters
        if classes > 2 and width * classes * (classes - 1) > table["cold_trees"]:
            rows = table["cold_scan_cells"] // (width * classes)
            return min(capacity, max(table["cold_least_rows"], rows))
        return capacity

    def gap_events(self, sampled: int, others: int, width: int, classes: int) -> int:
        return 0 if classes == 1 else super().gap_events(sampled, others, width, classes)


def always_the_only_class(x: Floats) -> int:
    return 0


_ONLY_CLASS = Finite([always_the_only_class])


class AutoCover(LinearCover):
    """Affine functions of the first `columns`, so that it is cheap at any width, for any loss."""

    def __init__(self, purpose: Purpose, columns: int) -> None:
        super().__init__(Linear(), purpose)
        self._columns = columns

    def members(self) -> str:
        if not self.descends:
            return "the constants within the range of the targets"
        fill = "a gap or a text as its column's median when the epoch began"
        columns = f"the first {self._columns} columns, with {fill}"
        return f"{super().members()}, and read {columns}"

    def features(self, width: int) -> int:
        return min(width, self._columns) if self.descends else 0
