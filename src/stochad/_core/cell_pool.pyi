from stochad._core.pool import Pool
from stochad._types import Floats, Indices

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
