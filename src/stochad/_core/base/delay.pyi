from typing import final

from stochad._base.types import State

@final
class Redundancy:
    def state(self) -> State: ...
    def restore(self, state: State) -> None: ...
