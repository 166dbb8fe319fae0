from typing import Protocol, type_check_only

from typing_extensions import disjoint_base

from stochad._base.types import Floats
from stochad._core.base.pool import Pool

@type_check_only
class PlaneGrid(Protocol):
    centre: Floats
    scale: Floats
    planes: Floats
    classes: int
    constants: int
    size: int

@disjoint_base
class HalfspacePool(Pool):
    def __init__(self, grid: PlaneGrid, eta: float, widest: int) -> None: ...
    def contenders(self) -> Floats: ...
