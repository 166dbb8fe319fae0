from typing import final

from typing_extensions import disjoint_base

from stochad._core.lane import Lane
from stochad._types import Floats

TREES: int

@final
class Voter(Lane):
    def __init__(
        self, width: int, outputs: int, costs: Floats | None, history: int, seed: int
    ) -> None: ...

@disjoint_base
class Coin(Lane):
    def __init__(self, voter: Voter) -> None: ...
