from typing_extensions import disjoint_base

from stochad._core.halfspace_pool import HalfspacePool
from stochad.spaces.halfspace_grid import HalfspaceGrid

@disjoint_base
class TreePool(HalfspacePool):
    @property
    def awake_leaves(self) -> int: ...
    def __init__(
        self, grid: HalfspaceGrid, eta: float, vectorised: bool = True, patience: int | None = None
    ) -> None: ...
