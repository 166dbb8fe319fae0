from collections.abc import Callable, Sequence

from typing_extensions import disjoint_base

from stochad._base.types import Floats, Indices
from stochad._core.base.losses import RoundRandom, TargetScale
from stochad._core.base.pool import Pool
from stochad._core.pools.cuts import CutForest

@disjoint_base
class Whitening:
    @property
    def columns(self) -> int: ...
    @property
    def rank(self) -> int: ...
    def __init__(
        self,
        centres: Floats,
        scales: Floats,
        offsets: Floats,
        basis: Floats,
        rank: int,
        fills: Floats,
    ) -> None: ...

@disjoint_base
class CoverPool(Pool):
    def __init__(
        self,
        width: int,
        eta: float,
        scale: TargetScale,
        random: RoundRandom,
        size: int,
        values: Floats,
    ) -> None: ...
    def heaviest(self, count: int) -> list[tuple[float, int]]: ...

@disjoint_base
class ListedPool(CoverPool):
    def __init__(
        self,
        width: int,
        eta: float,
        scale: TargetScale,
        random: RoundRandom,
        size: int,
        listed: Callable[[Floats], Floats],
    ) -> None: ...

@disjoint_base
class FunctionPool(CoverPool):
    def __init__(
        self,
        width: int,
        eta: float,
        scale: TargetScale,
        random: RoundRandom,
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
        random: RoundRandom,
        frame: Whitening,
        slopes: Indices,
        reaches: Indices,
        spacing: float,
        levels: int,
    ) -> None: ...

@disjoint_base
class DescentPool(Pool):
    def __init__(
        self, width: int, scale: TargetScale, frame: Whitening, farthest: float
    ) -> None: ...

@disjoint_base
class MonotonePool(CutForest):
    def __init__(
        self, eta: float | None, scale: TargetScale, cuts: Floats, levels: int
    ) -> None: ...
