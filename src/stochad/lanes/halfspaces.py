"""The recipes of the default `Halfspaces`: Gaussian weights, a half-hinge lane and a grid.

The Gaussian weights earn the accuracy. The half-hinge lane gives the mix its guarantee, and so does
the grid in up to two features.
"""

from collections.abc import Mapping
from typing import Any

from stochad._core.base.lane import NearUniformLane
from stochad.lanes.cooling import Budget, cooling_member
from stochad.lanes.gaussian import GaussianLane, PoolSettings, PoolVoteLane
from stochad.lanes.hinge import LinearHingeLane
from stochad.lanes.mixing import Member, Problem
from stochad.lanes.parameters import (
    CELLS,
    DERIVED,
    LANES,
    RATIO,
    ROUNDS,
    ROWS,
    SHARE,
    TUNED,
    VARIANCE,
    ParameterTable,
    checked_parameters,
)
from stochad.lanes.recipe import LEAST_HISTORY, Recipe
from stochad.spaces.halfspaces import Halfspaces

MOST_FEATURES = 10_000
MOST_WEIGHTS = 2**20  # features by classes
COOLING_BUDGET = Budget(MOST_WEIGHTS, covariance_cells=2**15)

TABLE: ParameterTable = [
    # The pools. A pool's eta is ln((1 - e) / e) for labels that are wrong with chance e.
    ("sharp_eta", 2.9, RATIO, DERIVED),  # e = 5%
    ("hostile_eta", 0.85, RATIO, DERIVED),  # e = 30%
    ("soft_eta", 4.6, RATIO, DERIVED),  # e = 1%, for classes that overlap near the plane
    ("soft_noise", 0.15, VARIANCE, TUNED),  # of a score, as a share of its variance at first
    ("drift_noise", 0.01, VARIANCE, TUNED),  # the same for the pool that follows a moving plane
    ("drift", 1e-2, VARIANCE, TUNED),  # what a round adds to each of its weights' variance
    ("reward_noise", 0.02, VARIANCE, TUNED),  # the same share, for a bandit's regression of losses
    ("switch_chance", 1e-3, SHARE, TUNED),  # each round, that another pool becomes the best
    # Frames and replays.
    ("first_frame", 8, ROUNDS, TUNED),
    ("frame_rows", 1024, ROWS, TUNED),  # the latest, that a frame is made from
    ("recent_rows", 512, ROWS, TUNED),  # the latest, that a pool that drifts learns again
    ("history_rows", 40_000, ROWS, DERIVED),  # enough for a last replay at round 2^15,
    ("history_cells", 2**22, CELLS, TUNED),  # and fewer of wide rows
    ("covariance_cells", 2**16, CELLS, DERIVED),  # in a pool: whole up to 255 features
    ("replay_cells", 2**17, CELLS, TUNED),  # of a covariance, that a round's replay may read
    # The other lanes.
    ("main_prior", 4, LANES, TUNED),  # the ensemble's first weight, beside any other
    ("lean", 1e-3, SHARE, TUNED),  # of the near-uniform lane towards the ensemble
    ("hinge_scale", 8.0, RATIO, TUNED),  # c in the half-hinge bound
    ("hinge_wait", 64, ROUNDS, TUNED),  # before that lane fixes its features
    ("cold_cells", 2**11, CELLS, TUNED),  # hypotheses by features, in the cold grid
    ("first_epoch", 15, ROUNDS, TUNED),  # a shorter one costs more to start than to play
    ("second_epoch", 240, ROUNDS, DERIVED),  # ends at round 255, on the paper's schedule
]


class GaussianRecipe(Recipe):
    """Its cold grid is small. Under method="auto" it gives way where a full grid is affordable."""

    rests_cold_lane = True
    proves_rate = False
    freezes_grid = False

    def __init__(self, space: Halfspaces, saved: Mapping[str, Any]) -> None:
        super().__init__(space)
        self.parameters = checked_parameters(TABLE, saved)
        self.first_epochs = self.parameters["first_epoch"], self.parameters["second_epoch"]

    def given(self, option: str) -> Recipe:
        if self.space.method == "gaussian":
            raise ValueError(f"{option} is for the grid: use Halfspaces(method='grid')")
        return Recipe(self.space)

    def for_problem(self, problem: Problem) -> Recipe:
        width = problem.width
        outputs = problem.outputs
        fits = width <= MOST_FEATURES and width * outputs <= MOST_WEIGHTS
        if self.space.method == "auto":
            if not fits or (width == 1 and outputs == 2):
                return Recipe(self.space)
            return self if width > 2 else PlaneRecipe(self.space, self.parameters)
        if not fits:
            raise ValueError(
                f"method='gaussian' takes at most {MOST_FEATURES:,} features, and "
                f"{MOST_WEIGHTS:,} features times classes, not {width:,} with {outputs:,} classes"
            )
        return self

    def lanes(self, problem: Problem, history: int, seed: int) -> list[Member]:
        table = self.parameters
        pools = [
            PoolSettings(table["sharp_eta"]),
            PoolSettings(table["hostile_eta"]),
            PoolSettings(table["soft_eta"], table["soft_noise"]),
            PoolSettings(table["soft_eta"], table["drift_noise"], table["drift"]),
        ]
        if problem.kind == "bandit":
            pools.append(PoolSettings(0, table["reward_noise"], regresses=True))
        main = GaussianLane(problem, pools, history, seed, table)
        ensemble = Member("Gaussian weights", main, table["main_prior"], frozen_as=main)
        cooling = cooling_member(problem, COOLING_BUDGET, history, seed)
        if problem.kind == "bandit":
            return [ensemble, cooling]
        wait = min(table["hinge_wait"], history)
        hinge = LinearHingeLane(problem.width, problem.outputs, table["hinge_scale"], wait)
        return [
            ensemble,
            *(
                Member(f"pool {pool}", PoolVoteLane(main, pool), frozen_as=main)
                for pool in range(len(pools))
            ),
            Member("a blind guess", NearUniformLane(main, table["lean"])),
            Member("the half-hinge lane", hinge),
            cooling,
        ]

    def measured(self, problem_kind: str, outputs: int) -> str:
        rules = "Halfspaces()" if outputs <= 2 else f"the largest of {outputs} linear scores"
        return (
            f"The accuracy comes from Gaussian weights, whose regret of order sqrt(n) against "
            f"{rules} is only measured. The cold grid is kept too small for the paper's rate; "
            "method='grid' has that learner."
        )

    def default_history(self, width: int) -> int:
        table = self.parameters
        return max(LEAST_HISTORY, min(table["history_rows"], table["history_cells"] // width))

    def cold_history(self, width: int) -> int:
        return LEAST_HISTORY

    def cold_budget(self, problem: Problem) -> int:
        return max(problem.outputs, self.parameters["cold_cells"] // problem.width)


class PlaneRecipe(GaussianRecipe):
    """The same lanes in one or two features, beside the paper's full grid."""

    proves_rate = True
    freezes_grid = True

    def __init__(self, space: Halfspaces, saved: Mapping[str, Any]) -> None:
        super().__init__(space, saved)
        self.first_epochs = ()

    def lanes(self, problem: Problem, history: int, seed: int) -> list[Member]:
        # The history is long for the grid's sake, and a replay of it all would gain nothing.
        return super().lanes(problem, min(history, super().default_history(problem.width)), seed)

    def measured(self, problem_kind: str, outputs: int) -> str:
        if outputs <= 2:
            return ""
        return (
            f"A halfspace shows two classes. Regret of order sqrt(n) against the largest of "
            f"{outputs} linear scores is only measured."
        )

    default_history = Recipe.default_history
    cold_history = Recipe.cold_history
    cold_budget = Recipe.cold_budget
