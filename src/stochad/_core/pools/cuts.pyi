from typing_extensions import disjoint_base

from stochad._base.types import Floats, Indices
from stochad._core.pools.cells import CellPool

@disjoint_base
class CutForest(CellPool):
    def __init__(
        self,
        width: int,
        classes: int,
        eta: float,
        features: Indices,
        starts: Indices,
        cuts: Floats,
        pairs: Indices,
    ) -> None: ...

@disjoint_base
class CutTree(CutForest):
    def __init__(
        self,
        width: int,
        classes: int,
        eta: float,
        features: Indices,
        starts: Indices,
        cuts: Floats,
        constants: int,
        oriented: bool,
    ) -> None: ...
