"""The arguments that every learner shares."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from stochad._checks import positive_number, whole_number
from stochad._types import State
from stochad.checkpoint import passed_again
from stochad.epochs import MOST_ROUNDS
from stochad.spaces.auto import Auto

HistoryLimit: TypeAlias = int | Literal["auto"] | None
Seed: TypeAlias = int | np.random.SeedSequence | None

MAX_THREADS = 256
MAX_EXPERTS = 2**30
MAX_ETA = 1e100
SAVED_SPACES = ("Auto", "Halfspaces", "Intervals", "Linear", "Monotone", "Stumps", "Thresholds")


@dataclass
class Settings:
    """Checked on construction. `space` is the user's own object."""

    space: Any
    eta: float | None
    max_experts: int
    warm: bool
    history: HistoryLimit
    threads: int
    paper: bool = False

    def __post_init__(self) -> None:
        self.space = Auto() if self.space is None else self.space
        if self.eta is not None:
            self.eta = positive_number("eta", self.eta)
            if self.eta > MAX_ETA:
                raise ValueError(f"eta must be at most {MAX_ETA:g}, not {self.eta:g}")
        self.max_experts = whole_number("max_experts", self.max_experts, 1, MAX_EXPERTS)
        if self.warm not in (True, False):
            raise ValueError(f"warm must be True or False, not {self.warm!r}")
        self.warm = bool(self.warm)
        if self.history is not None and self.history != "auto":
            self.history = whole_number("history", self.history, 1, MOST_ROUNDS)
        self.threads = whole_number("threads", self.threads, 1, MAX_THREADS)

    @property
    def auto(self) -> bool:
        return isinstance(self.space, Auto)

    def rows_kept(self, width: int) -> int:
        """How many past rows each lane may keep. The default keeps fewer of wide ones."""
        if self.history is None:
            return MOST_ROUNDS
        if self.history != "auto":
            return self.history
        rows, cells = (2**16, 2**22) if self.auto else (2**20, 2**24)
        return max(256, min(rows, cells // width))

    def cold_rows_kept(self, width: int) -> int:
        # Auto's cold lane is a safety net, so it is held to a few milliseconds an epoch.
        sample = max(256, min(2**13, 2**16 // width)) if self.auto else MOST_ROUNDS
        return min(sample, self.rows_kept(width))

    def space_is_saved(self) -> bool:
        kind = type(self.space)
        return kind.__module__.startswith("stochad.") and kind.__name__ in SAVED_SPACES

    def state(self) -> State:
        space = None
        if self.space_is_saved():
            space = {"name": type(self.space).__name__, "fields": dataclasses.asdict(self.space)}
        return vars(self) | {"space": space}

    @classmethod
    def restore(cls, state: State, supplied: Mapping[str, Any]) -> Settings:
        import stochad

        saved = state["space"]
        if saved is None:
            space = passed_again(supplied, "space", "the functions of its space")
        elif saved["name"] in SAVED_SPACES:
            space = getattr(stochad, saved["name"])(**saved["fields"])
        else:
            raise ValueError(f"it holds an unknown space, {saved['name']!r}")
        return cls(**state | {"space": space})


def seed_sequence(seed: Seed) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    return np.random.SeedSequence(None if seed is None else whole_number("seed", seed, 0))


def key_from(seed: Seed) -> int:
    return int(seed_sequence(seed).generate_state(1, np.uint64)[0])
