from typing_extensions import disjoint_base

from stochad._core.pool import Pool
from stochad._core.target_scale import TargetScale
from stochad._core.whitening import Whitening

@disjoint_base
class DescentPool(Pool):
    def __init__(
        self, width: int, scale: TargetScale, frame: Whitening, farthest: float
    ) -> None: ...
