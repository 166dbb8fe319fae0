from collections.abc import Sequence
from typing import final

from stochad._types import State

MOST_ROWS: int
MOST_CELLS: int
MOST_COUNTS: int

@final
class Forest:
    def __init__(
        self, width: int, outputs: int, regression: bool, lasting: int, history: int, seed: int
    ) -> None: ...
    def grow(self, width: int, outputs: int) -> None: ...
    def describe(self, columns: Sequence[str]) -> str: ...
    def state(self) -> State: ...
    def restore(self, state: State) -> None: ...
