from typing_extensions import disjoint_base

from stochad._core.pool import Pool
from stochad._types import Floats, Indices

@disjoint_base
class CellPool(Pool):
    def __init__(
        self,
        width: int,
        classes: int,
        eta: float,
        features: Indices,
        starts: Indices,
        cuts: Floats,
        cutoff: float,
    ) -> None: ...
