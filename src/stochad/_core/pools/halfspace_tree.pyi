from typing_extensions import disjoint_base

from stochad._core.pools.halfspaces import HalfspacePool, PlaneGrid

@disjoint_base
class TreePool(HalfspacePool):
    @property
    def awake_leaves(self) -> int: ...
    def __init__(
        self, grid: PlaneGrid, eta: float, widest: int = 4, patience: int | None = None
    ) -> None: ...
