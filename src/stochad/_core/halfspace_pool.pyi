from typing_extensions import disjoint_base

from stochad._core.pool import Pool
from stochad._types import Floats
from stochad.spaces.halfspace_grid import HalfspaceGrid

@disjoint_base
class HalfspacePool(Pool):
    def __init__(self, grid: HalfspaceGrid, eta: float, vectorised: bool) -> None: ...
    def contenders(self) -> Floats: ...
