from typing_extensions import disjoint_base

from stochad._core.pools.halfspaces import HalfspacePool, PlaneGrid

@disjoint_base
class DensePool(HalfspacePool):
    def __init__(self, grid: PlaneGrid, eta: float, threads: int = 1, widest: int = 4) -> None: ...
