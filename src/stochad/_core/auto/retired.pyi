from typing import final

from stochad._base.types import State

@final
class RetiredTrees:
    def __init__(self, state: State, width: int) -> None: ...
    def state(self) -> State: ...
