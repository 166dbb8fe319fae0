from typing_extensions import disjoint_base

from stochad._core.cut_forest import CutForest
from stochad._types import Floats, Indices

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
