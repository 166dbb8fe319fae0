"""The arguments that every learner shares, and the recipe that they choose."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field
from typing import Any, Literal, TypeAlias

from stochad._base.checks import finite_number, positive_number, whole_number
from stochad._base.limits import MAX_ETA, MAX_EXPERTS, MOST_ROUNDS
from stochad._base.types import State
from stochad.checkpoint.names import passed_again
from stochad.lanes.auto import AutoRecipe
from stochad.lanes.epochs import Rate
from stochad.lanes.halfspaces import GaussianRecipe
from stochad.lanes.recipe import Recipe
from stochad.spaces.auto import Auto
from stochad.spaces.halfspaces import Halfspaces
from stochad.spaces.intervals import Intervals
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone
from stochad.spaces.stumps import Stumps
from stochad.spaces.thresholds import Thresholds

HistoryLimit: TypeAlias = int | Literal["auto"] | None

MAX_THREADS = 256
SAVED_SPACES = {
    kind.__name__: kind
    for kind in (Auto, Halfspaces, Intervals, Linear, Monotone, Stumps, Thresholds)
}


@dataclass
class Settings:
    """Checked on construction. `space` is the user's own object."""

    space: Any
    eta: Rate | None
    max_experts: int
    warm: bool
    history: HistoryLimit
    threads: int
    growth: float = 2
    tracking: bool = False
    paper: bool = False
    needs_grid: bool = False  # whether an option rules out a recipe with only a small grid
    parameters: InitVar[Mapping[str, Any] | None] = None  # a loaded recipe's
    recipe: Recipe = field(init=False)

    def __post_init__(self, parameters: Mapping[str, Any] | None) -> None:
        self.space = Auto() if self.space is None else self.space
        self.growth = finite_number("growth", self.growth)
        if not 1.001 <= self.growth <= 1000:
            raise ValueError(f"growth must lie between 1.001 and 1000, not {self.growth:g}")
        if self.eta is not None and not callable(self.eta):
            self.eta = positive_number("eta", self.eta)
            if self.eta > MAX_ETA:
                raise ValueError(f"eta must be at most {MAX_ETA:g}, not {self.eta:g}")
        self.max_experts = whole_number("max_experts", self.max_experts, 1, MAX_EXPERTS)
        self.warm = _true_or_false("warm", self.warm)
        self.tracking = _true_or_false("tracking", self.tracking)
        if self.history is not None and self.history != "auto":
            self.history = whole_number("history", self.history, 1, MOST_ROUNDS)
        self.threads = whole_number("threads", self.threads, 1, MAX_THREADS)
        if isinstance(self.space, Auto):
            self.recipe = AutoRecipe(self.space, parameters or {})
        elif isinstance(self.space, Halfspaces) and self.space.method != "grid":
            self.recipe = GaussianRecipe(self.space, parameters or {})
        else:
            self.recipe = Recipe(self.space)
        if self.eta is not None:
            self.use("eta=")
        if self.growth != 2:
            self.use("growth=")
        if self.tracking:
            self.use("tracking=")
        if self.needs_grid:
            self.use("its saved settings")

    def use(self, option: str) -> None:
        """Note that the learner has an option that needs a grid."""
        self.recipe = self.recipe.given(option)
        self.needs_grid = True

    def space_is_saved(self) -> bool:
        return type(self.space) in SAVED_SPACES.values()

    def state(self) -> State:
        space = None
        if self.space_is_saved():
            space = {"name": type(self.space).__name__, "fields": dataclasses.asdict(self.space)}
        state = {name: value for name, value in vars(self).items() if name != "recipe"}
        state["eta"] = "function" if callable(self.eta) else self.eta
        return state | {"space": space, "parameters": self.recipe.parameters}

    @classmethod
    def restore(cls, state: State, supplied: Mapping[str, Any]) -> Settings:
        saved = state["space"]
        if saved is None:
            space = passed_again(supplied, "space", "the functions of its space")
        elif saved["name"] in SAVED_SPACES:
            space = SAVED_SPACES[saved["name"]](**saved["fields"])
        else:
            raise ValueError(f"it holds an unknown space, {saved['name']!r}")
        eta = (
            passed_again(supplied, "eta", "a function")
            if state["eta"] == "function"
            else state["eta"]
        )
        return cls(**state | {"space": space, "eta": eta})


def _true_or_false(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)
