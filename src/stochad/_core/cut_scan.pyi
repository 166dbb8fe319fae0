from typing_extensions import disjoint_base

from stochad._core.cell_pool import CellPool
from stochad._types import Floats, Indices

@disjoint_base
class CutScan(CellPool):
    def __init__(
        self, width: int, classes: int, eta: float, features: Indices, starts: Indices, cuts: Floats
    ) -> None: ...
