from typing_extensions import disjoint_base

from stochad._base.types import Floats
from stochad._core.base.pool import Pool

@disjoint_base
class RowFrame:
    @property
    def columns(self) -> int: ...
    @property
    def size(self) -> int: ...
    def __init__(
        self, centres: Floats, scales: Floats, whitening: Floats | None = None
    ) -> None: ...
    def coordinates(self, X: Floats) -> Floats: ...

@disjoint_base
class GaussianPool(Pool):
    @property
    def drift(self) -> float: ...
    def __init__(
        self,
        width: int,
        outputs: int,
        eta: float,
        noise: float,
        drift: float,
        block: int,
        regresses: bool = False,
        widest: int = 4,
    ) -> None: ...
