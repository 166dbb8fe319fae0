from typing_extensions import disjoint_base

from stochad._core.halfspace_pool import HalfspacePool
from stochad.spaces.halfspace_grid import HalfspaceGrid

@disjoint_base
class DensePool(HalfspacePool):
    def __init__(
        self, grid: HalfspaceGrid, eta: float, threads: int = 1, vectorised: bool = True
    ) -> None: ...
