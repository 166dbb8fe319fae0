from typing import final

from stochad._core.lane import Lane

TREES: int

@final
class Explorer(Lane):
    def __init__(self, width: int, actions: int, history: int, seed: int) -> None: ...
