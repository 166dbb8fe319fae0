from typing_extensions import disjoint_base

from stochad._core.cut_forest import CutForest
from stochad._core.target_scale import TargetScale
from stochad._types import Floats

@disjoint_base
class MonotonePool(CutForest):
    def __init__(
        self, eta: float | None, scale: TargetScale, cuts: Floats, levels: int
    ) -> None: ...
