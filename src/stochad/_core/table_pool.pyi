from collections.abc import Callable

from typing_extensions import disjoint_base

from stochad._core.pool import Pool
from stochad._types import Floats, Indices

@disjoint_base
class TablePool(Pool):
    def __init__(
        self, evaluate: Callable[[Floats], Indices], size: int, width: int, outputs: int, eta: float
    ) -> None: ...
