from collections.abc import Callable, Sequence

from typing_extensions import disjoint_base

from stochad._core.pool import Pool
from stochad._core.target_scale import Dice, TargetScale
from stochad._core.whitening import Whitening
from stochad._types import Floats, Indices

@disjoint_base
class CoverPool(Pool):
    def __init__(
        self, width: int, eta: float, scale: TargetScale, dice: Dice, size: int, values: Floats
    ) -> None: ...
    def heaviest(self, count: int) -> list[tuple[float, int]]: ...

@disjoint_base
class FunctionPool(CoverPool):
    def __init__(
        self,
        width: int,
        eta: float,
        scale: TargetScale,
        dice: Dice,
        functions: Sequence[Callable[[Floats], object]],
        checked: Callable[[int, Floats, object], float],
    ) -> None: ...

@disjoint_base
class LatticePool(CoverPool):
    def __init__(
        self,
        width: int,
        eta: float,
        scale: TargetScale,
        dice: Dice,
        frame: Whitening,
        slopes: Indices,
        reaches: Indices,
        spacing: float,
        levels: int,
    ) -> None: ...
